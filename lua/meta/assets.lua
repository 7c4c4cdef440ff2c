---@meta hippodb_agent.core.assets

---@class hippo.assets
---@field version string the library's
local assets = {}

---A file that the build embedded.
---@param path string under lua/hippodb_agent
---@return string?
function assets.get(path) end

---The rest of the first line that begins with `start`, without a copy of the whole file. Line 1 is never found.
---@param path string
---@param start string
---@return string?
function assets.line(path, start) end

return assets
