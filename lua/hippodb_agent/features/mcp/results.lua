---Turns the result of an MCP tool call into what a tool returns.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---@return hippo.Content?
local function block_file(block)
  local holder = type(block) == "table" and (type(block.resource) == "table" and block.resource or block) or {}
  local data = holder.data or holder.blob
  if type(data) ~= "string" then return nil end
  local name = type(holder.uri) == "string" and holder.uri:match("[^/]*$") or nil
  return { hippo_content = { { file = { media_type = holder.mimeType, data = data, name = name } } } }
end

local function block_text(block)
  if type(block) ~= "table" then return nil end
  local holder = type(block.resource) == "table" and block.resource or block
  if type(holder.text) == "string" then return holder.text end
  if block.type == "resource_link" then return json.encode(block) end
  local what = holder.uri or holder.mimeType or "content"
  return ("[%s (%s) cannot be shown]"):format(tostring(block.type), tostring(what))
end

---The text or the data, if one only repeats the other, as servers often make them do. Nil if they differ.
---@return any value nil if each says something that the other does not
local function either(text, data)
  if text == "" then return data end
  local key = type(data) == "table" and next(data)
  if key and data[key] == text and next(data, key) == nil then return text end
  local decoded = json.decode(text)
  if decoded ~= nil and json.encode(decoded) == json.encode(data) then return data end
  return nil
end

---@param result table
---@return any value, hippo.Error? err
function M.convert(result)
  local texts, files = {}, {}
  for _, block in ipairs(type(result.content) == "table" and result.content or {}) do
    local file = result.isError ~= true and block_file(block) or nil
    files[#files + 1], texts[#texts + 1] = file, not file and block_text(block) or nil
  end
  local text, data = table.concat(texts, "\n"), result.structuredContent
  if data == json.null then data = nil end
  if result.isError == true then
    if text == "" then text = "The tool failed." end
    -- A result with `error` counts as a failure, and unlike an error it can carry data.
    if data ~= nil then return json.order({ error = text, data = data }, { "error", "data" }) end
    return nil, errors.new("tool_error", text)
  end
  local value = data == nil and text or either(text, data)
  if value == nil then value = json.order({ text = text, data = data }, { "text", "data" }) end
  if not files[1] then return value end
  if value ~= "" then table.insert(files, 1, value) end
  return require("hippodb_agent.lib.content").content(files)
end

return M
