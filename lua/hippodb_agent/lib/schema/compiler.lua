-- Turns a schema into closures. A reference's target is compiled when a value first reaches it.
local common = require("hippodb_agent.lib.schema.common")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local applicators = lazy("hippodb_agent.lib.schema.applicators")
local assertions = lazy("hippodb_agent.lib.schema.assertions")
local faults = lazy("hippodb_agent.lib.schema.fault")

---@alias hippo.SchemaCheck fun(value: any, kind: string?, seen: table?): hippo.SchemaFault?

-- Together these stop a schema that refers to itself without end, or whose references multiply.
local MAX_REFERENCE_DEPTH = 1000
local MAX_REFERENCES_FOLLOWED = 500000

-- Keywords in the order in which they run, each group with the kind of value to which it applies.
local GROUPS = {
  { "type", "const", "enum", "$ref", "$dynamicRef" },
  { kind = "number", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf" },
  { kind = "string", "minLength", "maxLength", "pattern" },
  { kind = "array", "minItems", "maxItems", "prefixItems", "items", "additionalItems", "contains", "uniqueItems" },
  { kind = "object", "properties", "patternProperties", "additionalProperties", "required", "propertyNames" },
  { kind = "object", "minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "dependencies" },
  { "allOf", "anyOf", "oneOf", "not", "if" },
  { kind = "array", "unevaluatedItems" },
  { kind = "object", "unevaluatedProperties" },
}

---@class hippo.SchemaCompiler
---@field root hippo.Schema
---@field checks table<table, hippo.SchemaCheck>
---@field index hippo.SchemaIndex
---@field ref_stands_alone boolean before draft 2019-09, the siblings of `$ref` are ignored
---@field scope hippo.SchemaResource[] the resources that the running validation has entered, outermost first
---@field depth integer
---@field followed integer
local Compiler = {}
Compiler.__index = Compiler

local function accept() end

local function refuse() return { message = "is not allowed" } end

---@param reference string
---@param schema table
---@param dynamic boolean
---@return hippo.SchemaCheck
function Compiler:reference(reference, schema, dynamic)
  local target, anchor = self.index:resolve(schema, reference)
  if target == nil then error(("the reference %s leads nowhere"):format(reference), 0) end
  dynamic = dynamic and type(target) == "table" and target["$dynamicAnchor"] == anchor
  return function(value, kind, seen)
    local depth, chosen = self.depth, target
    self.depth, self.followed = depth + 1, self.followed + 1
    if depth > MAX_REFERENCE_DEPTH or self.followed > MAX_REFERENCES_FOLLOWED then
      error("the schema's references loop or multiply", 0)
    end
    for i = dynamic and #self.scope or 0, 1, -1 do
      chosen = self.scope[i].dynamic_anchors[anchor] or chosen
    end
    local fault = self:node(chosen)(value, kind, seen)
    self.depth = depth
    return fault
  end
end

-- The `unevaluated` keywords see what their own schema evaluated, and nothing that its siblings did.
local function with_own_record(check)
  return function(value, kind, seen)
    local own = {}
    local fault = check(value, kind, own)
    for key in pairs(seen and own or {}) do
      seen[key] = true
    end
    return fault
  end
end

local function within_resource(compiler, resource, check)
  return function(value, kind, seen)
    local scope = compiler.scope
    scope[#scope + 1] = resource
    local fault = check(value, kind, seen)
    scope[#scope] = nil
    return fault
  end
end

local function in_sequence(checks, kinds)
  local count = #checks
  if count == 1 and not kinds[1] then return checks[1] end
  return function(value, kind, seen)
    for i = 1, count do
      local only = kinds[i]
      local fault = (not only or only == kind) and checks[i](value, kind, seen)
      if fault then return fault end
    end
  end
end

---@param schema table
---@return hippo.SchemaCheck
function Compiler:build(schema)
  if self.ref_stands_alone and schema["$ref"] then return self:reference(schema["$ref"], schema, false) end
  local checks, kinds = {}, {}
  for _, group in ipairs(GROUPS) do
    for _, keyword in ipairs(group) do
      local argument = schema[keyword]
      if argument ~= nil then
        local make = common.keywords[keyword] or assertions[keyword] or applicators[keyword] ---@type function?
        kinds[#checks + 1] = group.kind or false
        if make then
          checks[#checks + 1] = make(argument, schema, self)
        else
          checks[#checks + 1] = self:reference(argument, schema, keyword == "$dynamicRef")
        end
      end
    end
  end
  local check = in_sequence(checks, kinds)
  if schema.unevaluatedItems ~= nil or schema.unevaluatedProperties ~= nil then check = with_own_record(check) end
  return self.index.dynamic and within_resource(self, self.index.owner[schema], check) or check
end

---@param schema hippo.Schema? nil accepts everything
---@return hippo.SchemaCheck
function Compiler:node(schema)
  if type(schema) ~= "table" then return schema == false and refuse or accept end
  local check = self.checks[schema] or self:build(schema)
  self.checks[schema] = check
  return check
end

local function run(compiler, schema, value)
  local root = compiler.root
  if not compiler.index and type(root) == "table" then
    compiler.index = require("hippodb_agent.lib.schema.references").index(root)
    compiler.ref_stands_alone = (root["$schema"] or ""):find("/draft%-0[4-7]/") ~= nil
  end
  compiler.depth, compiler.followed = 0, 0
  if compiler.scope[1] then compiler.scope = {} end
  return compiler:node(schema)(value, json.kind(value))
end

local M = {}

---The function checks a value against `root`, or against the subschema of `root` that it is given.
---@param root hippo.Schema
---@return fun(value: any, subschema: hippo.Schema?): boolean, string?
function M.compile(root)
  local compiler = setmetatable({ root = root, checks = {}, scope = {} }, Compiler)
  return function(value, subschema)
    if subschema == nil then subschema = root end
    local ran, fault = pcall(run, compiler, subschema, value)
    if not ran then return false, "cannot be checked: " .. tostring(fault) end
    if fault then return false, faults.describe(fault) end
    return true
  end
end

return M
