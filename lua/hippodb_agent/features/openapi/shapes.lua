-- Reduces a document's schemas to plain shapes: references followed, `allOf` merged, dialects made one.
-- A shape errs towards accepting, since the API has the last word: `oneOf` becomes `anyOf`, and `not`, `if` and
-- malformed keywords are left out. Its children are still the document's schemas, so cycles cost nothing here.
local defer = require("hippodb_agent.lib.defer")
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local keywords = require("hippodb_agent.lib.schema.keywords")
local prose = require("hippodb_agent.lib.prose")

local list, object, kind_of = documents.list, documents.object, json.kind

---@class hippo.OpenApiShape
---@field same_as hippo.OpenApiShape? the shape that this one only describes anew, or makes nullable
---@field name string? as references call it
---@field description string?
---@field default any
---@field nullable boolean?
---@field read_only boolean?
---@field types string[]?
---@field format string?
---@field enum any[]?
---@field limits table<string, any> such as `minimum` and `pattern`
---@field properties table<string, table>?
---@field names string[]? of the properties, in order
---@field required table<string, true>?
---@field others table|boolean|nil additionalProperties
---@field items table?
---@field choices table[]?

---@class hippo.OpenApiShapes
---@field document hippo.OpenApiDocument
---@field known table<table, hippo.OpenApiShape|false> false while one is being worked out
---@field pairs table<table, table<table, table>>
---@field depth integer
local Shapes = {}
Shapes.__index = Shapes

local MAX_DEPTH = 100
local MAX_DESCRIPTION_BYTES = 500
local MAX_VALUE_BYTES = 200
local MAX_PATTERN_BYTES = 1000
local ANYTHING = { limits = {} }
local NOTES = { "description", "default", "nullable", "read_only" }
local STRUCTURE = { "types", "format", "enum", "properties", "required", "others", "items", "choices" }
local SIZES = { "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties" }

local function is_small(value) return value ~= nil and #json.encode(value) <= MAX_VALUE_BYTES end

local function has_structure(shape)
  for _, field in ipairs(STRUCTURE) do
    if shape[field] ~= nil then return true end
  end
  return shape.same_as ~= nil or next(shape.limits) ~= nil
end

local function number(value)
  value = type(value) == "string" and json.decode(value) or value
  return math.type(value) and value or nil
end

local function read_limits(source)
  local limits = { uniqueItems = source.uniqueItems == true or nil } ---@type table<string, any>
  for _, keyword in ipairs(SIZES) do
    local size = math.tointeger(number(source[keyword]) or 0)
    if size and size > 0 then limits[keyword] = size end
  end
  for inclusive, exclusive in pairs({ minimum = "exclusiveMinimum", maximum = "exclusiveMaximum" }) do
    limits[exclusive] = number(source[exclusive])
    limits[source[exclusive] == true and exclusive or inclusive] = number(source[inclusive])
  end
  if (number(source.multipleOf) or 0) > 0 then limits.multipleOf = number(source.multipleOf) end
  local pattern = source.pattern
  if type(pattern) == "string" and #pattern <= MAX_PATTERN_BYTES then
    pattern = pattern:match("^/(.+)/$") or pattern -- written as a JavaScript literal
    limits.pattern = require("hippodb_agent.lib.schema.pattern").compile(pattern) and pattern
  end
  return limits
end

local function read_types(source, shape)
  for _, name in ipairs(type(source.type) == "string" and { source.type } or list(source.type)) do
    if name == "file" then
      name, shape.format = "string", "binary"
    end
    if name == "null" and source.type ~= "null" then
      shape.nullable = true
    elseif keywords.types[name] then
      shape.types = shape.types or {}
      table.insert(shape.types, name)
    end
  end
end

