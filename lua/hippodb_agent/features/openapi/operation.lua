-- One operation of a document, as a tool's schema and the plan of its request.
local bodies = require("hippodb_agent.features.openapi.body")
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local render = require("hippodb_agent.features.openapi.render")
local styles = require("hippodb_agent.features.openapi.styles")

local fail, object = documents.fail, documents.object

local M = {}

---@class hippo.OpenApiInput where one argument goes
---@field argument string
---@field place "path"|"query"|"headers"|"cookies"|"json"|"form"|"multipart"|"body"
---@field name string? in that place; nil if the argument is the whole body
---@field style hippo.Style?
---@field required boolean
---@field default any what is sent if the argument is left out
---@field shape hippo.OpenApiShape
---@field description string?

---@class hippo.OpenApiBody
---@field place "json"|"form"|"multipart"|"body"
---@field whole boolean? one argument holds all of it
---@field content_type string? where it is not the place's usual one

---@class hippo.OpenApiOperation
---@field name string
---@field id string?
---@field method string in upper case
---@field path string as the document has it
---@field template string as it is sent
---@field route string the method and the template
---@field keywords string[]? from the creator's model, as are `examples`
---@field examples string[]?
---@field group string
---@field summary string
---@field description string
---@field effect "read"|"idempotent"|"write"
---@field approval boolean?
---@field parameters table
---@field cut boolean whether deep parts of the schema were left open to keep it small
---@field inputs hippo.OpenApiInput[]
---@field body hippo.OpenApiBody?
---@field server string? where it differs from the API's

local MAX_DESCRIPTION_BYTES = 700
local MAX_NAME_BYTES = 256
local MAX_ARGUMENT_BYTES = 64
---What an operation does, for each method that a path item can have.
M.EFFECTS = { get = "read", head = "read", options = "read", trace = "read", post = "write", patch = "write" }
M.EFFECTS.put, M.EFFECTS.delete = "idempotent", "idempotent"
local PLACES = { path = "path", query = "query", header = "headers", cookie = "cookies" }
local PREFIXES = { path = "path_", query = "query_", headers = "header_", cookies = "cookie_" }
local TEXT = { type = "string" }

-- The request and the backend set these. A model must not.
local RESERVED_HEADERS = {
  accept = true,
  authorization = true,
  connection = true,
  ["content-length"] = true,
  ["content-type"] = true,
  cookie = true,
  host = true,
  ["transfer-encoding"] = true,
}

