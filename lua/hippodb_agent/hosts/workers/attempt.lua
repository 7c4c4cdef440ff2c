---One worker's attempt at a job: it runs the request on the agent and passes the events on to the sender.
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local withheld = require("hippodb_agent.hosts.workers.withheld")

local M = {}

local EVENTS_PER_MESSAGE = 64
local SETTLES = { decide = true, answer = true }

---They go with the outcome, so that the sender sees them once, and only of the attempt that counts.
local CLOSING_EVENTS = { approval_required = true, question = true, waiting = true, response = true, turn_end = true }

---@class hippo.Attempt
---@field job hippo.Job
---@field signalled? "stop"|"cancel"
---@field package queue hippo.Queue
---@field package agent hippo.Agent
---@field package id string
---@field package number integer grows with each delivery
---@field package pending? hippo.Pending
---@field package events hippo.Event[] not sent yet
---@field package closing hippo.Event[]
local Attempt = {}
Attempt.__index = Attempt

---@package
function Attempt:send_events()
  local events = self.events
  self.events = {}
  if events[1] then self.queue:tell(self.job, { attempt = self.number, attempt_id = self.id, events = events }) end
end

---The events of one pass of the loop travel together.
---@package
---@param event hippo.Event
function Attempt:on_event(event)
  local events = CLOSING_EVENTS[event.type] and self.closing or self.events
  events[#events + 1] = event
  if events == self.closing then return end
  if #events == 1 then task.detach(Attempt.send_events, self) end
  if #events == EVENTS_PER_MESSAGE then self:send_events() end
end

---@param how "stop"|"cancel"
function Attempt:signal(how)
  self.signalled = how
  if self.pending then self.pending[how](self.pending) end
end

---@package
---@param method string
---@param args table
---@return any result, hippo.Error? err
function Attempt:submit(method, args)
  local on_event = self.job.has_listener and function(event) self:on_event(event) end or nil
  local enclosures
  if method == "chat" and (args.files or args.images) then
    args = tables.with(args)
    enclosures = require("hippodb_agent.lib.attached").enclose(args)
  end
  local pending <close> = self.agent.handle:submit(method, args, on_event, nil, nil, enclosures)
  self.pending = pending
  if self.signalled then self:signal(self.signalled) end
  local result, err = pending:wait()
  self.pending = nil
  return result, err
end

---@param err? hippo.Error
---@return nil, hippo.Error
local function try_again(err) return nil, errors.new("unavailable", tostring(err), { journal = true }) end

---A decision or an answer that an earlier attempt recorded is not given again, but its turn is carried on.
---@package
---@return any result, hippo.Error? err
function Attempt:settle()
  local job = self.job
  local outcome, err = self.agent:request("outcome", { id = job.args.id })
  if not outcome then return nil, err end
  local is_open = not outcome.decided_at
  local claimed
  claimed, err = self.queue:is_claimed(job)
  if claimed == false and is_open then err = select(2, self.queue:claim(job, self.id)) end
  if err then return try_again(err) end
  local request_id = claimed and not is_open and (self.agent:request("worker_approval", job) or {}).request_id
  if not request_id then return self:submit(job.method, job.args) end
  local where = { user = job.user, conversation = job.conversation }
  where.text, where.request_id, where.data = "(carried on)", request_id, job.args.data
  local result, failure = self:submit("chat", where)
  if result then result.decided = self.agent:request("outcome", { id = job.args.id }) end
  return result, failure
end

---@package
---@return any result, hippo.Error? err
function Attempt:perform()
  local job, queue = self.job, self.queue
  if job.has_data then
    local fetched, err = withheld.fetch(job, queue)
    if not fetched then return nil, err end
  end
  if job.timer then
    local message, err = self.agent:request("worker_message", tables.with(job.timer, { user = job.user }))
    if not message then return nil, err end
    job.args = tables.with(message, job.args)
  end
  if SETTLES[job.method] then return self:settle() end
  if job.method == "call" and job.conversation then
    local claimed, err = queue:claim(job, self.id)
    if err then return try_again(err) end
    if not claimed then
      return nil, errors.new("unknown_outcome", "a worker stopped while this call ran, and it may have taken effect")
    end
  end
  return self:submit(job.method, job.args)
end

---@return hippo.JobOutcome outcome
---@return hippo.Error? obstacle with which the outcome does not count, and the job is to be tried again
function Attempt:run()
  local result, err = self:perform()
  self:send_events()
  local is_turn = self.job.method == "chat" or SETTLES[self.job.method]
  local failure = err or is_turn and result.error or nil
  local outcome = { id = self.job.id, result = result, error = err, events = self.closing[1] and self.closing }
  return outcome, failure and failure.journal and errors.from(failure) or nil
end

---@param queue hippo.Queue
---@param agent hippo.Agent
---@param job hippo.Job
---@param number integer
---@return hippo.Attempt
function M.new(queue, agent, job, number)
  local attempt = { queue = queue, agent = agent, job = job, number = number, events = {}, closing = {} }
  attempt.id = require("hippodb_agent.features.network.protocol").uuid()
  return setmetatable(attempt, Attempt)
end

return M
