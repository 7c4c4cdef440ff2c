---Checks a hard rule's spec and compiles it to functions that need no model.
local check = require("hippodb_agent.lib.check")
local conditions = require("hippodb_agent.lib.conditions")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local paths = require("hippodb_agent.lib.conditions.paths")

local M = {}

local fault = conditions.fault

---@class hippo.RuleAction
---@field type "reject"|"require_key"|"require_approval"|"set_field"|"mask_field"|"annotate"
---@field message? string
---@field key_concept? string
---@field note? string

---@class hippo.HardRule
---@field id string
---@field version integer
---@field phase "gate"|"pre"|"post"
---@field priority integer
---@field fields? { place: string, path: string[] }[] the paths that it uses
---@field apply fun(payload: any, tool: string): hippo.RuleAction?, any the action if it matched, and the payload as
---changed. It may change `payload` in place, and may raise.

M.phases = { gate = true, pre = true, post = true }

local ACTIONS = {
  reject = { gate = true, text = "message" },
  require_key = { gate = true, text = "key_concept" },
  require_approval = { gate = true, text = "message" },
  set_field = { pre = true, post = true },
  mask_field = { post = true },
  annotate = { post = true, text = "note" },
}

local TYPE_NAMES = { string = "str", boolean = "bool", array = "list", object = "dict", null = "NoneType" }

local MASKS = {
  redact = function() return "[REDACTED]" end,
  keep_last_4 = function(value)
    local text = type(value) == "string" and value or type(value) == "number" and json.encode(value) or ""
    local length = utf8.len(text) or 0
    return length <= 4 and "[REDACTED]" or ("*"):rep(length - 4) .. text:sub(utf8.offset(text, -4))
  end,
  type_only = function(value)
    local number = math.type(value) == "float" and "float" or "int"
    return TYPE_NAMES[json.kind(value)] or number
  end,
}

---@param value any
---@return boolean
local function is_container(value) return json.kind(value) == "object" or json.kind(value) == "array" end

---The start of a path, up to a `*` that has more after it.
---@param text any
---@return string[]?
local function rows_of(text)
  local path = paths.parse(text) or {}
  for i = #path - 1, 1, -1 do
    if path[i] == "*" then return table.move(path, 1, i, 1, {}) end
  end
  return nil
end

---@param action table
---@param scope hippo.ConditionScope
---@return fun(root: any, row: any): fun(old: any): any
local function compile_change(action, scope)
  if action.type == "set_field" then
    if action.value == nil then fault("action.value", "required") end
    local evaluate = conditions.expression(action.value, "action.value", scope)
    return function(root, row)
      local value = evaluate(root, row)
      return function() return value end
    end
  end
  local strategy = action.strategy or "redact"
  local mask = MASKS[strategy] or fault("action.strategy", "expected redact, keep_last_4 or type_only")
  return function() return mask end
end

---A rule that writes under `rows.*` is judged row by row, and so is any rule that writes to a result that is a list.
---@param spec table
---@param scope hippo.ConditionScope
---@return fun(payload: any): hippo.RuleAction?, any
local function compile_writer(spec, scope)
  local action, create = spec.action, spec.action.type == "set_field"
  scope.rows = rows_of(action.field)
  local matches = conditions.condition(spec.condition, "condition", scope)
  local path, at = conditions.path(action.field, "action.field", scope)
  local change_for = compile_change(action, scope)
  local function write(root)
    local matched = false
    for _, row in ipairs(scope.rows and paths.all(root, scope.rows) or { root }) do
      if is_container(row) and matches(root, row) ~= false then
        paths.update(row, path, at, change_for(root, row), create)
        matched = true
      end
    end
    return matched
  end
  return function(payload)
    local by_row = json.kind(payload) == "array" and not path[1]:find("^[*%d]+$")
    local matched = false
    for _, root in ipairs(by_row and payload or { payload }) do
      matched = write(root) or matched
    end
    return matched and action or nil, payload
  end
end

---@param spec table
local function check_heading(spec)
  if type(spec.id) ~= "string" or not spec.id:find("^[%w_]+$") then fault("id", "expected letters, digits and _") end
  if spec.version ~= nil and (math.type(spec.version) ~= "integer" or spec.version < 1) then
    fault("version", "expected an integer from 1")
  end
  if spec.priority ~= nil and math.type(spec.priority) ~= "integer" then fault("priority", "expected an integer") end
  if spec.description ~= nil and type(spec.description) ~= "string" then fault("description", "expected a string") end
  if json.kind(spec.trigger) ~= "object" then fault("trigger", "expected an object with tool and phase") end
  if type(spec.trigger.tool) ~= "string" or spec.trigger.tool == "" then fault("trigger.tool", "expected a name") end
  if not M.phases[spec.trigger.phase] then fault("trigger.phase", "expected gate, pre or post") end
end

---@param spec any
---@return hippo.HardRule
local function compile(spec)
  if json.kind(spec) ~= "object" then fault("rule", "expected an object") end
  check_heading(spec)
  local action, phase = spec.action, spec.trigger.phase
  if json.kind(action) ~= "object" then fault("action", "expected an object with a type") end
  local form = ACTIONS[action.type]
  if not form then fault("action.type", "unknown action" .. check.suggest(action.type, ACTIONS)) end
  if not form[phase] then fault("action.type", ("%s cannot be used in the phase %s"):format(action.type, phase)) end
  if form.text and (type(action[form.text]) ~= "string" or action[form.text] == "") then
    fault("action." .. form.text, "expected some text")
  end
  local scope = { fields = {} }
  local rule = { id = spec.id, version = spec.version or 1, phase = phase, priority = spec.priority or 100 }
  rule.fields = scope.fields
  if form.text then
    local matches = conditions.condition(spec.condition, "condition", scope)
    rule.apply = function(payload) return matches(payload) ~= false and action or nil, payload end
  else
    rule.apply = compile_writer(spec, scope)
  end
  return rule
end

---@param spec any
---@return hippo.HardRule? rule, hippo.Error? err
function M.compile(spec)
  local compiled, rule = pcall(compile, spec)
  if compiled then return rule end
  return nil, errors.from(rule, "invalid")
end

---Whether a schema leaves room for a path. One that lists no properties leaves room for anything.
---@param schema any
---@param path string[]
---@param at integer
---@return boolean, table? known the properties where it failed
local function allows(schema, path, at)
  local segment = path[at]
  if not segment or type(schema) ~= "table" then return true end
  if schema.items then return allows(schema.items, path, segment:find("^[*%d]+$") and at + 1 or at) end
  local open = schema.additionalProperties or schema.patternProperties or schema.allOf or schema.anyOf or schema.oneOf
  if segment == "*" or not schema.properties or open and not schema.properties[segment] then return true end
  if not schema.properties[segment] then return false, schema.properties end
  return allows(schema.properties[segment], path, at + 1)
end

---Finds a field that a rule reads and the tool does not have, which would make the rule never match.
---@param rule hippo.HardRule
---@param tool { name: string, parameters: table? }
---@return string? problem
function M.field_problem(rule, tool)
  for _, field in ipairs(rule.phase ~= "post" and rule.fields or {}) do
    local allowed, known = allows(tool.parameters, field.path, 1)
    if not allowed and field.place ~= "action.field" then
      local hint = check.suggest(field.path[#field.path], known or {})
      return ("%s: %s has no parameter %q%s"):format(field.place, tool.name, table.concat(field.path, "."), hint)
    end
  end
  return nil
end

return M
