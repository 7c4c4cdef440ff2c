---The tools that the Hub has allocated to an agent.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local CATALOG_TIMEOUT_MS, INVOKE_TIMEOUT_MS = 5000, 30000
local TOOL_MARGIN_MS = 1000
local RESERVED = { "memory_", "os_", "calc_", "network_", "safety_unlock", "discover_more_tools" }

---@param network hippo.Network
---@param name string
---@param timeout_ms integer
---@return function
local function invoker(network, name, timeout_ms)
  local async = catalogue.matches(name, network.role.async_tools or {})
  return function(input)
    local answer, err = network:request(async and "invoke_async" or "ask", {
      subject = "enterprise.invoke." .. name,
      own = true,
      body = { input = input, async = async },
      timeout_ms = timeout_ms,
    })
    if err then
      local message = "the Hub: " .. err.message .. (err.unsent and "" or "; the call may have run")
      return nil, errors.new(err.code, message, { sent = not err.unsent })
    end
    if not protocol.is_object(answer) then return nil, errors.new("invalid", "the Hub's answer is not an object") end
    local code = answer.error
    if type(code) == "string" then return nil, errors.new(code, tostring(answer.message or code)) end
    return async and answer.correlation_id and answer.result or answer
  end
end

---@param network hippo.Network
---@param entry table of the catalog
---@param always_on boolean
---@return hippo.Tool
local function to_tool(network, entry, always_on)
  local function field(name, types)
    if not check.problem(name, entry[name], types) then return entry[name] end
  end
  local timeout_ms = field("timeout_ms", "integer") or INVOKE_TIMEOUT_MS
  return {
    name = entry.name,
    description = field("description", "string") or entry.name,
    parameters = field("input_schema", "table"),
    effect = field("effect", "string"),
    sensitive_fields = field("sensitive_fields", "table"),
    keywords = field("keywords", "strings"),
    timeout_ms = timeout_ms + TOOL_MARGIN_MS,
    always_on = always_on,
    source = "hub",
    run = invoker(network, entry.name, timeout_ms),
  }
end

---Makes `entries` the agent's Hub tools. No other tool is touched.
---@param network hippo.Network
---@param entries table[] of the catalog
---@return { added: string[], removed: string[], skipped_local_name: string[], invalid: string[] }
function M.install(network, entries)
  local runtime, previous, installed = network.runtime, network.hub_entries or {}, {}
  local report = { added = json.array(), removed = json.array(), skipped_local_name = {}, invalid = {} }
  local always_on = #entries <= runtime.settings.enterprise_always_on_threshold
  for _, entry in ipairs(entries) do
    local name, holder, version = entry.name, runtime.tools[entry.name], json.encode({ entry, always_on })
    if holder and holder.source ~= "hub" or catalogue.matches(name, RESERVED) then
      table.insert(report.skipped_local_name, name)
    elseif
      previous[name] == version or name:find("^[%w_-]+$") and runtime:add_tool(to_tool(network, entry, always_on))
    then
      installed[name] = version
      if not previous[name] then table.insert(report.added, name) end
    else
      table.insert(report.invalid, name)
    end
  end
  for _, name in ipairs(json.keys(previous)) do
    if not installed[name] then
      if runtime.tools[name] and runtime.tools[name].source == "hub" then runtime:remove_tool(name) end
      table.insert(report.removed, name)
    end
  end
  network.hub_entries = installed
  return report
end

---Brings the Hub tools in line with a complete allocation. A failure changes nothing.
---@param network hippo.Network
---@param allocated any
---@return table? report, hippo.Error? err
function M.sync(network, allocated)
  if json.kind(allocated) ~= "array" or check.problem("", allocated, "strings") then
    return nil, errors.new("invalid", "allocated_tools must be a list of names")
  end
  local listed, err = json.array(), nil
  if #allocated > 0 then
    listed, err =
      network:request("ask", { subject = "enterprise.catalog", own = true, body = {}, timeout_ms = CATALOG_TIMEOUT_MS })
  end
  if json.kind(listed) ~= "array" then
    return nil,
      errors.new(err and err.code or "invalid", "the Hub's catalog: " .. (err and err.message or "it is not a list"))
  end
  local by_name = tables.by_key(tables.only(listed, protocol.is_object), function(entry) return entry.name end)
  local entries, missing, wanted = json.array(), {}, {}
  for _, name in ipairs(allocated) do
    if not wanted[name] then table.insert(by_name[name] and entries or missing, by_name[name] or name) end
    wanted[name] = true
  end
  assert(network:request("keep", { hub_tools = entries }))
  local report = M.install(network, entries) --[[@as table]]
  report.total_allocated, report.not_in_catalog = #entries + #missing, missing
  for _, name in ipairs({ "skipped_local_name", "not_in_catalog", "invalid" }) do
    report[name] = report[name][1] and report[name] or nil
  end
  return report
end

return M
