---Compiles conditions and value expressions to functions. A fault raises, with its place: `condition.or[1].field`.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local operators = require("hippodb_agent.lib.conditions.operators")
local paths = require("hippodb_agent.lib.conditions.paths")
local trim = require("hippodb_agent.core.text").trim

local M = {}

local MAX_DEPTH = 32

---Both take the payload, and the row if the rule works row by row.
---@alias hippo.Condition fun(root: any, row: any): boolean?
---@alias hippo.Expression fun(root: any, row: any): any

---@class hippo.ConditionScope
---@field rows? string[] paths that start with this are read from the current row
---@field fields { place: string, path: string[] }[] every path that was compiled

---@param place string
---@param problem string
function M.fault(place, problem) errors.raise("invalid", "%s: %s", place, problem) end

---@param text any
---@param place string
---@param scope hippo.ConditionScope
---@return string[] path, integer at the first segment to read; past 1 it is read from the row
function M.path(text, place, scope)
  local path = paths.parse(text) or M.fault(place, 'expected a path such as "order.amount"') --[[@as string[] ]]
  scope.fields[#scope.fields + 1] = { place = place, path = path }
  for i, segment in ipairs(scope.rows or {}) do
    if path[i] ~= segment then return path, 1 end
  end
  return path, #(scope.rows or {}) + 1
end

---@param value any
---@return string
local function text_of(value)
  if value == json.null then return "" end
  return type(value) == "string" and value or json.encode(value)
end

---@param calculate fun(a: number, b: number): number
---@return fun(a: any, b: any): number
local function arithmetic(calculate)
  return function(a, b)
    local left, right = operators.number(a), operators.number(b)
    local result = left and right and calculate(left + 0.0, right + 0.0) or math.huge -- integers would wrap round
    if result ~= result or math.abs(result) == math.huge then
      errors.raise("invalid", "arithmetic needs two numbers and a finite result")
    end
    return math.abs(result) <= 2 ^ 53 and math.tointeger(result) or result
  end
end

---@type table<string, { count: integer?, run: function }>
local FUNCTIONS = {
  add = { count = 2, run = arithmetic(function(a, b) return a + b end) },
  sub = { count = 2, run = arithmetic(function(a, b) return a - b end) },
  mul = { count = 2, run = arithmetic(function(a, b) return a * b end) },
  div = { count = 2, run = arithmetic(function(a, b) return a / b end) },
  upper = { count = 1, run = function(value) return text_of(value):upper() end },
  lower = { count = 1, run = function(value) return text_of(value):lower() end },
  trim = { count = 1, run = function(value) return trim(text_of(value)) end },
  concat = {
    run = function(...)
      local parts = { ... }
      for i, part in ipairs(parts) do
        parts[i] = text_of(part)
      end
      return table.concat(parts)
    end,
  },
}

---@param value any
---@return boolean
local function is_expression(value)
  return json.kind(value) == "object" and (value.const ~= nil or value.field ~= nil or value.op ~= nil)
end

---@param spec any
---@param place string
---@param scope hippo.ConditionScope
---@param depth? integer
---@return hippo.Expression
function M.expression(spec, place, scope, depth)
  depth = (depth or 0) + 1
  if depth > MAX_DEPTH then M.fault(place, ("nested more than %d deep"):format(MAX_DEPTH)) end
  if type(spec) ~= "table" then
    return function() return spec end
  end
  if not is_expression(spec) then M.fault(place, "expected a scalar, or an object with const, field or op") end
  if spec.const ~= nil then
    local text = json.encode(spec.const) -- a copy each time, since a tool may change what it is given
    return function() return (json.decode(text)) end
  end
  if spec.field ~= nil then
    local path, at = M.path(spec.field, place .. ".field", scope)
    return function(root, row) return paths.get(at > 1 and row or root, path, at) end
  end
  local operation = FUNCTIONS[spec.op]
  if not operation then M.fault(place .. ".op", "unknown operator" .. check.suggest(spec.op, FUNCTIONS)) end
  local count = type(spec.args) == "table" and #spec.args or 0
  if count ~= (operation.count or math.max(count, 1)) then
    M.fault(place .. ".args", ("%s takes %s"):format(spec.op, operation.count or "1 or more"))
  end
  local arguments = {}
  for i = 1, count do
    arguments[i] = M.expression(spec.args[i], ("%s.args[%d]"):format(place, i - 1), scope, depth)
  end
  return function(root, row)
    local values = {}
    for i = 1, count do
      values[i] = arguments[i](root, row)
    end
    return operation.run(table.unpack(values, 1, count))
  end
end

local OPERANDS = {
  ["in"] = "array",
  not_in = "array",
  contains = "string",
  starts_with = "string",
  ends_with = "string",
  is_null = "none",
  is_not_null = "none",
}

---@param spec table
---@param place string
---@param scope hippo.ConditionScope
---@return hippo.Condition
local function comparison(spec, place, scope)
  local test, any, operand = operators.tests[spec.op], paths.any, spec.value
  if not test then M.fault(place .. ".op", "unknown operator" .. check.suggest(spec.op, operators.tests)) end
  local path, at = M.path(spec.field, place .. ".field", scope)
  local wanted = OPERANDS[spec.op]
  if wanted ~= "none" and is_expression(operand) then
    local evaluate = M.expression(operand, place .. ".value", scope)
    return function(root, row) return any(at > 1 and row or root, path, at, test, evaluate(root, row)) end
  end
  if spec.op:find("^[<>]") and type(operand) ~= "string" and not operators.number(operand) then
    M.fault(place .. ".value", spec.op .. " needs a number or text")
  end
  local empty_list = wanted == "array" and type(operand) == "table" and not next(operand)
  if wanted ~= "none" and (operand == nil or wanted and json.kind(operand) ~= wanted and not empty_list) then
    M.fault(place .. ".value", ("%s needs a value%s"):format(spec.op, wanted and " that is of type " .. wanted or ""))
  end
  return function(root, row) return any(at > 1 and row or root, path, at, test, operand) end
end

---@param parts hippo.Condition[]
---@param decisive boolean the verdict of one part that settles the whole
---@return hippo.Condition
local function combination(parts, decisive)
  return function(root, row)
    local verdict = not decisive ---@type boolean?
    for i = 1, #parts do
      local found = parts[i](root, row)
      if found == decisive then return decisive end
      if found == nil then verdict = nil end
    end
    return verdict
  end
end

---@param spec any
---@param place string
---@param scope hippo.ConditionScope
---@param depth? integer
---@return hippo.Condition
function M.condition(spec, place, scope, depth)
  depth = (depth or 0) + 1
  if depth > MAX_DEPTH then M.fault(place, ("nested more than %d deep"):format(MAX_DEPTH)) end
  if json.kind(spec) ~= "object" then M.fault(place, "expected an object with and, or, not or op") end
  local word = spec["and"] ~= nil and "and" or spec["or"] ~= nil and "or"
  if word then
    if json.kind(spec[word]) ~= "array" or #spec[word] == 0 then
      M.fault(place .. "." .. word, "expected a list of one or more conditions")
    end
    local parts = {}
    for i, part in ipairs(spec[word]) do
      parts[i] = M.condition(part, ("%s.%s[%d]"):format(place, word, i - 1), scope, depth)
    end
    return combination(parts, word == "or")
  end
  if spec["not"] == nil then return comparison(spec, place, scope) end
  local inner = M.condition(spec["not"], place .. ".not", scope, depth)
  return function(root, row)
    local found = inner(root, row)
    if found == nil then return nil end
    return not found
  end
end

return M
