---Arithmetic as Python writes it, evaluated while it is parsed. Nothing is ever handed to `load`.
---A value is a float, or an exact integer held as its decimal digits.
local bignum = require("hippodb_agent.core.bignum")
local errors = require("hippodb_agent.lib.errors")

local M = {}

local MAX_DEPTH, MAX_DIGITS, MAX_EXPONENT = 100, 4000, 1000

---@alias hippo.CalcValue number|string

local function refuse(message, ...) errors.raise("invalid", message, ...) end

local function is_exact(value) return type(value) == "string" end

local function finite(value)
  if value ~= value then refuse("the result is not a real number") end
  if math.abs(value) == math.huge then refuse("the result is too large") end
  return value
end

local function float(value) return is_exact(value) and finite(tonumber(value .. ".0")) or value end

local function whole(value) return value == 0 and "0" or ("%.0f"):format(value) end

local function is_negative(value)
  return is_exact(value) and value:find("^%-") ~= nil or not is_exact(value) and value < 0
end

local FLOAT_OPERATORS = {
  ["+"] = function(a, b) return a + b end,
  ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end,
  ["/"] = function(a, b) return a / b end,
  ["//"] = function(a, b) return math.floor((a - a % b) / b + 0.5) + 0.0 end,
  ["%"] = function(a, b) return a % b end,
  ["**"] = function(a, b) return a ^ b end,
}
local DIVIDES = { ["/"] = true, ["//"] = true, ["%"] = true }

