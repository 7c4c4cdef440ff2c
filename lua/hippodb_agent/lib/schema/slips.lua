-- Two slips that models make in arguments. They write null for "not given", which is dropped unless the schema gives
-- it a meaning. And they write a list or an object as JSON text, which is decoded unless the schema allows a string.
local holds = require("hippodb_agent.lib.schema.holds")
local json = require("hippodb_agent.core.json")

local null = json.null

local M = {}

-- Adds to `found` a schema and all that apply to the same value through it. `found[schema]` says whether it is sure
-- to apply, rather than being one of several alternatives.
local function gather(index, schema, sure, found)
  if type(schema) ~= "table" or found[schema] ~= nil then return end
  found[#found + 1], found[schema] = schema, sure
  if schema["$ref"] then gather(index, index:resolve(schema, schema["$ref"]), sure, found) end
  for _, keyword in ipairs({ "allOf", "anyOf", "oneOf" }) do
    for _, subschema in ipairs(schema[keyword] or {}) do
      gather(index, subschema, sure and keyword == "allOf", found)
    end
  end
  gather(index, schema["then"], false, found)
  gather(index, schema["else"], false, found)
end

local function member_schema(schema, key)
  if type(key) == "string" then
    local declared = (schema.properties or {})[key]
    if declared == nil and not schema.patternProperties then return schema.additionalProperties or nil end
    return declared
  end
  local is_tuple = schema.items and json.kind(schema.items) == "array"
  return (schema.prefixItems or is_tuple and schema.items or {})[key] or not is_tuple and schema.items or nil
end

local function is_unwanted(context, schemas, name)
  local refused, surely_refused, allowed = false, false, false
  for _, schema in ipairs(schemas) do
    for _, required in ipairs(schemas[schema] and schema.required or {}) do
      if required == name then return false end
    end
    local subschema = member_schema(schema, name)
    if subschema ~= nil then
      local fits = context.validate(null, subschema)
      allowed, refused = allowed or fits, refused or not fits
      surely_refused = surely_refused or schemas[schema] and not fits
    end
  end
  return surely_refused or (refused and not allowed)
end

local function drop(context, schemas, value)
  for key, member in pairs(value) do
    if member == null then
      if type(key) == "string" and is_unwanted(context, schemas, key) then value[key] = nil end
    elseif type(member) == "table" and holds.null(member) then
      local inner = {}
      for _, schema in ipairs(schemas) do
        gather(context.index, member_schema(schema, key), schemas[schema], inner)
      end
      drop(context, inner, member)
    end
  end
end

local function has_type(schema, name)
  for _, each in ipairs(type(schema.type) == "table" and schema.type or { schema.type }) do
    if each == name then return true end
  end
  return false
end

-- Whether a schema and those that apply through it ask for `kind`, and none of them leaves room for a string.
local function wants_only(schemas, kind)
  local wanted = false
  for _, schema in ipairs(schemas) do
    local open = not schemas[schema]
      and not (schema.type or schema["$ref"] or schema.anyOf or schema.oneOf or schema.allOf)
    if open or has_type(schema, "string") then return false end
    wanted = wanted or has_type(schema, kind)
  end
  return wanted
end

local function decode_within(index, schemas, value)
  for key, member in pairs(value) do
    local decoded = type(member) == "string" and member:find("^%s*[{[]") and json.decode(member)
    if decoded or type(member) == "table" then
      local inner = {}
      for _, schema in ipairs(schemas) do
        gather(index, member_schema(schema, key), schemas[schema], inner)
      end
      if decoded and wants_only(inner, json.kind(decoded)) then value[key] = decoded end
      if type(value[key]) == "table" and inner[1] then decode_within(index, inner, value[key]) end
    end
  end
end

---@param schema hippo.Schema
---@param args table
function M.decode(schema, args)
  if type(schema) ~= "table" then return end
  local index, schemas = require("hippodb_agent.lib.schema.references").index(schema), {}
  gather(index, schema, true, schemas)
  decode_within(index, schemas, args)
end

---@param schema hippo.Schema
---@param args table
function M.drop(schema, args)
  if type(schema) ~= "table" then return end
  local context = {
    index = require("hippodb_agent.lib.schema.references").index(schema),
    validate = require("hippodb_agent.lib.schema.compiler").compile(schema),
  }
  local schemas = {}
  gather(context.index, schema, true, schemas)
  drop(context, schemas, args)
end

return M
