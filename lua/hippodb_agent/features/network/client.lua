---A NATS client that reconnects and subscribes again for as long as it is open. It keeps no message for later: while
---the connection is down, sending fails with the code "offline".
local backoff = require("hippodb_agent.lib.backoff")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local nats = require("hippodb_agent.core.nats")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local FIRST_RETRY_MS, LAST_RETRY_MS = 50, 2000
local FLUSH_TIMEOUT_MS = 2500
local HEADER_BYTES = 256
local NO_RESPONDERS = 503

---@class hippo.NatsMessage
---@field subject string
---@field data string
---@field reply string empty for none
---@field status integer 0 unless the server itself speaks

---@class hippo.NatsClientOptions
---@field address hippo.NatsAddress
---@field name string replies come to `_INBOX.<name>.*.*`
---@field on_status? fun(err?: hippo.Error) the connection came up, or with `err` went down; must not wait
---@field warn fun(text: string)

---@class hippo.NatsClient
---@field up boolean
---@field max_bytes integer of a message's data
---@field inbox string a prefix of this client's own
---@field package options hippo.NatsClientOptions
---@field package connection? hippo.NatsConnection
---@field package failure? hippo.Error why it is down
---@field package changed hippo.Signal
---@field package closed? boolean
---@field package pump hippo.Task
---@field package last_id integer
---@field package subscriptions table<integer, hippo.NatsSubscription>
---@field package pending table<integer, hippo.NatsReply>
local Client = {}
Client.__index = Client

---@class hippo.NatsSubscription
---@field package client hippo.NatsClient
---@field package id integer
---@field package subject string
---@field package queue? string
---@field package is_drained? boolean
---@field package handler fun(message: hippo.NatsMessage)
local Subscription = {}
Subscription.__index = Subscription

function Subscription:close()
  local client = self.client
  if client.subscriptions[self.id] and client.up then client.connection:unsubscribe(self.id) end
  client.subscriptions[self.id] = nil
end
Subscription.__close = Subscription.close

---Asks for no more messages, and still takes those that are on their way. Closing would drop them.
function Subscription:drain()
  self.is_drained = true
  if self.client.up then self.client.connection:drain(self.id) end
end

---An answer that is yet to come.
---@class hippo.NatsReply
---@field package client hippo.NatsClient
---@field package id integer
---@field package subject string
---@field package arrived hippo.Signal
---@field package data? string
---@field package is_doubtful? fun(data: string): boolean
---@field package doubted? string
---@field package err? hippo.Error
local Reply = {}
Reply.__index = Reply

function Reply:__close() self.client.pending[self.id] = nil end

---For a request that several may answer: a doubtful answer counts only if no other comes in time.
---@param is_doubtful fun(data: string): boolean
function Reply:doubt(is_doubtful) self.is_doubtful = is_doubtful end

---An error's `unsent` is true if the request is known to have reached nobody.
---@param timeout_ms number
---@return string? data, hippo.Error? err
function Reply:wait(timeout_ms)
  if not (self.data or self.err or self.arrived:wait(timeout_ms)) then
    if self.doubted then return self.doubted end
    return nil, errors.new("timeout", ("no answer on %s within %.0f ms"):format(self.subject, timeout_ms))
  end
  return self.data, self.err
end

---@param reply? hippo.NatsReply
---@param data? string
---@param err? hippo.Error
local function settle(reply, data, err)
  if not reply then return end
  reply.client.pending[reply.id], reply.data, reply.err = nil, data, err
  reply.arrived:notify()
end

---@param subject string
local function check_subject(subject)
  if subject == "" or subject:find("[%s%c]") then error(("%q is not a NATS subject"):format(subject), 3) end
end

---@package
---@param subject string
---@return hippo.NatsReply
function Client:expect(subject)
  self.last_id = self.last_id + 1
  local reply = setmetatable({ client = self, id = self.last_id, subject = subject, arrived = task.signal() }, Reply)
  self.pending[reply.id] = reply
  return reply
