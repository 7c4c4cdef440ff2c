---The routes for approvals, rules and traces.
local body = require("hippodb_agent.http.body")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local sse = require("hippodb_agent.http.sse")

local M = {}

---@param visit hippo.Visit
---@return table
function M.approvals(visit)
  local query = visit.request.query
  return { approvals = assert(visit.agent.handle:approvals({ user = query.user, conversation = query.conversation })) }
end

---A trace shows the system prompt and the results of tools, so it is for operators only.
---@param visit hippo.Visit
---@return table
function M.trace(visit)
  local query = visit.request.query
  local args = { user = query.user, conversation = visit.params.conversation }
  if query.turn then
    args.turn = math.tointeger(tonumber(query.turn) or 0.5) or errors.raise("invalid", "turn: expected a whole number")
  end
  return { rounds = assert(visit.agent.handle:request("trace", args)) }
end

---@param visit hippo.Visit
---@return hippo.Approval
local function find_approval(visit)
  for _, approval in ipairs(assert(visit.agent.handle:approvals())) do
    if approval.id == visit.params.id then return approval end
  end
  error(errors.new("not_found", "no call waits under that id: it was decided, it expired, or its turn is over"))
end

---The rest of the turn is a run of its conversation, so its user can follow it too.
---@param visit hippo.Visit
function M.decide(visit)
  local agent, caller, access = visit.agent, visit.caller, visit.app.access
  local decision = body.object(visit.request, { approve = "boolean", reason = "string?", data = "table?" })
  local approval = find_approval(visit)
  if decision.approve and caller.user and caller.user == approval.user then
    errors.raise("forbidden", "nobody may approve a call of their own")
  end
  decision.by = caller.name
  decision.data = decision.data
    or agent:data_of(approval)
    or access.data_of and access:run(access.data_of, approval.user)
  local run = visit.runs:start({ user = approval.user, conversation = approval.conversation }, function(on_event)
    decision.on_event = on_event
    return agent:decide(approval, decision)
  end)
  run:attend(visit.response, caller, sse.is_accepted(visit.request) and 0 or nil)
end

---@param visit hippo.Visit
---@return table
function M.rules(visit)
  local rules, err = visit.agent.handle:request("rules", { user = visit.request.query.user })
  if err and err.code ~= "not_found" then error(err) end -- an agent that can have no rules lacks the request
  return { rules = json.array(rules) }
end

---@param visit hippo.Visit
---@return table
function M.set_rule(visit)
  local label, wish = visit.params.label, body.object(visit.request, { active = "boolean", version = "string?" })
  local method = wish.active and "rule_approve" or "rule_retire"
  assert(visit.agent.handle:request(method, { label = label, version = wish.version }))
  return { label = label, active = wish.active }
end

return M
