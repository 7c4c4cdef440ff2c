---@meta hippodb_agent.core.beneath

---Regular files under a root folder. A path is relative to the root; `..` and links of either kind are refused.
local beneath = {}

---@param root string
---@param path string
---@param max_bytes integer
---@return string?, hippo.Error?
function beneath.read(root, path, max_bytes) end

---Makes missing folders.
---@param root string
---@param path string
---@param bytes string
---@param append? boolean
---@return true?, hippo.Error?
function beneath.write(root, path, bytes, append) end

return beneath
