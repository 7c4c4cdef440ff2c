-- The vocabulary: the shape of each keyword's value, and a walk over subschemas.
local M = {}

local by_shape = {
  schema = "additionalItems additionalProperties contains contentSchema else if not propertyNames then "
    .. "unevaluatedItems unevaluatedProperties",
  schemas = "allOf anyOf oneOf prefixItems",
  schema_map = "$defs definitions dependentSchemas patternProperties properties",
  items = "items",
  dependencies = "dependencies dependentRequired",
  type = "type",
  names = "required",
  list = "enum examples",
  count = "maxContains maxItems maxLength maxProperties minContains minItems minLength minProperties",
  number = "maximum minimum",
  bound = "exclusiveMaximum exclusiveMinimum",
  positive = "multipleOf",
  pattern = "pattern",
  boolean = "deprecated nullable readOnly uniqueItems writeOnly",
  string = "$anchor $comment $dynamicAnchor $dynamicRef $id $ref $schema contentEncoding contentMediaType "
    .. "description format title",
  any = "const default discriminator example externalDocs",
}

---@type table<string, string>
M.shape = {}
for shape, names in pairs(by_shape) do
  for name in names:gmatch("%S+") do
    M.shape[name] = shape
  end
end

---@type table<string, boolean>
M.types = { array = true, boolean = true, integer = true, null = true, number = true, object = true, string = true }

-- The standard makes these annotations, though a reader would take them for rules.
local ANNOTATE_ONLY = { format = true, contentEncoding = true, contentMediaType = true, contentSchema = true }

---Calls `visit(subschema, extra)` for each table that is a direct subschema of `schema`.
---@param schema table
---@param visit fun(subschema: table, extra: any)
---@param extra any
function M.each_subschema(schema, visit, extra)
  for keyword, value in pairs(schema) do
    local shape = type(value) == "table" and M.shape[keyword]
    if shape == "schema" or (shape == "items" and value[1] == nil) then
      visit(value, extra)
    elseif shape == "schema_map" or shape == "schemas" or shape == "items" or shape == "dependencies" then
      for _, member in pairs(value) do
        if type(member) == "table" and member[1] == nil then visit(member, extra) end
      end
    end
  end
end

local function collect_unenforced(schema, found)
  for keyword in pairs(schema) do
    if ANNOTATE_ONLY[keyword] or not (M.shape[keyword] or tostring(keyword):find("^x%-")) then
      found[tostring(keyword)] = true
    end
  end
  M.each_subschema(schema, collect_unenforced, found)
end

---@param schema hippo.Schema
---@return string[]
function M.unenforced(schema)
  local found, names = {}, {}
  if type(schema) == "table" then collect_unenforced(schema, found) end
  for name in pairs(found) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

return M
