-- Makes up arguments for a tool, from a schema that the OpenAPI reader wrote.
local json = require("hippodb_agent.core.json")
local pattern_sample = require("hippodb_agent.hosts.creator.pattern_sample")
local schemas = require("hippodb_agent.lib.schema")

local M = {}

local MAX_DEPTH = 12
local MAX_VALUES = 2000
local MAX_LENGTH = 4096

local makers = {}

-- `nth` tells the items of one list apart, in case they must be unique.
local function make(context, schema, name, depth, nth)
  context.count = context.count + 1
  if depth > MAX_DEPTH or context.count > MAX_VALUES then return nil end
  if schema["$ref"] then schema = context.root["$defs"][schema["$ref"]:match("[^/]*$")] end
  if schema.enum then return schema.enum[(nth - 1) % #schema.enum + 1] end
  for _, choice in ipairs(schema.anyOf or {}) do
    local value = make(context, choice, name, depth + 1, nth)
    if value ~= nil then
      if schema.properties and json.kind(value) == "object" then
        return makers.object(context, schema, name, depth, nth, value)
      end
      return value
    end
  end
  local kind = type(schema.type) == "table" and schema.type[1] or schema.type or "string"
  return makers[kind](context, schema, name, depth, nth)
end

function makers.object(context, schema, name, depth, nth, started)
  local object, properties, wanted = started or {}, schema.properties or {}, {}
  for _, key in ipairs(schema.required or {}) do
    wanted[key] = true
  end
  -- An argument that is an empty object would leave a path or a query without its value.
  local missing = (schema.minProperties or depth == 1 and not started and 1 or 0) - #(schema.required or {})
  for _, key in ipairs(json.keys(properties)) do
    if not wanted[key] and (missing > 0 or context.everything and depth == 0) then
      wanted[key], missing = true, missing - 1
    end
    if wanted[key] and object[key] == nil then
      object[key] = make(context, properties[key], key, depth + 1, nth)
      if object[key] == nil then return nil end
    end
  end
  for i = 1, math.min(missing, MAX_VALUES) do
    object["key" .. i] = make(context, schema.additionalProperties or {}, name, depth + 1, i)
  end
  return object
end

function makers.array(context, schema, name, depth)
  local list = {}
  for i = 1, math.max(schema.minItems or 0, 1) do
    list[i] = make(context, schema.items or {}, name, depth + 1, i)
    if list[i] == nil then return not schema.minItems and json.array({}) or nil end
  end
  return list
end

function makers.string(_, schema, name, _, nth)
  local least = math.min(schema.minLength or 1, MAX_LENGTH)
  if schema.pattern then return pattern_sample.of(schema.pattern, least, nth) end
  local text = (nth > 1 and nth or "") .. (name:match("(%w+)[^%w]*$") or "text"):lower()
  return (text .. ("x"):rep(least - #text)):sub(1, schema.maxLength)
end

function makers.integer(_, schema, _, _, nth)
  local least = schema.minimum or schema.exclusiveMinimum and schema.exclusiveMinimum // 1 + 1 or -math.huge
  local most = schema.maximum or schema.exclusiveMaximum and -(-schema.exclusiveMaximum // 1) - 1 or math.huge
  local step = schema.multipleOf or 1
  local value = -(-math.min(math.max(nth, least + (nth - 1)), most) // step) * step
  return math.tointeger(value) or value
end

function makers.number(context, schema, name, depth, nth)
  local least, most = schema.minimum or schema.exclusiveMinimum, schema.maximum or schema.exclusiveMaximum
  if least and most and most - (least + 0.0) <= 2 and not schema.multipleOf then return (least + most) / 2 end
  return makers.integer(context, schema, name, depth, nth)
end

function makers.boolean() return true end

function makers.null() return json.null end

---@param schema table
---@param everything boolean? give the optional arguments too
---@return table? args nil unless they pass the schema
function M.arguments(schema, everything)
  local args = makers.object({ root = schema, everything = everything, count = 0 }, schema, "", 0, 1)
  return args and schemas.compile(schema)(args) and args or nil
end

return M