local function read_enum(source, shape)
  local values, types = {}, shape.types
  for _, value in ipairs(source.const ~= nil and { source.const } or list(source.enum)) do
    local kind = kind_of(value)
    if kind == "object" or kind == "array" or not is_small(value) then return end
    if kind == "null" then
      shape.nullable = true
    elseif types and #types == 1 and types[1] == "string" then
      values[#values + 1] = kind == "string" and value or json.encode(value)
    elseif types and #types == 1 and types[1] ~= kind and not (types[1] == "integer" and kind == "number") then
      return
    else
      values[#values + 1] = value
    end
  end
  shape.enum = values[1] ~= nil and values or nil
end

local function read_members(source, shape)
  if kind_of(source.properties) == "object" and next(source.properties) then
    shape.properties, shape.names = source.properties, json.keys(source.properties)
  end
  for _, name in ipairs(list(source.required)) do
    shape.required = shape.required or {}
    shape.required[name] = true
  end
  local others = source.additionalProperties
  if type(others) == "boolean" or kind_of(others) == "object" then shape.others = others end
  if source.patternProperties then shape.others = true end
  if kind_of(source.items) == "object" and not source.prefixItems then shape.items = source.items end
end

-- What a schema says by itself, without its references and compositions.
local function read_own(source)
  local shape = {
    description = prose.line(source.description, MAX_DESCRIPTION_BYTES),
    nullable = source.nullable == true or source["x-nullable"] == true or nil,
    read_only = source.readOnly == true or nil,
    format = prose.line(source.format, 40),
    limits = read_limits(source),
  }
  if source.contentMediaType and not source.contentEncoding then shape.format = "binary" end
  if source.contentEncoding == "binary" then shape.format = "binary" end
  if source.default ~= json.null and is_small(source.default) then shape.default = source.default end
  read_types(source, shape)
  read_enum(source, shape)
  read_members(source, shape)
  return shape
end

---The shape that holds the structure.
---@param shape hippo.OpenApiShape
---@return hippo.OpenApiShape
local function core_of(shape) return shape.same_as or shape end

-- One schema for a member that two parts of an `allOf` both declare. Kept, so that a cycle through it closes.
function Shapes:both(first, second)
  if type(first) ~= "table" or type(second) ~= "table" or first == second then return second or first end
  self.pairs[first] = self.pairs[first] or {}
  self.pairs[first][second] = self.pairs[first][second] or { allOf = { first, second } }
  return self.pairs[first][second]
end

function Shapes:merge_structure(merged, part)
  self.document:spend(1 + #(part.names or {}))
  merged.types, merged.format = part.types or merged.types, part.format or merged.format
  merged.enum, merged.choices = part.enum or merged.enum, merged.choices or part.choices
  merged.items = self:both(merged.items, part.items)
  if part.others ~= nil and not merged.others then merged.others = part.others end
  for keyword, limit in pairs(part.limits) do
    merged.limits[keyword] = limit
  end
  for _, name in ipairs(part.names or {}) do
    merged.properties, merged.names = merged.properties or {}, merged.names or {}
    if merged.properties[name] == nil then table.insert(merged.names, name) end
    merged.properties[name] = self:both(merged.properties[name], part.properties[name])
  end
  for name in pairs(part.required or {}) do
    merged.required = merged.required or {}
    merged.required[name] = true
  end
end

-- Later parts win. When only one part has structure, the result points to it, so that it is written once.
function Shapes:merge(parts)
  local merged, structured = { limits = {} }, {}
  for _, part in ipairs(parts) do
    for _, field in ipairs(NOTES) do
      if part[field] ~= nil then merged[field] = part[field] end
    end
    if has_structure(part) and core_of(part) ~= structured[#structured] then
      structured[#structured + 1] = core_of(part)
    end
  end
  if #structured == 1 then
    merged.same_as = structured[1]
  else
    for _, part in ipairs(structured) do
      self:merge_structure(merged, part)
    end
  end
  return merged
end

-- Alternatives that are each one constant become an enum, whose titles go into the description.
local function as_enum(sources, shapes)
  local values, meanings = {}, {}
  for i, shape in ipairs(shapes) do
    local enum = core_of(shape).enum
    if not enum or #enum > 1 then return nil end
    values[i] = enum[1]
    local title = prose.line(object(sources[i]).title, 60)
    if title and type(enum[1]) ~= "string" then meanings[#meanings + 1] = json.encode(enum[1]) .. " " .. title end
  end
  return { enum = values, limits = {}, description = prose.line(table.concat(meanings, ", "), MAX_DESCRIPTION_BYTES) }
end

function Shapes:alternatives(sources)
  local kept, shapes, nullable = {}, {}, nil
  for _, source in ipairs(sources) do
    local shape = self:of(source)
    local types = core_of(shape).types
    if (types and types[1] == "null") or (shape.nullable and not has_structure(shape)) then
      nullable = true
    else
      kept[#kept + 1], shapes[#shapes + 1] = source, shape
    end
  end
  local result = #shapes == 0 and ANYTHING or #shapes == 1 and shapes[1] or as_enum(kept, shapes)
  return result or { choices = kept, limits = {} }, { nullable = nullable, limits = {} }
end

function Shapes:work_out(source)
  local parts = {}
  if type(source["$ref"]) == "string" then
    local target, name = self.document:follow(source)
    if self.known[target] == false and target["$ref"] then
      documents.fail("the reference %s goes round in a circle", json.encode(source["$ref"]))
    end
    parts[1] = self:of(target)
    if has_structure(parts[1]) then core_of(parts[1]).name = core_of(parts[1]).name or name end
  end
  for _, part in ipairs(list(source.allOf)) do
    parts[#parts + 1] = self:of(part)
  end
  local choices = list(source.oneOf or source.anyOf)
  if choices[1] then
    parts[#parts + 1], parts[#parts + 2] = self:alternatives(choices)
  end
  parts[#parts + 1] = read_own(source)
  self.document:spend(#parts + #choices + #list(source.enum))
  return parts[2] and self:merge(parts) or parts[1]
end

---Raises, as `document.fail` does, for a reference that leads nowhere.
---@param source any a schema of the document
---@return hippo.OpenApiShape
function Shapes:of(source)
  if kind_of(source) ~= "object" then return ANYTHING end
  local known = self.known[source]
  if known ~= nil then return known or ANYTHING end -- a schema that is a part of itself adds nothing there
  if self.depth >= MAX_DEPTH then documents.fail("its schemas are composed more than %d deep", MAX_DEPTH) end
  self.known[source], self.depth = false, self.depth + 1
  local _ <close> = defer(function()
    self.known[source], self.depth = self.known[source] or nil, self.depth - 1
  end)
  local shape = self:work_out(source)
  self.known[source] = shape
  return shape
end

local M = { core_of = core_of }

---@param shape hippo.OpenApiShape
---@return string? name its one type, given or implied
function M.type_of(shape)
  shape = core_of(shape)
  if shape.types then return not shape.types[2] and shape.types[1] or nil end
  return shape.properties and "object" or shape.items and "array" or nil
end

---@param document hippo.OpenApiDocument
---@return hippo.OpenApiShapes
function M.new(document) return setmetatable({ document = document, known = {}, pairs = {}, depth = 0 }, Shapes) end

return M
