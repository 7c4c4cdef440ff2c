-- A NATS server, the network's services, and agents with scripted models on it.
local hippo = require("hippodb_agent")
local nats = require("support.nats")

local M = {}

local Rig = {}
Rig.__index = Rig

function Rig:own(closable)
  table.insert(self.owned, closable)
  return closable
end

function Rig:url(user)
  return user and self.options.config and self.nats.url:gsub("//", "//" .. user .. ":pw@") or self.nats.url
end

function Rig:serve()
  local options = self.options
  self.server = assert(require("hippodb_agent.hosts.network_server").open({
    address = nats.address(self:url("services")),
    port = self.port,
    grants = options.grants,
    hub = options.hub,
    state_path = options.state_path,
    warn = function(text) table.insert(self.warnings, text) end,
  }))
end

function Rig:settings(hostname, more)
  local settings = {
    network_nats_url = self:url(hostname),
    network_registry_url = "http://127.0.0.1:" .. self.port,
    network_hostname = hostname,
    network_secret = "secret of " .. hostname,
    journal = false,
    logs = false,
  }
  for name, value in pairs(more or {}) do
    settings[name] = value
  end
  return settings
end

-- `options` has model, settings, and any of a role's fields. The agent gains `asks`, `events`, and `heard`: the
-- envelopes that reached it.
function Rig:agent(hostname, options)
  local role, events, heard = { name = "agent" }, {}, {}
  for name, value in pairs(options or {}) do
    role[name] = value
  end
  local model, asks = require("hippodb_agent.hosts.testing.script").new(role.model or {})
  local settings = self:settings(hostname, role.settings)
  role.model, role.settings = nil, nil
  local agent = require("hippodb_agent.agent.handle").open_here(
    { role = role, settings = settings, scripted_model = model, ephemeral = true },
    function(event) table.insert(event.envelope and heard or events, event.envelope or event) end
  )
  agent.asks, agent.events, agent.heard = asks, events, heard
  return self:own(agent)
end

function Rig:client(user) return self:own(nats.client(self:url(user or "services"), user)) end

function Rig:control(hostname, command)
  self.controller = self.controller or self:client()
  return assert(self.controller:ask("network.control." .. hostname, command, 10000))
end

-- Registers as the Python SDK does, and gives the response.
function Rig:register(hostname, secret, capabilities)
  local body = {
    hostname = hostname,
    secret = secret or "s",
    capabilities = hippo.array(capabilities),
    fabric = "f",
    version = "0.1.0",
    hippo_url = hippo.null,
  }
  return assert(hippo.http({ url = self.server.url .. "/agents/register", json = body }))
end

function Rig:discover(query)
  local hostnames = {}
  for i, agent in ipairs(assert(hippo.http(self.server.url .. "/agents/discover" .. (query or ""))):json()) do
    hostnames[i] = agent.hostname
  end
  return hostnames
end

function Rig:__close()
  for i = #self.owned, 1, -1 do
    self.owned[i]:close()
  end
  if self.server then self.server:close() end
  self.nats:close()
end

-- `options` has grants, hub, state_path, and config for NATS, which must then have a user "services" and one for each
-- hostname, all with the password "pw".
function M.start(options)
  options = options or {}
  local rig = { options = options, nats = nats.start(options), port = nats.free_port(), owned = {}, warnings = {} }
  setmetatable(rig, Rig):serve()
  return rig
end

return M
