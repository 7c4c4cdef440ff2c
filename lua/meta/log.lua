---@meta hippodb_agent.core.log

---@class hippo.LogFile
local LogFile = {}

---Writes one line, with the time, and with control characters escaped.
---@param level string
---@param message string
---@return true?, hippo.Error?
function LogFile:write(level, message) end

function LogFile:close() end

local log = {}

---The file is made by its first line.
---@param path string
---@param max_bytes integer 0 never rotates
---@param backups integer
---@return hippo.LogFile
function log.open(path, max_bytes, backups) end

---Hands a line to the log callback of a C host. nil if there is none.
---@type fun(name: string, level: string, message: string)?
log.tell_host = nil

return log
