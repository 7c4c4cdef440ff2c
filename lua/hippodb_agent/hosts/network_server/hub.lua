---The Hub: offers tools over NATS, each to the agents that are granted it. The tools run in an agent of their own, so
---they are validated, timed and hooked as any are. The calling agent's gateway masks the results.
local catalogue = require("hippodb_agent.agent.catalogue")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local task = require("hippodb_agent.core.task")

local M = {}

local MAX_RUNNING = 1000
local SETTINGS =
  { memory = false, journal = false, logs = false, enable_data_gateway = false, enable_tool_discovery = false }

---Raises an error that names the file and line.
---@param path string a folder of tool files, or an agent's
---@return hippo.Agent
function M.load(path)
  local names, err = fs.list(path)
  if not names then error(err) end
  local source = path ---@type string|hippo.Role
  if not fs.stat(files.join(path, "agent.lua")) then
    local run_file, tools = require("hippodb_agent.agent.loader").load({ role = { name = "hub" } }).run_file, {}
    for _, name in ipairs(names) do
      if name:find("^[^.].*%.lua$") then
        local file = files.join(path, name)
        tools[#tools + 1] = run_file(file)
          or errors.raise("invalid", "%s: it must return hippo.tool{...} or a list", file)
      end
    end
    source = { name = "hub", builtins = {}, tools = tools }
  end
  -- The environment's settings are this server's: with NETWORK_NATS_URL, the Hub would try to join its own network.
  return hippo.open(source, { settings = SETTINGS, use_environment = false, variables = fs.environment() })
end

---@class hippo.Hub
---@field package client hippo.NatsClient
---@field package registry hippo.Registry
---@field package agent hippo.Agent
---@field package entries table[]
---@field running integer
local Hub = {}
Hub.__index = Hub

---@param hostname string
---@return table[] entries of the catalog
function Hub:catalog(hostname)
  local granted, entries = self.registry:grant(hostname).tools or {}, json.array()
  for _, entry in ipairs(self.entries) do
    if catalogue.matches(entry.name, granted) then entries[#entries + 1] = entry end
  end
  return entries
end

---@param hostname string
---@return string[]
function Hub:allocation(hostname)
  local names = json.array()
  for i, entry in ipairs(self:catalog(hostname)) do
    names[i] = entry.name
  end
  return names
end

---@param hostname string
function Hub:sync(hostname)
  local command = { command = "TOOLS_SYNC", allocated_tools = self:allocation(hostname) }
  self.client:publish("network.control." .. hostname, json.encode(command))
end

---@package
---@param name string
---@param body table
---@return table answer
function Hub:call(name, body)
  self.running = self.running + 1
  local result, err = self.agent:call(name, body.input, { user = body.hostname })
  self.running = self.running - 1
  if err then return { error = err.code, message = err.message } end
  return protocol.is_object(result) and result or { result = result }
end

---@package
---@param message hippo.NatsMessage
---@return table? answer nil if it has been given
function Hub:invoke(message)
  local name, suffix = message.subject:match("^enterprise%.invoke%.([^.]+)%.?(.*)$")
  local body = protocol.decode_object(message.data)
  if not body or not protocol.is_object(body.input or {}) then
    return { error = "invalid", message = "expected an object with hostname and an object as input" }
  end
  local sender, code, why = self.registry:sender(body.hostname, suffix)
  if not sender then return { error = code, message = why } end
  if not catalogue.matches(name, self.registry:grant(sender.hostname).tools or {}) or not self.entries[name] then
    return { error = "forbidden", message = ("%s is not allocated to %s"):format(name, sender.hostname) }
  end
  if self.running >= MAX_RUNNING then return { error = "busy", message = "the Hub has too many calls in hand" } end
  if body.async ~= true then return self:call(name, body) end
  local completion = { correlation_id = protocol.uuid(), tool = name }
  self.client:respond(message, { status = "accepted", correlation_id = completion.correlation_id })
  local result, subject = self:call(name, body), "enterprise.completed." .. sender.hostname
  local function complete(outcome)
    completion.status, completion.result =
      outcome.error and "failed" or "completed", not outcome.error and outcome or nil
    completion.error, completion.message = outcome.error, outcome.error and outcome.message
    return self.client:publish(subject, json.encode(completion))
  end
  local _, err = complete(result)
  if err then complete({ error = err.code, message = err.message }) end
end

---@param client hippo.NatsClient
---@param registry hippo.Registry
---@param agent hippo.Agent from `load`
---@return hippo.Hub
function M.start(client, registry, agent)
  local hub = setmetatable({ client = client, registry = registry, agent = agent, entries = {}, running = 0 }, Hub)
  for _, tool in ipairs(assert(agent:request("describe")).tools) do
    if not tool.builtin then
      if not tool.name:find("^[%w_-]+$") then
        errors.raise("invalid", "the Hub tool %q needs a name of letters, digits, _ and -", tool.name)
      end
      local entry = { input_schema = tool.parameters }
      for _, field in ipairs({ "name", "description", "effect", "sensitive_fields", "timeout_ms", "keywords" }) do
        entry[field] = tool[field]
      end
      hub.entries[#hub.entries + 1], hub.entries[tool.name] = entry, entry
    end
  end

  local function on_catalog(message)
    local hostname = (protocol.decode_object(message.data) or {}).hostname
    local sender, code, why = registry:sender(hostname, message.subject:sub(#"enterprise.catalog." + 1))
    client:respond(message, sender and hub:catalog(hostname) or { error = code, message = why })
  end
  client:subscribe("enterprise.catalog", on_catalog)
  client:subscribe("enterprise.catalog.>", on_catalog)
  client:subscribe("enterprise.invoke.>", function(message)
    task.detach(function()
      local answer = hub:invoke(message)
      if answer then client:respond(message, answer) end
    end)
  end)
  return hub
end

return M
