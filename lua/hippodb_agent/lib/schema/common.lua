-- The keywords that nearly every schema has. Those of assertions.lua and applicators.lua are loaded when one is met.
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local faults = lazy("hippodb_agent.lib.schema.fault")

local M = {}

local kind_of = json.kind

---A number too long for Lua is decoded as a value that keeps its text.
function M.number(value) return math.type(value) and value or tonumber(json.encode(value)) end

---Checks one member of a list or an object, and notes in `seen` that it was evaluated.
function M.check_member(check, container, key, seen)
  local member = container[key]
  local fault = check(member, kind_of(member))
  if fault then return faults.under(fault, key) end
  if seen then seen[key] = true end
end

local number, check_member = M.number, M.check_member

---@type table<string, fun(argument: any, schema: table, compiler: hippo.SchemaCompiler): hippo.SchemaCheck>
local keywords = {}
M.keywords = keywords

function keywords.type(types, schema)
  local names = type(types) == "table" and table.move(types, 1, #types, 1, {}) or { types }
  if schema.nullable == true then names[#names + 1] = "null" end
  local allowed, expected = {}, table.concat(names, " or ")
  for _, name in ipairs(names) do
    allowed[name] = true
  end
  return function(value, kind)
    if allowed[kind] or (kind == "number" and allowed.integer and number(value) % 1 == 0) then return end
    return { message = ("expected %s, got %s"):format(expected, kind or type(value)), expected = expected }
  end
end

function keywords.required(names)
  return function(object)
    local missing
    for i = 1, #names do
      if object[names[i]] == nil then
        missing = missing or {}
        missing[#missing + 1] = names[i]
      end
    end
    if not missing then return end
    return {
      message = ("missing required %s %s"):format(missing[2] and "properties" or "property", faults.list(missing)),
    }
  end
end

function keywords.properties(properties, _, compiler)
  local names, checks = json.keys(properties), {}
  for i, name in ipairs(names) do
    checks[i] = compiler:node(properties[name])
  end
  return function(object, _, seen)
    for i = 1, #names do
      local fault = object[names[i]] ~= nil and check_member(checks[i], object, names[i], seen)
      if fault then return fault end
    end
  end
end

return M
