---Checks of arguments and option tables. A type is Lua's, or "integer", "strings" (a list of them) or "any".
---Alternatives are joined by "|", and a final "?" allows nil.
local M = {}

---@param value any
---@return boolean
local function is_strings(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _, item in pairs(value) do
    if type(item) ~= "string" then return false end
    count = count + 1
  end
  return count == #value
end

---@type table<string, table<string, boolean>>
local parsed = setmetatable({}, {
  __index = function(known, types)
    local set = { ["nil"] = types:sub(-1) == "?" }
    for name in types:gmatch("%a+") do
      set[name] = true
    end
    known[types] = set
    return set
  end,
})

---@param name string
---@param value any
---@param types string
---@return string? problem
function M.problem(name, value, types)
  local set = parsed[types]
  if set[type(value)] or set.any then return nil end
  if set.integer and math.type(value) == "integer" or set.strings and is_strings(value) then return nil end
  local wanted = types:gsub("%?$", ""):gsub("|", " or "):gsub("strings", "a list of strings")
  local got = value == require("hippodb_agent.core.json").null and "null" or type(value)
  return ("%s: expected %s, got %s"):format(name, wanted, got)
end

---The number of edits from one word to another; swapping two neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local before, above = {}, {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, above = above, row
  end
  return above[#b]
end

---Words to append to a message about an unknown name: `; did you mean "x"?`, or nothing if none is near.
---@param name any
---@param known table<string, any> keyed by the right names
---@return string
function M.suggest(name, known)
  name = tostring(name):lower()
  local best, least = nil, math.min(#name // 3 + 1, 4)
  for candidate in pairs(known) do
    if type(candidate) == "string" and #name <= 128 then
      local lower = candidate:lower()
      local edits = math.abs(#lower - #name) <= least and distance(name, lower) or math.huge
      if #name >= 4 and lower:find(name, 1, true) then edits = math.min(edits, 2) end
      if edits < least or edits == least and (not best or candidate < best) then
        best, least = candidate, edits
      end
    end
  end
  return best and ("; did you mean %q?"):format(best) or ""
end

---Finds an unknown field, or one of the wrong type. Of several problems it always names the same one.
---@param options any
---@param fields table<string, string> the type of each field
---@return string? problem, any? field
function M.fields_problem(options, fields)
  if type(options) ~= "table" then return "expected a table, got " .. type(options) end
  local first, field
  for name in pairs(options) do
    if not fields[name] and (not field or tostring(name) < tostring(field)) then field = name end
  end
  if field then return ("unknown field %q%s"):format(tostring(field), M.suggest(field, fields)), field end
  for name, types in pairs(fields) do
    local value = options[name]
    local problem = (value ~= nil or not parsed[types]["nil"]) and M.problem(name, value, types)
    if problem and (not field or name < field) then
      first, field = problem, name
    end
  end
  return first, field
end

---Raises at the line that called the caller.
---@param what string names the table in the message
---@param options any
---@param fields table<string, string>
function M.fields(what, options, fields)
  local problem = M.fields_problem(options, fields)
  if problem then error(what .. ": " .. problem, 3) end
end

---Raises at the line that called the caller.
---@param name string
---@param value any
---@param types string
function M.type(name, value, types)
  local problem = M.problem(name, value, types)
  if problem then error(problem, 3) end
end

return M
