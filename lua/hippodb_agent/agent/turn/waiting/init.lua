---Calls that wait for something: an approval, an answer, or whatever a feature names. Each such call is one slot of its
---conversation, so it survives a restart. See docs/waiting.md.
---
---A call is *attached* while its turn is the conversation's last and is not closed: settling its wait resumes that
---turn. Once the conversation moves on, the call is given a result that says that it waits, and it is *detached*:
---settling its wait starts a new turn, in which the call is made again.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

local M = {}

---The prefix "approval:" is used for every kind of wait, since format 1 named these slots so.
M.PREFIX, M.OUTCOMES = "approval:", "outcome:"

local ID_DIGITS = 24
local ID_PREFIXES = { approval = "apr_", question = "ask_" }
local KEPT_OUTCOMES = 32

---What a call waits for. Any other field is shown to the host.
---@class hippo.WaitSpec
---@field kind string "approval", "question", or a feature's own
---@field key? string|integer tells it from the call's other waits; nil for the call's own approval
---@field text? string what the user is to be told
---@field [string] any

---@class hippo.Resolution
---@field status "approved"|"denied"|"answered"|"expired"|"withdrawn"
---@field by? string
---@field reason? string
---@field value? hippo.KeptValue the answer
---@field at string

---@class hippo.StoredWait: hippo.WaitSpec
---@field id string
---@field created_at string
---@field expires_at string
---@field resolution? hippo.Resolution

---@class hippo.PausedCall
---@field id string
---@field user? string
---@field conversation string
---@field turn_id integer the turn that last made the call
---@field first_turn integer
---@field call_id string
---@field tool string
---@field arguments? string as the model wrote them
---@field position integer among the waiting calls of its conversation
---@field options? table of its turn
---@field data? hippo.DataNote
---@field approved? { args: table, by: string }
---@field log? hippo.LogEntry[] what it must not do again
---@field earlier? string[] its waits that are over, whose outcomes lack its result
---@field is_answered? boolean it has had a result from another agent, in which more of its waits are open
---@field was_detached? boolean
---@field count integer how many waits it has had
---@field waits hippo.StoredWait[]

---How a wait ended, and then its call.
---@class hippo.WaitOutcome
---@field id string
---@field kind string
---@field status "waiting"|"approved"|"denied"|"answered"|"expired"|"withdrawn"
---@field user? string
---@field conversation string
---@field turn_id integer
---@field tool string
---@field by? string
---@field reason? string
---@field decided_at? string
---@field call? { result: any, is_error: boolean, outcome: "unknown"? } nil until the call has a result

---Format 1 stored an approval by itself, which is a call with that one wait.
---@param stored table
---@return hippo.PausedCall
function M.upgrade(stored)
  if stored.waits then return stored end
  local wait = { id = stored.id, kind = "approval", args = stored.args, reason = stored.reason }
  wait.created_at, wait.expires_at = stored.created_at, stored.expires_at
  local decision = stored.decision
  wait.resolution = decision and M.resolution(decision.approve and "approved" or "denied", decision)
  return tables.with(stored, { first_turn = stored.turn_id, count = 1, waits = { wait } })
end

---@param status string
---@param about? { by: string?, reason: string? }
---@return hippo.Resolution
function M.resolution(status, about)
  return { status = status, by = about and about.by, reason = about and about.reason, at = time.format(nil, 3) }
end

---The slot of the call that has this wait. After its kind's prefix, a wait's id starts with the digits of its call's.
---@param id string
---@return string name of the slot that would hold it
function M.slot_of(id) return M.PREFIX .. "apr_" .. id:sub(5, 4 + ID_DIGITS) end

---@param conversation hippo.Conversation
---@return hippo.PausedCall[] in order
function M.all(conversation)
  local all = tables.map(conversation:slots(M.PREFIX), function(name) return M.upgrade(conversation:get(name)) end)
  table.sort(all, function(a, b) return a.position < b.position end)
  return all
