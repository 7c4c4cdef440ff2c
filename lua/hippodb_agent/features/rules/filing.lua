---Compiles a rule, and files it in a book under its kind and its tools.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")

local M = {}

---@param record hippo.RuleRecord
---@param settings table
---@return hippo.HardRule? rule, hippo.Error? err
function M.compile(record, settings)
  local properties = record.properties
  if properties.rule_kind == "python" then
    return nil, errors.new("unsupported", 'it is written in Python; rewrite it in Lua, with rule_kind "lua"')
  elseif properties.rule_kind ~= "lua" then
    local spec, err = properties.compiled_spec, nil
    if type(spec) == "string" then
      spec, err = json.decode(spec)
    end
    if err then return nil, err end
    return require("hippodb_agent.features.rules.spec").compile(spec)
  end
  local phase = properties.phase or "gate"
  if type(properties.code) ~= "string" or not require("hippodb_agent.features.rules.spec").phases[phase] then
    return nil, errors.new("invalid", "a code rule needs code, and a phase of gate, pre or post")
  end
  return require("hippodb_agent.features.rules.code").compile({
    id = tostring(properties.rule_id or record.label),
    code = properties.code,
    function_name = properties.function_name and tostring(properties.function_name),
    phase = phase,
    version = math.tointeger(tonumber(properties.rule_version)),
    priority = math.tointeger(tonumber(properties.priority)),
    time_limit_s = tonumber(properties.time_limit_s),
    memory_limit_mb = tonumber(properties.memory_limit_mb),
  }, settings)
end

---@param book hippo.RuleBook
---@param record hippo.RuleRecord
---@param list string
---@param item table
local function file_under_tools(book, record, list, item)
  for _, tool in ipairs(record.tags[1] and record.tags or { record.properties.tool }) do
    local rules = book.tools[tool:lower()] or {}
    book.tools[tool:lower()], rules[list] = rules, rules[list] or {}
    local at = #rules[list] + 1
    while item.priority and at > 1 and rules[list][at - 1].priority < item.priority do
      at = at - 1
    end
    table.insert(rules[list], at, item)
  end
end

---@param book hippo.RuleBook
---@param record hippo.RuleRecord
---@param settings table
local function add_hard(book, record, settings)
  local rule, err = M.compile(record, settings)
  if not rule then
    book.problems[#book.problems + 1] = ("the rule %q cannot run, so it blocks its tools: %s"):format(record.label, err)
    rule =
      { id = record.label, version = 1, phase = "gate", priority = math.maxinteger, apply = function() error(err) end }
  end
  file_under_tools(book, record, rule.phase, rule)
end

---@param book hippo.RuleBook
---@param record hippo.RuleRecord
local function add_lock(book, record)
  local key, locks = record.properties.key, tostring(record.properties.lock) ~= "false"
  if record.description ~= "" then book.safety[#book.safety + 1] = record end
  if key == nil or key == "" then return end
  book.keys[records.key(record.label)] = { label = record.label, secret = tostring(key), locks = locks }
  book.locked = book.locked or locks
end

---@param book hippo.RuleBook
---@param record hippo.RuleRecord
---@param settings table
function M.add(book, record, settings)
  local kind, state = records.kind(record), records.state(record)
  if kind == "soft" and state == "active" or state == "pending" and record.properties.promoted_from then
    book.soft[#book.soft + 1] = record
  elseif state == "active" and kind == "hard" then
    add_hard(book, record, settings)
  elseif state == "active" and kind == "lock" then
    add_lock(book, record)
  elseif state == "active" then
    local fields = record.properties.mask_fields
    if type(fields) == "string" then fields = json.decode(fields) end
    local policy = { label = record.label, fields = type(fields) == "table" and fields or {} }
    file_under_tools(book, record, "policies", policy)
  end
end

return M
