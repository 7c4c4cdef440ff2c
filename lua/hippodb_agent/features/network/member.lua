---The service that is an agent's place on the network: connection, registration, heartbeats, and the replies that it
---awaits. It outlives reloads. The agent takes what arrives with the request "next".
local Client = require("hippodb_agent.features.network.client")
local backoff = require("hippodb_agent.lib.backoff")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local registry = require("hippodb_agent.features.network.registry")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local MAX_ARRIVALS = 1000
local RECEIPT_TIMEOUT_MS = 5000
local REFUSAL_WAIT_MS = 25
local FIRST_RETRY_MS, LAST_RETRY_MS = 500, 30000

---@class hippo.MemberConfig
---@field address hippo.NatsAddress
---@field registry_url string
---@field ca_file? string for the registry
---@field hostname string
---@field secret string
---@field heartbeat_s number
---@field telemetry boolean

---@class hippo.Member: hippo.Server
---@field config hippo.MemberConfig
---@field client hippo.NatsClient
---@field profile? table what it registers
---@field terms? table the registry's answer; nil while it is not registered
---@field failure? hippo.Error why it is not on the network
---@field arrivals table[]
---@field arrived hippo.Signal
---@field dismissed table<string, true> readers that are to get nothing more
---@field awaited table<string, { from: string?, value: any, settled: hippo.Signal }> by correlation id
---@field completions table<string, table> of Hub calls whose acceptance is yet to be read
---@field last_answered? any each reply comes twice, once for each subscription
---@field invoking integer
---@field kept table what the agent wants back after a reload
---@field totals table<string, integer>
---@field started_ms number
---@field wake hippo.Signal
---@field keeper? hippo.Task
local Member = {}
Member.__index = Member

---@type table<string, fun(member: hippo.Member, args: table): any, any>
local METHODS = {}

---@param arrival table
---@return boolean taken
function Member:deliver(arrival)
  if #self.arrivals >= MAX_ARRIVALS then return false end
  table.insert(self.arrivals, arrival)
  self.arrived:notify()
  return true
end

---@param text string
function Member:warn(text) self:deliver({ kind = "warning", text = text }) end

---@param failure? hippo.Error
function Member:report(failure)
  if (failure == nil) ~= (self.failure == nil) then self:deliver({ kind = "status", error = failure }) end
  self.failure = failure
end

---A subject that all agents share, with this agent's hostname appended if the registry supports that.
---@param subject string
---@return string
function Member:own(subject)
  return self.terms and self.terms.extended == true and subject .. "." .. self.config.hostname or subject
end

---@return true?, hippo.Error?
function Member:register()
  local up, err = self.client:connected()
  if up then
    self.terms, err = registry.register(self.config, self.profile)
  end
  self:report(err)
  return not err or nil, err
end

---@param event table
function Member:publish_event(event)
  if not self.config.telemetry then return end
  event.hostname, event.timestamp = self.config.hostname, protocol.timestamp()
  self.client:publish("network.telemetry." .. event.hostname, json.encode(event))
end

---@return boolean known false if the registry has forgotten us
function Member:beat()
  local hostname = self.config.hostname
  local subject, body = "network.heartbeat." .. hostname, { hostname = hostname, timestamp = protocol.timestamp() }
  if self.terms.extended ~= true then
    self.client:publish(subject, json.encode(body))
    return true
  end
  local answer = self.client:ask(subject, body, RECEIPT_TIMEOUT_MS)
  return not (protocol.is_object(answer) and answer.registered == false)
end

---The one task that keeps the agent registered and its heart beating.
function Member:keep()
  local failures = 0
  while self.client:wait_until_up() do
    if not self.terms then self:register() end
    if self.terms and self:beat() then
      failures = 0
      if self.terms and not self.wake:wait(self.config.heartbeat_s * 1000) then
        local event = METHODS.totals(self, {})
        event.event_type = "agent_heartbeat"
        self:publish_event(event)
      end
    else
      self.terms, failures = nil, failures + 1
      self.wake:wait(backoff.delay(failures, FIRST_RETRY_MS, LAST_RETRY_MS))
    end
  end
end

---@param id any
---@param value table
---@param from? string
---@return boolean awaited
function Member:settle(id, value, from)
  local waiter = self.awaited[id]
  if not waiter or waiter.from ~= from then return false end
  waiter.value, self.awaited[id] = value, nil
  waiter.settled:notify()
  return true
