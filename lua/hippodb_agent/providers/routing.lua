-- Lets a small model choose, once a turn, which model answers.
local json = require("hippodb_agent.core.json")
local output = require("hippodb_agent.providers.output")
local text = require("hippodb_agent.core.text")

local M = {}

local ANSWER_TOKENS, MAX_MESSAGE_BYTES = 64, 8000

---The ask for the router: the list of models and the new message, and nothing else.
---@param settings hippo.Settings
---@param routes string[]
---@param message string
---@return hippo.Ask
function M.ask(settings, routes, message)
  local lines = { "Choose the model that should answer the user's message. Do not answer the message yourself." }
  for _, id in ipairs(routes) do lines[#lines + 1] = ("- %s: %s"):format(id, settings.llm_routing_models[id]) end
  lines[#lines + 1] = 'Reply with only {"model": "NAME"}, with a name from the list.'
  return {
    model = settings.llm_router_model,
    system = table.concat(lines, "\n"),
    messages = { { role = "user", text = text.cut(message, MAX_MESSAGE_BYTES) } },
    max_tokens = ANSWER_TOKENS,
    reasoning_effort = "off",
    alone = true,
  }
end

---The listed model that the router's reply names, if it does.
---@param settings hippo.Settings
---@param reply hippo.Reply
---@return string?
function M.choice(settings, reply)
  local answer = json.decode(output.find_json(reply.text) or "null")
  local id = json.kind(answer) == "object" and answer.model
  return settings.llm_routing_models[id] and id or nil
end

return M
