-- Rewrites a JSON Schema into a form that a provider accepts. Values are still checked against the original.
local json = require("hippodb_agent.core.json")

local M = {}

local ONE = { "items", "additionalProperties", "not", "contains", "if", "then", "else", "propertyNames" }
local MANY = { "properties", "patternProperties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems" }

---Calls `visit` on a schema and on every schema inside it.
---@param node any
---@param visit fun(node: table)
function M.walk(node, visit)
  if type(node) ~= "table" then return end
  visit(node)
  for _, keyword in ipairs(ONE) do
    M.walk(node[keyword], visit)
  end
  for _, keyword in ipairs(MANY) do
    if type(node[keyword]) == "table" then
      for _, child in pairs(node[keyword]) do
        M.walk(child, visit)
      end
    end
  end
end

---Takes a keyword out, and tells the model of it in words.
---@param node table
---@param keyword string
function M.describe_instead(node, keyword)
  if node[keyword] == nil then return end
  local note = ("(%s: %s)"):format(keyword, json.encode(node[keyword]))
  node.description = type(node.description) == "string" and node.description .. " " .. note or note
  node[keyword] = nil
end

---@param node table
---@param name string
---@return boolean
function M.has_type(node, name)
  for _, each in ipairs(type(node.type) == "table" and node.type or { node.type }) do
    if each == name then return true end
  end
  return false
end

local function portable(node)
  node["$schema"] = nil
  if type(node.required) == "table" and not node.required[1] then node.required = nil end
  if node.items == nil and M.has_type(node, "array") then node.items = {} end -- OpenAI and Gemini insist
  -- Servers that compile a grammar refuse a pattern that is not anchored at both ends.
  if type(node.pattern) == "string" and not node.pattern:find("^%^.*%$$") then M.describe_instead(node, "pattern") end
end

---A private copy that every provider takes, further changed by `adapt`.
---@param schema table
---@param adapt? fun(node: table)
---@return table
function M.copy(schema, adapt)
  local copy = json.decode(json.encode(schema))
  M.walk(copy, portable)
  if adapt then M.walk(copy, adapt) end
  return copy
end

---Providers refuse alternatives at the root, so their properties are offered side by side.
local function flatten(root, keyword)
  for _, branch in ipairs(root[keyword] or {}) do
    if type(branch) == "table" then
      for name, property in pairs(branch.properties or {}) do
        if root.properties[name] == nil then root.properties[name] = property end
      end
    end
  end
  M.describe_instead(root, keyword)
end

---A tool's parameters as a plain object schema; nil if they are not an object.
---@param schema? table
---@param adapt? fun(node: table)
---@return table?
function M.parameters(schema, adapt)
  local root = M.copy(schema or {}, adapt)
  if root.type ~= nil and not M.has_type(root, "object") then return nil end
  root.type = "object"
  root.properties = root.properties or {}
  for _, keyword in ipairs({ "allOf", "anyOf", "oneOf" }) do
    flatten(root, keyword)
  end
  for _, keyword in ipairs({ "not", "enum", "const" }) do
    M.describe_instead(root, keyword)
  end
  return root
end

return M