end

---@param id string
---@param from? string
---@return table waiter closable
function Member:await(id, from)
  local waiter = { from = from, settled = task.signal() }
  self.awaited[id] = setmetatable(waiter, { __close = function() self.awaited[id] = nil end })
  return waiter
end

---@param message hippo.NatsMessage
function Member:on_envelope(message)
  local envelope, err = protocol.read_envelope(message.data)
  if envelope and envelope.to ~= self.config.hostname then err = errors.new("invalid", "it is for another agent") end
  if err then
    self:warn("a message was dropped: " .. err.message)
  elseif envelope and not (self:take_reply(envelope) or self:deliver({ kind = "envelope", envelope = envelope })) then
    err = errors.new("busy", self.config.hostname .. " has too many unread messages")
  end
  self.client:respond(message, err and { error = err.code, message = err.message } or { status = "delivered" })
end

---@param envelope hippo.Envelope
---@return boolean taken
function Member:take_reply(envelope)
  local id = envelope.type == "RESPONSE" and envelope.correlation_id
  if id and self:settle(id, envelope, envelope.from) then self.last_answered = id end
  return id ~= false and id == self.last_answered
end

function Member:subscribe()
  local client, hostname = self.client, self.config.hostname
  local inbox = ("agents.%s.inbox"):format(hostname)
  -- Several processes may have the agent open. A message goes to one of them, but a reply to the one that awaits it.
  client:subscribe(inbox, function(message) self:on_envelope(message) end, "instances")
  client:subscribe(inbox, function(message)
    local envelope = next(self.awaited) and protocol.read_envelope(message.data)
    if envelope then self:take_reply(envelope) end
  end)
  for _, name in ipairs({ hostname, "broadcast" }) do
    client:subscribe("network.control." .. name, function(message)
      if message.data == protocol.REGISTER_AGAIN then
        self.terms = nil
        return self.wake:notify()
      end
      self:deliver({ kind = "control", data = message.data, reply = message.reply })
    end)
  end
  client:subscribe("enterprise.completed." .. hostname, function(message)
    local completion = protocol.decode_object(message.data) or {}
    local id = completion.correlation_id
    if id and not self:settle(id, completion) and self.invoking > 0 then self.completions[id] = completion end
  end)
end

---@return hippo.Error
function Member:offline()
  local why = self.failure and self.failure.message or "it is not registered"
  return errors.new("offline", "the agent is not on the network: " .. why, { unsent = true })
end

---Publishes an envelope. Our router confirms it with a receipt. With any other router, we can only tell that nobody was
---listening.
---@param data string
---@return true?, hippo.Error?
function Member:post(data)
  if not self.terms or not self.client.up then return nil, self:offline() end
  local has_receipts = self.terms.extended == true
  local receipt <close> = self.client:send(self:own("network.outbox"), data)
  if not has_receipts then
    local flushed, err = self.client:flush()
    if not flushed then return nil, err end
  end
  local text, err = receipt:wait(has_receipts and RECEIPT_TIMEOUT_MS or REFUSAL_WAIT_MS)
  if err and err.code == "no_responders" then
    return nil, errors.new("no_router", "no router is running; `hippo network serve` has one", { unsent = true })
  end
  if err and (has_receipts or err.unsent) then return nil, err end
  local answer = text and protocol.decode_object(text) or {}
  if type(answer.error) ~= "string" then return true end
  return nil, errors.new(answer.error, tostring(answer.message), { unsent = answer.error ~= "unconfirmed" })
end

---Sends an envelope, and with `wait` gives the reply that comes within its ttl.
function METHODS.send(member, args)
  local envelope = args.envelope
  local reply <close> = args.wait and member:await(envelope.id, envelope.to) or nil
  local data = json.encode(envelope)
  local sent, err = member:post(data)
  if err and err.code == "unregistered" and member:register() then
    sent, err = member:post(data)
  end
  if reply and reply.value then return reply.value end
  if err then
    local outcome = err.unsent and "the message was not sent" or "the message may or may not have arrived"
    return nil, errors.new(err.code, outcome .. ": " .. err.message, { sent = not err.unsent })
  end
  if not reply then return sent end
  if reply.settled:wait(protocol.seconds_left(envelope) * 1000) then return reply.value end
  local problem = "the message was sent, but %s did not reply within %d s; it may have acted on it"
  return nil, errors.new("timeout", problem:format(envelope.to, envelope.ttl), { sent = true })
