---The group that a tool belongs to.
local prose = require("hippodb_agent.lib.prose")

local M = {}

local VERBS =
  " get list find search fetch read show check create add make post put set update edit patch delete remove "

local function group_of_name(name)
  local words = prose.snake(name)
  for word in words:gmatch(words:find("_") and "[^_]+" or "$^") do
    if not VERBS:find(" " .. word .. " ", 1, true) then return word end
  end
  return "general"
end

---@type table<hippo.Tool, string>
local known = setmetatable({}, { __mode = "k" })

---The tool's `domain`, which an imported tool takes from its tag or its MCP server. Failing that, the first word of its
---name that is not a common verb: `order_get`, `get_order` and `getOrderStatus` are all in "order".
---@param tool hippo.Tool
---@return string
function M.of(tool)
  if tool.domain then return tool.domain end
  known[tool] = known[tool] or group_of_name(tool.name)
  return known[tool]
end

return M
