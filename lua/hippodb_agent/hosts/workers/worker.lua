---A worker: takes jobs from the queue and runs them on its agent. JetStream gives a job to another worker when its
---lease runs out, so a job may be attempted twice, even at once. The journal's revisions let only one attempt write.
local attempts = require("hippodb_agent.hosts.workers.attempt")
local backoff = require("hippodb_agent.lib.backoff")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local mending = require("hippodb_agent.hosts.workers.mending")
local metrics = require("hippodb_agent.hosts.serve.metrics")
local protocol = require("hippodb_agent.features.network.protocol")
local queues = require("hippodb_agent.features.network.cluster.queue")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---Pulls are short, because a worker that is shutting down must wait for its last one to end.
local PULL_MS, PULL_GRACE_MS = 500, 1000
local RETRY_MS = 250
---The time for libnats to deliver the messages that it has already read.
local DELIVERY_MS = 100
local RECHECK_MS, RECHECKS_UNTIL_SUSPICIOUS = 1000, 3
local MAX_LAG_READS, FIRST_LAG_MS, LAST_LAG_MS = 11, 2, 512
local RENEW_MS = 1000
local MAX_DELIVERIES = 100
local PULL_EXPIRED = 408

---A job that was delivered here.
---@class hippo.Held: hippo.Delivery
---@field state "checking"|"waiting"|"running" a waiting one takes no room, or those ahead of it could be shut out
---@field changed hippo.Signal what it waits for may have happened
---@field woken? boolean
---@field is_found? boolean the stream has it where its delivery says; else it may never run, and is not said to be held
---@field erased? boolean
---@field attempt hippo.Attempt
---@field task hippo.Task

---@class hippo.Worker
---@field name string of its queue
---@field agent_name string
---@field metrics hippo.Metrics
---@field agent hippo.Agent
---@field queue hippo.Queue
---@field package client hippo.NatsClient
---@field package config hippo.WorkerConfig
---@field package settings hippo.Settings
---@field warn fun(text: string)
---@field package consumer { epoch: string, lease_ms: number }
---@field package held table<integer, hippo.Held> by sequence
---@field count table<string, integer> of the held jobs in each state
---@field package lanes table<string, true> those in which a job runs here
---@field package asked table<hippo.Attempt, hippo.Task> the direct requests in hand
---@field package freed hippo.Signal
---@field package direct hippo.NatsSubscription
---@field package puller hippo.Task
---@field package keeper hippo.Task
---@field package mender hippo.Task
---@field package present hippo.NatsSubscription tells fronts that a worker takes jobs
---@field package unwanted hippo.Delivery[] those that came once it was draining
---@field package offers hippo.NatsSubscription to lanes that JetStream does not deliver
---@field package latest_seq integer the highest that JetStream has delivered here
---@field package is_idle? boolean its last pull brought less than it had room for
---@field draining? boolean
local Worker = {}
Worker.__index = Worker

---@package
---@param held hippo.Held
---@param state? string nil once it is let go
function Worker:set_state(held, state)
  if held.state then self.count[held.state] = self.count[held.state] - 1 end
  if state then self.count[state] = self.count[state] + 1 end
  if held.state == "running" or state == "running" then self.lanes[held.lane] = state == "running" or nil end
  if state ~= "running" then self.freed:notify() end
  held.state = state
end

---Stores a job's outcome and tells its sender.
---@package
---@param job hippo.Job
---@param outcome hippo.JobOutcome
function Worker:conclude(job, outcome)
  assert(self.queue:store(job, outcome))
  self:announce(job, outcome)
end

---In a cluster, one server can deliver a job before the one that answers reads has stored it.
---@package
---@param held hippo.Held
---@param most integer
---@return integer|false ahead
function Worker:position(held, most)
  for reads = 1, MAX_LAG_READS do
    local ahead, err = self.queue:position(held.lane, held.seq, most)
    if err then error(err) end
    if ahead or held.state ~= "checking" then return ahead or false end
    task.sleep(backoff.delay(reads, FIRST_LAG_MS, LAST_LAG_MS))
  end
  return false
end

