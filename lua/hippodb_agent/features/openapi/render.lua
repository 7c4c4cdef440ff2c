-- Writes a tool's arguments as one JSON Schema that is small enough to send. A shape that is used twice, or that
-- contains itself, goes into `$defs`. Over the size limit, deep descriptions go first and then deep structure;
-- what is cut accepts any value of its type.
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local shapes_module = require("hippodb_agent.features.openapi.shapes")

local core_of, type_of = shapes_module.core_of, shapes_module.type_of

local M = {}

local MAX_DEPTH = 20
local MIN_PART_BYTES = 20 -- what a property or an alternative takes, at the very least
local MAX_ARGUMENTS = 1000
local SHORT_TEXT_BYTES = 100
local SHORT_ENUM = 40
local MAX_INLINE_COPY = 3 -- a repeated shape of at most this many parts is copied rather than named

-- In order of preference: down to which depth descriptions are whole, and down to which they are kept at all.
local DETAILS = {
  { whole = math.huge, kept = math.huge },
  { whole = 1, kept = math.huge },
  { whole = 1, kept = 2 },
  { whole = 0, kept = 1 },
}

local SELF_EVIDENT_FORMATS = { int32 = true, int64 = true, float = true, double = true, binary = true }

---@class hippo.OpenApiArgument
---@field name string
---@field shape hippo.OpenApiShape
---@field description string?
---@field required boolean

