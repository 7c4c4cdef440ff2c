---Calls that wait for a person. Each is a slot of its conversation, so it survives a restart. A decision comes only
---from the host, and holds for one call with one set of arguments.
local Turn = require("hippodb_agent.agent.turn")
local crypto = require("hippodb_agent.core.crypto")
local ending = require("hippodb_agent.agent.turn.ending")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local time = require("hippodb_agent.core.time")

local M = {}

local PREFIX = "approval:"

---@class hippo.Approval
---@field id string
---@field user? string
---@field conversation string
---@field turn_id integer
---@field call_id string
---@field tool string
---@field args table the final, real arguments, but with placeholders for cards and secrets
---@field reason string
---@field created_at string
---@field expires_at string
---@field position integer among the approvals of its turn
---@field decision? { approve: boolean, by: string?, reason: string? }

---@param approval hippo.Approval
---@return boolean
local function has_expired(approval) return time.parse(approval.expires_at) <= time.now() end

---@param conversation hippo.Conversation
---@return hippo.Approval[] all in order
local function approvals_of(conversation)
  local all = json.array()
  for i, name in ipairs(conversation:slots(PREFIX)) do
    all[i] = conversation:get(name)
  end
  table.sort(all, function(a, b) return a.position < b.position end)
  return all
end

---@param turn hippo.Turn
---@return hippo.Approval[] undecided
function M.pending(turn)
  local undecided = json.array()
  for _, approval in ipairs(approvals_of(turn.conversation)) do
    if not approval.decision then undecided[#undecided + 1] = approval end
  end
  return undecided
end

---A copy of something of a call's that may be written to the disk.
---@param call hippo.Call
---@param value any
---@return any
local function storable(call, value)
  local gateway, copy = call.turn.gateway, json.decode(json.encode(value))
  return gateway and gateway.conceal(call, copy) or copy
end

---@param turn hippo.Turn
---@param call hippo.Call
---@param position integer
local function file(turn, call, position)
  local id = "apr_" .. crypto.hex(crypto.random(12))
  turn.conversation:set(PREFIX .. id, {
    id = id,
    user = turn.user,
    conversation = turn.conversation_id,
    turn_id = turn.id,
    call_id = call.id,
    tool = call.name,
    args = storable(call, call.args),
    reason = storable(call, call.needs_approval or "The arguments changed after the call was approved."),
    created_at = time.format(nil, 3),
    expires_at = time.format(time.now() + turn.settings.approval_ttl_s, 3),
    position = position,
  })
end

---Looks for a decision on a call that passed its checks. A denial settles the call.
---@param turn hippo.Turn
---@param call hippo.Call
---@return boolean waits
function M.must_wait(turn, call)
  local all, found = approvals_of(turn.conversation), nil
  for _, approval in ipairs(all) do
    if approval.call_id == call.id then found = approval end
  end
  local decision = found and found.decision
  if decision and not decision.approve then
    local why = decision.reason and " The reason given: " .. decision.reason or ""
    call:fail("denied", "A person denied this call, so nothing was done." .. why)
    return false
  end
  if found and json.encode(found.args) == json.encode(storable(call, call.args)) then
    call.approved_by = decision and (decision.by or "")
    return not decision
  end
  if found then turn.conversation:set(PREFIX .. found.id, nil) end
  if not found and not call.needs_approval then return false end
  file(turn, call, found and found.position or all[#all] and all[#all].position + 1 or 1)
  return true
end

---Withdraws the approval of a call that is about to run or has failed, so that no later call with its id can use it.
---@param turn hippo.Turn
---@param call hippo.Call
function M.withdraw(turn, call)
  for _, approval in ipairs(approvals_of(turn.conversation)) do
    if approval.call_id == call.id then turn.conversation:set(PREFIX .. approval.id, nil) end
  end
end

---@param runtime hippo.Runtime
---@param prefix string
---@return hippo.Approval[] undecided
local function search(runtime, prefix)
  local undecided = json.array()
  for _, slot in ipairs(assert(runtime.journal:find(prefix))) do
    local approval = json.decode(slot.body)
    if not approval.decision then undecided[#undecided + 1] = approval end
  end
  return undecided
end

---The request "approvals".
---@param runtime hippo.Runtime
---@param args hippo.Where
---@return hippo.Approval[]
function M.approvals(runtime, args)
  Turn.check_args("approvals", args, { user = "string?", conversation = "string?" })
  local listed = json.array()
  for _, approval in ipairs(search(runtime, PREFIX)) do
    local is_wanted = (args.user or approval.user) == approval.user
      and (args.conversation or approval.conversation) == approval.conversation
    if is_wanted and not has_expired(approval) then listed[#listed + 1] = approval end
  end
  table.sort(listed, function(a, b)
    if a.created_at ~= b.created_at then return a.created_at < b.created_at end
    return a.position < b.position or a.position == b.position and a.id < b.id
  end)
  return listed
end

local DECISION_FIELDS = { id = "string", approve = "boolean", by = "string?", reason = "string?", data = "table?" }

---The request "decide".
---@param runtime hippo.Runtime
---@param args table
---@param request hippo.Request
---@return hippo.TurnResult?, hippo.Error?
function M.decide(runtime, args, request)
  Turn.check_args("decide", args, DECISION_FIELDS)
  local gone =
    errors.new("not_found", ("no call waits under the id %q: it was decided, or its turn is over"):format(args.id))
  local listed = search(runtime, PREFIX .. args.id)[1]
  if not listed or listed.id ~= args.id then return nil, gone end
  local turn =
    Turn.new(runtime, request, "resume", { user = listed.user, conversation = listed.conversation, data = args.data })
  if not turn:enter() then return nil, errors.new("cancelled", "the decision was withdrawn before it was made") end

  -- Others may have had the conversation since the search.
  local conversation = turn.conversation
  local approval, stored = conversation:get(PREFIX .. args.id), conversation.turns[#conversation.turns]
  if not approval or approval.decision then return nil, gone end
  if not stored or stored.id ~= approval.turn_id then -- its turn was erased
    conversation:set(PREFIX .. args.id, nil)
    assert(conversation:save())
    return nil, gone
  end
  if has_expired(approval) then
    ending.abandon(conversation, "expired")
    assert(conversation:save(true))
    return nil,
      errors.new("expired", ("the approval expired at %s, and its call was not run"):format(approval.expires_at))
  end
  local lost = args.approve and require("hippodb_agent.agent.turn.host_data").check(turn, (stored.ended or {}).data)
  if lost then return nil, errors.new(lost.code, "the call still waits: " .. lost.message) end
  approval.decision = { approve = args.approve, by = args.by, reason = args.reason }
  conversation:set(PREFIX .. args.id, approval)
  turn.id = stored.id
  turn:log("INFO", "APPROVAL id=%s tool=%s approved=%s by=%s", args.id, approval.tool, args.approve, args.by or "-")
  return ending.run(turn, require("hippodb_agent.agent.turn.resume").run)
end

return M