---Waits until a job is the first of its conversation, and there is room to run it. One that is refused or withdrawn
---meanwhile gets its outcome at once, but leaves the queue in its turn.
---@package
---@param held hippo.Held
---@return boolean ready false if it is no longer ours
function Worker:await_turn(held)
  local job, limit, rechecks, refusal = held.attempt.job, self.settings.max_queued_turns, 0, nil
  while not self.draining do
    held.woken = false
    local is_new = held.state == "checking" and held.deliveries == 1
    local ahead = self:position(held, is_new and limit + 1 or 1)
    if not ahead then return false end
    held.is_found = true
    if ahead == 0 then
      while self.count.running >= self.settings.worker_concurrency or self.lanes[held.lane] do
        if self.draining then break end
        self.freed:wait()
      end
      return not self.draining
    end
    self:set_state(held, "waiting")
    local is_refused = is_new and ahead > limit and self.queue:is_crowded(held.lane, held.seq, limit)
    if not refusal and (is_refused or held.attempt.signalled) then
      refusal = held.attempt.signalled and errors.new("cancelled", "the request was withdrawn")
        or errors.new("busy", ("this conversation already has %d messages waiting"):format(limit))
      self:conclude(job, { id = job.id, error = refusal })
    end
    if not held.woken and not held.changed:wait(RECHECK_MS) then
      rechecks = rechecks + 1
      if rechecks % RECHECKS_UNTIL_SUSPICIOUS == 0 then self.queue:remove_stale(held.lane) end
    end
  end
  return false
end

---@package
---@param held hippo.Held
---@return hippo.JobOutcome
function Worker:run(held)
  local job, place = held.attempt.job, { epoch = self.consumer.epoch, seq = held.seq }
  place.time = held.stored_ms
  if held.deliveries > MAX_DELIVERIES then
    local problem = ("no worker finished it in %d attempts"):format(MAX_DELIVERIES)
    return { id = job.id, error = errors.new("abandoned", problem) }
  end
  assert(self.agent:request("worker_serve", { user = job.user, conversation = job.conversation, place = place }))
  self.metrics:observe("queue_seconds", math.max(time.now() - held.stored_ms / 1000, 0), self.agent_name)
  local outcome, obstacle = held.attempt:run()
  self.agent:request("worker_serve", { user = job.user, conversation = job.conversation })
  if obstacle then error(obstacle) end
  local status = type(outcome.result) == "table" and outcome.result.rounds and outcome.result.status
  if status then self.metrics:count_turn(self.agent_name, status, math.max(time.now() - held.stored_ms / 1000, 0)) end
  return outcome
end

---A signal names a job, or else means the running one. Any signal makes a waiting job look at the queue again.
---@package
---@param held hippo.Held
---@param message hippo.NatsMessage
function Worker:on_signal(held, message)
  local signal = protocol.decode_object(message.data) or {}
  local is_meant = signal.id == held.attempt.job.id or not signal.id and held.state == "running"
  if is_meant and (signal.how == "stop" or signal.how == "cancel") then
    held.attempt:signal(signal.how)
    self.client:respond(message, true)
  elseif is_meant and signal.how == "steer" then
    task.detach(function()
      local job = held.attempt.job
      local reply, err =
        self.agent:request("steer", { text = signal.text, user = job.user, conversation = job.conversation })
      self.client:respond(message, reply or { error = err })
    end)
  elseif is_meant and signal.how == "ask" then
    if held.is_found then self.client:respond(message, true) end
  elseif is_meant and signal.how == "erase" then -- the eraser goes on once the turn can write no more
    held.erased = true
    held.attempt:signal("cancel")
    task.detach(function()
      held.task:join()
      self.client:respond(message, true)
    end)
  end
  held.woken = true
  held.changed:notify()
end

---@package
---@param job hippo.Job
---@param outcome hippo.JobOutcome stored already
function Worker:announce(job, outcome)
  if not self.queue:tell(job, { outcome = outcome }) then self.queue:tell(job, { stored = true }) end
end

---@package
---@param delivery hippo.Delivery
---@param word "+ACK"|"+WPI"|"-NAK"
function Worker:acknowledge(delivery, word)
  if delivery.receipt then self.client:publish(delivery.receipt, word) end
end

---Returns a job to the queue. It first waits for our own pull to end, or JetStream could deliver the job to us again.
---@package
---@param delivery hippo.Delivery
function Worker:hand_back(delivery)
  self.puller:join()
  self:acknowledge(delivery, "-NAK")
end

---Raises if the job is to be tried again, which happens when its lease runs out.
---@package
---@param held hippo.Held
function Worker:serve(held)
  local queue, signals = self.queue, self.queue:subject("signal", held.lane)
  local job, err = queue:read(held.data)
  if job == nil and err and err.code ~= "invalid" then error(err) end
  if job then
    held.attempt = attempts.new(queue, self.agent, job, held.deliveries)
    local _ <close> = self.client:subscribe(signals, function(message) self:on_signal(held, message) end)
    -- Do not acknowledge a job that seems to be gone: a server that has just become the leader may only be lagging.
    if not self:await_turn(held) then return self.draining and self:hand_back(held) end
    self:set_state(held, "running")
    local outcome, failure = queue:outcome(job)
    if failure then error(failure) end
    if outcome then
      self:announce(job, outcome)
    else
      outcome = self:run(held)
      if held.erased then return end
      self:conclude(job, outcome)
    end
  end
  assert(queue:remove(held.lane, held.seq, job))
  self:acknowledge(held, "+ACK")
  self.client:publish(signals, "{}")
