---Parameters that a tool's schema marks with `x-mcp-header`, which travel in `Mcp-Param-*` headers as well.
local protocol = require("hippodb_agent.features.mcp.protocol")

local M = {}

local MARK = "x-mcp-header"
local IS_PRIMITIVE = { string = true, integer = true, boolean = true }
-- Keywords whose values are data, and keywords whose keys are the author's names.
local IS_DATA = { const = true, default = true, enum = true, examples = true }
local IS_NAMED = { ["$defs"] = true, definitions = true, dependentSchemas = true, patternProperties = true }

local function is_primitive(schema)
  local found = false
  for _, name in ipairs(type(schema.type) == "table" and schema.type or { schema.type }) do
    if not IS_PRIMITIVE[name] and name ~= "null" then return false end
    found = found or name ~= "null"
  end
  return found
end

---@param path string[]|false the chain of `properties` that leads here, if nothing else does
---@return string? problem
local function collect(schema, path, found)
  if type(schema) ~= "table" then return nil end
  local name = schema[MARK]
  if name ~= nil then
    if type(name) ~= "string" or not name:find("^[%w!#$%%&'*+.^_`|~-]+$") then return "is not a header name" end
    if not path or #path == 0 then return "is not on a property" end
    if not is_primitive(schema) then return "is not on a string, an integer or a boolean" end
    if found[name:lower()] then return "is used twice" end
    found[name:lower()] = path
  end
  for keyword, value in pairs(schema) do
    local is_map = keyword == "properties" or IS_NAMED[keyword]
    local children = type(value) == "table" and not IS_DATA[keyword] and (is_map and value or { value })
    for key, child in pairs(children or {}) do
      local longer = path and keyword == "properties" and table.move(path, 1, #path, 1, { [#path + 1] = key })
      local problem = collect(child, longer, found)
      if problem then return problem end
    end
  end
end

---Finds the path of each marked parameter, by header name.
---@param schema table
---@return table<string, string[]>? paths, string? problem
function M.find(schema)
  local found = {}
  local problem = collect(schema, {}, found)
  if problem then return nil, ("an %s %s"):format(MARK, problem) end
  return found
end

---@param paths table<string, string[]>
---@param args table
---@param headers table<string, string> gains a header for each marked parameter that has a value
function M.add(paths, args, headers)
  for name, path in pairs(paths) do
    local value = args ---@type any
    for _, key in ipairs(path) do
      value = type(value) == "table" and value or {}
      value = value[key]
    end
    local kind = type(value)
    if kind == "string" or kind == "number" or kind == "boolean" then
      headers["mcp-param-" .. name] = protocol.encode_header(value)
    end
  end
end

return M
