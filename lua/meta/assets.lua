---@meta hippodb_agent.core.assets

---@class hippo.assets
---@field version string the library's
local assets = {}

---A file that the build embedded.
---@param path string under lua/hippodb_agent
---@return string?
function assets.get(path) end

return assets
