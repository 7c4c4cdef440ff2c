---Reads typed values from a request's query.
local errors = require("hippodb_agent.lib.errors")

local M = {}

---Raises "invalid" for anything but a whole number from 0 up.
---@param request hippo.HttpRequest
---@param name string
---@return integer?
function M.integer(request, name)
  local given = request.query[name]
  local number = given and given:find("^%d+$") and math.tointeger(tonumber(given))
  if given and not number then errors.raise("invalid", "%s: expected a whole number", name) end
  return number or nil
end

return M