end

---@package
---@param delivery hippo.Delivery
function Worker:take(delivery)
  local held = delivery --[[@as hippo.Held]]
  local known = self.held[held.seq]
  if known then
    known.receipt = known.receipt or held.receipt
    return
  end
  if self.draining then return table.insert(self.unwanted, held) end
  self.held[held.seq], held.changed = held, task.signal()
  self:set_state(held, "checking")
  held.task = task.detach(function()
    local _ <close> = defer(function()
      self.held[held.seq] = nil
      self:set_state(held, nil)
    end)
    local served, problem = pcall(self.serve, self, held)
    if not served then self.warn(("request %d is left for another attempt: %s"):format(held.seq, problem)) end
  end)
end

---Takes a lane's jobs straight from the stream, since the consumer can lose or skip a delivery for good. A worker that
---is kept busy by earlier jobs declines: the lane is then only waiting for its turn.
---@package
---@param message hippo.NatsMessage
function Worker:on_offer(message)
  local offer = assert(protocol.decode_object(message.data), "it is not an offer")
  local has_room = self.count.running + self.count.checking < self.settings.worker_concurrency
  local is_due = not self.draining and (self.is_idle and has_room or offer.seq <= self.latest_seq)
  self.client:respond(message, is_due == true)
  if not is_due then return end
  task.detach(function()
    local delivery, is_held = self.queue:peek(offer.lane, 1)
    while delivery and not self.draining do
      if not is_held then
        self.warn(("JetStream has not delivered request %d, so it is taken from the stream"):format(delivery.seq))
        -- JetStream does not count these attempts, so the sender does. Their events replace those of delivered ones.
        local is_spent = delivery.seq == offer.seq and (offer.taken or 0) >= MAX_DELIVERIES
        delivery.deliveries = is_spent and MAX_DELIVERIES + 1 or MAX_DELIVERIES
        self:take(delivery)
      end
      delivery, is_held = self.queue:peek(offer.lane, delivery.seq + 1)
    end
  end)
end

---Asks for as many jobs as there is room for, until the worker drains. A pull cannot be taken back, and what it brought
---to a worker that no longer listened would wait out its lease, so the last one is seen to its end.
---@package
function Worker:pull()
  local inbox, answered = self.client.inbox .. "pull.", task.signal()
  local owed, serial, silent = 0, 0, 0
  local status
  local _ <close> = self.client:subscribe(inbox .. "*", function(message)
    if message.status == 0 then
      local delivery = queues.delivery(message)
      owed, self.latest_seq = owed - 1, math.max(self.latest_seq, delivery.seq)
      self:take(delivery)
    elseif message.subject == inbox .. serial then
      owed, status = 0, message.status
    end
    if owed <= 0 then answered:notify() end
  end)
  while not self.draining do
    owed, status = self.settings.worker_concurrency - self.count.running - self.count.checking, nil
    if not self.client.up then
      self.client:wait_until_up(PULL_MS)
    elseif owed <= 0 then
      self.freed:wait()
    else
      serial = serial + 1
      self.queue:pull(inbox .. serial, owed, PULL_MS)
      local failed = not answered:wait(PULL_MS + PULL_GRACE_MS) or status and status ~= PULL_EXPIRED
      self.is_idle = failed or status ~= nil
      silent = failed and silent + 1 or 0
      if failed then task.sleep(RETRY_MS) end
      if silent % 8 == 7 and layout.prepare(self.queue.js, self.config) then -- someone may have deleted it
        self.consumer = self.queue:consumer(self.settings.worker_lease_s * 1000) or self.consumer
      end
    end
  end
end

---Renews the leases, and shows the senders of direct requests that we live.
---@package
function Worker:renew()
  while true do
    task.sleep(math.min(RENEW_MS, self.consumer.lease_ms / 4))
    for _, held in pairs(self.held) do
      self:acknowledge(held, "+WPI")
    end
    for attempt in pairs(self.asked) do
      self.queue:tell(attempt.job, {})
    end
  end
end

