---The JSON body of a request.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")

local M = {}

---Bounds the number of values in a body. Decoding many small values takes far longer than their bytes suggest, and
---holds up other requests.
local MAX_MARKS = 100000

---@param text string
---@return boolean
local function is_too_intricate(text)
  if #text <= MAX_MARKS then return false end
  local count = 0
  for _, mark in ipairs({ ",", "[", "{" }) do
    local at = text:find(mark, 1, true)
    while at and count <= MAX_MARKS do
      count, at = count + 1, text:find(mark, at + 1, true)
    end
  end
  return count > MAX_MARKS
end

---@param text string
---@param can_wait? boolean other tasks may go on while it decodes megabytes
---@return any value, hippo.Error? err
function M.decode(text, can_wait)
  if is_too_intricate(text) then
    return nil, errors.new("too_large", ("the body has over %d commas and opening brackets"):format(MAX_MARKS))
  end
  if text:sub(1, 3) == "\u{FEFF}" then text = text:sub(4) end -- a body may come from a file
  local value, err = (can_wait and slices or json).decode(text)
  if err then return nil, errors.new("invalid", "the body is not JSON: " .. err.message) end
  return value
end

---Reads an object, in which null is as good as absent. It waits if the body is large. Raises.
---@param request hippo.HttpRequest
---@param fields? table<string, string> the only fields that it may have, with their types
---@return table
function M.object(request, fields)
  local value, err = M.decode(request.body, true)
  request.body = "" -- the request may last as long as a turn
  if err then error(err) end
  if json.kind(value) ~= "object" then errors.raise("invalid", "the body must be a JSON object") end
  for name, field in pairs(value) do
    if field == json.null then value[name] = nil end
  end
  local problem = fields and check.fields_problem(value, fields)
  if problem then errors.raise("invalid", "%s", problem) end
  return value
end

return M
