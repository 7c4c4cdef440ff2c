---The network's services in one process: the registry, the router and the Hub.
local Client = require("hippodb_agent.features.network.client")
local guard = require("hippodb_agent.http.guard")
local http = require("hippodb_agent.http.server")
local protocol = require("hippodb_agent.features.network.protocol")
local routes = require("hippodb_agent.http.router")

local M = {}

local MAX_BODY_BYTES = 1 << 20

---@class hippo.NetworkServerOptions
---@field address hippo.NatsAddress
---@field host? string of the registry
---@field port? integer
---@field hosts? string[] other names that the registry is reached by
---@field grants? table<string, hippo.NetworkGrant> nil lets anyone join
---@field state_path? string where registrations are kept
---@field hub? string a folder of tools
---@field warn fun(text: string)

---@class hippo.NetworkServer
---@field http hippo.HttpServer
---@field url string of the registry
---@field package client hippo.NatsClient
---@field package registry hippo.Registry
---@field package hub? hippo.Hub
---@field package hub_agent? hippo.Agent
local Server = {}
Server.__index = Server

---Each gives a status and a body, or a status, nil and the problem.
local ROUTES = routes.new({
  {
    "POST",
    "/agents/register",
    function(server, request)
      local body, heartbeat_s = request:json(), tonumber(request.headers[protocol.EXTENSIONS_HEADER])
      local status, problem = server.registry:register(body, heartbeat_s)
      if problem then return status, nil, problem end
      local tools = server.hub and server.hub:allocation(body.hostname)
      return status, { hostname = body.hostname, extended = heartbeat_s ~= nil, allocated_tools = tools }
    end,
  },
  {
    "GET",
    "/agents/discover",
    function(server, request)
      local capability, department = request.query.capability, request.query.department
      return 200,
        server.registry:discover(capability ~= "" and capability or nil, department ~= "" and department or nil)
    end,
  },
  {
    "DELETE",
    "/agents/{hostname}",
    function(server, request, params)
      local proof = request.headers[protocol.PROOF_HEADER]
      local status = server.registry:deregister(params.hostname, proof)
      if proof and status == 204 then
        server.client:publish("network.control." .. params.hostname, protocol.REGISTER_AGAIN)
      end
      return status
    end,
  },
})

---@return boolean
function Server:is_idle() return not self.hub or self.hub.running == 0 end

function Server:close()
  if self.http then self.http:close() end
  if self.hub_agent then self.hub_agent:close() end
  self.client:close()
end
Server.__close = Server.close

---@param server hippo.NetworkServer
---@param options hippo.NetworkServerOptions
local function start(server, options)
  local client, registry = server.client, server.registry
  require("hippodb_agent.hosts.network_server.router").start(client, registry, options.warn)
  if options.hub then
    local hub = require("hippodb_agent.hosts.network_server.hub")
    server.hub_agent = hub.load(options.hub)
    server.hub = hub.start(client, registry, server.hub_agent)
    function registry.on_arrival(hostname) server.hub:sync(hostname) end
  end
  client:subscribe(
    "network.heartbeat.>",
    function(message)
      client:respond(message, { registered = registry:heartbeat(message.subject:sub(#"network.heartbeat." + 1)) })
    end
  )
  assert(client:connected())
  assert(client:flush())

  local admit = guard.new({ host = options.host or "127.0.0.1", hosts = options.hosts })
  server.http = assert(http.listen({
    host = options.host,
    port = options.port,
    max_body_bytes = MAX_BODY_BYTES,
    handler = function(request, response)
      local _, refusal = admit(request)
      if refusal then return response:json(403, { error = refusal.message }) end
      local route, params = ROUTES:match(request.method, request.path)
      if not route then return response:json(params, { error = "there is no such route" }) end
      local status, body, problem = route(server, request, params)
      if body or problem then return response:json(status, body or { error = problem }) end
      response:send(status)
    end,
  }))
  server.url = server.http.url
end

---@param options hippo.NetworkServerOptions
---@return hippo.NetworkServer?, hippo.Error?
function M.open(options)
  local warn = options.warn
  local was_down = false
  local server = setmetatable({
    registry = require("hippodb_agent.hosts.network_server.registry").new({
      grants = options.grants,
      path = options.state_path,
      warn = warn,
    }),
    client = Client.open({
      address = options.address,
      name = "hippo-network",
      warn = warn,
      on_status = function(err)
        if err or was_down then warn(err and err.message or "connected to NATS again") end
        was_down = err ~= nil
      end,
    }),
  }, Server)
  local started, err = pcall(start, server, options)
  if started then return server end
  server:close()
  return nil, require("hippodb_agent.lib.errors").from(err)
end

return M
