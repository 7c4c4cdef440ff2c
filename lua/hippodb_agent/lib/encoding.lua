-- Turns a path template and Lua values into the parts of an HTTP request. No value can change the request's structure.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local kind_of, null = json.kind, json.null

local M = {}

---How a list or an object is written. In a query or form: "repeat" (the default: `a=1&a=2`), "comma", "space", "pipe",
---"tab", "deep" (`a[key]=1`) or "json". In a path or a header: "simple" (the default: `1,2`), "label" (`.1,2`),
---"matrix" (`;a=1,2`), each of them exploded by a final `*`, or one of the separators, or "json".
---@alias hippo.Style string

---@class hippo.File a part of a multipart body, or a whole body
---@field filename string?
---@field content string
---@field encoding "text"|"base64"|nil how `content` is written; "text", the default, stands for any bytes
---@field content_type string?

---@class hippo.RequestParts
---@field path table<string, any>? the values of the template's `{names}`
---@field query table<string, any>? a null is left out, as it is in headers, cookies and forms
---@field headers table<string, any>?
---@field cookies table<string, any>?
---@field json any
---@field form table<string, any>?
---@field multipart table<string, any>? a table with `filename` and `content` is a hippo.File
---@field body string|hippo.File|nil
---@field content_type string?
---@field styles table<string, table<string, hippo.Style>>? by place and name: `{ query = { tags = "comma" } }`

local NONE = {}
local SEPARATORS = { comma = ",", space = " ", pipe = "|", tab = "\t" }

local function fail(message, ...) return errors.raise("invalid", message, ...) end

local function percent(character) return ("%%%02X"):format(character:byte()) end

---Percent-encodes all but the unreserved characters.
---@param text string
---@return string
function M.escape(text) return (text:gsub("[^A-Za-z0-9._~-]", percent)) end
local escape = M.escape

local function verbatim(text) return text end

local function as_text(value)
  if type(value) == "string" then return value end
  return json.encode(math.type(value) and math.tointeger(value) or value)
end

