---Carries envelopes from the outboxes to the inboxes, if the sender may write to the recipient.
local cache = require("hippodb_agent.lib.cache")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local OUTBOX = "network.outbox"
local RECEIPT_TIMEOUT_MS = 3000
local REPLY_WINDOW_MS = 3600 * 1000

---Remembers who was asked, so that they may answer an agent that they could not otherwise write to. Entries last for
---one to two windows.
local function open_requests()
  local open, turned_ms = cache.new(math.huge), time.monotonic_ms()
  local function key(asker, asked, id) return ("%s %s %s"):format(asker, asked, id) end
  return {
    add = function(request)
      if time.monotonic_ms() - turned_ms > REPLY_WINDOW_MS then
        open:age()
        turned_ms = time.monotonic_ms()
      end
      open:set(key(request.from, request.to, request.id), true)
    end,
    take = function(response) return open:take(key(response.to, response.from, response.correlation_id)) end,
  }
end

---@param client hippo.NatsClient
---@param registry hippo.Registry
---@param warn fun(text: string)
function M.start(client, registry, warn)
  local requests = open_requests()

  local function may_write(from, to) return protocol.matches(registry:grant(from).sends_to or { "*" }, to) end

  ---@param message hippo.NatsMessage
  ---@return string? code, string? why of a refusal
  local function route(message)
    local envelope, err = protocol.read_envelope(message.data)
    if err then return err.code, err.message end
    ---@cast envelope -?
    local from, to = envelope.from, envelope.to
    local sender, code, why = registry:sender(from, message.subject:sub(#OUTBOX + 2))
    if not sender then return code, why end
    if not (envelope.type == "RESPONSE" and requests.take(envelope) or may_write(from, to)) then
      return "forbidden", ("%s may not write to %s"):format(from, to)
    end
    if not registry:is_active(to) then return "unknown_agent", ("no agent named %s is on the network"):format(to) end
    if protocol.wants_reply(envelope) and not may_write(to, from) then requests.add(envelope) end

    -- Encoded afresh, so that the recipient cannot read a repeated key otherwise than we did.
    local inbox = ("agents.%s.inbox"):format(to)
    local receipt
    if registry.agents[to].extended then
      receipt, err = client:ask(inbox, envelope, RECEIPT_TIMEOUT_MS)
    else
      receipt, err = client:publish(inbox, json.encode(envelope))
    end
    if protocol.is_object(receipt) then return receipt.error, receipt.message end
    if not err then return end
    if err.code == "no_responders" then return "unknown_agent", to .. " is registered but not connected" end
    return err.unsent and err.code or "unconfirmed", err.message
  end

  local function on_message(message)
    task.detach(function()
      local code, why = route(message)
      if code then warn(("a message on %s was not delivered: %s"):format(message.subject, why)) end
      client:respond(message, code and { error = code, message = why } or { status = "delivered" })
    end)
  end
  client:subscribe(OUTBOX, on_message)
  client:subscribe(OUTBOX .. ".>", on_message)
end

return M
