-- The short way to write an object's schema: { id = "string", tags = "string[]?", note = { "string?", "Why" } }.
local json = require("hippodb_agent.core.json")
local keywords = require("hippodb_agent.lib.schema.keywords")

local M = {}

-- Keywords whose ordinary values can look like a field's type.
local HOLDS_DATA = { const = true, default = true, enum = true, example = true, examples = true, required = true }

---@return string? name, string? brackets, string? optional
local function parse(spec)
  if type(spec) == "table" then spec = spec[1] end
  if type(spec) ~= "string" then return nil end
  local name, brackets, optional = spec:match("^(%a+)([%[%]]*)(%??)$")
  if (keywords.types[name] or name == "any") and brackets:gsub("%[%]", "") == "" then
    return name, brackets, optional
  end
end

local function is_type(value)
  if type(value) ~= "table" then return keywords.types[value] end
  return keywords.types[value[1]] and keywords.types[value[#value]]
end

---Tells a table of fields from a JSON Schema. A table that reads as both is a JSON Schema.
---@param schema table
---@return boolean
function M.applies(schema)
  if schema.type == "object" then return false end
  local has_keyword = false
  for key, value in pairs(schema) do
    if parse(value) and not HOLDS_DATA[key] and not (key == "type" and is_type(value)) then return true end
    has_keyword = has_keyword or keywords.shape[key] ~= nil
  end
  return not has_keyword
end

local function expand_field(spec, place, depth)
  local name, brackets, optional = parse(spec)
  if not name then
    if json.kind(spec) ~= "object" then
      local expected = 'expected a type such as "string", "integer?" or "string[]", or a schema'
      error(("%s: %s, got %s"):format(place, expected, json.kind(spec) and json.encode(spec) or type(spec)), 0)
    end
    return M.applies(spec) and M.expand(spec, place .. ".", depth + 1) or spec, true
  end
  local schema = { type = name ~= "any" and name or nil }
  for _ = 1, #brackets // 2 do
    schema = { type = "array", items = schema }
  end
  if type(spec) == "table" then
    schema.description = spec[2]
    for keyword, value in pairs(spec) do
      if keyword ~= 1 and keyword ~= 2 then schema[keyword] = value end
    end
  end
  return schema, optional == ""
end

---Raises a message when a field is malformed.
---@param fields table
---@param prefix string the place of `fields`, for messages
---@param depth integer
---@return table
function M.expand(fields, prefix, depth)
  if depth > 32 then error("the fields are nested more than 32 deep, or contain themselves", 0) end
  local properties, required = {}, {}
  for name, spec in pairs(fields) do
    if type(name) ~= "string" then error(prefix .. "[" .. tostring(name) .. "]: a field needs a name", 0) end
    local is_required
    properties[name], is_required = expand_field(spec, prefix .. name, depth)
    if is_required then required[#required + 1] = name end
  end
  table.sort(required)
  return { type = "object", properties = properties, required = required[1] and required or nil }
end

return M