-- The present members of a list or an object, escaped. An object's keys are joined to their values by `equals`.
local function members(value, quote, equals)
  local texts = {}
  if kind_of(value) == "array" then
    for _, item in ipairs(value) do
      if item ~= null then texts[#texts + 1] = quote(as_text(item)) end
    end
  elseif kind_of(value) == "object" then
    for _, key in ipairs(json.keys(value)) do
      if value[key] ~= null then texts[#texts + 1] = quote(key) .. equals .. quote(as_text(value[key])) end
    end
  else
    texts[1] = quote(as_text(value))
  end
  return texts
end

local function separated(value, style, quote)
  local separator = SEPARATORS[style] or fail("%s is not a style that can be used there", json.encode(style))
  if separator ~= "," then separator = quote(separator) end
  return table.concat(members(value, quote, separator), separator)
end

-- One value of a path or a header.
local function expand(name, value, style, quote)
  if style == "json" then return quote(json.encode(value)) end
  local form, star = (style or "simple"):match("^(.-)(%*?)$")
  local lead = form == "simple" and "" or form == "label" and "." or form == "matrix" and ";" .. quote(name) .. "="
  if not lead then return separated(value, style, quote) end
  if star == "" then return lead .. separated(value, "comma", quote) end
  if form == "matrix" and kind_of(value) == "object" then lead = ";" end
  return lead .. table.concat(members(value, quote, "="), form == "simple" and "," or lead)
end

local function add_deep(fields, name, value)
  local kind = kind_of(value)
  if kind == "object" then
    for _, key in ipairs(json.keys(value)) do
      add_deep(fields, ("%s%%5B%s%%5D"):format(name, escape(key)), value[key])
    end
  elseif kind == "array" then
    for i, item in ipairs(value) do
      add_deep(fields, ("%s%%5B%d%%5D"):format(name, i - 1), item)
    end
  elseif value ~= null then
    fields[#fields + 1] = name .. "=" .. escape(as_text(value))
  end
end

local function add_field(fields, name, value, style)
  if style == "deep" then return add_deep(fields, name, value) end
  if style == "json" then
    fields[#fields + 1] = name .. "=" .. escape(json.encode(value))
  elseif style ~= "repeat" then
    fields[#fields + 1] = name .. "=" .. separated(value, style, escape)
  else
    local prefix = kind_of(value) == "object" and "" or name .. "="
    for _, text in ipairs(members(value, escape, "=")) do
      fields[#fields + 1] = prefix .. text
    end
  end
end

local function names_of(parts, place)
  local values = parts[place]
  if values == nil then return NONE end
  if kind_of(values) ~= "object" then fail("%s must be a table of names and values", place) end
  return json.keys(values)
end

local function style_of(parts, place, name) return ((parts.styles or NONE)[place] or NONE)[name] end

local function encode_fields(parts, place, joiner)
  local fields = {}
  for _, name in ipairs(names_of(parts, place)) do
    local value = parts[place][name]
    if value ~= null then add_field(fields, escape(name), value, style_of(parts, place, name) or "repeat") end
  end
  return table.concat(fields, joiner)
end

local function encode_segment(template, parts)
  local segment, count = template:gsub("{([^{}]+)}", function(name)
    local value = (parts.path or NONE)[name]
    if value == nil or value == null then fail("the path needs a value for {%s}", name) end
    local text = expand(name, value, style_of(parts, "path", name), escape)
    if text == "" then fail("the path value {%s} is empty", name) end
    return text
  end)
  if count > 0 and (segment == "." or segment == "..") then
    fail('the path value %s cannot be "%s"', template, segment)
  end
  return segment
end

local function encode_target(template, parts)
  local target = template:gsub("[^/?]+", function(segment) return encode_segment(segment, parts) end)
  target = target:gsub('[%c "#<>\\^`{|}\128-\255]', percent)
  local query = encode_fields(parts, "query", "&")
  if query == "" then return target end
  return target .. (target:find("?", 1, true) and "&" or "?") .. query
end

local function header_value(name, text)
  if text:find("[%z\1-\8\10-\31\127]") then
    fail("the header %s cannot hold a line break or control character", name)
  end
  return text
end

local function encode_headers(parts)
  local headers = {}
  for _, name in ipairs(names_of(parts, "headers")) do
    if not name:find("^[%w!#$%%&'*+.^_`|~-]+$") then fail("%s is not a header name", json.encode(name)) end
    local value = parts.headers[name]
    if value ~= null then
      headers[name:lower()] = header_value(name, expand(name, value, style_of(parts, "headers", name), verbatim))
    end
  end
  local cookies = encode_fields(parts, "cookies", "; ")
  if cookies ~= "" then headers.cookie = headers.cookie and headers.cookie .. "; " .. cookies or cookies end
  return headers
end

local function file_bytes(name, file)
  if type(file.content) ~= "string" then fail("%s.content must be a string", name) end
  if file.encoding ~= "base64" then return file.content end
  return require("hippodb_agent.core.crypto").unbase64(file.content) or fail("%s.content is not base64", name)
end

local function add_part(sections, name, value, style)
  local function quoted(text) return '"' .. text:gsub('[%c"\\]', percent) .. '"' end
  local head, kind = "Content-Disposition: form-data; name=" .. quoted(name), kind_of(value)
  if style ~= "json" and kind == "object" and type(value.filename) == "string" and value.content then
    local media_type = header_value("Content-Type", as_text(value.content_type or "application/octet-stream"))
    head = ("%s; filename=%s\r\nContent-Type: %s"):format(head, quoted(value.filename), media_type)
    table.insert(sections.files, head .. "\r\n\r\n" .. file_bytes(name, value))
  elseif SEPARATORS[style] then
    sections[#sections + 1] = head .. "\r\n\r\n" .. separated(value, style, verbatim)
  elseif style == "json" or kind == "object" or kind == "array" then
    sections[#sections + 1] = head .. "\r\nContent-Type: application/json\r\n\r\n" .. json.encode(value)
  else
    sections[#sections + 1] = head .. "\r\n\r\n" .. as_text(value)
  end
end

-- Files go last: servers that stream an upload need its other fields first.
local function encode_multipart(parts)
  local sections = { files = {} }
  for _, name in ipairs(names_of(parts, "multipart")) do
    local value, style = parts.multipart[name], style_of(parts, "multipart", name)
    for _, item in ipairs(kind_of(value) == "array" and (style or "repeat") == "repeat" and value or { value }) do
      if item ~= null then add_part(sections, name, item, style) end
    end
  end
  table.move(sections.files, 1, #sections.files, #sections + 1, sections)
  local everything = table.concat(sections)
  local boundary
  repeat
    boundary = ("hippo-%016x%016x"):format(math.random(0), math.random(0))
  until not everything:find(boundary, 1, true)
  sections[#sections + 1] = ""
  local body = table.concat(sections, "\r\n--" .. boundary .. "\r\n")
  return ("--" .. boundary .. "\r\n" .. body):sub(1, -3) .. "--\r\n", "multipart/form-data; boundary=" .. boundary
end

local function encode_body(parts)
  local given = {}
  for _, place in ipairs({ "json", "form", "multipart", "body" }) do
    if parts[place] ~= nil then given[#given + 1] = place end
  end
  if given[2] then fail("a request has one body, but both %s and %s are given", given[1], given[2]) end
  local place, media_type = given[1], parts.content_type
  if place == "json" then return json.encode(parts.json), media_type or "application/json" end
  if place == "form" then
    return encode_fields(parts, "form", "&"), media_type or "application/x-www-form-urlencoded"
  end
  if place == "multipart" then return encode_multipart(parts) end
  if not place then return nil end
  local body = parts.body
  if type(body) == "string" then return body, media_type or "application/octet-stream" end
  if type(body) ~= "table" then fail("body must be a string; use json for other values") end
  return file_bytes("body", body), media_type or body.content_type or "application/octet-stream"
end

local function build(template, parts)
  local target, headers = encode_target(template, parts), encode_headers(parts)
  local body, media_type = encode_body(parts)
  if body and (parts.multipart or parts.content_type or not headers["content-type"]) then
    headers["content-type"] = header_value("Content-Type", media_type)
  end
  return target, headers, body
end

---@param template string such as "/orders/{id}"
---@param parts hippo.RequestParts?
---@return string? target the path with its query
---@return table<string, string>|string headers_or_problem header names are in lower case
---@return string? body
function M.build(template, parts)
  local ok, target, headers, body = pcall(build, template, parts or NONE)
  if ok then return target, headers, body end
  return nil, errors.from(target).message
end

return M
