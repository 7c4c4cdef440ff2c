---The watch that a job's sender keeps while it waits, for what JetStream may lose: the job itself, or its delivery.
local errors = require("hippodb_agent.lib.errors")
local layout = require("hippodb_agent.features.network.cluster.layout")
local time = require("hippodb_agent.core.time")

local M = {}

---A NATS server that is cut off from its cluster may say for many seconds that it lacks a job.
M.ABSENCE_MS = 40000
---How long past a lease JetStream is given to deliver a job again.
M.GRACE_MS = 10000

---@class hippo.Neglect
---@field seq? integer of a lane's first job, while no worker holds it
---@field since_ms? number
---@field offered? { id: string?, taken: integer } the job last offered, and how many workers have accepted it

---@class hippo.Vigil
---@field package queue hippo.Queue
---@field package job hippo.Job
---@field package seq integer
---@field package lane string
---@field package lease_ms number
---@field package neglect hippo.Neglect
---@field package absent_since_ms? number
local Vigil = {}
Vigil.__index = Vigil

---The vigils of one lane share a record, so that only one of them calls for a worker.
---@type table<string, hippo.Neglect>
local neglects = setmetatable({}, { __mode = "v" })

---Has a worker take the lane's jobs straight from the stream, once the first has been in no worker's hands for long.
---@package
function Vigil:watch_lane()
  local neglect, seq, id = self.neglect, self.queue:unheld(self.lane)
  if seq ~= neglect.seq then
    neglect.seq, neglect.since_ms = seq, time.monotonic_ms()
  end
  if not seq or time.monotonic_ms() - neglect.since_ms < self.lease_ms + M.GRACE_MS then return end
  local since_ms = neglect.since_ms
  neglect.since_ms = time.monotonic_ms()
  local offered = neglect.offered
  if not offered or offered.id ~= id then offered = { id = id, taken = 0 } end
  neglect.offered = offered
  if self.queue:offer(self.lane, seq, offered.taken) then
    offered.taken = offered.taken + 1
  else
    neglect.since_ms = since_ms
  end
end

---A lost job is not added again: later ones of its conversation may have run, and an erasure cannot have seen it. The
---outcome is stored, so that the job does not run if it turns up after all.
---@package
---@return hippo.JobOutcome?
function Vigil:give_up()
  local job, queue = self.job, self.queue
  local lost = errors.new("unavailable", "JetStream has lost the request, or its result; it may have taken effect")
  return queue:store(job, { id = job.id, error = lost }) and queue:outcome(job) or nil
end

---To be called every few seconds.
---@return hippo.JobOutcome? outcome once the job has one
function Vigil:look()
  local job, queue = self.job, self.queue
  local outcome = queue:outcome(job)
  if outcome ~= false then return outcome end
  local is_queued = queue:holds(job, self.seq)
  if is_queued then self:watch_lane() end
  local is_absent = is_queued == false and not queue:signal(self.lane, "ask", job.id)
  self.absent_since_ms = is_absent and (self.absent_since_ms or time.monotonic_ms()) or nil
  if is_absent and time.monotonic_ms() - self.absent_since_ms >= M.ABSENCE_MS then return self:give_up() end
end

---@param queue hippo.Queue
---@param job hippo.Job
---@param seq integer that `add` gave it
---@param lease_ms number
---@return hippo.Vigil
function M.new(queue, job, seq, lease_ms)
  local lane = layout.lane(job.user, job.conversation)
  local key = queue:subject(lane)
  local neglect = neglects[key] or {}
  neglects[key] = neglect
  return setmetatable(
    { queue = queue, job = job, seq = seq, lane = lane, lease_ms = lease_ms, neglect = neglect },
    Vigil
  )
end

return M
