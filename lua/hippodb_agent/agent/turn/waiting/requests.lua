---The requests that settle a wait: "decide", "answer", "expire" and "withdraw". They come only from the host.
local Turn = require("hippodb_agent.agent.turn")
local answers = require("hippodb_agent.agent.turn.waiting.answers")
local calls = require("hippodb_agent.agent.turn.waiting.calls")
local ending = require("hippodb_agent.agent.turn.ending")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local host_data = require("hippodb_agent.agent.turn.host_data")
local json = require("hippodb_agent.core.json")
local listing = require("hippodb_agent.agent.turn.waiting.listing")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local turns = require("hippodb_agent.agent.turn.waiting.turns")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

---With `conversation`, and `user` unless that is the local one, the wait is not searched for.
local FIELDS =
  { id = "string", user = "string?", conversation = "string?", by = "string?", data = "table?", caller = "string?" }
local MAX_ANSWER_BYTES = 1 << 20
---An expiry that is older than this is no longer news, so no model is asked to tell the user of it.
local STALE_S = 86400

---What opens the turn in which a detached call is made again.
local NOTICES = {
  approved = "[Notice, not from the user: the waiting call of %s was approved and is made now. Report its result.]",
  denied = "[Notice, not from the user: the waiting call of %s was denied. Tell the user.]",
  answered = "[Notice, not from the user: the call of %s has what it waited for and goes on. Report its result.]",
  expired = "[Notice, not from the user: the waiting call of %s has expired. Tell the user.]",
}

---How a turn settles a wait.
---@class hippo.Settling
---@field id string
---@field resolve fun(): hippo.Resolution called once the turn is open

---@param runtime hippo.Runtime
---@param id string
---@return hippo.Error
local function gone(runtime, id)
  local outcome = listing.kept_outcome(runtime, id)
  if outcome and outcome.status == "expired" then
    return errors.new("expired", "the wait has expired, and its call did not go on")
  end
  local how = outcome and "it was " .. outcome.status or "it was decided, or its turn is gone"
  return errors.new("not_found", ("no call waits under the id %q: %s"):format(id, how))
end

---Takes a place in the queue of the wait's conversation. Raises.
---@param runtime hippo.Runtime
---@param args table
---@param request hippo.Request
---@return hippo.Turn, hippo.StoredWait, hippo.PausedCall
local function enter(runtime, args, request)
  local place = args.conversation and args or listing.stored(runtime, args.id) or error(gone(runtime, args.id))
  local turn =
    Turn.new(runtime, request, "resume", { user = place.user, conversation = place.conversation, data = args.data })
  if not turn:enter() then errors.raise("cancelled", "the request was withdrawn before it was acted on") end
  -- Look the wait up again: other turns may have run while this one was queued.
  local conversation = turn.conversation
  local wait, paused = waiting.find(conversation, args.id)
  local stored = wait and conversation:find(paused.turn_id)
  if wait and not (stored and stored.messages[1] and stored.messages[1].origin ~= "rewound") then
    waiting.close(conversation, paused)
    assert(conversation:save())
    wait = nil
  end
  return turn, wait or error(gone(runtime, args.id)), paused
end