end

---@param conversation hippo.Conversation
---@param turn_id integer
---@param call_id string
---@return hippo.PausedCall?
function M.of_call(conversation, turn_id, call_id)
  for _, paused in ipairs(M.all(conversation)) do
    if paused.turn_id == turn_id and paused.call_id == call_id and not paused.is_answered then return paused end
  end
end

---@param paused hippo.PausedCall
---@param id string
---@return hippo.StoredWait?
function M.wait_in(paused, id)
  return tables.only(paused.waits, function(wait) return wait.id == id end)[1]
end

---@param conversation hippo.Conversation
---@param id string
---@return hippo.StoredWait?, hippo.PausedCall
function M.find(conversation, id)
  local stored = conversation:get(M.slot_of(id))
  local paused = stored and M.upgrade(stored)
  return paused and M.wait_in(paused, id), paused
end

---@param conversation hippo.Conversation
---@param paused hippo.PausedCall
---@return boolean
function M.is_attached(conversation, paused)
  local last = conversation.turns[#conversation.turns]
  local is_last = last ~= nil and last.id == paused.turn_id and not paused.is_answered
  return is_last and (not last.ended or last.ended.ended == "waiting")
end

---@param paused hippo.PausedCall
---@return number seconds when the first of its waits expires
function M.deadline(paused)
  local first = math.huge
  for _, wait in ipairs(paused.waits) do
    first = math.min(first, time.parse(wait.expires_at) or 0)
  end
  return first
end

---@param paused hippo.PausedCall
---@return boolean
function M.has_expired(paused) return M.deadline(paused) <= time.now() end

---@param conversation hippo.Conversation
---@param paused hippo.PausedCall
function M.store(conversation, paused) conversation:set(M.PREFIX .. paused.id, paused) end

---@param call hippo.Call
---@return hippo.PausedCall
local function new_paused(call)
  local turn, others = call.turn, M.all(call.turn.conversation)
  return {
    id = "apr_" .. crypto.hex(crypto.random(ID_DIGITS // 2)),
    user = turn.user,
    conversation = turn.conversation_id,
    turn_id = turn.id,
    first_turn = turn.id,
    call_id = call.id,
    tool = call.name,
    position = others[1] and others[#others].position + 1 or 1,
    count = 0,
    waits = {},
  }
end

---@param paused hippo.PausedCall
---@param wait hippo.StoredWait
---@param call? table
---@return hippo.WaitOutcome
function M.outcome(paused, wait, call)
  local resolution = wait.resolution or {}
  return {
    id = wait.id,
    kind = wait.kind,
    status = resolution.status or M.has_expired(paused) and "expired" or "waiting",
    user = paused.user,
    conversation = paused.conversation,
    turn_id = paused.turn_id,
    tool = wait.tool or paused.tool,
    by = resolution.by,
    reason = resolution.reason,
    decided_at = resolution.at,
    call = wait.call or call,
  }
end

---Keeps the outcome of a wait that is over, among the latest of its conversation.
---@param conversation hippo.Conversation
---@param paused hippo.PausedCall
---@param wait hippo.StoredWait
---@param call? table
local function keep_outcome(conversation, paused, wait, call)
  local names = conversation:slots(M.OUTCOMES)
  if #names >= KEPT_OUTCOMES then
    table.sort(names, function(a, b) return conversation:get(a).decided_at < conversation:get(b).decided_at end)
    conversation:set(names[1], nil)
  end
  wait.resolution = wait.resolution or M.resolution(M.has_expired(paused) and "expired" or "withdrawn")
  conversation:set(M.OUTCOMES .. wait.id, M.outcome(paused, wait, call))
  if not (call or wait.call) then paused.earlier = { wait.id, table.unpack(paused.earlier or {}) } end
end

---Ends the waits for which `is_over` holds, or all of them. When none is left, the call no longer waits.
---@param conversation hippo.Conversation
---@param paused hippo.PausedCall
---@param call? table the call's result, if it has one
---@param is_over? fun(wait: hippo.StoredWait): boolean all by default
function M.close(conversation, paused, call, is_over)
  local left = {}
  for _, wait in ipairs(paused.waits) do
    if not is_over or is_over(wait) then
      keep_outcome(conversation, paused, wait, call)
    else
      left[#left + 1] = wait
    end
  end
  for _, id in ipairs(call and paused.earlier or {}) do
    local outcome = conversation:get(M.OUTCOMES .. id)
    conversation:set(M.OUTCOMES .. id, outcome and tables.with(outcome, { call = call }))
  end
  paused.waits = left
  conversation:set(M.PREFIX .. paused.id, left[1] and paused or nil)
end

---Makes a call wait for these things, in place of what it waited for before. One that it still waits for keeps its id.
---@param call hippo.Call
---@param specs hippo.WaitSpec[]
function M.file(call, specs)
  local turn, paused, waits = call.turn, call.paused or new_paused(call), {}
  local kept = {}
  for i, spec in ipairs(specs) do
    local old = tables.only(paused.waits, function(wait) return wait.key == spec.key and not wait.resolution end)[1]
    if not old then paused.count = paused.count + 1 end
    local id = (ID_PREFIXES[spec.kind] or "wtg_") .. paused.id:sub(5) .. (paused.count > 1 and paused.count or "")
    waits[i] = tables.with(spec, {
      id = old and old.id or id,
      created_at = old and old.created_at or time.format(nil, 3),
      expires_at = spec.expires_at
        or old and old.expires_at
        or time.format(time.now() + turn.settings.approval_ttl_s, 3),
    })
    kept[waits[i].id] = true
  end
  M.close(turn.conversation, paused, nil, function(wait) return not kept[wait.id] end)
  local options = turn.conversation.turns[#turn.conversation.turns].options
  paused.waits, paused.arguments, paused.options = waits, call.arguments, options and tables.with(options)
  paused.data = require("hippodb_agent.agent.turn.host_data").note(turn)
  call.paused = paused
  M.store(turn.conversation, paused)
end

---A wait as the host sees it.
---@class hippo.Wait: hippo.WaitSpec
---@field id string
---@field user? string
---@field conversation string
---@field turn_id integer
---@field call_id string
---@field tool string
---@field agent? string the specialist or sub-agent whose call it is
---@field created_at string
---@field expires_at string
---@field position integer
---@field since? { role: string, text: string, turn: integer }[] in a listing: what was said after it began

---@class hippo.Approval: hippo.Wait
---@field args table the final, real arguments, but with placeholders for cards and secrets
---@field reason string

---@class hippo.Question: hippo.Wait
---@field text string
---@field schema table

---@param paused hippo.PausedCall
---@param list hippo.Wait[] gains those of its waits that are open
---@return hippo.Wait[] list
function M.add_open(paused, list)
  for _, wait in ipairs(paused.waits) do
    if not wait.resolution then
      local shown = tables.with(wait, { tool = wait.tool or paused.tool })
      for _, name in ipairs({ "user", "conversation", "turn_id", "call_id", "position" }) do
        shown[name] = paused[name]
      end
      shown.key, shown.masked, shown.since = nil, nil, json.array()
      list[#list + 1] = shown
    end
  end
  return list
end

---@param turn hippo.Turn
---@return hippo.Wait[] open those of its own calls
function M.of_turn(turn)
  local open = json.array()
  for _, paused in ipairs(M.all(turn.conversation)) do
    if paused.turn_id == turn.id then M.add_open(paused, open) end
  end
  return open
end

---@param list hippo.Wait[]
---@param kind string
---@return hippo.Wait[]
function M.of_kind(list, kind)
  return json.array(tables.only(list, function(wait) return wait.kind == kind end))
end

return M
