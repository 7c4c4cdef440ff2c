---What becomes of another agent's message: a turn if the role accepts its sender, else the role's `on_message`.
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---@param code string
---@param message string
---@return table payload
local function refusal(code, message) return { error = code, message = message } end

---Each sender is a user of its own, so it reaches nobody else's memory or conversations.
---@param runtime hippo.Runtime
---@param envelope hippo.Envelope
---@return table payload
local function run_turn(runtime, envelope)
  local seconds, user = protocol.seconds_left(envelope), "agent:" .. envelope.from
  local conversation = envelope.correlation_id ~= json.null and envelope.correlation_id or envelope.id
  local cause = { from = envelope.from, id = envelope.id, intent = envelope.intent, hops = envelope.hops }
  cause.deadline = time.now() + seconds
  local text = ("The agent %s sends you a %s with the intent %s. Your reply goes back to it.\n\n%s"):format(
    envelope.from,
    envelope.type,
    json.encode(envelope.intent),
    json.encode(envelope.payload)
  )
  local args =
    { text = text, user = user, conversation = conversation, request_id = envelope.id, data = { network = cause } }
  local pending <close> = runtime.host:submit("chat", args, nil, user, conversation --[[@as string]])
  local turn, err = pending:wait(seconds * 1000)
  if not turn and not err then
    pending:stop()
    turn, err = pending:wait()
  end
  if turn and (turn.status == "completed" or turn.status == "waiting") then
    local question = turn.questions[1] -- which the sender's next message answers
    return {
      status = turn.status,
      text = question and (turn.text .. "\n\n" .. question.text):gsub("^%s+", "") or turn.text,
    }
  end
  -- An error's message may name this agent's files, servers and settings.
  local code = (turn and turn.error or err or { code = turn.status }).code
  return refusal(code, ("its turn did not complete (%s)"):format(code))
end

---@param network hippo.Network
---@param envelope hippo.Envelope
---@return table? payload
local function run_handler(network, envelope)
  local settings = network.runtime.settings
  local handler <close> = task.spawn(network.role.on_message, envelope):guard(settings.watchdog_ms)
  local ran, result = handler:join(settings.tool_timeout_ms)
  if ran then return protocol.is_object(result) and result or nil end
  network.runtime.log:error("network: on_message failed: %s", errors.from(result or "it took too long").message)
  return refusal("script", "its handler failed")
end

---@param network hippo.Network
function M.setup(network)
  local runtime, role, running = network.runtime, network.role, 0

  ---@param envelope hippo.Envelope
  ---@return table? payload
  local function consider(envelope)
    if envelope.hops > runtime.settings.network_max_hops then
      return refusal("hop_limit", "the request has passed through too many agents")
    end
    if running >= runtime.settings.network_max_turns then return refusal("busy", "it has too many requests in hand") end
    running = running + 1
    local _ <close> = defer(function() running = running - 1 end)
    if protocol.matches(role.accept or {}, envelope.from) then return run_turn(runtime, envelope) end
    if role.on_message then return run_handler(network, envelope) end
    return refusal("forbidden", "it takes no requests from " .. envelope.from)
  end

  runtime:method("network_receive", function(envelope)
    runtime.log:info("network: %s from %s", envelope.type, envelope.from)
    runtime.host:emit({ type = "network_message", envelope = envelope })
    if not protocol.wants_reply(envelope) then return role.on_message and run_handler(network, envelope) end
    local payload = consider(envelope)
    if not payload then return end
    local reply = assert(protocol.envelope({
      from = network.hostname,
      to = envelope.from,
      type = "RESPONSE",
      intent = envelope.intent,
      payload = payload,
      correlation_id = envelope.id,
    }))
    local _, err = network:request("send", { envelope = reply })
    if err then runtime.log:warn("network: the reply to %s: %s", envelope.from, err.message) end
    if err and err.code == "too_large" then
      reply.payload = refusal(err.code, "its reply is too large for the network")
      network:request("send", { envelope = reply })
    end
  end)
end

return M
