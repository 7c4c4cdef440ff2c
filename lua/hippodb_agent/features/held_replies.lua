---Keeps what the model says from the host's stream and from the disk until the `turn_end` hooks have passed it.
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---Stored in place of a held reply that has no calls. After a crash it stays, since providers refuse an empty message.
local HELD = "[This reply was not passed on.]"

---@class hippo.HeldReply
---@field unsaved hippo.JournalEntry
---@field body string with the text
---@field is_result boolean a specialist's reply, which is the result of the handoff
---@field passed table the entry that supplies the text, if the message is written before that

---@param turn hippo.Turn
local function hold(turn)
  local conversation, state = turn.conversation, turn:state(M)
  state.held, state.sent_texts = {}, #turn.texts
  function conversation.hold(entry, unsaved)
    local tool = entry.role == "tool" and not entry.is_error and turn.runtime.tools[entry.name]
    local is_result = tool and tool.traits.hands_over or false
    if entry.role ~= "assistant" and not is_result or entry.text == "" then return end
    local place = #conversation.turns[#conversation.turns].messages + 1
    local passed = { passed = place, text = entry.text, native = entry.native }
    table.insert(state.held, { unsaved = unsaved, body = unsaved.body, passed = passed, is_result = is_result })
    local bare = tables.with(entry, { text = entry.calls and "" or HELD })
    bare.native = nil
    unsaved.body = json.encode(bare)
  end
end

---@param turn hippo.Turn
local function release(turn)
  local conversation, state, is_unsaved = turn.conversation, turn:state(M), {}
  conversation.hold = nil
  if not state.held then return end
  for _, entry in ipairs(conversation:unsaved()) do
    is_unsaved[entry] = true
  end
  for _, held in ipairs(state.held) do
    if turn.replaced then
      if held.is_result then conversation:record(turn.id, { passed = held.passed.passed, text = HELD }) end
    elseif is_unsaved[held.unsaved] then
      held.unsaved.body = held.body
    else
      conversation:record(turn.id, held.passed)
    end
  end
  state.text = turn.replaced and turn.result.text or turn:show(table.concat(turn.texts, "\n\n", state.sent_texts + 1))
end

---@param turn hippo.Turn
local function send(turn)
  local text = turn:state(M).text or ""
  if text ~= "" and turn.settings.enable_streaming then turn.request:delta(text, turn.round) end
end

---May be called for each hook.
---@param runtime hippo.Runtime
function M.setup(runtime)
  if runtime:state(M).is_set_up then return end
  runtime:state(M).is_set_up = true
  runtime:on("before_round", function(turn, ask)
    ask.stream = nil
    if not turn:state(M).held then hold(turn) end
  end)
  runtime:on("finished", release)
  runtime:on("saved", send)
end

return M
