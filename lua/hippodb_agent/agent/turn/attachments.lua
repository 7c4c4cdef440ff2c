---The images and files that come with a message.
local attached = require("hippodb_agent.lib.attached")
local check = require("hippodb_agent.lib.check")
local content = require("hippodb_agent.lib.content")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local media_types = require("hippodb_agent.lib.media_types")

local M = {}

local MAX_IMAGES = 20
local MAX_IMAGE_BYTES = 32 * 1024 * 1024
local DATA_DEPTH = 3 -- as in message.images[1].data

---@param images table[]
local function check_image_sizes(images)
  if #images > MAX_IMAGES then
    errors.raise("too_large", "chat: at most %d images can come with a message", MAX_IMAGES)
  end
  local bytes = 0
  for _, image in ipairs(images) do
    bytes = bytes + (type(image) == "table" and type(image.data) == "string" and #image.data or 0)
    if bytes > MAX_IMAGE_BYTES then errors.raise("too_large", "chat: a message's images may hold 32 MiB of base64") end
  end
end

---@param images table[]
local function check_images(images)
  if json.kind(images) ~= "array" then errors.raise("invalid", "chat: images: expected a list") end
  check_image_sizes(images)
  for i, image in ipairs(images) do
    local problem = check.fields_problem(image, { media_type = "string", data = "string" })
      or not image.media_type:find("^image/[%w.+-]+$") and "media_type: expected one such as image/png"
      or (attached.unbase64(image.data) or "") == "" and "data: expected base64, without a prefix or line breaks"
    if problem then errors.raise("invalid", "chat: images[%s]: %s", i, problem) end
  end
end

---Pictures join the message's images. The other files are left in `turn.files`, to be read. It yields, so the turn
---must first have its place in its conversation.
---@param turn hippo.Turn
function M.take(turn)
  local options = turn.options
  attached.take_enclosed(options, turn.request)
  if options.images then check_images(options.images) end
  if not options.files then return end
  for _, file in ipairs(attached.read(options.files)) do
    file.media_type = content.sniff(file.bytes) or file.media_type
    if media_types.PICTURES[file.media_type] then
      options.images = options.images or {}
      local data = attached.base64(file.bytes)
      table.insert(options.images, { media_type = file.media_type, data = data })
    else
      turn.files = turn.files or {}
      table.insert(turn.files, file)
    end
  end
  options.files = nil
  if options.images then check_image_sizes(options.images) end
end

---What json.encode gives for a message with pictures. It copies their base64 only once, and other tasks go on.
---@param message hippo.Message
---@return string
function M.encode(message) return require("hippodb_agent.lib.slices").encode_deep(message, DATA_DEPTH) end

return M
