---The comparisons of conditions. Each gives true, false, or nil when the values cannot be compared: a gate takes that
---as a match, so that "900 USD" gets no further than 900 does.
local json = require("hippodb_agent.core.json")

local M = {}

local kind, null = json.kind, json.null

---The number that a value is or spells.
---@param value any
---@return number?
function M.number(value)
  if type(value) == "number" then return value end
  if type(value) == "string" then return tonumber(value) end
  if type(value) == "table" and kind(value) ~= "object" and kind(value) ~= "array" then
    return tonumber(tostring(value)) -- an integer of more than 64 bits
  end
  return nil
end

local FLAGS = { [true] = 1, [false] = 0, ["true"] = 1, ["false"] = 0 }

---@param a any
---@param b any
---@return boolean
local function equal(a, b)
  if a == b then return true end
  if type(a) ~= type(b) then
    local left = FLAGS[a] or M.number(a)
    return left ~= nil and left == (FLAGS[b] or M.number(b))
  end
  if type(a) ~= "table" or kind(a) ~= kind(b) and next(a) then return false end
  for key, value in pairs(a) do
    if not equal(value, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

---@param test fun(a: any, b: any): boolean
---@return fun(a: any, b: any): boolean?
local function ordering(test)
  return function(a, b)
    if a == null or b == null then return false end
    local left, right = M.number(a), M.number(b)
    if left and right then return test(left, right) end
    if type(a) == "string" and type(b) == "string" and not right and (not left or b:find("^%d+[-:]")) then
      return test(a, b)
    end
    return nil
  end
end

---@param test fun(text: string, part: string): boolean
---@return fun(value: any, part: any): boolean?
local function textual(test)
  local function matches(value, part)
    if value == null then return false end
    if type(part) ~= "string" then return nil end
    if type(value) == "string" or M.number(value) then return test(tostring(value), part) end
    if kind(value) ~= "array" then return nil end
    local verdict = false ---@type boolean?
    for _, item in ipairs(value) do
      local found = matches(item, part)
      if found then return true end
      if found == nil then verdict = nil end
    end
    return verdict
  end
  return matches
end

---@param value any
---@param list any
---@return boolean?
local function is_in(value, list)
  if type(list) ~= "table" then return nil end
  for _, item in ipairs(list) do
    if equal(value, item) then return true end
  end
  if kind(value) == "array" or kind(value) == "object" then return nil end
  return false
end

---@type table<string, fun(value: any, operand: any): boolean?>
M.tests = {
  ["=="] = equal,
  ["!="] = function(a, b) return not equal(a, b) end,
  [">"] = ordering(function(a, b) return a > b end),
  [">="] = ordering(function(a, b) return a >= b end),
  ["<"] = ordering(function(a, b) return a < b end),
  ["<="] = ordering(function(a, b) return a <= b end),
  ["in"] = is_in,
  not_in = function(value, list)
    local found = is_in(value, list)
    if found == nil then return nil end
    return not found
  end,
  contains = textual(function(text, part) return text:find(part, 1, true) ~= nil end),
  starts_with = textual(function(text, part) return text:sub(1, #part) == part end),
  ends_with = textual(function(text, part) return part == "" or text:sub(-#part) == part end),
  is_null = function(value) return value == null end,
  is_not_null = function(value) return value ~= null end,
}

return M
