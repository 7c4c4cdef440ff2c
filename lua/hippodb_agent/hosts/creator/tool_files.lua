-- Writes operations out as tools, a file for each group.
local json = require("hippodb_agent.core.json")
local operations = require("hippodb_agent.features.openapi.operation")
local prose = require("hippodb_agent.lib.prose")
local source = require("hippodb_agent.hosts.creator.source")

local M = {}

local SHORTHANDS = { GET = "get", POST = "post", PUT = "put", PATCH = "patch", DELETE = "delete" }
local PART_ORDER = {
  "path",
  "query",
  "headers",
  "cookies",
  "json",
  "form",
  "multipart",
  "body",
  "content_type",
  "styles",
}
local MIN_SHARED_BYTES = 120

local KEYWORD_ORDER = {
  "$ref",
  "type",
  "description",
  "enum",
  "default",
  "minimum",
  "exclusiveMinimum",
  "maximum",
  "exclusiveMaximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "pattern",
  "minItems",
  "maxItems",
  "uniqueItems",
  "items",
  "minProperties",
  "maxProperties",
  "required",
  "properties",
  "additionalProperties",
  "anyOf",
  "$defs",
}

local function in_order(object, order, convert)
  local fields = {}
  for _, key in ipairs(order) do
    local value = object[key]
    if value ~= nil and convert then value = convert(value, key) end
    fields[#fields + 1] = value ~= nil and { key, value } or nil
  end
  return source.record(fields)
end

-- A copy with its keywords in reading order. `share` may replace a member of `properties` or `$defs`.
local function tidy(schema, share)
  return in_order(schema, KEYWORD_ORDER, function(value, keyword)
    if keyword == "properties" or keyword == "$defs" then
      return in_order(value, json.keys(value), function(member) return share and share(member) or tidy(member) end)
    elseif keyword == "anyOf" then
      local choices = {}
      for i, choice in ipairs(value) do
        choices[i] = tidy(choice)
      end
      return choices
    end
    return (keyword == "items" or keyword == "additionalProperties") and type(value) == "table" and tidy(value) or value
  end)
end

-- Finds the long schemas that several tools of a file have in common. Returns them by name, and a lookup for `tidy`.
local function find_shared(group)
  local by_text, by_schema, fields, taken = {}, {}, {}, {}
  for _, operation in ipairs(group) do
    for _, members in ipairs({ operation.parameters.properties, operation.parameters["$defs"] }) do
      for _, name in ipairs(json.keys(members)) do
        local text = json.encode(members[name])
        local entry = by_text[text]
        if entry and not entry.key and #text >= MIN_SHARED_BYTES then
          local stem = prose.snake(entry.name)
          taken[stem] = (taken[stem] or 0) + 1
          entry.key = taken[stem] == 1 and stem or ("%s__%d"):format(stem, taken[stem])
          fields[#fields + 1] = { entry.key, tidy(members[name]) }
        end
        by_text[text] = entry or { name = name }
        by_schema[members[name]] = by_text[text]
      end
    end
  end
  return fields[1] and source.record(fields),
    function(schema) return by_schema[schema].key and source.index("shared", by_schema[schema].key) end
end

-- The request is planned by the code that runs imported tools, given expressions in place of values.
local function run_function(operation)
  local expressions = {}
  for _, input in ipairs(operation.inputs) do
    expressions[input.argument] = source.argument(input.argument, input.default)
  end
  local parts, shorthand = operations.request(operation, expressions), SHORTHANDS[operation.method]
  local arguments = shorthand and { operation.template } or { operation.method, operation.template }
  if next(parts) then arguments[#arguments + 1] = in_order(parts, PART_ORDER) end
  local call = source.call("return ctx.api:" .. (shorthand or "request"), arguments, 6)
  return ("function(%s, ctx)\n  %s\nend"):format(operation.inputs[1] and "args" or "_", (call:gsub("\n", "\n  ")))
end

local function tool_source(operation, backend, share)
  local tool = source.record({
    { "name", operation.name },
    { "description", operation.description },
    { "domain", operation.group },
    { "route", operation.route },
    { "keywords", operation.keywords },
    { "examples", operation.examples },
    { "parameters", operation.inputs[1] and tidy(operation.parameters, share) or nil },
    { "effect", operation.effect },
    { "approval", operation.approval },
    { "backend", backend },
    { "run", source.code(run_function(operation)) },
  })
  return "  hippo.tool(" .. source.value(tool, "  ", 0, true) .. "),"
end

---@param group hippo.OpenApiOperation[] operations of one group
---@param description string?
---@param backend_of table<string, string> the backend for each server that is not the API's usual one
---@return string
function M.source(group, description, backend_of)
  local shared, share = find_shared(group)
  local tools = {}
  for i, operation in ipairs(group) do
    tools[i] = tool_source(operation, backend_of[operation.server], share)
  end
  return table.concat({
    source.comment("Tools for " .. group[1].group:gsub("_", " "), description),
    '\nlocal hippo = require("hippodb_agent")\n\n',
    shared and "local shared = " .. source.value(shared, "", 0, true) .. "\n\n" or "",
    "return {\n",
    table.concat(tools, "\n\n"),
    "\n}\n",
  })
end

return M
