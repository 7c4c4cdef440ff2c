---The control commands. Whoever may publish on the control subjects can give them, so those that show content or change
---anything but the Hub's own tools are off unless NETWORK_CONTROL lists them.
local address = require("hippodb_agent.features.network.address")
local check = require("hippodb_agent.lib.check")
local declared = require("hippodb_agent.agent.settings.table").by_name
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local ALWAYS_ANSWERED = { STATUS = true, BRAIN_SCAN = true, TOOLS_SYNC = true }
local MAX_LOG_LINES, MAX_LOG_BYTES = 500, 256 * 1024

---@type table<string, fun(network: hippo.Network, args: table): table?, any>
local COMMANDS = {}

---@param args table
---@param name string
---@param default integer
---@return integer
local function count_of(args, name, default)
  local problem = check.problem(name, args[name], "integer?")
  return problem and error(errors.new("invalid", problem)) or args[name] or default
end

function COMMANDS.STATUS(network)
  local totals, url = assert(network:request("totals")), network.runtime.settings.hippodb_url
  local seconds = totals.uptime_seconds
  return {
    uptime_seconds = seconds,
    uptime_human = ("%dh %dm %ds"):format(seconds // 3600, seconds // 60 % 60, seconds % 60),
    total_turns = totals.total_turns,
    total_tokens_in = totals.total_tokens_in,
    total_tokens_out = totals.total_tokens_out,
    fabric = network.runtime.role.fabric,
    hippo_url = url and address.without_credentials(url) or "",
    pid = require("hippodb_agent.core.fs").pid(),
  }
end

---@param setting hippo.Setting
---@param value any
---@return string
local function show(setting, value)
  if value == nil then return "" end
  if setting.secret then return "***" end
  if type(value) == "boolean" then return value and "True" or "False" end
  if type(value) == "table" then value = setting.type == "list" and table.concat(value, ",") or json.encode(value) end
  value = tostring(value)
  if setting.name:find("_URL$") or setting.type == "url" then
    value = value:gsub("%?.*", "?***"):gsub("[^/,]*@", "***@")
  end
  return value
end

function COMMANDS.CONFIG_GET(network)
  local config = {}
  for name, setting in pairs(declared) do
    config[name] = show(setting, network.runtime.settings[name])
  end
  return { config = config }
end

---Only what a single turn may set can change: that takes effect at once, and names no server or file.
---@param setting? hippo.Setting
---@param written any
---@return any value, string? problem
local function convert(setting, written)
  if not setting then return nil, "there is no such setting" end
  if setting.secret then return nil, "it is a secret" end
  if not setting.per_turn then return nil, "it cannot change while the agent runs" end
  return require("hippodb_agent.agent.settings.values").convert(setting, written)
end

function COMMANDS.CONFIG_UPDATE(network, args)
  if not protocol.is_object(args.settings) then return nil, "settings must be an object" end
  local changes, updated, rejected = assert(network:request("keep")).settings or {}, json.array(), json.array()
  for _, written in ipairs(json.keys(args.settings)) do
    local name = written:lower()
    local value, problem = convert(declared[name], args.settings[written])
    if problem then
      rejected[#rejected + 1] = ("%s: %s"):format(written, problem:gsub("^[%u_]+: ", ""))
    else
      updated[#updated + 1], changes[name] = name, value
    end
  end
  assert(network:request("keep", { settings = changes }))
  network:refresh()
  return { updated = updated, rejected = rejected }
end

function COMMANDS.LOG_TAIL(network, args)
  local runtime, wanted, lines = network.runtime, count_of(args, "lines", 50), {}
  if not runtime.settings.logs then return nil, "LOGS is off" end
  local file <close> = io.open(files.join(runtime.settings.log_dir, runtime.role.name .. ".log"))
  if file then
    if file:seek("set", math.max(0, file:seek("end") - MAX_LOG_BYTES)) > 0 then local _ = file:read("l") end
    for line in file:lines() do
      lines[#lines + 1] = line
    end
  end
  local buffered = math.min(#lines, MAX_LOG_LINES)
  wanted = wanted > 0 and math.min(wanted, buffered) or buffered
  return { lines = table.move(lines, #lines - wanted + 1, #lines, 1, json.array()), total_buffered = buffered }
end

---The fabric that all users share. No command reads a user's own.
---@param network hippo.Network
---@return any
local function shared_memory(network)
  return (memory_feature.of(network.runtime) or errors.raise("unsupported", "MEMORY is off")).shared
end

function COMMANDS.BRAIN_SCAN(network)
  local stats, err = shared_memory(network):call("stats")
  return stats and { stats = stats }, err
end

function COMMANDS.BRAIN_CONCEPTS(network, args)
  local limit = count_of(args, "limit", 20)
  local graph, err = shared_memory(network):call("graph")
  if not graph then return nil, err end
  local all = tables.only(
    graph.concepts,
    function(concept) return concept.type ~= "SAFETY" and concept.type ~= "SEED" end
  )
  return { concepts = table.move(all, 1, math.min(limit, #all), 1, json.array()), total = #all }
end

function COMMANDS.TOOLS_SYNC(network, args)
  return require("hippodb_agent.features.network.hub_tools").sync(network, args.allocated_tools)
end

---@param listed? string[] NETWORK_CONTROL
---@return string? problem
function M.setting_problem(listed)
  for _, name in ipairs(listed or {}) do
    if not COMMANDS[name:upper()] then
      return ("NETWORK_CONTROL: there is no command %q%s"):format(name, check.suggest(name, COMMANDS))
    end
  end
end

---@param network hippo.Network
---@param data string a command in JSON
---@return table answer
function M.answer(network, data)
  local args = protocol.decode_object(data)
  if not args or type(args.command) ~= "string" then
    return { error = 'expected JSON such as {"command": "STATUS"}' }
  end
  local name = args.command:upper()
  if not COMMANDS[name] then return { error = "unknown command: " .. name } end
  local answer = { error = ("%s is off; NETWORK_CONTROL must list it"):format(name) }
  if ALWAYS_ANSWERED[name] or tables.by_key(network.runtime.settings.network_control, string.upper)[name] then
    local ran, result, err = pcall(COMMANDS[name], network, args)
    answer = ran and result or { error = errors.from(ran and err or result).message }
  end
  network.runtime.log:info("network: control %s %s", name, answer.error and "failed" or "answered")
  answer.command, answer.hostname = name, network.hostname
  return answer
end

return M
