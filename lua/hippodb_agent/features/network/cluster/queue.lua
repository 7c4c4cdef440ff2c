---The queue of requests, and their results. A request stays on its conversation's subject until its result is stored,
---so the first one there is the one whose turn it is.
local Client = require("hippodb_agent.features.network.client")
local errors = require("hippodb_agent.lib.errors")
local jetstream = require("hippodb_agent.features.network.cluster.jetstream")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local succession = require("hippodb_agent.features.network.cluster.succession")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

local M = {}

local CONSUMER = "workers"
local SIGNAL_TIMEOUT_MS, ERASE_TIMEOUT_MS = 1000, 5000
local RECONNECT_MS, PRESENCE_MS, NO_PATIENCE_MS = 250, 500, 0
local MAX_COUNTED = 100

---@class hippo.Job
---@field id string
---@field method string
---@field args table without those that are withheld
---@field user? string
---@field conversation? string
---@field front string the token of the subject on which its sender listens
---@field has_data? boolean the sender will hand over what it has withheld
---@field timer? hippo.TimerName of the one that holds its message
---@field added? number when it was queued, in seconds
---@field has_listener? boolean

---@class hippo.JobOutcome
---@field id string the job's
---@field conversation? string the job's, once it is stored
---@field result? any
---@field error? hippo.Error
---@field events? hippo.Event[] those that close a turn
---@field erased? boolean it stands in place of an outcome that was erased

---@class hippo.QueuePlace
---@field epoch string changes if the queue is made anew
---@field seq integer
---@field time? integer when JetStream stored the request, in milliseconds

---@class hippo.Queue
---@field js hippo.JetStream
---@field name string
---@field private requests string
---@field private results string
local Queue = {}
Queue.__index = Queue

---@param subject string of a request
---@return string
local function lane_of(subject) return subject:match("[^.]+%.[^.]+$") end

---@param ... string
---@return string
function Queue:subject(...) return layout.subject(self.name, ...) end

---@private
---@param job hippo.Job
---@return string
function Queue:result_subject(job, ...) return self:subject("results", layout.token(job.user), job.id, ...) end

---A job may be added twice, if JetStream's answer is lost. Its stored outcome keeps it from running twice.
---@param job hippo.Job
---@return integer? seq, hippo.Error? err
function Queue:add(job)
  local subject = self:subject("queue", layout.lane(job.user, job.conversation))
  job.added = time.now()
  return self.js:put(subject, job)
end

---@param err? hippo.Error
---@return nil, hippo.Error
local function outage(err)
  return nil, errors.new("unavailable", err and err.message or "JetStream has no leader", { cause = "nats" })
end

---Asks whether the queue can be reached now, without riding out an outage.
---@return { messages: integer }? state of its stream
---@return hippo.Error? err with the cause "nats"
function Queue:check()
  self.js.client:wait_until_up(RECONNECT_MS)
  local info, err = self.js:request("$JS.API.STREAM.INFO." .. self.requests, "{}", nil, NO_PATIENCE_MS)
  if not info or info.cluster and not info.cluster.leader then return outage(err) end
  return info.state
end

---Counts the requests by reading them. A killed NATS 2.9 trusts index files from before its last deletions, so its
---totals and lists of subjects can include erased messages for good. Only a queue too long to read is given that total.
---@return integer? depth how many requests wait or run
---@return hippo.Error? err with the cause "nats"
function Queue:depth()
  local state, err = self:check()
  if not state then return nil, err end
  local query = { seq = 1, next_by_subj = self:subject("queue", "*", "*") }
  for depth = 0, MAX_COUNTED do
    local message, failure = self.js:message(self.requests, query, NO_PATIENCE_MS)
    if failure then return outage(failure) end
    if not message then return depth end
    query.seq = message.seq + 1
  end
  return math.max(state.messages - 1, MAX_COUNTED + 1) -- less the anchor
end

---Keeps a recent message in the stream that is no request. NATS 2.9, killed while its last block holds only erased
---messages, restarts the stream at an earlier sequence, and can then neither deliver nor read what it stores next.
---An old anchor would lie in an earlier block, and make NATS list every sequence erased since.
function Queue:anchor()
  local subject = self:subject("queue", "anchor")
  local info = self.js:api("STREAM.INFO." .. self.requests, {})
  local latest = info and self.js:message(self.requests, { last_by_subj = subject })
  if not info or latest and latest.seq == info.state.last_seq then return end
  local seq = self.js:put(subject, {})
  if seq then self.js:erase_subject(self.requests, subject, seq) end
end

