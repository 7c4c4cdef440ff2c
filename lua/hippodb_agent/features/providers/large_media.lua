-- Keeps a large picture's base64 out of its encoded message, as a piece of the body by itself. Otherwise a dialect
-- would copy its megabytes several times while it holds the loop, and the encoder would keep a second copy.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local transcript = require("hippodb_agent.features.providers.transcript")

local M = {}

local LARGE_BYTES = 64 << 10

---@param message hippo.Message one with `images`
---@param encode fun(message: hippo.Message): string
---@return string encoded with a stand-in for each large picture
---@return string[]? pieces what must be sent in its place, if it has such a picture
function M.encode(message, encode)
  local mark, images, large = crypto.hex(crypto.random(16)), {}, {}
  for i, image in ipairs(message.images) do
    images[i] = image
    if #image.data > LARGE_BYTES and json.is_plain(image.data) then
      large[#large + 1] = image.data
      images[i] = { media_type = image.media_type, data = ("%s=%d="):format(mark, #large) }
    end
  end
  if not large[1] then return encode(message) end
  local encoded, pieces, from = encode(transcript.with(message, { images = images })), {}, 1
  for at, number, after in encoded:gmatch("()" .. mark .. "=(%d+)=()") do
    pieces[#pieces + 1] = encoded:sub(from, at - 1)
    pieces[#pieces + 1], from = large[tonumber(number)], after
  end
  pieces[#pieces + 1] = encoded:sub(from)
  return encoded, pieces
end

---Puts the pictures into a body.
---@param pieces string[]
---@param request hippo.WireRequest
---@param split table<hippo.Message, string[]> the `pieces` that `encode` gave
---@return string[] pieces
function M.restore(pieces, request, split)
  local replacements, whole = {}, {}
  for message, own in pairs(split) do
    replacements[request.encoded[message]] = own
  end
  for _, piece in ipairs(pieces) do
    local own = replacements[piece] or { piece }
    table.move(own, 1, #own, #whole + 1, whole)
  end
  return whole
end

return M
