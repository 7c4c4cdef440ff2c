---The settings of the agent whose tool or hook is running, for `hippo.http`, which is given no agent. Several agents
---may share a Lua state, so they are kept by task.
local task = require("hippodb_agent.core.task")

local M = {}

---@type table<thread, hippo.Settings>
local by_task = setmetatable({}, { __mode = "k" })

---@return hippo.Settings?
function M.settings() return by_task[coroutine.running()] end

---@param settings hippo.Settings?
---@param fn function
local function run(settings, fn, ...)
  by_task[coroutine.running()] = settings
  return fn(...)
end

---Like `task.spawn`, for a function that runs on an agent's behalf.
---@param settings hippo.Settings?
---@param fn function
---@return hippo.Task
function M.spawn_for(settings, fn, ...)
  if settings and settings.tls_ca_file then return task.spawn(run, settings, fn, ...) end
  return task.spawn(fn, ...)
end

---`hippo.spawn`: the new task works for the same agent.
---@param fn function
---@return hippo.Task
function M.spawn(fn, ...) return M.spawn_for(M.settings(), fn, ...) end

return M
