---Log files. A log that cannot be written gives one warning, and never fails a turn.
local core = require("hippodb_agent.core.log")
local files = require("hippodb_agent.lib.files")

local M = {}

---@class hippo.Log
---@field ["debug"|"info"|"warn"|"error"] fun(self: hippo.Log, format: string, ...)
---@field is_heard boolean by a file or by a C host; otherwise a line is not worth making
---@field private name string
---@field private file? hippo.LogFile
---@field private complained? boolean
local Log = {}
Log.__index = Log

---With LOGS off, the lines go only to a C host's log callback.
---@param settings hippo.Settings
---@param name string without ".log"
---@return hippo.Log
function M.open(settings, name)
  local path = settings.logs and files.join(settings.log_dir, name .. ".log")
  local file = path and core.open(path, settings.log_max_bytes, settings.log_backup_count) or nil
  return setmetatable({ name = name, file = file, is_heard = (file or core.tell_host) ~= nil }, Log)
end

---@param level string
---@param format string used as it is when nothing follows
function Log:write(level, format, ...)
  if not self.is_heard then return end
  local message = select("#", ...) > 0 and format:format(...) or format
  if core.tell_host then core.tell_host(self.name, level, message) end
  if not self.file then return end
  local written, err = self.file:write(level, message)
  if written or self.complained then return end
  self.complained = true
  warn("hippodb_agent: ", tostring(err))
end

for _, level in ipairs({ "DEBUG", "INFO", "WARN", "ERROR" }) do
  Log[level:lower()] = function(self, ...) self:write(level, ...) end
end

function Log:close()
  if self.file then self.file:close() end
end

return M
