---An agent whose requests are run by workers. It has the methods of the agent that `hippo.open` gives.
local errors = require("hippodb_agent.lib.errors")
local layout = require("hippodb_agent.features.network.cluster.layout")
local protocol = require("hippodb_agent.features.network.protocol")
local queues = require("hippodb_agent.features.network.cluster.queue")
local task = require("hippodb_agent.core.task")
local tickets = require("hippodb_agent.hosts.workers.ticket")
local withheld = require("hippodb_agent.hosts.workers.withheld")

local M = {}

---What stands under a hippo.Agent in place of a handle.
---@class hippo.Front: hippo.Handle
---@field queue hippo.Queue
---@field gateway? hippo.Gateway finds the cards and secrets that are kept out of the queue
---@field fleet? hippo.Fleet in a server
---@field lease_ms number
---@field token string of the subject on which workers report
---@field tickets table<string, hippo.Ticket> by the job's id
---@field last_added table<string, hippo.Ticket> by lane, while it is on its way into the queue
---@field private on_event? fun(event: hippo.Event)
local Front = {}
Front.__index = Front

function Front:submit(method, args, on_event) return tickets.new(self, method, args or {}, on_event) end

---A conversation's running turn is reached wherever it came from, which takes a wait. Without a conversation, the
---requests of this front are meant.
function Front:signal(how, user, conversation)
  if not conversation then
    local count = 0
    for _, ticket in pairs(self.tickets) do
      count = count + (ticket.job.conversation and ticket:signal(how) and 1 or 0)
    end
    return count
  end
  return self.queue:signal(layout.lane(user, conversation), how) and 1 or 0
end

function Front:listen(on_event) self.on_event = on_event end

function Front:close()
  for _, ticket in pairs(self.tickets) do
    ticket:abandon(errors.new("cancelled", "the agent was closed"))
  end
  self.queue.js.client:close()
end

---Cancels the requests in hand, as closing an agent does.
function Front:shut_down()
  local closing <close> = task.spawn(function()
    while next(self.tickets) do
      for _, ticket in pairs(self.tickets) do
        ticket:signal("cancel")
      end
      select(2, next(self.tickets)).task:join()
    end
  end)
  closing:join(5000)
  self:close()
end

---@package
---@param message hippo.NatsMessage
function Front:on_news(message)
  local news = protocol.decode_object(message.data) or {}
  local ticket = self.tickets[news.id]
  if news.wants_from then
    local client = self.queue.js.client
    client:respond(message, withheld.piece(ticket and ticket.withheld, news.wants_from, client.max_bytes))
  elseif ticket then
    ticket:hear(news)
  end
end

---@package
---@param event hippo.Event
---@param wants_all boolean
function Front:on_turn_event(event, wants_all)
  event.by_worker = true
  if self.on_event and (event.cause or wants_all or event.type == "reload") then self.on_event(event) end
end

---@package
---@param err? hippo.Error
function Front:on_status(err)
  if not self.queue then return end
  if self.on_event then self.on_event({ type = "workers", status = err and "offline" or "online", error = err }) end
  for _, ticket in pairs(not err and self.tickets or {}) do
    ticket:hear({ missed = true })
  end
end

---@param source string|hippo.Role
---@param options table
---@param is_serving? boolean
---@return hippo.Agent
local function open(source, options, is_serving)
  local front = setmetatable({ token = protocol.uuid(), tickets = {}, last_added = {} }, Front)
  local config, settings, role = layout.read(source, options)
  front.lease_ms = settings.worker_lease_s * 1000
  local detecting =
    { gateway_builtin_pii = settings.gateway_builtin_pii, gateway_detectors = settings.gateway_detectors }
  front.gateway = settings.enable_data_gateway and require("hippodb_agent.features.gateway").new(detecting) or nil
  front.fleet = is_serving and require("hippodb_agent.hosts.workers.fleet").new(front, role, settings) or nil
  front.queue = assert(queues.connect(config, {
    name = "hippo-front",
    warn = function(text) warn("hippodb_agent: ", text) end,
    on_status = function(err) front:on_status(err) end,
  }))
  local news = front.queue:subject("front", front.token)
  front.queue.js.client:subscribe(news, function(message) front:on_news(message) end)
  local function on_turn_event(message)
    local event = protocol.decode_object(message.data) or {}
    front:on_turn_event(event, settings.announce_turns == "all")
  end
  front.queue.js.client:subscribe(front.queue:subject("events"), on_turn_event)
  return require("hippodb_agent.agent.handle").adopt(front, options.on_event)
end

---Reads only the agent's name and settings. Turns may be queued before any worker runs.
---@param source string|hippo.Role
---@param options? hippo.OpenOptions
---@return hippo.Agent?, hippo.Error?
function M.open(source, options) return errors.catch(open, source, options or {}) end

---A front for a server, whose clients will not wait: it refuses a message while NATS or the workers are away.
---@param source string|hippo.Role
---@param options hippo.OpenOptions
---@return hippo.Agent?, hippo.Error?
function M.open_for_server(source, options) return errors.catch(open, source, options, true) end

return M
