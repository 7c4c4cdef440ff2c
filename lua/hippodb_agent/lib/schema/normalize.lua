-- Checks a schema's own shape, and copies it with every table of the kind that JSON Schema wants there.
local json = require("hippodb_agent.core.json")
local keywords = require("hippodb_agent.lib.schema.keywords")
local shorthand = require("hippodb_agent.lib.schema.shorthand")

local kind_of = json.kind

local M = {}

local MAX_DEPTH = 200

-- Raises, with the place of the problem. `walk` lists the keys from the root to the current value, and its `references`
-- the copied schemas that have a `$ref`.
local function fail(walk, message) error(#walk > 0 and table.concat(walk, ".") .. ": " .. message or message, 0) end

local function expect(walk, holds, what, value)
  if holds then return value end
  fail(
    walk,
    ("expected %s, got %s"):format(
      what,
      type(value) == "string" and json.encode(value) or kind_of(value) or type(value)
    )
  )
end

local function descend(walk, key, copy, value, extra)
  local depth = #walk + 1
  if depth > MAX_DEPTH then
    error(("the schema is nested over %d deep, or contains itself; use $ref for that"):format(MAX_DEPTH), 0)
  end
  walk[depth] = tostring(key)
  value = copy(walk, value, extra)
  walk[depth] = nil
  return value
end

local function is_empty(value) return type(value) == "table" and next(value) == nil end

local function copy_list(walk, list, copy_item)
  expect(walk, kind_of(list) == "array" or is_empty(list), "a list", list)
  local copy = {}
  for i, item in ipairs(list) do
    copy[i] = descend(walk, i, copy_item, item)
  end
  return json.array(copy)
end

local function copy_map(walk, map, copy_member)
  expect(walk, kind_of(map) == "object" or is_empty(map), "a table of names", map)
  local copy, names = {}, is_empty(map) and {} or json.keys(map)
  for _, name in ipairs(names) do
    copy[name] = descend(walk, name, copy_member, map[name])
  end
  if names[2] then json.order(copy, names) end
  return copy
end

---@type table<string, fun(walk: table, value: any): any>
local shapes = {}

function shapes.any(walk, value)
  local kind = expect(walk, kind_of(value), "a JSON value", value) ~= nil and kind_of(value)
  if kind == "array" then return copy_list(walk, value, shapes.any) end
  if kind == "object" then return copy_map(walk, value, shapes.any) end
  return value
end

function shapes.schema(walk, schema)
  if type(schema) == "boolean" then return schema end
  expect(walk, kind_of(schema) == "object" or is_empty(schema), 'a schema such as { type = "string" }', schema)
  local copy = {}
  for keyword, value in pairs(schema) do
    expect(walk, type(keyword) == "string", "a keyword", keyword)
    local shape = keywords.shape[keyword] or "any"
    -- Generators write null for a keyword that they leave unset.
    if value ~= json.null or shape == "any" then copy[keyword] = descend(walk, keyword, shapes[shape], value) end
  end
  if copy.type == "array" and is_empty(copy.default) then copy.default = json.array({}) end
  for pattern in pairs(copy.patternProperties or {}) do
    descend(walk, "patternProperties", shapes.pattern, pattern)
  end
  if copy["$ref"] or copy["$dynamicRef"] then table.insert(walk.references, copy) end
  return copy
end

function shapes.schemas(walk, list)
  local copy = copy_list(walk, list, shapes.schema)
  if #copy == 0 then fail(walk, "needs at least one schema") end
  return copy
end

function shapes.schema_map(walk, map) return copy_map(walk, map, shapes.schema) end

function shapes.items(walk, value)
  return (type(value) == "table" and value[1] ~= nil and shapes.schemas or shapes.schema)(walk, value)
end

function shapes.dependencies(walk, map)
  local only_names = walk[#walk] == "dependentRequired"
  return copy_map(walk, map, function(_, needs)
    local shape = (only_names or kind_of(needs) == "array") and shapes.names or shapes.schema
    return shape(walk, needs)
  end)
end

local function type_name(walk, name)
  return expect(walk, keywords.types[name], "string, number, integer, boolean, object, array or null", name)
end

function shapes.type(walk, value)
  if type(value) == "table" and value[1] then return copy_list(walk, value, type_name) end
  return type_name(walk, value)
end

function shapes.names(walk, list) return copy_list(walk, list, shapes.string) end

function shapes.list(walk, list) return copy_list(walk, list, shapes.any) end

function shapes.string(walk, value) return expect(walk, type(value) == "string", "a string", value) end

function shapes.boolean(walk, value) return expect(walk, type(value) == "boolean", "true or false", value) end

function shapes.number(walk, value)
  local is_finite = not math.type(value) or value - value == 0
  return expect(walk, kind_of(value) == "number" and is_finite, "a finite number", value)
end

function shapes.bound(walk, value)
  if type(value) == "boolean" then return value end
  return shapes.number(walk, value)
end

function shapes.positive(walk, value)
  if math.type(shapes.number(walk, value)) and value <= 0 then fail(walk, "must be more than 0") end
  return value
end

function shapes.count(walk, value)
  if math.type(shapes.number(walk, value)) and (value < 0 or value % 1 ~= 0) then
    fail(walk, "must be a whole number, 0 or more")
  end
  return value
end

function shapes.pattern(walk, value)
  local compiled, problem = require("hippodb_agent.lib.schema.pattern").compile(shapes.string(walk, value))
  if not compiled then fail(walk, ("%s is not a regular expression: %s"):format(json.encode(value), problem)) end
  return value
end

local function check_references(root, holders)
  local index = require("hippodb_agent.lib.schema.references").index(root)
  for _, holder in ipairs(holders) do
    local reference = holder["$ref"] or holder["$dynamicRef"]
    if index.owner[holder] and index:resolve(holder, reference) == nil then
      error(("the reference %s leads to nothing in this schema"):format(json.encode(reference)), 0)
    end
  end
end

local function normalize(schema)
  if kind_of(schema) == "object" and shorthand.applies(schema) then schema = shorthand.expand(schema, "", 1) end
  local walk = { references = {} }
  local copy = shapes.schema(walk, schema)
  if walk.references[1] then check_references(copy, walk.references) end
  return copy
end

---@param schema any
---@return hippo.Schema? schema, string? problem
function M.normalize(schema)
  local ok, result = pcall(normalize, schema)
  if ok then return result end
  return nil, result
end

return M