---NATS says at once if nobody listens, so silence means that the workers are busy.
---@return boolean
function Queue:has_workers()
  local _, err = self.js.client:request(self:subject("present"), "", PRESENCE_MS)
  return not err or err.code ~= "no_responders"
end

---@return hippo.Error
function Queue:no_worker()
  local text = ("no worker of %q is running; start one with `hippo worker`"):format(self.name)
  return errors.new("unavailable", text, { cause = "no_worker" })
end

---After a crash, the job's sequence may be another message's, and the job may have another.
---@param job hippo.Job
---@param seq integer that it was given
---@return boolean? held, hippo.Error? err
function Queue:holds(job, seq)
  local subject = self:subject("queue", layout.lane(job.user, job.conversation))
  return errors.catch(function()
    for _, from in ipairs({ seq, 1 }) do
      for stored in self.js:each(self.requests, subject, from) do
        if stored.value.id == job.id then return true end
      end
    end
    return false
  end)
end

---The next request of a lane, as it would be delivered, but without a lease.
---@param lane string
---@param from integer
---@return hippo.Delivery? delivery
---@return boolean? is_held by a worker
---@return string? id of its job
function Queue:peek(lane, from)
  local message = self.js:message(self.requests, { seq = from, next_by_subj = self:subject("queue", lane) })
  if not message then return nil end
  local job = self:read(message.data)
  local stored_ms = math.floor((job and job.added or 0) * 1000)
  local delivery = { seq = message.seq, deliveries = 0, stored_ms = stored_ms, lane = lane, data = message.data }
  return delivery, job and self:signal(lane, "ask", job.id), job and job.id or nil
end

---@param lane string
---@return integer? seq of its first request, if no worker holds that
---@return string? id of that job
function Queue:unheld(lane)
  local first, is_held, id = self:peek(lane, 1)
  return first and not is_held and first.seq or nil, id
end

---Asks one worker to take the requests of a lane that JetStream does not deliver.
---@param lane string
---@param seq integer of the first
---@param taken integer how often a worker has accepted an offer of that one
---@return boolean is_taken
function Queue:offer(lane, seq, taken)
  return self.js.client:ask(self:subject("adopt"), { lane = lane, seq = seq, taken = taken }, SIGNAL_TIMEOUT_MS) == true
end

---@param lane string
---@param seq integer
---@param most integer to count
---@return integer|false|nil ahead how many come before it; false if it has left the queue
---@return hippo.Error? err
function Queue:position(lane, seq, most)
  local from, ahead = 1, 0
  while true do
    local message, err = self.js:message(self.requests, { seq = from, next_by_subj = self:subject("queue", lane) })
    if not message then return message, err end
    if message.seq >= seq then return message.seq == seq and ahead end
    from, ahead = message.seq + 1, ahead + 1
    if ahead >= most then return ahead end
  end
end

---Whether more than `limit` of the requests before this one are still to be run. A failure is raised.
---@param lane string
---@param seq integer
---@param limit integer
---@return boolean
function Queue:is_crowded(lane, seq, limit)
  for stored in self.js:each(self.requests, self:subject("queue", lane), 1) do
    if stored.seq >= seq or limit < 0 then break end
    if not self:outcome(stored.value) then limit = limit - 1 end
  end
  return limit < 0
end

---Removes the first request of a lane, with its parts. After a crash its sequence may be another message's, which is
---left alone. If the request itself now has another sequence, `remove_stale` finds it there.
---@param lane string
---@param seq integer
---@param job? hippo.Job|false none if it cannot be read
---@return true?, hippo.Error?
function Queue:remove(lane, seq, job)
  local message, err = self.js:message(self.requests, { seq = seq })
  if err then return nil, err end
  if not message or message.subject ~= self:subject("queue", lane) then return true end
  local found, failure, parts = self:read(message.data)
  if failure and failure.code ~= "invalid" then return nil, failure end
  if found and not (job and job.id == found.id) then return true end
  local removed
  removed, err = self.js:erase(self.requests, seq)
  for _, part in ipairs(removed and found and parts or {}) do -- parts that make no job may be other messages
    self.js:erase(self.requests, part)
  end
  return removed, err
end

