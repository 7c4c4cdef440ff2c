---Carries on with a turn from what the journal holds of it: after a wait, or after a crash.
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

---Takes on a stored turn's progress: its rounds, its usage, what it said and what it called.
---@param turn hippo.Turn
---@param stored hippo.StoredTurn
function M.recollect(turn, stored)
  local ended, arguments = stored.ended or {}, {}
  turn.text, turn.origin, turn.model = stored.messages[1].text, stored.messages[1].origin, ended.model
  for _, message in ipairs(stored.messages) do
    if message.role == "assistant" then
      turn.round = turn.round + 1
      if message.text:find("%S") and message.cut_short ~= "steered" then
        table.insert(turn.texts, text.trim(message.text))
      end
      for _, call in ipairs(message.calls or {}) do
        arguments[call.id] = json.raw(call.arguments)
      end
    elseif message.role == "tool" then
      local result = message.text:find("^[%[{]") and json.valid(message.text) and json.raw(message.text) or message.text
      local call = { id = message.id, name = message.name, args = arguments[message.id], result = result }
      call.is_error, call.outcome = message.is_error == true, message.outcome
      table.insert(turn.calls, call)
    end
  end
  turn.round, turn.texts = ended.rounds or turn.round, ended.texts or turn.texts
  turn.usage, turn.cost = ended.usage or turn.usage, ended.cost
end

---Resumes the conversation's last turn.
---@param turn hippo.Turn
---@param on_open? function
function M.run(turn, on_open)
  local conversation = turn.conversation
  conversation:keep(turn.settings.history_window and turn.settings.history_window + 1)
  local stored = conversation.turns[#conversation.turns]
  local offered = stored.ended and stored.ended.tools
  turn.kind = "resume"
  turn:configure(stored.options or {})
  local answered = #stored.messages
  require("hippodb_agent.agent.turn.ending").answer_open_calls(conversation, stored, "interrupted", true)
  M.recollect(turn, stored)
  stored.messages[1].images = stored.messages[1].images or conversation:get("images") -- where format 1 kept them
  turn:open(stored.id)
  if on_open then on_open() end
  for i = answered + 1, #stored.messages do
    local event = { type = "tool_result", tool = stored.messages[i].name, call_id = stored.messages[i].id }
    event.is_error, event.error_code, event.outcome, event.round = true, "interrupted", "unknown", turn.round
    event.latency_ms, event.result_size = 0, #stored.messages[i].text
    turn:emit(event)
  end
  turn.system = require("hippodb_agent.agent.context.prompt").for_turn(turn)
  -- The same tools in the same order, since a provider's signature may cover them.
  offered = offered or (stored.options or {}).tools
  turn.tools = offered and {} or require("hippodb_agent.agent.turn.chat").list_tools(turn)
  for _, name in ipairs(offered or {}) do
    turn.tools[#turn.tools + 1] = turn.runtime.tools[name]
  end
  require("hippodb_agent.agent.turn.loop").run(turn)
end

return M
