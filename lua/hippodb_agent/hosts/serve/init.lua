---Agents behind HTTP.
local access = require("hippodb_agent.hosts.serve.access")
local daemon = require("hippodb_agent.hosts.daemon")
local errors = require("hippodb_agent.lib.errors")
local failures = require("hippodb_agent.http.failures")
local feeds = require("hippodb_agent.hosts.serve.feed")
local guard = require("hippodb_agent.http.guard")
local health = require("hippodb_agent.hosts.serve.health")
local http = require("hippodb_agent.http.server")
local json = require("hippodb_agent.core.json")
local mcp = require("hippodb_agent.hosts.mcp_server")
local metrics = require("hippodb_agent.hosts.serve.metrics")
local router = require("hippodb_agent.http.router")
local routes = require("hippodb_agent.hosts.serve.routes")
local runs = require("hippodb_agent.hosts.serve.runs")
local served = require("hippodb_agent.hosts.serve.served")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local WHOLE_BODY_BYTES, PIECE_BYTES = 2 << 20, 256 << 10

local MAX_QUEUED_BYTES = 1 << 20
local STOPPING_MS = 5000

---One request, as its endpoint sees it.
---@class hippo.Visit
---@field app hippo.App
---@field request hippo.HttpRequest
---@field response hippo.Responder
---@field params table<string, string>
---@field caller hippo.Caller unless anyone may call
---@field agent hippo.Served if the path names one
---@field runs hippo.Runs that agent's
---@field user? string whom it is about, once the endpoint has found that out

---@class hippo.App
---@field server hippo.HttpServer
---@field agents hippo.Served[]
---@field access hippo.Access
---@field metrics hippo.Metrics
---@field health hippo.Health
---@field mcp hippo.McpServer
---@field changes hippo.Feed of all agents; it says only where something may have changed
---@field started integer
---@field draining? boolean
---@field package settings hippo.Settings
---@field package runs table<string, hippo.Runs>
---@field package router hippo.Router
---@field package check_site fun(request: hippo.HttpRequest): true?, hippo.Error?
---@field package log fun(line: string)
local App = {}
App.__index = App

---Raises "not_found".
---@param name string
---@return hippo.Served
function App:agent_named(name)
  local names = {}
  for i, agent in ipairs(self.agents) do
    if agent.name == name then return agent end
    names[i] = agent.name
  end
  error(errors.new("not_found", "there is no agent of that name; there are: " .. table.concat(names, ", ")))
end

---@param app hippo.App
---@param agent hippo.Served
---@param where { user: string?, conversation: string? }
local function tell_change(app, agent, where)
  app.changes:publish({ type = "change", agent = agent.name, user = where.user, conversation = where.conversation })
end

---Lets a page of an origin that passed the guard read the answer.
---@param request hippo.HttpRequest
---@param response hippo.Responder
---@return boolean answered the request was only a browser asking for leave
local function share(request, response)
  local headers, asked = response.headers, request.headers["access-control-request-headers"]
  headers["access-control-allow-origin"] = request.headers.origin
  headers["access-control-expose-headers"] = "mcp-session-id, retry-after, x-conversation-id"
  if request.method ~= "OPTIONS" then return false end
  if asked and asked:find("^[ -~]+$") then headers["access-control-allow-headers"] = asked end
  response:send(204, "", { ["access-control-allow-methods"] = "GET, POST, DELETE", ["access-control-max-age"] = 600 })
  return true
end

---Megabytes go out as a stream, since a whole body is copied in one step.
---@param response hippo.Responder
---@param body string
local function send_json(response, body)
  if #body <= WHOLE_BODY_BYTES then return response:json(200, json.raw(body)) end
  response:start(200, { ["content-type"] = "application/json" })
  for at = 1, #body, PIECE_BYTES do
    if not (response:write(body:sub(at, at + PIECE_BYTES - 1)) and response:flush()) then return end
  end
end

---@param app hippo.App
---@param request hippo.HttpRequest
---@param response hippo.Responder
local function dispatch(app, request, response)
  assert(app.check_site(request))
  if request.headers.origin and share(request, response) then return end
  local endpoint, params, allowed = app.router:match(request.method, request.path)
  if allowed then
    response.headers.allow = allowed
    errors.raise("method_not_allowed", "this path takes %s", allowed)
  end
  if not endpoint then errors.raise("not_found", "there is no such path; /openapi.yaml lists them") end
  local visit = { app = app, request = request, response = response, params = params }
  visit.caller = endpoint.who ~= "anyone" and app.access:identify(request) or nil
  if endpoint.who == "operator" and not visit.caller.operator then
    errors.raise("forbidden", "this takes an operator key")
  end
  visit.agent, visit.runs = params.agent and app:agent_named(params.agent), app.runs[params.agent]
  local value, err = endpoint.handle(visit)
  if visit.agent and (request.method == "POST" or request.method == "DELETE") then
    tell_change(app, visit.agent, { user = visit.user, conversation = params.conversation })
  end
  if err then error(err) end
  if value then send_json(response, slices.encode(value)) end
