---Who is on the network: registration over HTTP, kept fresh by heartbeats over NATS.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local time = require("hippodb_agent.core.time")

local M = {}

local DEFAULT_HEARTBEAT_S, MISSED_HEARTBEATS = 30, 3
local MAX_AGENTS = 10000

---What the network's owner allows an agent.
---@class hippo.NetworkGrant
---@field secret? string
---@field department? string
---@field sends_to? string[] hostname patterns; by default anyone
---@field tools? string[] prefixes of Hub tools; by default none

---@class hippo.Registration
---@field hostname string
---@field proof string a hash of its secret
---@field capabilities string[]
---@field fabric string
---@field version string
---@field display_name string
---@field heartbeat_s number
---@field extended boolean it uses subjects of its own, and receipts

---@class hippo.Registry
---@field agents table<string, hippo.Registration>
---@field on_arrival fun(hostname: string) called at the first heartbeat after a registration
---@field private grants? table<string, hippo.NetworkGrant> nil lets anyone join
---@field private path? string
---@field private heard_ms table<string, number>
---@field private greeted table<string, boolean>
---@field private warn fun(text: string)
local Registry = {}
Registry.__index = Registry

---@param hostname string
---@return hippo.NetworkGrant?
function Registry:grant(hostname)
  if not self.grants then return { tools = { "" } } end
  return self.grants[hostname]
end

---@param hostname string
---@return boolean
function Registry:is_active(hostname)
  local agent, heard_ms = self.agents[hostname], self.heard_ms[hostname]
  return heard_ms ~= nil and time.monotonic_ms() - heard_ms < (agent.heartbeat_s * MISSED_HEARTBEATS + 1) * 1000
end

---The registered agent that may be the sender of a message.
---@param claimed any the hostname in the body
---@param suffix string the one that ends the subject, which NATS permissions can vouch for; empty on a shared subject
---@return hippo.Registration? agent, string? code, string? why
function Registry:sender(claimed, suffix)
  local agent = self.agents[claimed]
  if not agent then return nil, "unregistered", "the sender is not registered" end
  if suffix ~= (agent.extended and claimed or "") then
    return nil, "forbidden", ("the message did not come on the subject of %s"):format(claimed)
  end
  return agent
end

---@private
function Registry:save()
  if not self.path then return end
  local _, err = fs.write_private(self.path, json.encode(self.agents))
  if err then self.warn("the registry will not survive a restart: " .. err.message) end
end

---@param hostname string
---@param secret any
---@return boolean
function Registry:admits(hostname, secret)
  local grant, agent = self:grant(hostname), self.agents[hostname]
  if not grant or type(secret) ~= "string" then return false end
  if grant.secret then return crypto.equal(protocol.proof(hostname, grant.secret), protocol.proof(hostname, secret)) end
  return not agent or crypto.equal(agent.proof, protocol.proof(hostname, secret))
end

---@param body any
---@param heartbeat_s? number given by an agent that knows our extensions
---@return integer status, string? problem
function Registry:register(body, heartbeat_s)
  if not protocol.is_object(body) then return 400, "the body must be a JSON object" end
  local hostname, capabilities = body.hostname, body.capabilities or json.array()
  if not protocol.is_hostname(hostname) then return 400, "hostname must be " .. protocol.HOSTNAME_RULE end
  local problem = check.problem("capabilities", capabilities, "strings")
  if problem then return 400, problem end
  if not self:admits(hostname, body.secret or "") then return 403, "the hostname is unknown, or its secret is wrong" end
  local known = self.agents[hostname]
  if not known and #json.keys(self.agents) >= MAX_AGENTS then return 503, "the registry is full" end
  local agent = {
    hostname = hostname,
    proof = protocol.proof(hostname, body.secret or ""),
    capabilities = json.array(capabilities),
    heartbeat_s = heartbeat_s and math.min(heartbeat_s, 3600) or DEFAULT_HEARTBEAT_S,
    extended = heartbeat_s ~= nil,
  }
  for _, name in ipairs({ "fabric", "version", "display_name" }) do
    agent[name] = type(body[name]) == "string" and body[name] or ""
  end
  self.agents[hostname], self.heard_ms[hostname], self.greeted[hostname] = agent, time.monotonic_ms(), nil
  if json.encode(agent) ~= json.encode(known) then self:save() end
  return 201
end

---The Python SDK leaves without its secret. That only hides it until its next heartbeat, so a stranger gains nothing.
---@param hostname string
---@param proof? string
---@return integer status
function Registry:deregister(hostname, proof)
  local agent = self.agents[hostname]
  if not agent then return 404 end
  local proven = proof and crypto.equal(agent.proof, proof)
  if not proven and agent.extended then return 403 end
  self.heard_ms[hostname] = nil
  if proven then
    self.agents[hostname], self.greeted[hostname] = nil, nil
    self:save()
  end
  return 204
end

---@param hostname string
---@return boolean registered
function Registry:heartbeat(hostname)
  if not self.agents[hostname] then return false end
  self.heard_ms[hostname] = time.monotonic_ms()
  if not self.greeted[hostname] then
    self.greeted[hostname] = true
    self.on_arrival(hostname)
  end
  return true
end

---@param list string[]
---@param wanted string
local function holds(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

---@param capability? string
---@param department? string
---@return table[] agents the live ones that fit, by hostname
function Registry:discover(capability, department)
  local found = json.array()
  for hostname, agent in pairs(self.agents) do
    local own_department = self:grant(hostname).department or hostname:match("^[^.]+%.([^.]+)%.")
    local fits = (not capability or holds(agent.capabilities, capability))
      and (not department or department == own_department)
    if fits and self:is_active(hostname) then
      found[#found + 1] = {
        hostname = hostname,
        capabilities = agent.capabilities,
        fabric = agent.fabric,
        version = agent.version,
        display_name = agent.display_name,
        status = "ACTIVE",
        metadata = { department = own_department },
      }
    end
  end
  table.sort(found, function(a, b) return a.hostname < b.hostname end)
  return found
end

---Takes back the saved agents whose secret still holds: those of the Python SDK never register twice.
---@package
function Registry:restore()
  for hostname, agent in pairs(protocol.decode_object(files.read(self.path) or "") or {}) do
    local grant = self:grant(hostname)
    if grant and (not grant.secret or agent.proof == protocol.proof(hostname, grant.secret)) then
      self.agents[hostname], self.heard_ms[hostname] = agent, time.monotonic_ms()
    end
  end
end

---@param options { grants?: table<string, hippo.NetworkGrant>, path?: string, warn: fun(text: string) }
---@return hippo.Registry
function M.new(options)
  local registry = setmetatable({
    grants = options.grants,
    path = options.path,
    warn = options.warn,
    agents = {},
    heard_ms = {},
    greeted = {},
    on_arrival = function() end,
  }, Registry)
  if options.path then registry:restore() end
  return registry
end

return M