---A request that belongs to no conversation's order comes straight from its sender, at most once.
---@package
---@param message hippo.NatsMessage
function Worker:on_direct(message)
  local job = assert(protocol.decode_object(message.data), "it is not a job") --[[@as hippo.Job]]
  local attempt = attempts.new(self.queue, self.agent, job, 1)
  local signals = self.client:subscribe(self.queue:subject("signal", job.id), function(signal)
    attempt:signal((protocol.decode_object(signal.data) or {}).how == "stop" and "stop" or "cancel")
    self.client:respond(signal, true)
  end)
  self.client:respond(message, {})
  self.asked[attempt] = task.detach(function()
    local _ <close> = defer(function()
      signals:close()
      self.asked[attempt] = nil
      self.freed:notify()
    end)
    local outcome = attempt:run()
    if not self.queue:tell(job, { outcome = outcome }) and self.queue:store(job, outcome) then
      self:announce(job, outcome)
    end
  end)
end

---Takes no more jobs, hands back those that wait, and waits for the rest.
function Worker:drain()
  self.draining = true
  self.present:drain()
  self.offers:drain()
  self.direct:drain()
  self.freed:notify()
  for _, held in pairs(self.held) do
    held.woken = true
    held.changed:notify()
  end
  self.client:flush()
  task.sleep(DELIVERY_MS)
  self.puller:join()
  for _, delivery in ipairs(self.unwanted) do
    self:hand_back(delivery)
  end
  while next(self.held) or next(self.asked) do
    self.freed:wait()
  end
end

---Jobs that still run are left for other workers to carry on.
function Worker:close()
  self.draining = true
  self.puller:cancel()
  self.keeper:cancel()
  self.mender:cancel()
  self.agent:request("worker_leave")
  for _, held in pairs(self.held) do
    held.task:cancel()
    self:acknowledge(held, "-NAK")
  end
  for _, answering in pairs(self.asked) do
    answering:cancel()
  end
  self.agent:close()
  self.client:close()
end
Worker.__close = Worker.close

---@param source string|hippo.Role
---@param options table
---@param warn fun(text: string)
---@return hippo.Worker
local function open(source, options, warn)
  local config, settings, role = layout.read(source, options)
  if settings.memory and not settings.hippodb_url then
    errors.raise("config", "workers must share one memory: set HIPPODB_URL (see `hippo memory serve`), or MEMORY=false")
  end
  local was_down = false
  local queue = assert(queues.connect(config, {
    name = "hippo-worker",
    warn = warn,
    on_status = function(err)
      if err or was_down then warn(err and err.message or "connected to NATS again") end
      was_down = err ~= nil
    end,
  }))
  local worker = { queue = queue, client = queue.js.client, config = config, settings = settings, warn = warn }
  local _ <close> = defer(function()
    if not worker.agent then worker.client:close() end
  end)
  worker.consumer = assert(queue:consumer(settings.worker_lease_s * 1000))
  queue:anchor()
  local function on_event(event)
    if event.type == "reload" then worker.client:publish(queue:subject("events"), json.encode(event)) end
    if options.on_event then options.on_event(event) end
  end
  local listening = require("hippodb_agent.lib.tables").with(options, { on_event = on_event })
  worker.agent = require("hippodb_agent").open(source, listening)
  for _, warning in ipairs((worker.agent:request("describe") or {}).warnings or {}) do
    warn("warning: " .. warning)
  end
  worker.held, worker.lanes, worker.asked, worker.freed = {}, {}, {}, task.signal()
  worker.name, worker.agent_name, worker.metrics, worker.unwanted = config.queue, role.name, metrics.new(), {}
  worker.count, worker.latest_seq = { checking = 0, waiting = 0, running = 0 }, 0
  setmetatable(worker, Worker)
  local function on_direct(message) worker:on_direct(message) end
  worker.direct = worker.client:subscribe(queue:subject("direct"), on_direct, "workers")
  worker.puller, worker.keeper = task.detach(Worker.pull, worker), task.detach(Worker.renew, worker)
  worker.mender = task.detach(mending.watch, queue, settings.worker_lease_s * 1000, warn)
  local function on_roll_call(message) worker.client:respond(message, true) end
  worker.present = worker.client:subscribe(queue:subject("present"), on_roll_call, "workers")
  local function on_offer(message) worker:on_offer(message) end
  worker.offers = worker.client:subscribe(queue:subject("adopt"), on_offer, "workers")
  worker.client:flush()
  return worker
end

---Opens an agent and starts to take its jobs, whenever the loop runs.
---@param source string|hippo.Role
---@param options? hippo.OpenOptions
---@param warn? fun(text: string) hears of outages, and of jobs that it had to leave
---@return hippo.Worker?, hippo.Error?
function M.open(source, options, warn)
  return errors.catch(open, source, options or {}, warn or function() end)
end

return M
