-- Cohere v2. Tools, results and images are those of Chat Completions.
local chat = require("hippodb_agent.features.providers.dialects.chat")

---@class hippo.CohereDialect: hippo.Dialect
local M = { tool = chat.tool, assemble = chat.assemble }

function M.url(model) return model.base_url .. "/chat" end

function M.head(model, shape) return { model = model.name, stream = shape.stream, max_tokens = shape.max_tokens } end

function M.effort(word) return { thinking = { type = word == "none" and "disabled" or "enabled" } } end

function M.output(schema)
  local format = chat.format(schema)
  -- Only the plainest schemas are accepted; for the others the instruction in the message has to do.
  return { response_format = { type = "json_object", json_schema = format.strict and format.schema or nil } }
end

function M.message(message, model)
  return (chat.message(message, model):gsub('^{"role":"assistant","content":null', '{"role":"assistant"', 1))
end

return M
