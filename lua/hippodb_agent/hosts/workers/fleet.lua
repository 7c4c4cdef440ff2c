---What a server knows of the workers behind it: whether they can be reached, and what their agent is like.
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local CHECK_LASTS_MS, DESCRIPTION_LASTS_MS = 250, 1000

---@class hippo.Fleet
---@field package front hippo.Front
---@field package checking? hippo.Task
---@field package checked_ms number
---@field package description table
---@field package described_ms number
local Fleet = {}
Fleet.__index = Fleet

---@return integer? depth of the queue; nil while NATS is away
function Fleet:depth() return (self.front.queue:depth()) end

---@package
---@return hippo.Error?
function Fleet:look()
  local queue = self.front.queue
  local _, err = queue:check()
  if not err and not queue:has_workers() then err = queue:no_worker() end
  self.checked_ms = err and -math.huge or time.monotonic_ms()
  return err
end

---Waits a moment at most, if NATS is up or refuses connections.
---@return hippo.Error? err why a message would not be run now; its `cause` is "nats" or "no_worker"
function Fleet:check()
  if time.monotonic_ms() - self.checked_ms < CHECK_LASTS_MS then return nil end
  if not self.checking or self.checking:done() then self.checking = task.detach(Fleet.look, self) end
  local ran, err = self.checking:join()
  return (err or not ran) and errors.from(err) or nil
end

---The workers may be upgraded at any time, so a description is not kept for long. While none answers, the last stands.
---@return table description as the request "describe" gives it
function Fleet:describe()
  if time.monotonic_ms() - self.described_ms < DESCRIPTION_LASTS_MS then return self.description end
  local err = self:check()
  local asking <close> = not err and self.front:submit("describe")
  local description = asking and asking:wait()
  if description then
    self.description, self.described_ms = description, time.monotonic_ms()
  elseif self.described_ms == -math.huge then
    self.description.model_error = err
  end
  return self.description
end

---@param front hippo.Front
---@param role hippo.Role
---@param settings hippo.Settings
---@return hippo.Fleet
function M.new(front, role, settings)
  local description = { name = role.name, display_name = role.display_name, tools = {}, warnings = {} }
  description.memory, description.memory_scope = settings.memory, settings.memory and settings.memory_scope or nil
  local fleet = { front = front, description = description, checked_ms = -math.huge, described_ms = -math.huge }
  return setmetatable(fleet, Fleet)
end

return M
