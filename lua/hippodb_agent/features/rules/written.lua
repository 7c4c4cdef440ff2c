---Rules written by hand: the role's `rules`, and the files in the agent's `rules/` folder.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local filing = require("hippodb_agent.features.rules.filing")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")

local M = {}

---@class hippo.WrittenForm
---@field mark string the field that tells this form from the others
---@field fields table<string, string>
---@field record fun(entry: table): hippo.RuleRecord

---@type hippo.WrittenForm[]
local FORMS = {
  {
    mark = "code",
    fields = { id = "string", trigger = "table", code = "string", priority = "integer?", description = "string?" },
    record = function(entry)
      check.fields("trigger", entry.trigger, { tool = "string", phase = "string" })
      return records.new(entry.id, nil, nil, { entry.trigger.tool }, {
        enforcement = "hard",
        active = "true",
        rule_kind = "lua",
        code = entry.code,
        phase = entry.trigger.phase,
        priority = entry.priority and tostring(entry.priority),
      })
    end,
  },
  {
    mark = "trigger",
    fields = {
      id = "string",
      trigger = "table",
      condition = "table",
      action = "table",
      version = "integer?",
      priority = "integer?",
      description = "string?",
    },
    record = function(entry) return records.harden(records.new(entry.id, nil, nil, { entry.trigger.tool }), entry) end,
  },
  {
    mark = "mask_fields",
    fields = { label = "string", tools = "strings", mask_fields = "table", description = "string?" },
    record = function(entry)
      for field, strategy in pairs(entry.mask_fields) do
        local problem = require("hippodb_agent.features.gateway.policy").strategy_problem(strategy)
        if problem then errors.raise("config", "mask_fields.%s: %s", field, problem) end
      end
      return records.new(entry.label, nil, nil, entry.tools, { type = "DATA_POLICY", mask_fields = entry.mask_fields })
    end,
  },
  {
    mark = "key",
    fields = { label = "string", key = "string", lock = "boolean?", description = "string?" },
    record = function(entry)
      if entry.key == "" then errors.raise("config", "key: it is empty") end
      local properties = { key = entry.key, lock = tostring(entry.lock == true) }
      local record = records.new(entry.label, nil, nil, { "safety" }, properties)
      record.type = "SAFETY"
      return record
    end,
  },
  {
    mark = "when",
    fields = { label = "string", when = "string", ["then"] = "string", tools = "strings?" },
    record = function(entry) return records.new(entry.label, entry.when, entry["then"], entry.tools) end,
  },
}

---@param entry any
---@param settings table
---@return hippo.RuleRecord
local function record_of(entry, settings)
  for name, value in pairs(type(entry) == "table" and entry or {}) do
    if value == json.null then entry[name] = nil end
  end
  for _, form in ipairs(FORMS) do
    if type(entry) == "table" and entry[form.mark] ~= nil then
      local problem = check.fields_problem(entry, form.fields)
      if problem then errors.raise("config", "%s", problem) end
      local record = form.record(entry)
      record.description = entry.description or record.description
      if records.kind(record) == "hard" then assert(filing.compile(record, settings)) end
      return record
    end
  end
  error(errors.new("config", "a rule needs a trigger (hard), when (soft), mask_fields (data policy) or key"))
end

---Checks a rule, or a list of them. Raises with the place of the first fault.
---@param entries any
---@param place fun(index: integer?): string
---@param settings table
---@return hippo.RuleRecord[]
function M.records(entries, place, settings)
  if entries == json.null or type(entries) == "table" and not next(entries) then return {} end
  local is_list, found = json.kind(entries) == "array", {}
  for i, entry in ipairs(is_list and entries or { entries }) do
    local where = place(is_list and i or nil)
    local made, record = pcall(record_of, entry, settings)
    if not made then errors.raise("config", "%s: %s", where, errors.from(record).message) end
    record.place, found[i] = where, record
  end
  return found
end

---Reads a file of rules in Lua, YAML or JSON. Raises for a bad one.
---@param path string
---@param runtime hippo.Runtime
---@return hippo.RuleRecord[]
function M.read(path, runtime)
  local settings = runtime.settings
  local function place(i) return i and ("%s, rule %d"):format(path, i) or path end
  if path:lower():find("%.lua$") then return M.records(runtime.run_file(path), place, settings) end
  require("hippodb_agent.agent.loader").note(runtime.files, path)
  local text = assert(files.read_text(path))
  if path:lower():find("%.json$") then
    local entries, err = json.decode(text)
    if err then errors.raise("config", "%s: %s", path, err) end
    return M.records(entries, place, settings)
  end
  local entries, line_of = require("hippodb_agent.lib.yaml").decode(text, { name = path, lines = true })
  if type(line_of) ~= "function" then error(errors.new("config", tostring(line_of))) end
  return M.records(entries, function(i) return ("%s:%d"):format(path, i and line_of(entries, i) or 1) end, settings)
end

---Finds a tool or a parameter that a rule names and the agent lacks.
---@param record hippo.RuleRecord
---@param runtime hippo.Runtime
---@return string? problem, boolean? is_missing_tool
function M.tool_problem(record, runtime)
  local rule = records.kind(record) == "hard" and filing.compile(record, runtime.settings)
  for _, name in ipairs(record.type == "RULE" and record.tags or {}) do
    local tool = runtime.tools[name]
    if not tool then
      return ("%s: there is no tool named %q%s"):format(record.place, name, check.suggest(name, runtime.tools)), true
    end
    local problem = rule and require("hippodb_agent.features.rules.spec").field_problem(rule, tool)
    if problem then return record.place .. ": " .. problem end
  end
  return nil
end

---Fills in a key's variable. If that is unset, the key becomes random, so that what it guards stays locked.
---@param record hippo.RuleRecord
---@param runtime hippo.Runtime
local function expand_key(record, runtime)
  local key, err = runtime.expand(record.properties.key)
  if not key or key == "" then
    runtime:warn("%s: no key can open %q: %s", record.place, record.label, err or "it is empty")
    key = require("hippodb_agent.core.crypto").random(32)
  end
  record.properties.key = key
end

local EXTENSIONS = { lua = true, yaml = true, yml = true, json = true }

---All of an agent's, by key. Raises for a fault, or a name that is used twice.
---@param runtime hippo.Runtime
---@param folder string
---@param names string[] of the files in it
---@return table<string, hippo.RuleRecord>
function M.load(runtime, folder, names)
  local function place(i) return ("the agent's rules[%d]"):format(i or 1) end
  local lists, all = { M.records(runtime.role.rules or {}, place, runtime.settings) }, {}
  for _, name in ipairs(names) do
    local extension = name:lower():match("^[^.#].*%.(%a+)$")
    if EXTENSIONS[extension] then lists[#lists + 1] = M.read(folder .. "/" .. name, runtime) end
  end
  for _, list in ipairs(lists) do
    for _, record in ipairs(list) do
      local key = records.key(record.label)
      if all[key] then
        errors.raise("config", "%s: %q is also the rule at %s", record.place, record.label, all[key].place)
      end
      if record.properties.key then expand_key(record, runtime) end
      all[key], record.origin = record, "folder"
    end
  end
  return all
end

return M
