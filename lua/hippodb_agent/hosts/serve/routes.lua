---Every route, with who may use it. openapi.yaml describes the same list.
local access = require("hippodb_agent.hosts.serve.access")
local conversations = require("hippodb_agent.hosts.serve.api.conversations")
local identity = require("hippodb_agent.hosts.serve.identity")
local inbox = require("hippodb_agent.hosts.serve.api.inbox")
local mcp = require("hippodb_agent.hosts.mcp_server.http")
local memory = require("hippodb_agent.hosts.serve.api.memory")
local openai = require("hippodb_agent.hosts.serve.api.openai")
local operator = require("hippodb_agent.hosts.serve.api.operator")
local schedules = require("hippodb_agent.hosts.serve.api.schedules")
local sign_in = require("hippodb_agent.hosts.serve.api.sign_in")
local site = require("hippodb_agent.hosts.serve.api.site")
local turns = require("hippodb_agent.hosts.serve.api.turns")
local waiting = require("hippodb_agent.hosts.serve.api.waiting")

---@class hippo.Endpoint
---@field who "anyone"|"caller"|"operator"
---@field handle fun(visit: hippo.Visit): table?, hippo.Error? gives JSON or an error, or answers by itself

local AGENT = "/api/agents/{agent}"
local CONVERSATION = AGENT .. "/conversations/{conversation}"

---@param visit hippo.Visit
local function post_mcp(visit)
  local who = identity.of(visit)
  mcp.post(visit, { user = who.user, guest_of = who.guest_of, data = access.data_for(visit.caller, who.user) })
end

---@type hippo.Route[]
local routes = {}
for i, route in ipairs({
  { "POST", CONVERSATION .. "/messages", "caller", conversations.send },
  { "POST", "/v1/chat/completions", "caller", openai.complete },
  { "GET", CONVERSATION .. "/events", "caller", conversations.events },
  { "POST", CONVERSATION .. "/stop", "caller", conversations.stop },
  { "POST", CONVERSATION .. "/steer", "caller", conversations.steer },
  { "GET", CONVERSATION, "caller", conversations.history },
  { "DELETE", CONVERSATION, "caller", conversations.delete },
  { "POST", CONVERSATION .. "/rewind", "caller", conversations.rewind },
  { "POST", CONVERSATION .. "/fork", "caller", conversations.fork },
  { "GET", AGENT .. "/conversations", "caller", conversations.list },
  { "GET", AGENT .. "/events", "caller", schedules.own_events },
  { "GET", AGENT .. "/events/all", "operator", schedules.all_events },
  { "GET", AGENT .. "/schedules", "caller", schedules.list },
  { "POST", AGENT .. "/schedules", "caller", schedules.add },
  { "DELETE", AGENT .. "/schedules/{id}", "caller", schedules.remove },
  { "GET", AGENT .. "/sign-in", "anyone", sign_in.arrive },
  { "POST", AGENT .. "/sign-in", "caller", sign_in.finish },
  { "DELETE", AGENT .. "/sign-in", "caller", sign_in.sign_out },
  { "GET", CONVERSATION .. "/trace", "operator", operator.trace },
  { "GET", AGENT .. "/approvals", "operator", waiting.approvals },
  { "POST", AGENT .. "/approvals/{id}", "operator", waiting.decide },
  { "GET", AGENT .. "/waiting", "operator", waiting.list },
  { "GET", AGENT .. "/waiting/{id}", "operator", waiting.outcome },
  { "POST", CONVERSATION .. "/answers/{id}", "caller", waiting.answer },
  { "GET", AGENT .. "/rules", "operator", operator.rules },
  { "POST", AGENT .. "/rules/{label}", "operator", operator.set_rule },
  { "GET", AGENT .. "/memory", "caller", memory.export },
  { "DELETE", AGENT .. "/memory", "caller", memory.erase },
  { "GET", AGENT .. "/memory/graph", "caller", memory.graph },
  { "GET", AGENT .. "/memory/facts", "caller", memory.facts },
  { "GET", AGENT .. "/memory/concepts", "caller", memory.concepts },
  { "GET", AGENT .. "/memory/concept", "caller", memory.concept },
  { "GET", AGENT .. "/memory/messages", "caller", memory.messages },
  { "GET", AGENT .. "/memory/rules", "caller", memory.rules },
  { "DELETE", AGENT .. "/memory/rules", "caller", memory.retire_rule },
  { "GET", CONVERSATION .. "/turns", "caller", turns.read },
  { "GET", AGENT .. "/users", "operator", turns.users },
  { "GET", "/api/inbox", "caller", inbox.read },
  { "GET", "/api/changes", "caller", inbox.changes },
  { "GET", "/api/agents", "caller", site.agents },
  { "GET", "/v1/models", "caller", openai.models },
  { "GET", "/v1/models/{agent}", "caller", openai.model },
  { "POST", "/mcp", "caller", post_mcp },
  { "DELETE", "/mcp", "caller", mcp.delete },
  { "GET", "/metrics", "caller", site.metrics },
  { "GET", "/health", "anyone", site.health },
  { "GET", "/openapi.yaml", "anyone", site.openapi },
  { "GET", "/", "anyone", site.console },
  { "GET", "/console/{file}", "anyone", site.console },
}) do
  routes[i] = { route[1], route[2], { who = route[3], handle = route[4] } }
end
return routes
