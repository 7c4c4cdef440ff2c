---hippo.handoff: a specialist takes over the conversation until it hands that back.
---
---The conversation stays with the agent that the host opened, so its hooks, budgets and history cover it all. But while
---it is handed over, that agent's model is not asked: each message becomes a call of the handoff, and the call's result
---becomes the reply.
local agents = require("hippodb_agent.features.delegation.agents")
local crypto = require("hippodb_agent.core.crypto")
local errand = require("hippodb_agent.features.delegation.errand")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local SLOT, THEIRS = "handoff", "subagent.handoff"
local KEPT_CHANGES, HISTORY_BYTES = 64, 32000
local SEPARATOR = "\n\30\n"

---The slot lists who had the conversation from which turn on, so that a rewind or a fork finds who had it then.
---@class hippo.Handover
---@field turn integer
---@field origin string
---@field tool? string nil once it is handed back

---@param turn hippo.Turn
---@return hippo.Handover? latest if the conversation is with a specialist
local function current(turn)
  local conversation = turn.conversation
  local changes, first = conversation:get(SLOT), conversation.turns[1]
  while changes and changes[1] do
    local latest = changes[#changes]
    local is_summarised = first and first.id > latest.turn and conversation.compacted and first.id < turn.id
    local stored = not is_summarised and conversation:find(latest.turn)
    if is_summarised or stored and stored.messages[1] and stored.messages[1].origin == latest.origin then
      local tool = turn.runtime.tools[latest.tool or ""]
      return tool and tool.traits.hands_over and turn:in_scope(tool) and latest or nil
    end
    changes[#changes] = nil
    conversation:set(SLOT, changes)
  end
end

---@param turn hippo.Turn
---@param tool? string
---@return hippo.Handover
local function change(turn, tool)
  local changes = turn.conversation:get(SLOT) or json.array()
  table.insert(changes, { turn = turn.id, origin = turn.origin, tool = tool })
  if #changes > KEPT_CHANGES then table.remove(changes, 1) end
  turn.conversation:set(SLOT, changes)
  return changes[#changes]
end

---What the user and the agents have said before `latest`, for a specialist's new conversation.
---@param call hippo.Call
---@param conversation string
---@param latest hippo.Message
---@return table[]?
local function history_for(call, conversation, latest)
  local said, bytes = {}, 0
  for _, stored in ipairs(call.turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      if message == latest then break end
      if message.role ~= "tool" and message.text ~= "" then
        said[#said + 1], bytes = message, bytes + #message.text
      end
    end
  end
  while bytes > HISTORY_BYTES do
    bytes = bytes - #table.remove(said, 1).text
  end
  if not said[1] then return nil end
  local joined = table.concat(tables.map(said, function(message) return (message.text:gsub("\30", "")) end), SEPARATOR)
  local history = {}
  for text in (errand.pass(call, conversation, joined) .. SEPARATOR):gmatch("(.-)" .. SEPARATOR) do
    history[#history + 1] = { role = said[#history + 1].role, content = text }
  end
  return history
end

---@param turn hippo.Turn
---@return table[]? files for the option of that name
local function files_of(turn)
  local function pack(file)
    local data = crypto.base64(file.bytes)
    return { name = file.name, media_type = file.media_type, data = data }
  end
  return turn.files and tables.map(turn.files, pack)
end

---The specialist's words can go straight to the host unless a hook may yet change them.
---@param turn hippo.Turn
---@return fun(event: hippo.Event)?
local function streamer(turn)
  for _, hook in ipairs(turn.runtime.hooks) do
    if hook.on == "turn_end" or hook.on == "after_tool" then return nil end
  end
  return function(event)
    if event.type ~= "text_delta" then return end
    turn:state(M).has_streamed = true
    turn.request:delta(event.delta, turn.round + event.round)
  end
end

---@param call hippo.Call
---@param handover hippo.Handover
---@param note? string
---@return hippo.Errand, table theirs the stored record of the specialist's conversation
local function errand_of(call, handover, note)
  local turn, latest = call.turn, nil
  local messages = turn.conversation.turns[#turn.conversation.turns].messages
  for _, message in ipairs(messages) do
    latest = message.role == "user" and message or latest
  end
  local options = { output = turn.output, cause = latest.cause, images = latest.images }
  options.files = latest == messages[1] and files_of(turn) or nil
  -- A fork does not get this slot, so its specialist starts a conversation of its own.
  local all = turn.conversation:get(THEIRS) or json.array()
  local theirs =
    tables.only(all, function(each) return each.origin == handover.origin and each.tool == call.name end)[1]
  if not theirs then
    theirs = { origin = handover.origin, tool = call.name, conversation = "sub-" .. crypto.hex(crypto.random(12)) }
    table.insert(all, theirs)
    turn.conversation:set(THEIRS, all)
    assert(turn:save()) -- so that it is deleted with this conversation even after a crash
  end
  -- The specialist uses `history` only if its conversation is empty, so it is safe to send again after a failed turn.
  if not theirs.has_answered then options.history = history_for(call, theirs.conversation, latest) end
  local message = latest.text .. (note and ("\n\n[A note from the agent that handed over: %s]"):format(note) or "")
  return { conversation = theirs.conversation, message = message, options = options, on_event = streamer(turn) }, theirs
end

---@param args { note: string? }
---@param call hippo.Call
---@return string?, any
function M.run(args, _, call)
  local turn = call.turn
  if call.source ~= "model" then return nil, "Only the model can hand a conversation over." end
  if turn.stand_in then return nil, "The conversation has just been handed to another specialist." end
  local handover = current(turn)
  local is_new = not handover or handover.tool ~= call.name
  -- A late decision or answer goes to a specialist that has handed back, and does not give it the conversation again.
  if is_new and call.paused and call.paused.waits[1].agent then
    local result, err = errand.run(call, { conversation = "", message = "" })
    return result and result.text, err
  end
  handover = is_new and change(turn, call.name) or handover --[[@as hippo.Handover]]
  local task, theirs = errand_of(call, handover, args.note)
  local result, err = errand.run(call, task)
  if not result then
    if is_new then change(turn) end
    return nil, err
  end
  theirs.has_answered = true
  turn:state(M).answered = { call = call, theirs = theirs, turn_id = result.turn_id }
  turn.conversation:set(THEIRS, turn.conversation:get(THEIRS))
  local has_handed_back = false
  for _, inner in ipairs(result.calls) do
    has_handed_back = has_handed_back or inner.name == "hand_back" and not inner.is_error
    if inner.name ~= "hand_back" then table.insert(turn.calls, tables.with(inner, { via = call.name })) end
  end
  if has_handed_back then
    change(turn)
    return "[The specialist has handed the conversation back to you, with these words.]\n" .. result.text
  end
  turn.stand_in, turn:state(M).answered.is_reply = { text = result.text, calls = {} }, true
  return result.text
end

---Replies in place of the model while a specialist has the conversation: first with a call of the handoff, then with
---that call's result. The stored result is used, since it has passed the hooks and is still there after a wait.
---@param turn hippo.Turn
---@param ask hippo.Ask
local function stand_in(turn, ask)
  local handover = current(turn)
  if not handover then return end
  local messages = turn.conversation.turns[#turn.conversation.turns].messages
  turn.stand_in = nil
  if messages[#messages].role == "user" then
    local call = { id = "h" .. crypto.hex(crypto.random(4)), name = handover.tool, arguments = "{}" }
    turn.stand_in = { text = "", calls = { call } }
  end
  for at = #messages, 1, -1 do
    local message = messages[at]
    if message.role ~= "tool" then break end
    if message.name == handover.tool and not message.is_error then
      turn.stand_in = { text = message.text, calls = {} }
    end
  end
  local is_unsent = turn.stand_in and turn.stand_in.text ~= "" and not turn:state(M).has_streamed
  if is_unsent and ask.stream and turn.settings.enable_streaming then
    turn.request:delta(turn:show(turn.stand_in.text), turn.round + 1)
  end
end

---Raises.
---@param turn hippo.Turn
---@param answered { call: hippo.Call, theirs: table, turn_id: integer, is_reply: boolean? }
local function correct_specialist(turn, answered)
  local agent, theirs = agents.of(turn.runtime, answered.call.tool), answered.theirs
  if turn.status == "failed" then
    theirs.has_answered = nil
    turn.conversation:set(THEIRS, turn.conversation:get(THEIRS))
    assert(agent:rewind(theirs.conversation, { user = turn.user, turn = answered.turn_id - 1 }))
  elseif answered.is_reply then
    local args = { user = turn.user, conversation = theirs.conversation, turn = answered.turn_id }
    args.text = errand.pass(answered.call, theirs.conversation, turn.texts[1] or "")
    assert(agent:request("replace_reply", args))
  end
end

---The host is not given a reply that a hook has changed as a call's result either. The reply is also taken back from
---the specialist, which would otherwise believe that the user has read it.
---@param turn hippo.Turn
local function withhold(turn)
  local answered = turn:state(M).answered
  if not (turn.replaced and answered) then return end
  for _, call in ipairs(turn.result.calls) do
    local tool = turn.runtime.tools[call.name]
    if tool and tool.traits.hands_over and not call.is_error then call.result = turn.texts[1] or "" end
  end
  local ran, problem = pcall(correct_specialist, turn, answered)
  if not ran then turn:log("ERROR", "the specialist keeps a reply that a hook changed: %s", tostring(problem)) end
end

---The conversations that a tool's specialist has had for a conversation with these slots.
---@param slots table<string, string>
---@param tool hippo.Tool
---@return string[]
function M.conversations(slots, tool)
  local all = json.decode(slots[THEIRS] or "[]")
  return tables.map(all, function(theirs) return theirs.tool == tool.name and theirs.conversation or nil end)
end

---For an agent that has handoffs.
---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:slot(SLOT, { holds = "nothing" })
  runtime:on("before_round", stand_in)
  runtime:on("finish", function(turn) turn.result.handed_to = (current(turn) or {}).tool end)
  runtime:on("finished", withhold)
  -- It is the handing over that needs approval, and not each message after it.
  runtime:step("approval", function(call, turn)
    if call.tool.traits.hands_over and (current(turn) or {}).tool == call.name then call.needs_approval = nil end
  end)
end

---For an agent that is a specialist.
---@param runtime hippo.Runtime
function M.setup_specialist(runtime)
  runtime:method(
    "replace_reply",
    function(args, request)
      return require("hippodb_agent.features.delegation.replacing").replace_reply(runtime, args, request)
    end
  )
  runtime:add_tool({
    name = "hand_back",
    description = "Give the conversation back to the agent that handed it to you. Call this as soon as the user asks "
      .. "for something that is not your job. That agent answers them next.",
    parameters = { summary = { "string", "What you did, and what the user wants now" } },
    effect = "read",
    builtin = true,
    always_on = true,
    traits = { sees_masked = true },
    run = function(args, _, call)
      call.turn.stand_in = { text = args.summary:find("%S") and args.summary or "Done.", calls = {} }
      return { ok = true }
    end,
  })
end

return M
