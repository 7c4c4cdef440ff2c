---/health, for a server and for a worker. Anyone may ask, so the answer names the cause and the log has the details.
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local TIMEOUT_MS, VERDICT_LASTS_MS = 2000, 250

local CAUSES = {
  disk_full = "the disk that holds the data folder is full",
  journal = "conversations cannot be stored",
  model = "no model can be asked, as when its key is missing",
  nats = "NATS cannot be reached, or JetStream has no leader",
  no_worker = "no worker is running",
  unresponsive = "the agent did not answer in time",
}

---@class hippo.Health
---@field package probe fun(): hippo.Error?
---@field package log fun(line: string)
---@field package probing? hippo.Task
---@field package probed_ms number
---@field package cause? string
local Health = {}
Health.__index = Health

---All who ask share one probe, so that asking often costs no more.
---@package
---@return string? cause
function Health:check()
  if time.monotonic_ms() - self.probed_ms < VERDICT_LASTS_MS then return self.cause end
  if not self.probing or self.probing:done() then self.probing = task.detach(self.probe) end
  local ran, problem = self.probing:join(TIMEOUT_MS)
  local err = (problem or not ran) and errors.from(problem or CAUSES.unresponsive) or nil
  local cause = err and (CAUSES[err.cause] and err.cause or err.journal and "journal" or "unresponsive")
  if cause ~= self.cause then self.log(err and "unhealthy: " .. err.message or "healthy again") end
  self.cause, self.probed_ms = cause, time.monotonic_ms()
  return cause
end

---@param response hippo.Responder
---@param is_draining? boolean
function Health:answer(response, is_draining)
  if is_draining then return response:json(503, { status = "draining" }) end
  local cause = self:check()
  if not cause then return response:json(200, { status = "ok" }) end
  response:json(503, { status = "failing", cause = cause, message = CAUSES[cause] })
end

---@param probe fun(): hippo.Error? may wait
---@param log fun(line: string) hears of each change
---@return hippo.Health
function M.new(probe, log) return setmetatable({ probe = probe, log = log, probed_ms = -math.huge }, Health) end

return M