end

---@param app hippo.App
---@param request hippo.HttpRequest
---@param response hippo.Responder
local function answer(app, request, response)
  response.headers = { ["cache-control"] = "no-store", ["x-content-type-options"] = "nosniff" }
  local ran, problem = pcall(dispatch, app, request, response)
  if not ran then
    local err = errors.from(problem, "internal")
    if failures.status_of(err) == 500 then
      app.log(("%s %s: %s"):format(request.method, request.path:gsub("%G", "?"), err.message))
      err = errors.new(err.code, "the server failed to answer this request; its log says why")
    end
    if response.status then
      response:abort()
    else
      failures.send(response, err)
    end
  end
  if response.status then app.metrics:add("http_responses_total", 1, tostring(response.status)) end
end

---@param app hippo.App
---@param open fun(options: hippo.OpenOptions): hippo.Agent
local function add_agent(app, open)
  local agent = served.open(open, app.settings, app.metrics)
  table.insert(app.agents, agent)
  if app.runs[agent.name] then errors.raise("config", "two agents are named %q", agent.name) end
  app.runs[agent.name] = runs.new(app.settings.serve_grace_s * 1000)
  function agent.on_news(event) tell_change(app, agent, event) end
  function agent.on_reload()
    app.changes:publish({ type = "reload", agent = agent.name })
    app.log(agent.name .. (agent.reload_error and ": not reloaded: " .. agent.reload_error or ": reloaded"))
  end
end

---Refuses new turns, and gives those in progress SERVE_DRAIN_S before stopping them.
function App:drain()
  self.draining = true
  for _, agent in ipairs(self.agents) do
    agent.draining = true
  end
  local function is_idle()
    return not tables.only(self.agents, function(agent) return agent.running + agent.scheduled > 0 end)[1]
  end
  if daemon.wait_until(is_idle, self.settings.serve_drain_s * 1000) then return end
  for _, agent in ipairs(self.agents) do
    agent.handle:stop_all()
  end
  daemon.wait_until(is_idle, STOPPING_MS)
end

function App:close()
  if self.server then self.server:close() end
  for _, agent in ipairs(self.agents) do
    agent.handle:close()
  end
  for _, kept in pairs(self.runs) do
    kept:close()
  end
end
App.__close = App.close

---@param app hippo.App
---@return hippo.Error? problem of the first agent that has one
local function probe(app)
  for _, agent in ipairs(app.agents) do
    local problem = agent:probe()
    if problem then return problem end
  end
end

---@class hippo.ServeOptions
---@field agents (fun(options: hippo.OpenOptions): hippo.Agent)[] each opens an agent, or anything with its methods
---@field settings hippo.Settings
---@field address hippo.ListenAddress
---@field log fun(line: string) hears of reloads and of the server's own failures

---@param app hippo.App
---@param options hippo.ServeOptions
local function start(app, options)
  local settings, address = options.settings, options.address
  for _, open in ipairs(options.agents) do
    add_agent(app, open)
  end
  app.health = health.new(function() return probe(app) end, app.log)
  app.mcp = mcp.new(app.agents)
  app.server = assert(http.listen({
    host = address.host,
    port = address.port,
    handler = function(request, response) answer(app, request, response) end,
    max_connections = settings.serve_max_connections,
    max_body_bytes = settings.serve_max_body_bytes,
    max_queued_bytes = MAX_QUEUED_BYTES,
    request_timeout_ms = math.ceil(settings.serve_request_timeout_s * 1000),
  }))
end

---Opens the agents and listens. Raises an error that names the cause.
---@param options hippo.ServeOptions
---@return hippo.App
function M.open(options)
  local settings, address = options.settings, options.address
  local app = setmetatable({
    settings = settings,
    log = options.log,
    access = access.new(settings, address),
    check_site = guard.new({ host = address.host, hosts = settings.serve_hosts, origins = settings.serve_origins }),
    router = router.new(routes),
    metrics = metrics.new(),
    changes = feeds.new(),
    started = os.time(),
    agents = {},
    runs = {},
  }, App)
  local started, problem = pcall(start, app, options)
  if started then return app end
  app:close()
  error(problem, 0)
end

return M