-- The path item's parameters, then the operation's own, which replace those of the same name and place.
local function declared_parameters(document, item, source)
  local parameters, position = {}, {}
  for _, owner in ipairs({ item, source }) do
    local declared = owner.parameters ~= json.null and owner.parameters or {}
    if type(declared) ~= "table" or (next(declared) and not declared[1]) then fail("`parameters` must be a list") end
    document:spend(#declared)
    for i, entry in ipairs(declared) do
      local parameter = document:resolve(entry, ("parameter %d"):format(i))
      local name, place = parameter.name, parameter["in"]
      if type(name) ~= "string" or name == "" then fail("parameter %d has no name", i) end
      if #name > MAX_NAME_BYTES then fail("the name of parameter %d has more than %d bytes", i, MAX_NAME_BYTES) end
      if not (PLACES[place] or place == "body" or place == "formData") then
        fail("parameter %s needs `in` to be path, query, header or cookie", json.encode(name))
      end
      local key = place .. " " .. (place == "header" and name:lower() or name)
      position[key] = position[key] or #parameters + 1
      parameters[position[key]] = parameter
    end
  end
  return parameters
end

local function is_among(parameter, credentials)
  local name = parameter.name:lower()
  for _, credential in ipairs(credentials) do
    if credential.kind == parameter["in"] and credential.name:lower() == name then return true end
  end
  return parameter["in"] == "header" and RESERVED_HEADERS[name]
end

local function parameter_input(shapes, parameter)
  local place, media_type = PLACES[parameter["in"]], json.keys(object(parameter.content))[1]
  if place == "headers" and not parameter.name:find("^[%w_.-]+$") then
    fail("%s cannot be the name of a header", json.encode(parameter.name))
  end
  local shape = shapes:of(media_type and object(parameter.content[media_type]).schema or parameter.schema or parameter)
  -- A header's default is often the API's version, which the server does not assume, whatever the document says.
  local default ---@type any
  if place == "headers" then default = shape.default end
  return {
    place = place,
    name = parameter.name,
    shape = shape,
    description = prose.line(parameter.description, 500),
    required = parameter.required == true and default == nil,
    default = default,
    style = (media_type or ""):find("json") and "json" or styles.of(parameter, place, shape, shapes.document.swagger),
  }
end

-- Every `{name}` of the path is an argument, declared or not. One that appears twice is two.
local function path_inputs(shapes, path, declared)
  local inputs, seen = {}, {}
  local template = path:match("^[^#]*"):gsub("{([^{}]*)}", function(name)
    if name == "" or name:find("[/?]") then fail("its path has the malformed placeholder {%s}", name) end
    local input = parameter_input(shapes, declared[name] or { name = name, ["in"] = "path", schema = TEXT })
    seen[name] = (seen[name] or 0) + 1
    input.name, input.required = seen[name] == 1 and name or name .. "_" .. seen[name], true
    inputs[#inputs + 1] = input
    return "{" .. input.name .. "}"
  end)
  return template, inputs
end

-- Providers accept only plain names. Of two inputs with one name, the later is prefixed with its place.
local function name_arguments(inputs)
  local arguments, taken = {}, {}
  for i, input in ipairs(inputs) do
    local plain = (input.name or "body"):gsub("[^A-Za-z0-9_.-]+", "_")
    if plain ~= input.name then plain = plain:match("^_?(.-)_?$") end
    plain = plain == "" and "value" or plain:sub(1, MAX_ARGUMENT_BYTES)
    local name = not taken[plain] and plain or (PREFIXES[input.place] or input.name and "body_" or "request_") .. plain
    while taken[name] or #name > MAX_ARGUMENT_BYTES do
      name = ("%s_%d"):format(plain:sub(1, MAX_ARGUMENT_BYTES - 8), taken[plain])
      taken[plain] = taken[plain] + 1
    end
    input.argument, taken[name] = name, 2
    arguments[i] = { name = name, shape = input.shape, description = input.description, required = input.required }
  end
  return arguments
end

local function describe(operation, item, source)
  local summary = prose.line(source.summary, 200)
  local details = prose.line(source.description, MAX_DESCRIPTION_BYTES)
  local opening = summary and summary:lower():gsub("%.$", "")
  if opening and details and details:lower():sub(1, #opening) == opening then summary = nil end
  local description = prose.join(summary, details)
    or prose.line(item.summary, 200)
    or prose.line(operation.method .. " " .. operation.path, 200)
  operation.summary = prose.line(source.summary, 100) or prose.line(description, 100)
  operation.description = source.deprecated == true and "Deprecated. " .. description or description
end

---Completes `operation`, which has its method and path. Raises, as `document.fail` does, if it cannot be a tool.
---@param operation hippo.OpenApiOperation
---@param item table the path item
---@param reader { shapes: hippo.OpenApiShapes, credentials: table[], supplied: table[], max_schema_bytes: integer }
---@return string? warning
function M.read(operation, item, reader)
  local shapes, document = reader.shapes, reader.shapes.document
  if not operation.path:find("^/") then fail("a path must start with /") end
  local source = document:resolve(item[operation.method:lower()], "an operation")
  local parameters, in_path = declared_parameters(document, item, source), {}
  for _, parameter in ipairs(parameters) do
    if parameter["in"] == "path" then in_path[parameter.name] = parameter end
  end
  local template, inputs = path_inputs(shapes, operation.path, in_path)
  for _, parameter in ipairs(parameters) do
    local is_supplied = is_among(parameter, reader.credentials) or is_among(parameter, reader.supplied)
    if PLACES[parameter["in"]] and parameter["in"] ~= "path" and not is_supplied then
      inputs[#inputs + 1] = parameter_input(shapes, parameter)
    elseif parameter.name:lower() == "authorization" and not reader.credentials[1] then
      reader.credentials[1] = { scheme = "authorization", kind = "header", name = "Authorization", uses = 0 }
    end
  end
  local request_body = source.requestBody ~= json.null and source.requestBody
    or bodies.from_parameters(parameters, source.consumes or document.root.consumes)
  local fields, body, warning =
    bodies.read(shapes, request_body and document:resolve(request_body, "`requestBody`") or {})
  table.move(fields, 1, #fields, #inputs + 1, inputs)

  describe(operation, item, source)
  operation.template, operation.inputs, operation.body = template, inputs, body
  operation.route = operation.method .. " " .. template
  operation.effect, operation.approval = M.EFFECTS[operation.method:lower()], operation.method == "DELETE" or nil
  operation.parameters, operation.cut = render.parameters(shapes, name_arguments(inputs), reader.max_schema_bytes)
  return warning
end

---What `ctx.api:request` needs for one call.
---@param operation hippo.OpenApiOperation
---@param args table
---@return hippo.RequestParts
function M.request(operation, args)
  local parts, body = {}, operation.body
  if body then
    parts.content_type, parts[body.place] = body.content_type, not body.whole and {} or nil
  end
  for _, input in ipairs(operation.inputs) do
    local place, value = input.place, args[input.argument]
    if value == nil then value = input.default end
    if input.name then
      parts[place] = parts[place] or {}
      parts[place][input.name] = value
    else
      parts[place] = value
    end
    if input.style then
      parts.styles = parts.styles or {}
      parts.styles[place] = parts.styles[place] or {}
      parts.styles[place][input.name] = input.style
    end
  end
  return parts
end

return M
