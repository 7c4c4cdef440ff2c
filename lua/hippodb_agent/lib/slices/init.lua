---Long work on the loop, cut into slices so that other tasks run between them.
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local LIST_DEPTH = 2
local LONG_TEXT_BYTES = 1 << 20
local RAW = getmetatable(json.raw("0"))
local SLICE_MS = 0.5 -- well within the budget of a frame

---@return fun() pace to call between steps of the work; it yields when the slice is used up
function M.pacer()
  local ends_ms = time.monotonic_ms() + SLICE_MS
  return function()
    if time.monotonic_ms() < ends_ms then return end
    task.sleep(0)
    ends_ms = time.monotonic_ms() + SLICE_MS
  end
end

M.LONG_LIST = 512

---@param value any
---@param depth integer how many tables down to look
---@return boolean
local function has_long_list(value, depth)
  if type(value) ~= "table" then return false end
  local length = rawlen(value)
  if length > 0 or depth == 0 then return length >= M.LONG_LIST end
  for _, member in next, value do
    if has_long_list(member, depth - 1) then return true end
  end
  return false
end

---json.encode for a value that may be, or have near its top, a long list. It then waits between slices.
---@param value any
---@return string
function M.encode(value)
  if getmetatable(value) == RAW then return tostring(value) end
  if not has_long_list(value, LIST_DEPTH) then return json.encode(value) end
  return M.encode_deep(value, LIST_DEPTH)
end

---json.encode for a value that may have long strings, such as a picture's base64. It then waits between slices.
---@param value table
---@param depth integer how many tables down they may lie
---@return string
function M.encode_deep(value, depth) return require("hippodb_agent.lib.slices.long_json").encode(value, depth) end

---json.decode for a text that may hold megabytes of base64. It then waits between slices.
---@param text string
---@return any value, hippo.Error? err
function M.decode(text)
  if #text < LONG_TEXT_BYTES then return json.decode(text) end
  return require("hippodb_agent.lib.slices.long_json").decode(text)
end

return M
