---The routes that span all agents: what waits for a person, and news of changes.
local errors = require("hippodb_agent.lib.errors")
local feeds = require("hippodb_agent.hosts.serve.feed")
local json = require("hippodb_agent.core.json")
local query = require("hippodb_agent.http.query")
local tables = require("hippodb_agent.lib.tables")
local turns = require("hippodb_agent.hosts.serve.api.turns")
local user_of = require("hippodb_agent.hosts.serve.api.schedules").user_of

local M = {}

local DEFAULT_OUTCOMES = 30

---@param agent hippo.Served
---@return table[] proposals in the form of waits
local function proposals(agent)
  local rules, err = agent.handle:request("rules")
  if err and err.code ~= "not_found" then error(err) end -- an agent that can have no rules lacks the request
  return tables.map(rules, function(rule)
    local id, user, conversation = rule.label .. " " .. rule.version, rule.proposed_by, rule.proposed_in
    return rule.state == "pending"
        and {
          id = id,
          kind = "rule",
          rule = rule,
          user = user,
          conversation = conversation,
          created_at = rule.proposed_at,
        }
      or nil
  end)
end

---Adds one agent's part to the inbox. Raises.
---@param inbox table
---@param agent hippo.Served
---@param caller hippo.Caller
---@param wish { user: string?, everyone: boolean?, limit: integer }
local function gather(inbox, agent, caller, wish)
  local function add(list, waits)
    for _, wait in ipairs(waits) do
      if wish.everyone or wait.user == wish.user then list[#list + 1] = turns.view_wait(wait, agent, caller) end
    end
  end
  add(inbox.waiting, assert(agent.handle:waiting({ user = wish.user })))
  add(inbox.waiting, caller.operator and proposals(agent) or {})
  add(inbox.settled, wish.limit > 0 and assert(agent.handle:request("outcomes", wish)) or {})
end

---An operator is shown everyone's, and any other caller their own. One agent's failure does not hide the others.
---@param visit hippo.Visit
---@return table
function M.read(visit)
  local caller, limit = visit.caller, query.integer(visit.request, "outcomes") or DEFAULT_OUTCOMES
  local wish = { everyone = caller.operator, user = not caller.operator and user_of(visit) or nil, limit = limit }
  local inbox = { waiting = json.array(), settled = json.array(), failures = json.array() }
  for _, agent in ipairs(visit.app.agents) do
    local ran, problem = pcall(gather, inbox, agent, caller, wish)
    local err = not ran and errors.from(problem)
    inbox.failures[#inbox.failures + 1] = err and { agent = agent.name, code = err.code } or nil
  end
  table.sort(inbox.waiting, function(a, b) return (a.created_at or "") .. a.id < (b.created_at or "") .. b.id end)
  table.sort(inbox.settled, function(a, b) return (a.outcome.decided_at or "") > (b.outcome.decided_at or "") end)
  inbox.settled = table.move(inbox.settled, 1, math.min(limit, #inbox.settled), 1, json.array())
  return inbox
end

---@param visit hippo.Visit
function M.changes(visit)
  local whose = visit.caller.operator and feeds.EVERYONE or user_of(visit)
  visit.app.changes:attend(whose, visit.response, visit.caller)
end

return M
