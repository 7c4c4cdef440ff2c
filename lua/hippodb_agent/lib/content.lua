---hippo.content, hippo.image and hippo.file: a tool's result that holds more than text. It is plain JSON, so that a C
---tool can give it and a recording can keep it: `{ hippo_content = { PART... } }`.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")

local M = {}

---@class hippo.Media
---@field media_type string
---@field data string base64
---@field name? string

---A part is a text, `{ file = hippo.Media }`, or `{ value = any }` for data.
---@class hippo.Content
---@field hippo_content (string|table)[]

local SIGNATURES = {
  ["^\137PNG"] = "image/png",
  ["^\255\216\255"] = "image/jpeg",
  ["^GIF8"] = "image/gif",
  ["^RIFF....WEBP"] = "image/webp",
  ["^%%PDF%-"] = "application/pdf",
}

---The type of a picture or a PDF by its first bytes. Providers refuse one that is declared as another.
---@param bytes string
---@return string?
function M.sniff(bytes)
  for pattern, media_type in pairs(SIGNATURES) do
    if bytes:find(pattern) then return media_type end
  end
end

---@param bytes string
---@param media_type? string by default, what its bytes or its name say
---@param name? string
---@return hippo.Content
function M.file(bytes, media_type, name)
  check.type("hippo.file: bytes", bytes, "string")
  check.type("hippo.file: media_type", media_type, "string?")
  check.type("hippo.file: name", name, "string?")
  media_type = M.sniff(bytes) or require("hippodb_agent.lib.media_types").of(not media_type and name or nil, media_type)
  return { hippo_content = { { file = { media_type = media_type, data = crypto.base64(bytes), name = name } } } }
end

---@param bytes string
---@param media_type? string
---@return hippo.Content
function M.image(bytes, media_type)
  check.type("hippo.image: bytes", bytes, "string")
  if not (M.sniff(bytes) or tostring(media_type)):find("^image/") then
    error("hippo.image: expected the bytes of a picture, and a type such as image/png", 2)
  end
  return M.file(bytes, media_type)
end

---@param items any a list of texts, data, and what `image`, `file` and `content` give
---@return hippo.Content
function M.content(items)
  check.type("hippo.content", items, "table")
  local parts = {}
  for _, item in ipairs(items.hippo_content and { items } or items) do
    local inner = type(item) == "table" and item.hippo_content
      or { type(item) == "string" and item or { value = item } }
    table.move(inner, 1, #inner, #parts + 1, parts)
  end
  return { hippo_content = parts }
end

return M
