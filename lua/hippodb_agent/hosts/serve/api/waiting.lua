---The routes for what calls wait for: listing it, deciding approvals, answering questions, and reading the outcome.
local access = require("hippodb_agent.hosts.serve.access")
local body = require("hippodb_agent.http.body")
local callers = require("hippodb_agent.agent.callers")
local errors = require("hippodb_agent.lib.errors")
local identity = require("hippodb_agent.hosts.serve.identity")
local sse = require("hippodb_agent.http.sse")

local M = {}

---@param visit hippo.Visit
---@return table
function M.approvals(visit)
  local query = visit.request.query
  return { approvals = assert(visit.agent.handle:approvals({ user = query.user, conversation = query.conversation })) }
end

---@param visit hippo.Visit
---@return table
function M.list(visit)
  local query = visit.request.query
  local filter = { user = query.user, conversation = query.conversation, kind = query.kind }
  return { waiting = assert(visit.agent.handle:waiting(filter)) }
end

---@param visit hippo.Visit
---@return hippo.WaitOutcome?, hippo.Error?
function M.outcome(visit) return visit.agent.handle:request("outcome", { id = visit.params.id }) end

---Raises unless the wait that the path names is open, and is one that `is_allowed`.
---@param visit hippo.Visit
---@param is_allowed fun(wait: hippo.WaitOutcome): boolean
---@return hippo.WaitOutcome
local function find(visit, is_allowed)
  local wait, err = M.outcome(visit)
  if err and err.code ~= "not_found" then error(err) end
  wait = wait and is_allowed(wait) and wait or nil
  -- One that was settled but has no result yet may have been cut short by a crash, and a repeat carries it on.
  if wait and (wait.status == "waiting" or wait.decided_at and not wait.call) then return wait end
  error(errors.new("not_found", "no call waits under that id" .. (wait and ": it was " .. wait.status or "")))
end

---The rest of the turn is a run of its conversation, so its user can follow it too.
---@param visit hippo.Visit
---@param wait hippo.WaitOutcome
---@param method "decide"|"answer"
---@param args table
local function settle(visit, wait, method, args)
  local run = visit.runs:start({ user = wait.user, conversation = wait.conversation }, function(on_event)
    args.on_event = on_event
    return visit.agent:settle(wait, method, args)
  end)
  run:attend(visit.response, visit.caller, sse.is_accepted(visit.request) and 0 or nil)
end

---@param visit hippo.Visit
function M.decide(visit)
  local caller, rights = visit.caller, visit.app.access
  local decision = body.object(visit.request, { approve = "boolean", reason = "string?", data = "table?" })
  local approval = find(visit, function(wait) return wait.kind == "approval" end)
  if decision.approve and caller.user and caller.user == approval.user then
    errors.raise("forbidden", "nobody may approve a call of their own")
  end
  decision.by = caller.name
  decision.data = decision.data
    or visit.agent:data_of(approval)
    or rights.data_of and rights:run(rights.data_of, approval.user)
  settle(visit, approval, "decide", decision)
end

---A question is answered by whoever may write in its conversation.
---@param visit hippo.Visit
function M.answer(visit)
  local given, conversation =
    body.object(visit.request, { value = "any", user = "string?", data = "table?" }), visit.params.conversation
  local user = callers.user_in(identity.of(visit, given), conversation)
  local question = find(
    visit,
    function(wait) return wait.kind == "question" and wait.user == user and wait.conversation == conversation end
  )
  local data = access.data_for(visit.caller, user, given.data) or visit.agent:data_of(question)
  settle(visit, question, "answer", { value = given.value, by = visit.caller.name, data = data })
end

return M