local function apply(operator, a, b)
  if DIVIDES[operator] and (b == "0" or b == 0) then refuse("division by zero") end
  local exact = is_exact(a) and is_exact(b) and operator ~= "/"
  if operator == "**" then
    if math.abs(float(b)) > MAX_EXPONENT then refuse("an exponent may be at most %d", MAX_EXPONENT) end
    if is_negative(b) and float(a) == 0 then refuse("division by zero") end
    exact = exact and not is_negative(b)
    if exact and (#a - 2) * float(b) > MAX_DIGITS then refuse("the result has over %d digits", MAX_DIGITS) end
  end
  if not exact then return finite(FLOAT_OPERATORS[operator](float(a), float(b))) end
  local result = bignum.apply(operator, a, b)
  if #result > MAX_DIGITS then refuse("the result has over %d digits", MAX_DIGITS) end
  return result
end

local function is_less(a, b) return is_negative(apply("-", a, b)) end

---Rounds half to even, to a number of decimal places that may be negative.
local function round(value, places)
  if places and not is_exact(places) then refuse("round takes a whole number of places") end
  local count = places and math.max(-300, math.min(99, tonumber(places))) or 0
  if count < 0 then
    local unit = "1" .. ("0"):rep(-count)
    local units, twice_rest = apply("//", value, unit), apply("*", apply("%", value, unit), "2")
    local is_odd = float(apply("%", units, "2")) == 1
    if is_less(unit, twice_rest) or is_odd and not is_less(twice_rest, unit) then units = apply("+", units, "1") end
    return apply("*", units, unit)
  end
  if is_exact(value) then return value end
  local rounded = tonumber(("%." .. count .. "f"):format(value)) + 0.0
  return places and rounded or whole(rounded)
end

local function positive(name, value)
  if float(value) <= 0 then refuse("%s needs a number above zero", name) end
  return float(value)
end

local function folding(combine)
  return function(result, ...)
    for _, value in ipairs({ ... }) do
      result = combine(result, value)
    end
    return result
  end
end

local function to_whole(direction)
  return function(value) return is_exact(value) and value or whole(direction(value)) end
end

-- Each is the least and the most arguments, and the function.
local FUNCTIONS = {
  abs = { 1, 1, function(value) return is_negative(value) and apply("-", "0", value) or value end },
  round = { 1, 2, round },
  min = { 1, math.huge, folding(function(a, b) return is_less(b, a) and b or a end) },
  max = { 1, math.huge, folding(function(a, b) return is_less(a, b) and b or a end) },
  sum = { 1, math.huge, folding(function(a, b) return apply("+", a, b) end) },
  sqrt = { 1, 1, function(value) return finite(math.sqrt(float(value))) end },
  ceil = { 1, 1, to_whole(math.ceil) },
  floor = { 1, 1, to_whole(math.floor) },
  log = {
    1,
    2,
    function(value, base) return finite(math.log(positive("log", value), base and positive("log", base))) end,
  },
  log10 = { 1, 1, function(value) return math.log(positive("log10", value), 10) end },
  pow = { 2, 2, function(a, b) return apply("**", a, b) end },
}

---@class hippo.CalcParser
---@field text string
---@field at integer
---@field depth integer
local Parser = {}
Parser.__index = Parser

---Consumes the first of the patterns that comes next, and returns its text.
function Parser:take(...)
  self.at = self.text:match("^%s*()", self.at)
  for _, pattern in ipairs({ ... }) do
    local found = self.text:match("^" .. pattern, self.at)
    if found then
      self.at = self.at + #found
      return found
    end
  end
end

function Parser:unexpected()
  local found = self:take(utf8.charpattern)
  if not found then refuse("the expression ends too early") end
  if found == "^" then refuse("write a power as **, not ^") end
  if found == "," then refuse("write numbers without thousands separators") end
  refuse("unexpected %q at character %d", found, self.at - #found)
end

function Parser:expect(pattern) return self:take(pattern) or self:unexpected() end

function Parser:call(name)
  local entry = FUNCTIONS[name]
  if not entry then
    refuse("unknown name %q: the functions are abs, ceil, floor, log, log10, max, min, pow, round, sqrt and sum", name)
  end
  local least, most, fn = table.unpack(entry)
  self:expect("%(")
  local listed = most == math.huge and self:take("%[")
  local args = {}
  repeat
    if self:take("[%a_]+%s*=") then refuse("%s takes its arguments by position, not by name", name) end
    args[#args + 1] = self:sum()
  until not self:take(",")
  if listed then self:expect("%]") end
  self:expect("%)")
  if #args < least or #args > most then refuse("%s cannot take %d arguments", name, #args) end
  return fn(table.unpack(args))
end

function Parser:atom()
  local number = self:take("%d+%.?%d*[eE][+-]?%d+", "%.%d+[eE][+-]?%d+", "%d+%.%d*", "%.%d+")
  if number then return finite(tonumber(number)) end
  local digits = self:take("%d+")
  if digits then return apply("+", digits, "0") end
  local name = self:take("[%a_][%w_]*")
  if name then return self:call(name) end
  self:expect("%(")
  local value = self:sum()
  self:expect("%)")
  return value
end

---A sign binds less tightly than the power after it, and powers group to the right.
function Parser:signed()
  self.depth = self.depth + 1
  if self.depth > MAX_DEPTH then refuse("the expression is nested over %d deep", MAX_DEPTH) end
  local sign = self:take("[+-]")
  local value
  if sign then
    value = apply(sign, "0", self:signed())
  else
    value = self:atom()
    if self:take("%*%*") then value = apply("**", value, self:signed()) end
  end
  self.depth = self.depth - 1
  return value
end

function Parser:chain(operand, ...)
  local value, operator = operand(self), self:take(...)
  while operator do
    value = apply(operator, value, operand(self))
    operator = self:take(...)
  end
  return value
end

function Parser:product() return self:chain(self.signed, "//", "[*/%%]") end

function Parser:sum() return self:chain(self.product, "[+-]") end

local function formatted(value)
  if is_exact(value) then return value end
  if value ~= 0 and math.abs(value) < 0.005 then return ("%.3g"):format(value) end
  local sign, digits, cents = ("%.2f"):format(value + 0.0):match("^(%-?)(%d+)%D+(%d%d)$")
  local grouped = digits:reverse():gsub("%d%d%d", "%0,"):gsub(",$", ""):reverse()
  return ("%s%s.%s"):format(sign, grouped, cents)
end

---The body of `calc_expression`. An integer past 64 bits is given as a string of digits.
---@param args { expression: string }
---@return table? result, hippo.Error? err
function M.run(args)
  local parser = setmetatable({ text = args.expression, at = 1, depth = 0 }, Parser)
  local ok, value = pcall(function()
    local result = parser:sum()
    parser:expect("$")
    return result
  end)
  if not ok then return nil, errors.from(value) end
  local result = value
  if is_exact(value) and math.type(tonumber(value)) == "integer" then result = tonumber(value) end
  return { expression = args.expression, result = result, formatted = formatted(value) }
end

return M