local function children_of(shapes, shape)
  local children = {}
  for _, name in ipairs(shape.names or {}) do
    local child = shapes:of(shape.properties[name])
    if not child.read_only then children[#children + 1] = { name = name, shape = child } end
  end
  if shape.items then children[#children + 1] = { keyword = "items", shape = shapes:of(shape.items) } end
  if type(shape.others) == "table" then
    children[#children + 1] = { keyword = "additionalProperties", shape = shapes:of(shape.others) }
  end
  for _, choice in ipairs(shape.choices or {}) do
    children[#children + 1] = { shape = shapes:of(choice) }
  end
  return children
end

-- Lists the shapes that the arguments reach, nearest first. Those with `children` can be written in full; the
-- walk stops at more parts than could ever fit.
local function survey(shapes, arguments, max_bytes)
  local nodes, is_whole, room = {}, true, max_bytes // MIN_PART_BYTES
  local function reach(shape, depth)
    shape = core_of(shape)
    if nodes[shape] then return end
    nodes[shape] = { shape = shape, depth = depth, rank = #nodes + 1 }
    nodes[#nodes + 1] = nodes[shape]
  end
  for _, argument in ipairs(arguments) do
    reach(argument.shape, 1)
  end
  for _, node in ipairs(nodes) do
    local parts = #(node.shape.names or {}) + #(node.shape.choices or {})
    if node.depth < MAX_DEPTH and parts <= room then
      node.children, room = children_of(shapes, node.shape), room - parts
      shapes.document:spend(1 + parts)
    else
      is_whole = false
    end
    for _, child in ipairs(node.children or {}) do
      reach(child.shape, child.name and node.depth + 1 or node.depth + 0.5)
    end
  end
  return nodes, is_whole
end

local function with_null(schema)
  if schema["$ref"] then return { anyOf = { schema, { type = "null" } } } end
  if schema.anyOf then table.insert(schema.anyOf, { type = "null" }) end
  if schema.enum then table.insert(schema.enum, json.null) end
  if type(schema.type) == "table" then table.insert(schema.type, "null") end
  if type(schema.type) == "string" and schema.type ~= "null" then schema.type = { schema.type, "null" } end
  return schema
end

local function copy_list(values) return table.move(values, 1, #values, 1, {}) end

local function shown_children(draft, node) return node.rank <= draft.expanded and node.children or {} end

local write

local function write_structure(draft, node)
  local shape, schema, names, required = node.shape, {}, {}, {}
  schema.type = type_of(shape) or shape.types and copy_list(shape.types)
  if shape.enum and (#shape.enum <= SHORT_ENUM or node.depth <= draft.detail.whole) then
    schema.enum = copy_list(shape.enum)
  end
  for keyword, limit in pairs(shape.limits) do
    schema[keyword] = limit
  end
  local children = shown_children(draft, node)
  draft.document:spend(1 + #children + #(schema.enum or names) // 8)
  for _, child in ipairs(children) do
    local written = write(draft, child.shape, child.name and node.depth + 1 or node.depth + 0.5)
    if child.name then
      schema.properties = schema.properties or {}
      schema.properties[child.name], names[#names + 1] = written, child.name
      if shape.required and shape.required[child.name] then required[#required + 1] = child.name end
    elseif child.keyword then
      schema[child.keyword] = written
    else
      schema.anyOf = schema.anyOf or {}
      table.insert(schema.anyOf, written)
    end
  end
  if names[2] then json.order(schema.properties, names) end
  schema.required = required[1] and required or nil
  if shape.others == false and names[1] and not shape.choices then schema.additionalProperties = false end
  if schema.type == "array" and not schema.items then schema.items = {} end
  return schema
end

local function is_tiny(draft, node)
  local children = shown_children(draft, node)
  if #children + #(node.shape.enum or {}) // 4 >= MAX_INLINE_COPY then return false end
  for _, child in ipairs(children) do
    if shown_children(draft, draft.nodes[core_of(child.shape)])[1] then return false end
  end
  return true
end

local function definition_of(draft, node)
  if draft.names[node] then return draft.names[node] end
  local stem = (node.shape.name or "item"):gsub("[^A-Za-z0-9_.-]", "_"):sub(1, 64)
  draft.stems[stem] = (draft.stems[stem] or 0) + 1
  draft.names[node] = draft.stems[stem] == 1 and stem or ("%s.%d"):format(stem, node.rank)
  table.insert(draft.pending, node)
  return draft.names[node]
end

function write(draft, shape, depth, description)
  local core = core_of(shape)
  local node = draft.nodes[core]
  local schema
  if draft.uses[node] > 1 and not is_tiny(draft, node) then
    schema = { ["$ref"] = "#/$defs/" .. definition_of(draft, node) }
  else
    schema = write_structure(draft, node)
  end
  if shape.nullable then schema = with_null(schema) end
  if depth <= draft.detail.kept then
    description = description or shape.description
    if depth > draft.detail.whole then description = prose.line(description, SHORT_TEXT_BYTES) end
    local format = core.format and not SELF_EVIDENT_FORMATS[core.format] and "Format: " .. core.format .. "." or nil
    schema.description, schema.default = prose.join(description, format), shape.default
  end
  return schema
end

local function count_uses(draft, arguments)
  local function use(shape)
    local node = draft.nodes[core_of(shape)]
    draft.uses[node] = (draft.uses[node] or 0) + 1
  end
  for _, argument in ipairs(arguments) do
    use(argument.shape)
  end
  for _, node in ipairs(draft.nodes) do
    for _, child in ipairs(shown_children(draft, node)) do
      use(child.shape)
    end
  end
end

-- Writes the first `expanded` shapes in full, and the rest as bare types.
local function write_all(document, nodes, arguments, detail, expanded)
  local draft = { document = document, nodes = nodes, detail = detail, expanded = expanded }
  draft.uses, draft.names, draft.stems, draft.pending = {}, {}, {}, {}
  count_uses(draft, arguments)
  local properties, names, required, definitions = {}, {}, {}, {}
  for i, argument in ipairs(arguments) do
    names[i], properties[argument.name] = argument.name, write(draft, argument.shape, 1, argument.description)
    if argument.required then required[#required + 1] = argument.name end
  end
  if names[2] then json.order(properties, names) end
  for _, node in ipairs(draft.pending) do
    definitions[draft.names[node]] = write_structure(draft, node)
  end
  local schema = { type = "object", properties = properties, additionalProperties = false }
  schema.required, schema["$defs"] = required[1] and required or nil, draft.pending[1] and definitions or nil
  local bytes = #json.encode(schema)
  document:spend(bytes // 256)
  return schema, bytes
end

---The arguments themselves are always kept, so a schema with very many can exceed `max_bytes`.
---@param shapes hippo.OpenApiShapes
---@param arguments hippo.OpenApiArgument[]
---@param max_bytes integer
---@return table schema, boolean cut whether structure was left out
function M.parameters(shapes, arguments, max_bytes)
  if #arguments > MAX_ARGUMENTS then documents.fail("it takes more than %d arguments", MAX_ARGUMENTS) end
  local nodes, is_whole = survey(shapes, arguments, max_bytes)
  local level, expanded = 1, #nodes
  while true do
    local schema, bytes = write_all(shapes.document, nodes, arguments, DETAILS[level], expanded)
    if bytes <= max_bytes or expanded == 0 then return schema, expanded < #nodes or not is_whole end
    if level < #DETAILS then
      level = is_whole and level + 1 or #DETAILS
    else
      expanded = math.floor(expanded * math.min(0.9, max_bytes / bytes))
    end
  end
end

return M
