---The routes that show the journal to a person: a conversation with what waits and runs in it, and the users.
local callers = require("hippodb_agent.agent.callers")
local identity = require("hippodb_agent.hosts.serve.identity")
local json = require("hippodb_agent.core.json")
local query = require("hippodb_agent.http.query")
local tables = require("hippodb_agent.lib.tables")
local views = require("hippodb_agent.hosts.views")

local M = {}

---Takes out what is not for an end user: what tools were given and returned, and what the turn cost.
---@param turn hippo.ShownTurn
local function narrow(turn)
  turn.usage, turn.cost, turn.masks, turn.retries = nil, nil, nil, nil
  for _, step in ipairs(turn.steps) do
    step.calls = step.calls
      and tables.map(step.calls, function(call) return { id = call.id, name = call.name, state = call.state } end)
  end
end

---A wait, open or over, as a caller may see it. An end user learns how its call went, but not who decided.
---@param wait table
---@param agent hippo.Served
---@param caller hippo.Caller
---@return table
function M.view_wait(wait, agent, caller)
  local view, outcome = tables.with(views.waiting({ wait }, caller).waiting[1]), wait.outcome
  view.specialist, view.agent, view.user, view.outcome = wait.agent, agent.name, wait.user, outcome
  if outcome and not caller.operator then
    local call = outcome.call and { is_error = outcome.call.is_error, outcome = outcome.call.outcome }
    view.outcome = { status = outcome.status, decided_at = outcome.decided_at, call = call }
  end
  return view
end

---@param visit hippo.Visit
---@return table
function M.read(visit)
  local conversation, runs = visit.params.conversation, json.array()
  local user = callers.user_in(identity.of(visit), conversation)
  -- The runs are read first, so that a turn that ends meanwhile is in both lists rather than in neither.
  visit.runs:find(
    user,
    conversation,
    function(run, has_ended)
      runs[#runs + 1] = { id = run.id, text = run.text, request_id = run.request_id, has_ended = has_ended }
    end
  )
  local args = { user = user, conversation = conversation, from = query.integer(visit.request, "from") }
  local shown = assert(visit.agent.handle:request("turns", args))
  for _, turn in ipairs(not visit.caller.trusted and shown.turns or {}) do
    narrow(turn)
  end
  shown.waits = tables.map(shown.waits, function(wait) return M.view_wait(wait, visit.agent, visit.caller) end)
  shown.runs = runs
  return shown
end

---@param visit hippo.Visit
---@return table?, hippo.Error?
function M.users(visit)
  local request = visit.request
  local limit, offset = query.integer(request, "limit"), query.integer(request, "offset")
  return visit.agent.handle:request("users", { query = request.query.query, limit = limit, offset = offset })
end

return M
