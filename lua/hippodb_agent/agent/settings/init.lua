---Settings from their sources. Highest first: the options to `open`, the process environment, .env, the role.
---An empty value is as good as none.
local check = require("hippodb_agent.lib.check")
local declared = require("hippodb_agent.agent.settings.table").by_name
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")
local values = require("hippodb_agent.agent.settings.values")

local M = {}

local IN_MEMORY = ":memory:"

---@alias hippo.Expand fun(template: string): string?, hippo.Error?

---@class hippo.SettingSources
---@field cwd? string what the relative paths of the options and the environment start from
---@field dir? string the agent's folder, which holds .env
---@field options? table<string, any>
---@field role? table<string, any>
---@field use_environment? boolean
---@field dotenv? string|false the file to read in place of the folder's .env, or none
---@field variables? table<string, string> for `${VAR}`, ahead of all others

---Fills in `${VAR}` and `${VAR:-default}`.
---@param template string
---@param lookup fun(name: string): string?
---@return string? text, hippo.Error? err
local function expand(template, lookup)
  if not template:find("${", 1, true) then return template end
  local missing
  local result = template:gsub("%${([%a_][%w_]*)([^}]*)}", function(name, rest)
    if rest ~= "" and rest:sub(1, 2) ~= ":-" then return nil end
    local value = lookup(name) or rest ~= "" and rest:sub(3) or nil
    missing = missing or not value and name or nil
    return value
  end)
  if not missing then return result end
  return nil, errors.new("config", ("%s is not set; put it in the agent's .env or in the environment"):format(missing))
end

---@class hippo.Written
---@field value any
---@field origin string
---@field relative_to? string the folder that a relative path starts from, if not the working one

---@param path string
---@param variables table<string, string> gains those that it lacks
---@param written table<string, hippo.Written>
---@return string[] warnings
local function read_dotenv(path, variables, written)
  local source, err = files.read_text(path)
  if not source then return err and err.code == "not_found" and {} or error(err) end
  local found, problem = require("hippodb_agent.agent.settings.dotenv").parse(source, path)
  if not found then errors.raise("config", "%s", problem) end
  local own, warnings = {}, {}
  local function lookup(name) return variables[name] or own[name] end
  for _, variable in ipairs(found or {}) do
    local name, origin = variable.name, ("%s:%d"):format(path, variable.line)
    local value = variable.literal and variable.value or expand(variable.value, lookup)
    own[name] = value ~= "" and value or nil
    written[name:lower()] = own[name] and { value = value, origin = origin, relative_to = files.parent(path) }
    if not value then warnings[#warnings + 1] = ("%s: %s uses a variable that is not set"):format(origin, name) end
  end
  for name, value in pairs(own) do
    variables[name] = variables[name] or value
  end
  return warnings
end

---@param given table<string, any>?
---@param origin string
---@param take fun(name: string, value: any)
local function each_given(given, origin, take)
  for _, name in ipairs(json.keys(given or {})) do
    local lower, value = tostring(name):lower(), given and given[name]
    if not declared[lower] then
      errors.raise("config", "%s: unknown setting %q%s", origin, name, check.suggest(lower, declared))
    end
    if value ~= "" and value ~= json.null then take(lower, value) end
  end
end

---@param name string
---@param entry hippo.Written
---@return any
local function convert(name, entry, cwd)
  local setting = declared[name]
  local written = type(entry.value) == "string" and text.trim(entry.value) or entry.value
  local value, problem = values.convert(setting, written)
  if value == nil then errors.raise("config", "%s: %s", entry.origin, problem) end
  if setting.type ~= "path" or name == "data_dir" and value == IN_MEMORY then return value end
  return files.join(cwd or ".", files.join(entry.relative_to or ".", value))
end

---Raises an error that names the setting and where it was set.
---@param sources hippo.SettingSources
---@return hippo.Settings settings, hippo.Expand expand, string[] warnings
function M.load(sources)
  local dir, variables, written, warnings = sources.dir or ".", {}, {}, {}
  local environment = sources.use_environment and fs.environment() or {}
  for _, given in ipairs({ environment, sources.variables or {} }) do
    for name, value in pairs(given) do
      if value ~= "" then variables[name] = value end
    end
  end
  local function lookup(name) return variables[name] end

  if sources.dotenv ~= false then
    warnings = read_dotenv(sources.dotenv or files.join(dir, ".env"), variables, written)
  end
  for name, value in pairs(environment) do
    local lower = name:lower()
    if declared[lower] and value ~= "" and (name == name:upper() or not environment[name:upper()]) then
      written[lower] = { value = value, origin = "the environment" }
    end
  end
  each_given(sources.role, "the agent's settings", function(name, value)
    local err
    if type(value) == "string" then
      value, err = expand(value, lookup)
    end
    if err and not written[name] then warnings[#warnings + 1] = ("the setting %s: %s"):format(name, err) end
    if value == nil or value == "" then return end
    written[name] = written[name] or { value = value, origin = "the agent's settings", relative_to = dir }
  end)
  each_given(
    sources.options,
    "the options",
    function(name, value) written[name] = { value = value, origin = "the options" } end
  )

  local settings = {}
  for name, setting in pairs(declared) do
    settings[name] = setting.default
  end
  for _, name in ipairs(json.keys(written)) do
    if declared[name] then settings[name] = convert(name, written[name], sources.cwd) end
  end
  local file, folders = variables.SSL_CERT_FILE, variables.SSL_CERT_DIR -- src/net/http_trust.c reads the colons
  settings.tls_ca_file = settings.tls_ca_file or folders and (file and file .. ":" .. folders or folders .. ":") or file
  settings.data_dir = settings.data_dir or files.join(dir, ".hippo")
  if settings.data_dir == IN_MEMORY and not settings.log_dir then settings.logs = false end
  settings.log_dir = settings.log_dir or files.join(settings.data_dir, "logs")
  return settings, function(template) return expand(template, lookup) end, warnings
end

---The settings for one turn. Raises as `load` does.
---@param settings hippo.Settings
---@param overrides table<string, any>?
---@return hippo.Settings
function M.for_turn(settings, overrides)
  if not overrides or not next(overrides) then return settings end
  local own = {}
  each_given(overrides, "the turn's settings", function(name, value)
    if not declared[name].per_turn then
      errors.raise("config", "%s cannot be set for one turn; set it when the agent is opened", declared[name].name)
    end
    own[name] = convert(name, { value = value, origin = "the turn's settings" })
  end)
  return setmetatable(own, { __index = settings })
end

---Copies an options table, moving each field that is named for a setting, and is not one of `fields`, into `settings`.
---@param options table
---@param fields table<string, string>
---@return table
function M.gather(options, fields)
  local copy, settings = {}, nil
  for name, value in pairs(options) do
    if fields[name] or not declared[tostring(name):lower()] then
      copy[name] = value
    else
      settings = settings or {}
      settings[name] = value
    end
  end
  if settings and type(copy.settings or settings) == "table" then
    for name, value in pairs(copy.settings or {}) do
      settings[name] = value
    end
    copy.settings = settings
  end
  return copy
end

return M
