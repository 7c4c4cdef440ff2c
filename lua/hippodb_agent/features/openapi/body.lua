-- An operation's request body, from either version of the format, as arguments of a tool.
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local shapes_module = require("hippodb_agent.features.openapi.shapes")
local styles = require("hippodb_agent.features.openapi.styles")

local core_of, type_of, list, object = shapes_module.core_of, shapes_module.type_of, documents.list, documents.object

local M = {}

local FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"

local function file_schema(is_named)
  local properties = {
    filename = is_named and { type = "string" } or nil,
    content = { type = "string" },
    encoding = { type = "string", enum = { "text", "base64" }, description = "Of the content.", default = "text" },
    content_type = is_named and { type = "string" } or nil,
  }
  return { type = "object", properties = properties, required = { "content", is_named and "filename" or nil } }
end
local FILE, BYTES, TEXT, FIELDS = file_schema(true), file_schema(false), { type = "string" }, { type = "object" }
local FILES = { type = "array", items = FILE }

-- Returns how a media type is sent, and how much it is preferred (lower is better).
local function classify(media_type, is_binary)
  local essence = media_type:lower():match("^%s*([^;%s]*)")
  if not essence:find("^[%w*.+-]+/[%w*.+_-]+$") or media_type:find("[^ -~]") then return nil end
  if essence == FORM then return "form", 3 end
  if essence == MULTIPART then return "multipart", 4 end
  if essence:find("^multipart/") then return nil end
  if is_binary then return "bytes", 6 end
  if essence == "application/json" then return "json", 1 end
  if essence:find("[/+]json$") or essence == "*/*" or essence == "application/*" then return "json", 2 end
  if essence:find("^text/") or essence:find("xml$") or essence:find("yaml$") or essence:find("json") then
    return "text", 5
  end
  return "bytes", 6
end

---@return { kind: string, type: string, media: table }
local function choose_media(shapes, content)
  local best, best_rank, offered = nil, math.maxinteger, json.keys(content)
  for _, media_type in ipairs(offered) do
    local media = object(content[media_type])
    local kind, rank = classify(media_type, core_of(shapes:of(media.schema)).format == "binary")
    if rank and rank < best_rank then
      best, best_rank = { kind = kind, type = media_type, media = media }, rank
    end
  end
  return best or documents.fail("its body is %s, which cannot be sent", prose.line(table.concat(offered, " or "), 200))
end

---Swagger 2.0 gives the body as parameters. This writes them as OpenAPI 3's `requestBody`.
---@param parameters table[]
---@param consumes any
---@return table?
function M.from_parameters(parameters, consumes)
  local schema, names, encoding, has_file = { properties = {}, required = {} }, {}, {}, false
  for _, parameter in ipairs(parameters) do
    if parameter["in"] == "body" then
      local content = {}
      for _, media_type in ipairs(list(consumes)) do
        if type(media_type) == "string" then content[media_type] = { schema = parameter.schema } end
      end
      if not next(content) then content["*/*"] = { schema = parameter.schema } end
      return { content = content, required = parameter.required, description = parameter.description }
    elseif parameter["in"] == "formData" then
      names[#names + 1], has_file = parameter.name, has_file or parameter.type == "file"
      schema.properties[parameter.name], encoding[parameter.name] = parameter.schema or parameter, parameter
      if parameter.required == true then table.insert(schema.required, parameter.name) end
    end
  end
  if not names[1] then return nil end
  json.order(schema.properties, names)
  local offered = json.encode(list(consumes))
  local is_multipart = has_file or (offered:find(MULTIPART, 1, true) and not offered:find(FORM, 1, true))
  return { content = { [is_multipart and MULTIPART or FORM] = { schema = schema, encoding = encoding } } }
end

local function field_input(shapes, body, name, shape)
  local input = { place = body.kind, name = name, shape = shape, description = shape.description }
  if body.kind == "json" then return input end
  local encoding, item = object(object(body.media.encoding)[name]), core_of(shapes:of(core_of(shape).items))
  local as_json = type(encoding.contentType) == "string" and encoding.contentType:find("json")
  if body.kind == "multipart" and (core_of(shape).format == "binary" or item.format == "binary") then
    input.shape = shapes:of(item.format == "binary" and FILES or FILE)
  elseif as_json and type_of(shape) ~= "string" then
    input.style = "json"
  elseif body.kind == "form" and type_of(shape) == "object" and not (encoding.style or encoding.explode ~= nil) then
    input.style = "json"
  elseif type_of(shape) ~= "object" or body.kind == "form" then
    input.style = styles.of(encoding, "query", shape, shapes.document.swagger)
  end
  return input
end

-- A body's fields become arguments of their own when that loses nothing.
local function can_spread(request_body, body, shape)
  local core = core_of(shape)
  if type_of(core) ~= "object" or not core.properties then return false end
  if body.kind ~= "json" then return true end
  for name in pairs(core.required or {}) do
    if request_body.required == false or not core.properties[name] then return false end
  end
  return not core.choices and not core.others
end

---@param shapes hippo.OpenApiShapes
---@param request_body table
---@return hippo.OpenApiInput[] inputs, hippo.OpenApiBody? body, string? warning
function M.read(shapes, request_body)
  if not next(object(request_body.content)) then return {} end
  local body = choose_media(shapes, request_body.content)
  local shape, inputs, warning = shapes:of(body.media.schema), {}, nil
  local place = (body.kind == "text" or body.kind == "bytes") and "body" or body.kind
  local is_usual = body.kind == "form"
    or body.kind == "multipart"
    or body.type == "application/json" and place == "json"
  local content_type = not is_usual and not body.type:find("*", 1, true) and body.type or nil
  if place ~= "body" and can_spread(request_body, body, shape) then
    local core = core_of(shape)
    for _, name in ipairs(core.names) do
      local field = shapes:of(core.properties[name])
      if not field.read_only then
        inputs[#inputs + 1] = field_input(shapes, body, name, field)
        inputs[#inputs].required = core.required ~= nil and core.required[name] == true
      end
    end
    return inputs, { place = place, content_type = content_type }
  end
  local description = prose.line(request_body.description, 500) or shape.description
  if place == "body" then
    content_type = content_type or body.kind == "text" and "text/plain" or nil
    description = prose.join(description, ("Sent as %s."):format(content_type or "bytes"))
    if type_of(shape) == "object" or type_of(shape) == "array" then
      warning = ("its %s body is not built from the schema: the model must write it out"):format(body.type)
      local names = core_of(shape).names
      description = prose.join(description, names and prose.line("Fields: " .. table.concat(names, ", "), 500))
    end
    shape = shapes:of(body.kind == "text" and TEXT or BYTES)
  elseif place ~= "json" and type_of(shape) ~= "object" and not core_of(shape).choices then
    shape = shapes:of(FIELDS)
  end
  inputs[1] = { place = place, shape = shape, description = description, required = request_body.required == true }
  return inputs, { place = place, content_type = content_type, whole = true }, warning
end

return M
