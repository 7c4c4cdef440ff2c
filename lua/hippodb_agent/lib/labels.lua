---The tags with which we label what we add to a request.
local M = {}

local NAMES = "attachment documents earlier instructions more_tools now passage profile recalled skill waiting"
local TAGS = {}
for tag in NAMES:gmatch("%S+") do
  TAGS[tag] = true
end

---Makes text safe to put inside one of our tags: it can neither close that tag nor open another.
---@param text string
---@return string
function M.defuse(text)
  if not text:find("<", 1, true) then return text end
  return (text:gsub("<(%s*/?%s*)([%a_]+)", function(lead, tag) return TAGS[tag:lower()] and "&lt;" .. lead .. tag end))
end

return M
