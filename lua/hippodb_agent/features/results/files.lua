---What the model is given of a file from a tool, a backend or an MCP server: a note of its type and size, and with it
---the picture, or the document's text.
local content = require("hippodb_agent.lib.content")
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local media_types = require("hippodb_agent.lib.media_types")
local text = require("hippodb_agent.core.text")

local M = {}

local SNIFFED_BYTES = 4096
---Sizes in base64. MAX_PICTURE_BYTES is the lowest limit of any provider, and MAX_SHOWN_BYTES bounds what one result
---stores.
local MAX_PICTURE_BYTES, MAX_SHOWN_BYTES, MAX_SHOWN = 5000000, 8 << 20, 10

---Text in another encoding than UTF-8 is still text, and is repaired later.
---@param body string
---@param media_type string
local function is_binary(body, media_type)
  if body:find("^%%PDF%-") or body:sub(1, SNIFFED_BYTES):find("\0", 1, true) then return true end
  return not utf8.len(body)
    and not media_type:find("^text/")
    and not media_type:find("[/+]xml")
    and not media_type:find("json")
end

---@param answer { body: string, headers: table<string, string> } a backend's
---@return hippo.Content? file nil if it is text
function M.of_answer(answer)
  local name = (answer.headers["content-disposition"] or ""):match('filename="?([^";]+)')
  local media_type = media_types.of(name, answer.headers["content-type"])
  return is_binary(answer.body, media_type) and content.file(answer.body, media_type, name) or nil
end

---@param call hippo.Call
---@param file hippo.Media
---@return boolean
local function has_room(call, file)
  local count, bytes = 1, #file.data
  for _, other in ipairs(call.files) do
    if other.is_shown then
      count, bytes = count + 1, bytes + #other.file.data
    end
  end
  return count <= MAX_SHOWN and bytes <= MAX_SHOWN_BYTES
end

---@param call hippo.Call
---@param given table
---@return string note
---@return string? text of a document
local function take_file(call, given)
  local bytes = type(given.data) == "string" and crypto.unbase64(given.data)
  if not bytes then return "[a file whose data is not base64]" end
  local name = type(given.name) == "string" and text.cut(text.repair(given.name):gsub("%c", " "), 200) or nil
  local sniffed = content.sniff(bytes)
  local media_type = sniffed or media_types.of(nil, tostring(given.media_type))
  local file, mark =
    { media_type = media_type, data = given.data, name = name }, ("[%s, %d bytes"):format(media_type, #bytes)
  local is_picture = media_types.PICTURES[media_type] and #file.data <= MAX_PICTURE_BYTES
  call.files = call.files or {}
  local is_shown = (is_picture or sniffed == "application/pdf" and call.turn.settings.send_pdf_as_file)
    and has_room(call, file)
  table.insert(call.files, { file = file, mark = mark, is_shown = is_shown })
  local note = mark .. (name and ": " .. name or "")
  if is_shown then return note .. "]" end
  local reading = require("hippodb_agent.features.knowledge.reading")
  if reading.format_of(media_type) == "text" then
    if is_binary(bytes, media_type) then return note .. ". It cannot be shown.]" end
    if utf8.len(bytes) then return note .. "]", bytes end
  end
  local outline, err = reading.outline(media_type, bytes)
  if not outline then return ("%s. It cannot be shown: %s.]"):format(note, tostring(err)) end
  return note .. "]", reading.plain(text.cut(outline, 2 * call.turn.settings.max_tool_result_bytes))
end

---Data stays data, so that the gateway can mask it by its fields.
---@param call hippo.Call gains `files`
---@param result hippo.Content
---@return string|table
function M.describe(call, result)
  local parts, has_data = json.array(), false
  local function add(part)
    if type(part) == "string" and part:find("^%s*[%[{]") then part = json.decode(part) or part end
    parts[#parts + 1], has_data = part, has_data or part ~= nil and type(part) ~= "string"
  end
  for _, part in ipairs(result.hippo_content) do
    if type(part) ~= "table" then
      add(part)
    elseif type(part.file) == "table" then
      local note, said = take_file(call, part.file)
      add(note)
      add(said)
    else
      add(part.value)
    end
  end
  return has_data and parts or table.concat(parts, "\n")
end

return M
