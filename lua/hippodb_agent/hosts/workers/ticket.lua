---A request as the front sees it, from sending it to its outcome. News from a worker may be lost or repeated, so the
---stored outcome has the last word.
local attached = require("hippodb_agent.lib.attached")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local vigils = require("hippodb_agent.features.network.cluster.vigil")
local withheld = require("hippodb_agent.hosts.workers.withheld")

local M = {}

local FIRST_LOOK_MS, LAST_LOOK_MS = 2000, 8000
local SILENCE_MS = 10000
local ACCEPT_TIMEOUT_MS, STEER_AGAIN_MS = 3000, 50
---The requests that always wait for their conversation's earlier ones.
local IN_ORDER = { chat = true, reset = true, delete = true, rewind = true, fork = true, withdraw = true }
---Those that wait for the conversation in which their `id` waits.
local BY_ID = { decide = true, answer = true, expire = true }

---@class hippo.Ticket: hippo.Pending
---@field job hippo.Job
---@field withheld? string JSON of the arguments that are kept out of the queue
---@field task hippo.Task
---@field package front hippo.Front
---@field package queue hippo.Queue
---@field package on_event? fun(event: hippo.Event)
---@field package news table[]
---@field package changed hippo.Signal
---@field package added hippo.Signal
---@field package seq? integer in the queue; nil for a direct request
---@field package attempt integer the number of the one whose events are passed on
---@field package attempt_id? string tells apart those that were taken from the stream, which share a number
---@field package replaced table<string, true> the ids of earlier attempts
---@field package streamed? hippo.Event the last text of a round that has not ended
---@field package vigil? hippo.Vigil once it is queued
---@field package passed? "stop"|"cancel" what was last passed on of `wanted`
---@field package wanted? "stop"|"cancel"
---@field package failure? hippo.Error
local Ticket = {}
Ticket.__index = Ticket

---@param news table
function Ticket:hear(news)
  table.insert(self.news, news)
  self.changed:notify()
end

---@package
---@param events? hippo.Event[]
function Ticket:emit(events)
  for _, event in ipairs(self.on_event and events or {}) do
    if event.type == "text_delta" then self.streamed = event end
    if event.type == "llm_response" then self.streamed = nil end
    if self.on_event then self.on_event(event) end
  end
end

---@package
---@param news { attempt: integer, attempt_id: string, events: hippo.Event[] }
function Ticket:pass_on(news)
  if news.attempt < self.attempt or self.replaced[news.attempt_id] then return end
  local is_other = self.attempt_id and news.attempt_id ~= self.attempt_id
  if is_other then self.replaced[self.attempt_id] = true end
  local cut = is_other and self.streamed
  self.attempt, self.attempt_id = news.attempt, news.attempt_id
  if cut then
    self.streamed = nil
    self:emit({ { type = "stream_reset", round = cut.round, conversation = cut.conversation, turn_id = cut.turn_id } })
  end
  self:emit(news.events)
end

---Looks in JetStream for what the news may have missed.
---@package
---@return hippo.JobOutcome?
function Ticket:look()
  if self.vigil then return self.vigil:look() end
  return self.queue:outcome(self.job) or nil
end

---Passes a stop or a cancel on. A job that no worker holds is given its outcome here.
---@package
---@return hippo.JobOutcome? outcome if it was
function Ticket:withdraw()
  local job, queue, how = self.job, self.queue, assert(self.wanted)
  local lane = self.seq and layout.lane(job.user, job.conversation) or job.id
  self.passed = how
  if queue:signal(lane, how, job.id) or not self.seq then return nil end
  queue:store(job, { id = job.id, error = errors.new("cancelled", "the request was withdrawn") })
  queue:signal(lane, how, job.id) -- in case one has taken it meanwhile
  return queue:outcome(job) or nil
end

---@package
---@return hippo.JobOutcome
function Ticket:await_outcome()
  local patience_ms = self.seq and FIRST_LOOK_MS or SILENCE_MS
  while true do
    local news, outcome = table.remove(self.news, 1), nil
    if news and news.events then
      self:pass_on(news)
    elseif news then
      outcome = news.outcome or (news.stored or news.missed) and self:look()
    elseif self.wanted ~= self.passed then
      outcome = self:withdraw()
    elseif not self.changed:wait(patience_ms) then
      outcome = self:look()
      if not self.seq then
        return outcome
          or { error = errors.new("connection", "the worker fell silent; the request may have taken effect") }
      end
      patience_ms, self.passed = math.min(patience_ms * 1.5, LAST_LOOK_MS), nil
    end
    if outcome then return outcome end
  end
end

---Jobs of one conversation enter the queue in the order in which they were made, even if one has to be sent again.
---@package
---@return true?, hippo.Error?
function Ticket:enqueue()
  local lane, last_added = layout.lane(self.job.user, self.job.conversation), self.front.last_added
  local before = last_added[lane]
  last_added[lane] = self
  local _ <close> = defer(function()
    if last_added[lane] == self then last_added[lane] = nil end
    self.added:notify()
  end)
  if before then before.added:wait() end
  local err = self.front.fleet and self.front.fleet:check()
  if err then return nil, err end
  self.withheld = withheld.take(self.job, self.front.gateway)
  self.seq, err = self.queue:add(self.job)
  self.vigil = self.seq and vigils.new(self.queue, self.job, self.seq, self.front.lease_ms)
  return self.seq and true, err
