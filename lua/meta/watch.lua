---@meta hippodb_agent.core.watch

---Tells of changes to the entries of some folders. It does not keep the loop alive.
---@class hippo.Watcher
local Watcher = {}

---@param folder string
---@return true?, hippo.Error?
function Watcher:add(folder) end

---Waits until something has changed since the last call.
---@param timeout_ms? number
---@return boolean changed false if the time ran out
function Watcher:wait(timeout_ms) end

function Watcher:close() end

local watch = {}

---@return hippo.Watcher
function watch.new() end

return watch
