-- The keywords that test a value by themselves. Each takes its argument and the schema, and returns a check.
local common = require("hippodb_agent.lib.schema.common")
local faults = require("hippodb_agent.lib.schema.fault")
local json = require("hippodb_agent.core.json")

local kind_of, number = json.kind, common.number

---@type table<string, fun(argument: any, schema: table): hippo.SchemaCheck?>
local M = {}

-- Text that is the same for two values exactly when JSON Schema calls them equal.
local function fingerprint(value)
  local kind = kind_of(value)
  if kind == "string" then return "s" .. #value .. ":" .. value end
  if kind == "number" then
    value = number(value)
    return math.tointeger(value) and ("%d;"):format(value) or ("%a;"):format(value)
  end
  if kind ~= "array" and kind ~= "object" then return tostring(value) .. ";" end
  local parts = {}
  for key, member in pairs(value) do
    parts[#parts + 1] = fingerprint(key) .. fingerprint(member)
  end
  table.sort(parts)
  return kind .. table.concat(parts) .. "}"
end

function M.enum(values)
  local allowed, expected = {}, faults.list(values)
  for _, value in ipairs(values) do
    allowed[fingerprint(value)] = true
  end
  local message = #values == 0 and "no value is allowed"
    or (#values == 1 and "must be " or "must be one of ") .. expected
  return function(value)
    if not allowed[fingerprint(value)] then return { message = message, expected = expected, constant = true } end
  end
end

function M.const(value) return M.enum({ value }, {}) end

local function bound(phrase, holds)
  return function(limit)
    if type(limit) == "boolean" then return nil end
    local message = ("must be %s %s"):format(phrase, json.encode(limit))
    limit = number(limit)
    return function(value)
      if not holds(number(value), limit) then return { message = message } end
    end
  end
end

local at_least = bound("at least", function(value, limit) return value >= limit end)
local at_most = bound("at most", function(value, limit) return value <= limit end)
M.exclusiveMinimum = bound("more than", function(value, limit) return value > limit end)
M.exclusiveMaximum = bound("less than", function(value, limit) return value < limit end)

function M.minimum(limit, schema)
  return (schema.exclusiveMinimum == true and M.exclusiveMinimum or at_least)(limit, schema)
end

function M.maximum(limit, schema)
  return (schema.exclusiveMaximum == true and M.exclusiveMaximum or at_most)(limit, schema)
end

function M.multipleOf(step)
  local message = "must be a multiple of " .. json.encode(step)
  step = number(step)
  return function(value)
    value = number(value)
    if value % step == 0 then return end
    -- Decimal fractions are inexact in binary: 19.99 / 0.01 is a few units in the last place short of 1999.
    local quotient = value / step
    local error_size = math.abs(quotient - (quotient + 0.5) // 1)
    if step % 1 ~= 0 and error_size <= math.abs(quotient) * 2 ^ -51 then return end
    return { message = message }
  end
end

local function characters(text) return utf8.len(text, 1, -1, true) or #text end

local function members(object)
  local count = 0
  for _ in pairs(object) do
    count = count + 1
  end
  return count
end

local function size_limits(measure, one, many)
  local function limit_on(phrase, sign)
    return function(limit)
      local message = ("must have %s %.0f %s"):format(phrase, number(limit), limit == 1 and one or many)
      limit = number(limit)
      return function(value)
        local size = measure(value)
        if (size - limit) * sign < 0 then return { message = ("%s, not %d"):format(message, size) } end
      end
    end
  end
  return limit_on("at least", 1), limit_on("at most", -1)
end

M.minLength, M.maxLength = size_limits(characters, "character", "characters")
M.minItems, M.maxItems = size_limits(rawlen, "item", "items")
M.minProperties, M.maxProperties = size_limits(members, "property", "properties")

function M.pattern(pattern)
  local matches = require("hippodb_agent.lib.schema.pattern").matcher(pattern)
  return function(value)
    if not matches(value) then return { message = "must match the pattern " .. pattern } end
  end
end

function M.uniqueItems(wanted)
  if not wanted then return nil end
  return function(items)
    local first = {}
    for i, item in ipairs(items) do
      local key = fingerprint(item)
      if first[key] then return { i, message = ("repeats item %d; items must be unique"):format(first[key] - 1) } end
      first[key] = i
    end
  end
end

return M
