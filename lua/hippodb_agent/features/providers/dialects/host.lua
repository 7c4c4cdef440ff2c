-- The ask as a host's own model gets it: in no provider's form. docs/c-api.md describes the fields.
local body = require("hippodb_agent.features.providers.body")
local json = require("hippodb_agent.core.json")
local transcript = require("hippodb_agent.features.providers.transcript")

---@class hippo.HostDialect: hippo.Dialect
local M = {}

function M.url() return "" end

function M.head(_, shape) return { max_tokens = shape.max_tokens, reasoning_effort = shape.effort } end

function M.effort(word) return { reasoning_effort = word } end

function M.output(schema) return { output = require("hippodb_agent.features.providers.schemas").copy(schema) } end

function M.tool(name, description, parameters)
  return json.encode({ name = name, description = description, parameters = parameters })
end

function M.message(message, model)
  if message.role == "user" then
    return json.encode({ role = "user", text = transcript.user_text(message), images = message.images })
  elseif message.role == "tool" then
    local name, text = transcript.tool_name(message.name, model), transcript.result_text(message)
    return json.encode({ role = "tool", id = message.id, name = name, text = text, is_error = message.is_error })
  end
  local calls = {}
  for i, call in ipairs(message.calls or {}) do
    calls[i] = { id = call.id, name = transcript.tool_name(call.name, model), args = json.decode(call.arguments) }
  end
  return json.encode({ role = "assistant", text = message.text or "", calls = calls[1] and calls })
end

function M.assemble(pieces, request)
  pieces[#pieces + 1] = ',"system":' .. (request.system or '""') .. ',"tools":['
  body.list(pieces, request.tools)
  pieces[#pieces + 1] = '],"messages":['
  body.list(pieces, request.messages, request.encoded)
  pieces[#pieces + 1] = "]}"
end

return M