end

---A request to one of the network's services.
function METHODS.ask(member, args)
  if not member.terms or not member.client.up then return nil, member:offline() end
  args.body.hostname = member.config.hostname
  return member.client:ask(args.own and member:own(args.subject) or args.subject, args.body, args.timeout_ms)
end

---Asks the Hub, and waits for the completion of a call that it has only accepted.
function METHODS.invoke_async(member, args)
  member.invoking = member.invoking + 1
  local _ <close> = defer(function()
    member.invoking = member.invoking - 1
    if member.invoking == 0 then member.completions = {} end
  end)
  local answer, err = METHODS.ask(member, args)
  local id = protocol.is_object(answer) and answer.status == "accepted" and answer.correlation_id
  if not id then return answer, err end
  local completion <close> = member:await(id)
  completion.value, member.completions[id] = member.completions[id], nil
  if not completion.value then completion.settled:wait() end
  return completion.value
end

function METHODS.discover(member, args) return registry.discover(member.config, args.capability, args.department) end

function METHODS.respond(member, args) member.client:respond(args.to, args.value) end

---Publishes an event, and adds to the totals.
function METHODS.record(member, args)
  for name, count in pairs(args.counts or {}) do
    member.totals[name] = member.totals[name] + count
  end
  member.totals.memory_concepts = args.memory_concepts or member.totals.memory_concepts
  if args.event then member:publish_event(args.event) end
end

function METHODS.totals(member)
  return tables.with(member.totals, {
    uptime_seconds = math.floor((time.monotonic_ms() - member.started_ms) / 1000),
    active_session = member.totals.active_session > 0,
  })
end

---Adds to what is kept across reloads, and gives all of that.
function METHODS.keep(member, args)
  member.kept = tables.with(member.kept, args)
  return member.kept
end

---Registers, unless it already is with this profile. After a failure it goes on trying.
function METHODS.join(member, profile)
  local changed = json.encode(profile) ~= json.encode(member.profile)
  member.profile = profile
  local _, err
  if changed or not member.terms then
    _, err = member:register()
    member.client:flush()
  end
  member.keeper = member.keeper or task.detach(Member.keep, member)
  return member.terms, err
end

---Waits for what has arrived. Gives false once this reader has been dismissed.
function METHODS.next(member, args)
  while #member.arrivals == 0 and not member.dismissed[args.reader] do
    member.arrived:wait()
  end
  if member.dismissed[args.reader] then
    member.dismissed[args.reader] = nil
    return false
  end
  local arrivals = member.arrivals
  member.arrivals = {}
  return arrivals
end

---Ends a reader, as at a reload. Its successor is told to read the kept settings again, since they may have changed.
function METHODS.dismiss(member, args)
  member.dismissed[args.reader] = true
  member:deliver({ kind = "refresh" })
end

function METHODS.close(member)
  if member.keeper then member.keeper:cancel() end
  local was_registered = member.terms
  member.client:close()
  if was_registered then registry.deregister(member.config) end
end

function Member:handle(method, args)
  if METHODS[method] then return METHODS[method](self, args) end
end

---@param config hippo.MemberConfig
---@return hippo.Member
function M.open(config)
  local member = setmetatable({
    config = config,
    arrivals = {},
    arrived = task.signal(),
    dismissed = {},
    awaited = {},
    completions = {},
    invoking = 0,
    kept = {},
    totals = {},
    started_ms = time.monotonic_ms(),
    wake = task.signal(),
  }, Member)
  for _, name in ipairs({ "turns", "tokens_in", "tokens_out", "tool_calls", "errors" }) do
    member.totals["total_" .. name] = 0
  end
  member.totals.tool_errors, member.totals.active_session, member.totals.memory_concepts = 0, 0, 0
  member.client = Client.open({
    address = config.address,
    name = config.hostname,
    warn = function(text) member:warn(text) end,
    on_status = function(err)
      if not err then return end
      member.terms = nil
      member:report(err)
      member.wake:notify()
    end,
  })
  member:subscribe()
  return member
end

return M
