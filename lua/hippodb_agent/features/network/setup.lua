---The agent on the network. The connection is a service (member.lua); this side holds what needs the runtime.
local address = require("hippodb_agent.features.network.address")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---The role's field `network`.
---@class hippo.NetworkRole
---@field accept? string[] hostname patterns of those whose requests start a turn; by default nobody
---@field capabilities? string[] to be found by, besides the names of its tools
---@field on_message? fun(envelope: hippo.Envelope): table? hears all other messages; a table answers a request
---@field async_tools? string[] prefixes of the Hub tools that the Hub is to run in the background

local ROLE_FIELDS =
  { accept = "strings?", capabilities = "strings?", on_message = "function?", async_tools = "strings?" }

---@class hippo.Network
---@field runtime hippo.Runtime
---@field role hippo.NetworkRole
---@field hostname string
---@field hub_entries? table<string, string> what each Hub tool was made from
---@field reader? string how the service knows this state, once it has joined
---@field service? hippo.Handle nil when the agent was opened offline
local Network = {}
Network.__index = Network

---Makes a request of the service.
---@param method string
---@param args? table
---@return any result, hippo.Error? err
function Network:request(method, args)
  if not self.service then return nil, errors.new("offline", "the agent was opened without its network") end
  local pending <close> = self.service:submit(method, args)
  local result, err = pending:wait()
  return result, err
end

---Like `request`, without waiting.
---@param method string
---@param args table
function Network:tell(method, args)
  if self.service then self.service:submit(method, args) end
end

---Takes on what control commands have changed, in this state or an earlier one.
function Network:refresh()
  local kept = assert(self:request("keep"))
  require("hippodb_agent.features.network.hub_tools").install(self, kept.hub_tools or {})
  for name, value in pairs(kept.settings or {}) do
    self.runtime.settings[name] = value
  end
end

---@type table<string, fun(network: hippo.Network, arrival: table)>
local ON_ARRIVAL = {
  refresh = Network.refresh,
  warning = function(network, arrival) network.runtime.log:warn("network: %s", arrival.text) end,
  status = function(network, arrival)
    local err, runtime = arrival.error, network.runtime
    runtime.log:write(err and "WARN" or "INFO", "network: %s", err and err.message or "back online")
    runtime.host:emit({ type = "network", status = err and "offline" or "online", error = err })
  end,
  control = function(network, arrival)
    local answer = require("hippodb_agent.features.network.control").answer(network, arrival.data)
    network:tell("respond", { to = { reply = arrival.reply }, value = answer })
  end,
  -- As a request of its own, so that a reload lets it finish.
  envelope = function(network, arrival) network.runtime.host:submit("network_receive", arrival.envelope) end,
}

---@param network hippo.Network
---@param reader string
local function read_arrivals(network, reader)
  for arrivals in function() return network:request("next", { reader = reader }) or nil end do
    for _, arrival in ipairs(arrivals) do
      local ran, problem = pcall(ON_ARRIVAL[arrival.kind], network, arrival)
      if not ran then network.runtime.log:error("network: %s", errors.from(problem).message) end
    end
  end
end

---@param network hippo.Network
---@return table
local function profile(network)
  local runtime, capabilities = network.runtime, json.array(tables.with(network.role.capabilities or {}))
  for _, tool in ipairs(runtime.catalogue:list()) do
    if not tool.builtin and tool.source ~= "hub" then capabilities[#capabilities + 1] = tool.name end
  end
  local memory_url = runtime.settings.hippodb_url
  return {
    capabilities = capabilities,
    fabric = runtime.role.fabric,
    display_name = runtime.role.display_name,
    version = require("hippodb_agent.core.assets").version,
    hippo_url = memory_url and address.without_credentials(memory_url) or json.null,
  }
end

---@param network hippo.Network
local function join(network)
  local runtime = network.runtime
  local terms, err = network:request("join", profile(network))
  if err and runtime.settings.network_mode == "required" then
    errors.raise(err.code, "cannot join the network: %s (NETWORK_MODE=optional would run without it)", err.message)
  end
  local is_first = not assert(network:request("keep")).hub_tools
  network:refresh()
  if is_first and terms and json.kind(terms.allocated_tools) == "array" and #terms.allocated_tools > 0 then
    local _, failure = require("hippodb_agent.features.network.hub_tools").sync(network, terms.allocated_tools)
    if failure then runtime:warn("network: %s", failure.message) end
  end
  network.reader = protocol.uuid()
  runtime:background({ finish = true }, read_arrivals, network, network.reader)
end

---@param runtime hippo.Runtime
---@return hippo.MemberConfig?, hippo.Error?
local function member_config(runtime)
  local settings = runtime.settings
  local servers, err = address.from_settings(settings, "network_nats")
  if not servers then return nil, err end
  local problem = not settings.network_registry_url and "NETWORK_NATS_URL is set, so NETWORK_REGISTRY_URL must be too"
    or not protocol.is_hostname(settings.network_hostname) and "NETWORK_HOSTNAME must be " .. protocol.HOSTNAME_RULE
    or require("hippodb_agent.features.network.control").setting_problem(settings.network_control)
  if problem then return nil, errors.new("config", problem) end
  return {
    address = servers,
    registry_url = settings.network_registry_url,
    ca_file = settings.tls_ca_file,
    hostname = settings.network_hostname,
    secret = settings.network_secret or "",
    heartbeat_s = settings.network_heartbeat_interval,
    telemetry = settings.network_telemetry,
  }
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local role = runtime.role.network or {}
  local problem = check.fields_problem(role, ROLE_FIELDS) or protocol.patterns_problem(role.accept)
  if problem then errors.raise("invalid", "agent %q: network: %s", runtime.role.name, problem) end
  local network =
    setmetatable({ runtime = runtime, role = role, hostname = runtime.settings.network_hostname }, Network)
  require("hippodb_agent.features.network.sending").setup(network)

  local config, err = member_config(runtime)
  local note = err and err.message or "network: " .. network.hostname
  runtime:on("check", function(_, report) table.insert(err and report.errors or report.notes, note) end)
  if not runtime.mode.is_live then return end
  network.service = runtime:service("network", "hippodb_agent.features.network.member", config or error(err))
  require("hippodb_agent.features.network.receiving").setup(network)
  require("hippodb_agent.features.network.telemetry").setup(network)
  if runtime.settings.network_safety_classifier then
    require("hippodb_agent.features.network.classifier").setup(network)
  end
  runtime:on("ready", function() join(network) end)
  runtime:on("retire", function()
    if network.reader then network:request("dismiss", { reader = network.reader }) end
  end)
end

return M
