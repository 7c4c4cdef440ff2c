---What waiting adds to the making of one call: its approval, its pausing, and taking it up again.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local replay = require("hippodb_agent.agent.replay")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

local KEPT_RESULT_BYTES = 4096
local CHANGED = "The arguments changed after the call was approved."

---@param a any
---@param b any
---@return boolean
local function is_same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do
    if not is_same(value, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

---A model that repeats a waiting call means that call, and not a second one.
---@param call hippo.Call
---@return hippo.PausedCall?
local function take_over(call)
  local turn = call.turn
  local tool = turn.runtime.tools[call.name]
  for _, paused in ipairs(tool and not tool.traits.hands_over and waiting.all(turn.conversation) or {}) do
    local is_candidate = paused.turn_id ~= turn.id and paused.tool == call.name and not waiting.has_expired(paused)
    if is_candidate and is_same(json.decode(paused.arguments), json.decode(call.arguments)) then
      paused.turn_id, paused.call_id, paused.is_answered = turn.id, call.id, nil
      waiting.store(turn.conversation, paused)
      return paused
    end
  end
end

---@param paused hippo.PausedCall
---@return string
function M.effects(paused)
  local has_run = paused.log and (paused.log[1] or paused.waits[1] and paused.waits[1].agent)
  return has_run and "so it was not finished. What it did before it waited has not been undone."
    or "so nothing was done."
end

---Finds out whether a call has waited before, and if so gives it its approval or its answers. A denial or an expiry
---fails the call.
---@param call hippo.Call
---@return boolean waits nothing that it waits for has come
function M.take_up(call)
  local turn = call.turn
  local paused = waiting.of_call(turn.conversation, turn.id, call.id)
  call.paused = paused or not call.settled and take_over(call) or nil
  if not paused then return false end
  local is_idle = true
  for _, wait in ipairs(paused.waits) do
    local resolution = wait.resolution or {}
    is_idle = is_idle and not resolution.status
    if resolution.status == "expired" then
      call:fail("expired", "Nobody responded to this call in time, " .. M.effects(paused))
    elseif resolution.status == "denied" and not wait.key then
      local why = resolution.reason and " The reason given: " .. resolution.reason or ""
      call:fail("denied", "A person denied this call, " .. M.effects(paused) .. why)
    elseif resolution.status == "approved" and not wait.key then
      paused.approved = { args = wait.args, by = resolution.by or "" }
    elseif resolution.status == "answered" and not wait.agent then
      replay.add_answer(call, wait)
    end
  end
  if call.settled then call.tool = turn.runtime.tools[call.name] end
  return is_idle
end

---A copy of something of a call's that may be written to the disk.
---@param call hippo.Call
---@param value any
---@return any
local function storable(call, value)
  local gateway, copy = call.turn.gateway, json.decode(json.encode(value))
  return gateway and gateway.conceal(call, copy) or copy
end

---Makes a call that has passed its checks wait, unless it needs no approval or has one. An approval holds for one call
---with one set of arguments.
---@param call hippo.Call
---@return boolean waits
function M.needs_approval(call)
  local paused, args = call.paused, storable(call, call.args)
  local approved, open = paused and paused.approved, paused and paused.waits[1]
  if approved and is_same(approved.args, args) then
    call.approved_by = approved.by
    return false
  end
  open = open and not open.key and open or nil
  if not (call.needs_approval or approved or open) then return false end
  if paused then paused.approved = nil end
  if open and not is_same(open.args, args) then open.resolution = open.resolution or waiting.resolution("withdrawn") end
  local reason = storable(call, call.needs_approval or approved and CHANGED or open and open.reason)
  waiting.file(call, { { kind = "approval", args = args, reason = reason } })
  return true
end

---Undoes the decision or the answer that a call was just given, since the call needs `data` that the host left out. It
---goes back to waiting.
---@param call hippo.Call
function M.reopen(call)
  local paused = call.paused --[[@as hippo.PausedCall]]
  local _, log = replay.finish(call)
  paused.log = tables.only(log, function(entry) return not (entry.id and waiting.wait_in(paused, entry.id)) end)
  for _, wait in ipairs(paused.waits) do
    wait.resolution = nil
    if not wait.key then paused.approved = nil end
  end
  paused.data = paused.data and tables.with(paused.data, { was_read = true })
  waiting.store(call.turn.conversation, paused)
  call.turn.refusal, call.turn.cause = call.turn.lost_data, nil
end

---Stores a call whose tool has paused. If that cannot be done, it fails.
---@param call hippo.Call
---@return boolean waits
function M.pause(call)
  local turn = call.turn
  local is_kept, specs, log = pcall(replay.finish, call)
  if not is_kept then
    call:fail(
      "tool_error",
      "The tool could not wait, and what it did has not been undone: " .. errors.from(specs).message
    )
    return false
  end
  turn.conversation:record(turn.id, { paused = call.id })
  if not specs[1] then
    M.reopen(call)
    return true
  end
  for i, spec in ipairs(specs) do
    specs[i] =
      tables.with(storable(call, turn.gateway and turn.gateway.without_secrets(spec) or spec), { key = spec.key })
    specs[i].masked = spec.text and turn:mask(spec.text)
  end
  waiting.file(call, specs)
  call.paused.log = log
  waiting.store(turn.conversation, call.paused)
  return true
end

---Ends the waiting of a call that has its result.
---@param call hippo.Call
function M.conclude(call)
  local is_whole = #call.text <= KEPT_RESULT_BYTES
  local result = is_whole and call.is_json and json.decode(call.text) or text.cut(call.text, KEPT_RESULT_BYTES)
  local outcome = { result = result, is_error = call.is_error, outcome = call.outcome }
  call.paused.is_answered = true
  waiting.close(
    call.turn.conversation,
    call.paused,
    outcome,
    function(wait) return not wait.agent or wait.resolution ~= nil or call.is_error end
  )
end

---@param paused hippo.PausedCall
---@return string
function M.describe(paused)
  local wait = paused.waits[1]
  local tool = wait.tool or paused.tool
  if wait.kind == "approval" then return ("%s waits for a person's approval"):format(tool) end
  return ("%s waits for the user, who was told: %s"):format(tool, wait.masked or wait.kind)
end

---Deals with a call that has no result as its turn is closed. One that waits goes on waiting, unless the turn was
---stopped.
---@param conversation hippo.Conversation
---@param stored hippo.StoredTurn
---@param request hippo.ToolCall
---@param status string
---@param result table what the call is given if it has never waited
---@return table result, string? said what stands for the model's reply, if the call goes on waiting
function M.leave(conversation, stored, request, status, result)
  local paused = waiting.of_call(conversation, stored.id, request.id)
  if not paused then return result end
  local has_started, has_expired = stored.started and stored.started[request.id], waiting.has_expired(paused)
  if has_started or has_expired or status == "stopped" or status == "cancelled" then
    local why = has_expired and "Nobody responded to this call in time, " or "The turn was stopped, "
    result = has_started and result or { error = why .. M.effects(paused) }
    waiting.close(
      conversation,
      paused,
      { result = result, is_error = true, outcome = has_started and "unknown" or nil }
    )
    return result
  end
  -- A decision that has not been acted on is dropped, since what the user says next may change it.
  for _, wait in ipairs(paused.waits) do
    wait.resolution = nil
    if not wait.key then paused.approved = nil end
  end
  paused.arguments, paused.was_detached = request.arguments, true
  waiting.store(conversation, paused)
  local said = paused.waits[1].masked or ("[Not done yet: %s.]"):format(M.describe(paused))
  return { status = "waiting", id = paused.waits[1].id, note = "Not done yet. The outcome will come later." }, said
end

return M