end

---@package
---@param message hippo.NatsMessage
function Client:on_reply(message)
  local reply = self.pending[tonumber(message.subject:sub(#self.inbox + 1))]
  if reply and message.status == NO_RESPONDERS then
    settle(reply, nil, errors.new("no_responders", "nobody listens on " .. reply.subject, { unsent = true }))
  elseif reply and reply.is_doubtful and reply.is_doubtful(message.data) then
    reply.doubted = message.data
  else
    settle(reply, message.data)
  end
end

---@package
---@param text string
function Client:on_problem(text)
  local subject = text:match('^Permissions Violation for Publish to "(.*)"')
  for _, reply in pairs(self.pending) do
    if reply.subject == subject then
      settle(reply, nil, errors.new("forbidden", "NATS: " .. text, { unsent = true }))
    end
  end
  self.options.warn("NATS: " .. text)
end

---@package
---@param max_payload integer
function Client:on_connected(max_payload)
  self.up, self.failure, self.max_bytes = true, nil, max_payload - HEADER_BYTES
  for id, subscription in pairs(self.subscriptions) do
    if not subscription.is_drained then self.connection:subscribe(id, subscription.subject, subscription.queue) end
  end
  self.changed:notify()
  if self.options.on_status then self.options.on_status() end
end

---@package
---@param err hippo.Error
function Client:on_down(err)
  self.up, self.connection, self.failure = false, nil, err
  for _, reply in pairs(self.pending) do
    settle(reply, nil, errors.new("connection", err.message))
  end
  self.changed:notify()
end

---Serves one connection until it breaks.
---@package
---@return hippo.Error why
function Client:serve()
  local options = setmetatable({ name = self.options.name }, { __index = self.options.address })
  local connection <close>, err = nats.open(options)
  if not connection then
    return err --[[@as hippo.Error]]
  end
  self.connection = connection
  for kind, what, data, subject, reply, status in connection.next, connection do
    local subscription = kind == "message" and self.subscriptions[what]
    if subscription then
      local message = { subject = subject, data = data, reply = reply, status = status }
      local ran, problem = pcall(subscription.handler, message)
      if not ran then self.options.warn(("a message on %s failed: %s"):format(subscription.subject, problem)) end
    elseif kind == "flushed" then
      settle(self.pending[what], "")
    elseif kind == "connected" then
      self:on_connected(what)
    elseif kind == "problem" then
      self:on_problem(data)
    elseif kind == "closed" then
      local verb = self.up and "lost the connection to" or "cannot connect to"
      return errors.new(what, ("%s %s: %s"):format(verb, self.options.address.shown, data))
    end
  end
  return errors.new("cancelled", "the NATS client was closed")
end

---@package
function Client:run()
  local pause = backoff.pauses(FIRST_RETRY_MS, LAST_RETRY_MS)
  while true do
    local began = time.monotonic_ms()
    local err = self:serve()
    local was_up = self.up
    self:on_down(err)
    if was_up and self.options.on_status then self.options.on_status(err) end
    pause(was_up and time.monotonic_ms() - began > LAST_RETRY_MS)
  end
end

---Waits for the outcome of the first attempt to connect. The client goes on trying after a failure.
---@return true?, hippo.Error?
function Client:connected()
  if not self.up and not self.failure then self.changed:wait() end
  return self.up or nil, self.failure
end

---@param timeout_ms? number
---@return boolean up
function Client:wait_until_up(timeout_ms)
  local deadline = time.monotonic_ms() + (timeout_ms or math.huge)
  repeat
  until self.up or self.closed or not self.changed:wait(deadline - time.monotonic_ms())
  return self.up
end

---@param subject string
---@param handler fun(message: hippo.NatsMessage) must not wait
---@param queue? string of a group whose members share the messages
---@return hippo.NatsSubscription
function Client:subscribe(subject, handler, queue)
  check_subject(subject)
  self.last_id = self.last_id + 1
  local subscription = { client = self, id = self.last_id, subject = subject, queue = queue, handler = handler }
  self.subscriptions[self.last_id] = setmetatable(subscription, Subscription)
  if self.up then self.connection:subscribe(self.last_id, subject, queue) end
  return subscription
end

---Hands a message to the connection. That is no proof of its arrival.
---@param subject string
---@param data string
---@param reply? string
---@param headers? table<string, string>
---@return true?, hippo.Error?
function Client:publish(subject, data, reply, headers)
  check_subject(subject)
  local err
  if self.closed then
    err = errors.new("cancelled", "the NATS client was closed")
  elseif not self.up then
    err = errors.new("offline", self.failure and self.failure.message or "not connected to NATS yet")
  elseif #data > self.max_bytes then
    err = errors.new("too_large", ("a message of %d bytes is over NATS's limit of %d"):format(#data, self.max_bytes))
  else
    err = select(2, self.connection:publish(subject, data, reply, headers))
  end
  if not err then return true end
  err.unsent = true
  return nil, err
end

---Sends a request. Keep the result in a `<close>` variable.
---@param subject string
---@param data string
---@param headers? table<string, string>
---@return hippo.NatsReply
function Client:send(subject, data, headers)
  local reply = self:expect(subject)
  local sent, err = self:publish(subject, data, self.inbox .. reply.id, headers)
  if not sent then settle(reply, nil, err) end
  return reply
end

---@param subject string
---@param data string
---@param timeout_ms number
---@param headers? table<string, string>
---@return string? data, hippo.Error? err
function Client:request(subject, data, timeout_ms, headers)
  local reply <close> = self:send(subject, data, headers)
  return reply:wait(timeout_ms)
end

---A request and its answer in JSON.
---@param subject string
---@param value any
---@param timeout_ms number
---@return any answer, hippo.Error? err
function Client:ask(subject, value, timeout_ms)
  local data, err = self:request(subject, json.encode(value), timeout_ms)
  if not data then return nil, err end
  local answer = json.decode(data)
  if answer == nil then return nil, errors.new("invalid", ("the answer on %s is not JSON"):format(subject)) end
  return answer
end

---Answers in JSON, but only to an inbox: a sender must not be able to make us publish where it may not.
---@param message hippo.NatsMessage
---@param value any
function Client:respond(message, value)
  if not message.reply:find("^_INBOX%.") and not message.reply:find("^_R_%.") then return end
  local _, err = self:publish(message.reply, json.encode(value))
  if err and err.code == "too_large" then
    self:publish(message.reply, json.encode({ error = err.code, message = err.message }))
  end
end

---Waits until the server has read all that was sent.
---@return true?, hippo.Error?
function Client:flush()
  if not self.up then return nil, self.failure end
  local reply <close> = self:expect("the connection")
  self.connection:flush(reply.id)
  local flushed, err = reply:wait(FLUSH_TIMEOUT_MS)
  return flushed and true, err
end

---Does not wait, but what was published is still written.
function Client:close()
  self.closed = true
  self.pump:cancel()
  self:on_down(errors.new("cancelled", "the NATS client was closed"))
end
Client.__close = Client.close

---Starts to connect.
---@param options hippo.NatsClientOptions
---@return hippo.NatsClient
function M.open(options)
  local client = setmetatable({
    options = options,
    up = false,
    max_bytes = 0,
    inbox = ("_INBOX.%s.%s."):format(options.name, crypto.hex(crypto.random(12))),
    changed = task.signal(),
    last_id = 0,
    subscriptions = {},
    pending = {},
  }, Client)
  client:subscribe(client.inbox .. "*", function(message) client:on_reply(message) end)
  client.pump = task.detach(Client.run, client)
  return client
end

return M
