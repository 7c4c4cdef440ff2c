---@meta hippodb_agent.core.backup

local backup = {}

---Copies an SQLite file as it is at one moment, while others go on writing it. The copy is checked, synced and
---owner-only.
---@param folder string that holds `from`
---@param from string
---@param to string
---@return true?, hippo.Error?
function backup.copy(folder, from, to) end

return backup
