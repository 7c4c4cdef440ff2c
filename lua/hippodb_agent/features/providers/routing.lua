-- Lets a small model choose, once a turn, which model answers.
local json = require("hippodb_agent.core.json")
local output = require("hippodb_agent.features.providers.output")
local text = require("hippodb_agent.core.text")

local M = {}

local ANSWER_TOKENS, MAX_MESSAGE_BYTES = 64, 8000

---The router sees the list of models and the new message, and nothing else.
local function ask_for(turn, routes)
  local settings = turn.settings
  local lines = { "Choose the model that should answer the user's message. Do not answer the message yourself." }
  for _, id in ipairs(routes) do
    lines[#lines + 1] = ("- %s: %s"):format(id, settings.llm_routing_models[id])
  end
  lines[#lines + 1] = 'Reply with only {"model": "NAME"}, with a name from the list.'
  return {
    model = settings.llm_router_model,
    system = table.concat(lines, "\n"),
    messages = { { role = "user", text = text.cut(turn.text, MAX_MESSAGE_BYTES) } },
    max_tokens = ANSWER_TOKENS,
    reasoning_effort = "off",
    once = true,
  }
end

---Any failure, or a name that is not listed, gives the first model.
---@param turn hippo.Turn
---@param routes string[]
---@return string
function M.choose(turn, routes)
  local reply, err = turn.runtime.model.complete(ask_for(turn, routes))
  if reply then turn:add_usage(reply.usage, reply.cost) end
  local answer = reply and json.decode(output.find_json(reply.text) or "null")
  local id = json.kind(answer) == "object" and answer.model
  if id and turn.settings.llm_routing_models[id] then return id end
  turn:log("WARN", "ROUTER failed error=%s", err and err.code or "unlisted_model")
  return routes[1]
end

return M