---Removes the first request of a lane if it is over and done with. A server that was down when a request was removed
---may still hold it, and it would stand in the way for ever.
---@param lane string which may have wildcards
---@return { seq: integer, job: hippo.Job }? passed if the consumer is past it, though it never ran
function Queue:remove_stale(lane)
  local first = self.js:message(self.requests, { seq = 1, next_by_subj = self:subject("queue", lane) })
  if not first then return end
  local job = self:read(first.data)
  local consumer = self.js:api(("CONSUMER.INFO.%s.%s"):format(self.requests, CONSUMER), {})
  local is_passed = consumer and first.seq <= consumer.ack_floor.stream_seq
  local outcome, err
  if job then
    outcome, err = self:outcome(job)
  end
  if err or not (outcome or is_passed) then return nil end
  -- An older one may have had an outcome that is no longer kept.
  if job and not outcome and time.now() - (job.added or 0) < layout.RESULT_LIFE_S then
    return { seq = first.seq, job = job }
  end
  self:remove(lane_of(first.subject), first.seq, job)
end

---@return integer? seq of the oldest request, if no worker holds it and JetStream will never deliver it
function Queue:passed_by()
  local passed = self:remove_stale("*.*")
  if not passed then return nil end
  local job = passed.job
  return not self:signal(layout.lane(job.user, job.conversation), "ask", job.id) and passed.seq or nil
end

function Queue:drop_consumer()
  local path = self.requests .. "." .. CONSUMER
  self.js:request("$JS.API.CONSUMER.DELETE." .. path, "")
end

---Signals the worker that holds a job.
---@param lane string
---@param how "stop"|"cancel"|"ask" the last only finds out whether one does
---@param id? string by default the running job's
---@return boolean reached
function Queue:signal(lane, how, id)
  return self.js.client:ask(self:subject("signal", lane), { how = how, id = id }, SIGNAL_TIMEOUT_MS) == true
end

---Gives a message to the job that runs in a lane.
---@param lane string
---@param text string
---@return table? reply as the request "steer" gives it, or with its `error`
function Queue:steer(lane, text)
  return (self.js.client:ask(self:subject("signal", lane), { how = "steer", text = text }, SIGNAL_TIMEOUT_MS))
end

---@param data string as it was delivered
---@return hippo.Job|false|nil job, hippo.Error? err, integer[]? parts
function Queue:read(data) return self.js:unpack(self.requests, data) end

---Takes the one chance to run a job that cannot be repeated.
---@param job hippo.Job
---@param attempt string unique to this delivery
---@return boolean? claimed false if it was taken
---@return hippo.Error? err
function Queue:claim(job, attempt)
  local subject = self:result_subject(job, "claim")
  local ran, seq = pcall(succession.append, self.js, self.results, subject, { id = attempt, follows = 0 })
  if ran then return seq ~= nil end
  return nil, seq --[[@as hippo.Error]]
end

---@param job hippo.Job
---@return boolean? claimed, hippo.Error? err
function Queue:is_claimed(job)
  local claim, err = self.js:message(self.results, { last_by_subj = self:result_subject(job, "claim") })
  return claim and true, err
end

---A job that has an outcome is not run.
---@param job hippo.Job
---@param outcome hippo.JobOutcome
---@return integer? seq, hippo.Error? err
function Queue:store(job, outcome)
  return self.js:put(self:result_subject(job), tables.with(outcome, { conversation = job.conversation }))
end

---The first that was stored counts.
---@param job hippo.Job
---@return hippo.JobOutcome|false|nil outcome false if there is none yet
---@return hippo.Error? err
function Queue:outcome(job)
  local stored, err = self.js:get(self.results, { seq = 1, next_by_subj = self:result_subject(job) })
  return stored and stored.value, err
end

---Tells a job's sender something.
---@param job hippo.Job
---@param news table
---@return true?, hippo.Error?
function Queue:tell(job, news)
  news.id = job.id
  return self.js.client:publish(self:subject("front", job.front), json.encode(news))
end

---Replaces a job's outcome with one that holds nothing of the user's. A job must keep some outcome: a server that
---missed its removal from the queue may still hold it, and it would then be run again. A failure is raised.
---@private
---@param subject string of the outcome
---@param reason string
function Queue:blank_outcome(subject, reason)
  local blank = { id = subject:match("[^.]+$"), error = errors.new("cancelled", reason), erased = true }
  assert(self.js:erase_subject(self.results, subject, (assert(self.js:put(subject, blank)))))
end