---Runs the rest of the call's turn, or a new turn if the conversation has moved on.
---@param turn hippo.Turn
---@param wait hippo.StoredWait
---@param paused hippo.PausedCall
---@param status string
---@param args table
---@param resolve? fun(): hippo.Resolution
---@return hippo.TurnResult?, hippo.Error?
local function settle(turn, wait, paused, status, args, resolve)
  local conversation = turn.conversation
  local last, is_attached = conversation.turns[#conversation.turns], waiting.is_attached(conversation, paused)
  -- If a crash cut the turn short after this same decision, repeating the decision carries the turn on.
  local is_repeat = wait.resolution and is_attached and not last.ended and wait.resolution.status == status
  if wait.resolution and not is_repeat then return nil, gone(turn.runtime, wait.id) end
  if status ~= "expired" and not is_repeat and waiting.has_expired(paused) then
    return nil, errors.new("expired", ("the wait expired at %s, and its call did not go on"):format(wait.expires_at))
  end
  local lost = host_data.check(turn, is_attached and last.ended and last.ended.data or paused.data)
  if lost and status ~= "denied" then return nil, errors.new(lost.code, "the call still waits: " .. lost.message) end
  turn.cause = status == "expired" and "expiry" or wait.kind
  turn.settling = { id = wait.id, resolve = resolve or function() return waiting.resolution(status, args) end }
  local result = ending.run(turn, function()
    if is_attached then
      turn.id = last.id
      return require("hippodb_agent.agent.turn.resume").run(turn, function()
        if wait.resolution then return end
        wait.resolution = turn.settling.resolve()
        waiting.store(conversation, paused)
      end)
    end
    -- The request's id lets another worker carry the turn on.
    local options = tables.with(paused.options or {}, { request_id = "settle " .. wait.id, caller = args.caller })
    turn.kind, turn.options, turn.text = "chat", options, NOTICES[status]:format(wait.tool or paused.tool)
    turn:configure(options)
    require("hippodb_agent.agent.turn.chat").open(turn)
  end)
  if turn.refusal then return nil, errors.new(turn.refusal.code, "the call still waits: " .. turn.refusal.message) end
  turn:log("INFO", "WAIT id=%s tool=%s status=%s by=%s", wait.id, paused.tool, status, args.by or "-")
  return result
end

---@param runtime hippo.Runtime
---@param args { id: string, approve: boolean, by: string?, reason: string?, data: table? }
---@param request hippo.Request
---@return hippo.TurnResult?, hippo.Error?
function M.decide(runtime, args, request)
  Turn.check_args("decide", args, tables.with(FIELDS, { approve = "boolean", reason = "string?" }))
  local turn, wait, paused = enter(runtime, args, request)
  if wait.kind ~= "approval" then return nil, errors.new("invalid", "decide: this is no approval; use `answer`") end
  return settle(turn, wait, paused, args.approve and "approved" or "denied", args)
end

---`text` is what a person typed, which is read as the question's schema needs.
---@param runtime hippo.Runtime
---@param args { id: string, value: any, value_json: string?, text: string?, by: string?, data: table? }
---@param request hippo.Request
---@return hippo.TurnResult?, hippo.Error?
function M.answer(runtime, args, request)
  Turn.check_args("answer", args, tables.with(FIELDS, { value = "any?", value_json = "string?", text = "string?" }))
  if args.value_json then args.value = assert(json.decode(args.value_json)) end
  if args.value == nil and not args.text then return nil, errors.new("invalid", "answer: value: it is missing") end
  if #(args.text or json.encode(args.value)) > MAX_ANSWER_BYTES then
    return nil, errors.new("too_large", "answer: value: it may hold 1 MiB")
  end
  local turn, wait, paused = enter(runtime, args, request)
  if wait.kind == "approval" then return nil, errors.new("invalid", "answer: this is an approval; use `decide`") end
  if args.text then args.value = answers.read(wait.schema or {}, args.text) end
  if args.value == nil then args.value = args.text end -- for the message
  local problem = wait.schema and answers.problem(wait.schema, args.value)
  if problem then
    return nil, errors.new("invalid", "the question still waits, as the answer does not fit it: " .. problem)
  end
  return settle(
    turn,
    wait,
    paused,
    "answered",
    args,
    function() return turns.answered(turn, wait, paused, args.value, args) end
  )
end

---Ends a call's waiting without asking the model, which learns of it from the conversation's next turn.
---@param turn hippo.Turn
---@param paused hippo.PausedCall
---@param status "expired"|"cancelled"
local function drop(turn, paused, status)
  local conversation = turn.conversation
  if waiting.is_attached(conversation, paused) then ending.abandon(conversation, status) end
  local left = conversation:get(waiting.PREFIX .. paused.id)
  if left then
    waiting.close(
      conversation,
      left,
      { is_error = true, result = { error = "It was dropped, " .. calls.effects(left) } }
    )
  end
end

---@param runtime hippo.Runtime
---@param args { id: string }
---@param request hippo.Request
---@return hippo.TurnResult|boolean|nil, hippo.Error?
function M.expire(runtime, args, request)
  Turn.check_args("expire", args, FIELDS)
  local turn, wait, paused = enter(runtime, args, request)
  if not waiting.has_expired(paused) then return false end
  -- A sub-agent's caller tells the user. A turn that needs the host's `data` cannot run without the host.
  local is_quiet = runtime.options.subagent_depth or paused.data and paused.data.was_read or wait.resolution
  if not is_quiet and time.now() - waiting.deadline(paused) < STALE_S then
    local result = settle(turn, wait, paused, "expired", args)
    if result and not waiting.find(turn.conversation, wait.id) then return result end
  end
  drop(turn, paused, "expired")
  assert(turn.conversation:save())
  fence.leave(turn)
  runtime.host:emit({ type = "expired", id = wait.id, user = turn.user, conversation = turn.conversation_id })
  return true
end

---Withdraws a conversation's waits, but for those in `except`.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string, except: string[]? }
---@param request hippo.Request
---@return true?, hippo.Error?
function M.withdraw(runtime, args, request)
  Turn.check_args("withdraw", args, { user = "string?", conversation = "string", except = "strings?" })
  local turn, is_kept = Turn.new(runtime, request, "call", args), tables.by_key(args.except or {}, tostring)
  if not turn:enter() then return nil, errors.new("cancelled", "the request was cancelled") end
  for _, paused in ipairs(waiting.all(turn.conversation)) do
    if not tables.only(paused.waits, function(wait) return is_kept[wait.id] or wait.resolution end)[1] then
      if waiting.is_attached(turn.conversation, paused) then ending.abandon(turn.conversation, "superseded") end
      drop(turn, paused, "cancelled")
    end
  end
  fence.leave(turn)
  return turn.conversation:save()
end

return M
