-- Models often write null for "not given". Such a null is dropped unless the schema gives it a meaning.
local json = require("hippodb_agent.core.json")

local null = json.null

local M = {}

local function holds_null(value)
  for _, member in next, value do
    if member == null or (type(member) == "table" and holds_null(member)) then return true end
  end
  return false
end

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
    elseif type(member) == "table" and holds_null(member) then
      local inner = {}
      for _, schema in ipairs(schemas) do
        gather(context.index, member_schema(schema, key), schemas[schema], inner)
      end
      drop(context, inner, member)
    end
  end
end

---@param schema hippo.Schema
---@param args any
function M.drop(schema, args)
  if type(schema) ~= "table" or type(args) ~= "table" or not holds_null(args) then return end
  local context = {
    index = require("hippodb_agent.lib.schema.references").index(schema),
    validate = require("hippodb_agent.lib.schema.compiler").compile(schema),
  }
  local schemas = {}
  gather(context.index, schema, true, schemas)
  drop(context, schemas, args)
end

return M