---Erases a user's requests and results. Each is left with an outcome that says so. A failure is raised.
---@param token string of the user
function Queue:forget_user(token)
  local js, jobs, lanes, subjects = self.js, {}, {}, {}
  local reason = "the request was erased with its user"
  for stored in js:each(self.requests, self:subject("queue", token, "*"), 1) do
    local job = stored.value
    jobs[#jobs + 1], lanes[layout.lane(job.user, job.conversation)] = job, true
    subjects[self:result_subject(job)] = true
    self:blank_outcome(self:result_subject(job), reason) -- at once, or a worker could begin it after the signal below
  end
  assert(js:erase_subject(self.requests, self:subject("queue", token, ">")))
  for lane in pairs(lanes) do
    js.client:ask(self:subject("signal", lane), { how = "erase" }, ERASE_TIMEOUT_MS)
  end
  for _, subject in ipairs(assert(js:subjects(self.results, self:subject("results", token, "*")))) do
    subjects[subject] = true
  end
  for subject in pairs(subjects) do
    self:blank_outcome(subject, reason)
  end
  assert(js:erase_subject(self.results, self:subject("results", token, "*", ">"))) -- parts and claims
  for _, job in ipairs(jobs) do
    self:tell(job, { stored = true })
  end
end

---Erases some of the results. A failure is raised.
---@param token string of a user, or "*"
---@param is_doomed fun(outcome: hippo.JobOutcome): boolean
function Queue:forget_results(token, is_doomed)
  local js = self.js
  for _, subject in ipairs(assert(js:subjects(self.results, self:subject("results", token, "*")))) do
    for stored in js:each(self.results, subject, 1) do
      if not stored.value.erased and is_doomed(stored.value) then
        self:blank_outcome(subject, "the request has run, but its result was erased")
        assert(js:erase_subject(self.results, subject .. ".part"))
        break
      end
    end
  end
end

---Makes the consumer that all workers share, unless it is there with this lease. Making it needs the cluster's leader,
---who may deny the stream.
---@param lease_ms number
---@return { epoch: string, lease_ms: number }? consumer with the lease that it really has
---@return hippo.Error? err
function Queue:consumer(lease_ms)
  local path, ack_wait = self.requests .. "." .. CONSUMER, math.floor(lease_ms) * 1000000
  local info, err = self.js:request("$JS.API.CONSUMER.INFO." .. path, "", nil, NO_PATIENCE_MS)
  if not info or info.config.ack_wait ~= ack_wait then
    local config = {
      durable_name = CONSUMER,
      filter_subject = self:subject("queue", "*", "*"),
      ack_policy = "explicit",
      ack_wait = ack_wait,
      max_ack_pending = -1,
      max_waiting = 10000,
    }
    info, err = self.js:api("CONSUMER.DURABLE.CREATE." .. path, { stream_name = self.requests, config = config })
  end
  return info and { epoch = info.created, lease_ms = info.config.ack_wait / 1000000 }, err
end

---Asks for requests, which come to `inbox`, followed by a status if the time runs out first.
---@param inbox string
---@param count integer
---@param within_ms integer
function Queue:pull(inbox, count, within_ms)
  local subject = ("$JS.API.CONSUMER.MSG.NEXT.%s.%s"):format(self.requests, CONSUMER)
  self.js.client:publish(subject, json.encode({ batch = count, expires = within_ms * 1000000 }), inbox)
end

---@class hippo.Delivery
---@field seq integer
---@field deliveries integer
---@field stored_ms integer when JetStream stored it, since 1970
---@field lane string
---@field receipt? string the subject that takes "+ACK", "+WPI" to renew the lease, and "-NAK"
---@field data string

---@param message hippo.NatsMessage that a pull brought
---@return hippo.Delivery
function M.delivery(message)
  local deliveries, seq, stored_ns = message.reply:match("%." .. CONSUMER .. "%.(%d+)%.(%d+)%.%d+%.(%d+)%.")
  return {
    seq = tonumber(seq),
    deliveries = tonumber(deliveries),
    stored_ms = tonumber(stored_ns) // 1000000,
    lane = lane_of(message.subject),
    receipt = message.reply,
    data = message.data,
  }
end

---Connects, and makes the streams that are missing.
---@param config hippo.WorkerConfig
---@param options { name: string, warn: fun(text: string), on_status: fun(err: hippo.Error?)? }
---@return hippo.Queue? queue whose client is the caller's to close
---@return hippo.Error? err
function M.connect(config, options)
  local client = Client.open(tables.with(options, { address = config.address }))
  local js = jetstream.new(client)
  local ready, err = layout.prepare(js, config)
  if not ready then client:close() end
  return ready and M.new(js, config.queue), err
end

---@param js hippo.JetStream
---@param name string
---@return hippo.Queue
function M.new(js, name)
  local queue =
    { js = js, name = name, requests = layout.stream(name, "queue"), results = layout.stream(name, "results") }
  return setmetatable(queue, Queue)
end

return M
