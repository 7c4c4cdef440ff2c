-- Finds what `$ref` and `$dynamicRef` name within one schema document. Nothing is ever fetched.
local keywords = require("hippodb_agent.lib.schema.keywords")
local uri = require("hippodb_agent.lib.schema.uri")

---@class hippo.SchemaResource a schema with an `$id`, or the root
---@field address string
---@field root table
---@field anchors table<string, table>
---@field dynamic_anchors table<string, table>

---@class hippo.SchemaIndex
---@field resources table<string, hippo.SchemaResource> by address
---@field owner table<table, hippo.SchemaResource> the resource of each subschema
---@field dynamic boolean whether there is a `$dynamicAnchor`
local Index = {}
Index.__index = Index

---@param schema table
---@param resource hippo.SchemaResource?
function Index:add(schema, resource)
  if self.owner[schema] then return end
  local address, anchor = uri.resolve(resource and resource.address or "", schema["$id"] or "")
  if not resource or address ~= resource.address then
    resource = { address = address, root = schema, anchors = {}, dynamic_anchors = {} }
    self.resources[address] = resource
  end
  self.owner[schema] = resource
  if anchor ~= "" then resource.anchors[anchor] = schema end
  if schema["$anchor"] then resource.anchors[schema["$anchor"]] = schema end
  local dynamic = schema["$dynamicAnchor"]
  if dynamic then
    resource.anchors[dynamic], resource.dynamic_anchors[dynamic], self.dynamic = schema, schema, true
  end
  keywords.each_subschema(schema, function(subschema) self:add(subschema, resource) end)
end

---@param from table the schema that holds the reference
---@param reference string
---@return hippo.Schema? target, string fragment
function Index:resolve(from, reference)
  local address, fragment = uri.resolve(self.owner[from].address, reference)
  local resource = self.resources[address]
  if not resource then return nil, fragment end
  if fragment ~= "" and not fragment:find("^/") then return resource.anchors[fragment], fragment end
  local target = uri.follow(resource.root, fragment)
  if type(target) == "table" then
    self:add(target, resource)
  elseif type(target) ~= "boolean" then
    target = nil
  end
  return target, fragment
end

local M = {}

---@param root table
---@return hippo.SchemaIndex
function M.index(root)
  local index = setmetatable({ resources = {}, owner = {}, dynamic = false }, Index)
  index:add(root)
  return index
end

return M