end

---@package
---@return true?, hippo.Error?
function Ticket:send_directly()
  local accepted, err = self.queue.js.client:ask(self.queue:subject("direct"), self.job, ACCEPT_TIMEOUT_MS)
  if err and err.code == "no_responders" then err = self.queue:no_worker() end
  if err and err.code == "offline" then err = errors.new("unavailable", err.message, { cause = "nats" }) end
  if accepted or err and err.code == "timeout" then return true end
  return nil, err
end

---Gives the job the conversation in whose order it must run, if there is one.
---@package
---@return true?, hippo.Error?
function Ticket:place()
  local job, args = self.job, self.job.args
  job.user = type(args.user) == "string" and args.user or nil
  local conversation = type(args.conversation) == "string" and args.conversation or nil
  if job.method == "chat" and (args.request_id or json.null) == json.null then args.request_id = job.id end
  if job.method == "chat" and json.kind(args.files) == "array" then -- a path means nothing at a worker
    local files, err = errors.catch(attached.inline, args.files)
    if not files then return nil, err end
    args.files = files
  end
  if IN_ORDER[job.method] and not args.all and not args.transient then -- of which nothing may be stored
    job.conversation = conversation or "default"
  elseif job.method == "call" then
    job.conversation = conversation
  elseif BY_ID[job.method] and type(args.id) == "string" then
    local listing <close> = M.new(self.front, "outcome", { id = args.id })
    local wait, err = listing:wait()
    if not wait then return nil, err end
    job.user, job.conversation = wait.user, wait.conversation
  end
  return true
end

---Reaches the conversation's running turn on whichever worker has it. One that this front has sent is waited for.
---@package
---@return table?, hippo.Error?
function Ticket:steer()
  local job = self.job
  job.args.conversation = job.args.conversation or "default"
  local lane = layout.lane(job.user, job.args.conversation)
  while true do
    local reply = self.queue:steer(lane, job.args.text) or {}
    if reply.error then return nil, errors.from(reply.error) end
    local is_coming = false
    for _, other in pairs(self.front.tickets) do
      is_coming = is_coming or other.job.conversation == job.args.conversation and other.job.user == job.user
    end
    if reply.steered or not is_coming or self.wanted then return { steered = reply.steered == true } end
    task.sleep(STEER_AGAIN_MS)
  end
end

---@package
---@return any result, hippo.Error? err
function Ticket:run()
  local job = self.job
  local _ <close> = defer(function() self.front.tickets[job.id] = nil end)
  if job.method == "start" then return true end
  local sent, err = self:place()
  if job.method == "steer" then return self:steer() end
  if sent and job.conversation then
    sent, err = self:enqueue()
  elseif sent then
    sent, err = self:send_directly()
  end
  local outcome = sent and self:await_outcome() or { error = err }
  err = outcome.error and errors.from(outcome.error)
  self:emit(outcome.events)
  if err and job.method == "chat" then
    local status = err.code == "cancelled" and "cancelled" or "failed"
    local ending = { type = "turn_end", status = status, rounds = 0, duration_ms = 0, error = err }
    self:emit({ tables.with(ending, { conversation = job.conversation or job.args.conversation, turn_id = 0 }) })
  end
  return outcome.result, err
end

function Ticket:wait(timeout_ms)
  local ran, result, err = self.task:join(timeout_ms)
  if self.failure then return nil, self.failure end
  if ran == false then error(result, 0) end
  return result, err
end

---Does not wait.
---@param how "stop"|"cancel"
---@return boolean was_running
function Ticket:signal(how)
  if self.wanted ~= "cancel" then self.wanted = how end
  self.changed:notify()
  return not self:done()
end

function Ticket:stop() return self:signal("stop") end

function Ticket:cancel() return self:signal("cancel") end

function Ticket:done() return self.task:done() end

function Ticket:close()
  self.on_event = nil
  self:signal("cancel")
end
Ticket.__close = Ticket.close

---Stops waiting for the outcome. The job itself goes on.
---@param err hippo.Error
function Ticket:abandon(err)
  self.failure = err
  self.task:cancel()
end

---@param front hippo.Front
---@param method string
---@param args table
---@param on_event? fun(event: hippo.Event)
---@return hippo.Ticket
function M.new(front, method, args, on_event)
  local job = { id = protocol.uuid(), method = method, front = front.token, has_listener = on_event and true }
  job.args = (args.files or args.images) and attached.copy_args(args) or json.decode(json.encode(args))
  local ticket = { front = front, queue = front.queue, job = job, on_event = on_event, news = {}, attempt = 0 }
  ticket.changed, ticket.added, ticket.replaced = task.signal(), task.signal(), {}
  front.tickets[job.id] = setmetatable(ticket, Ticket)
  ticket.task = task.detach(Ticket.run, ticket)
  return ticket
end

return M
