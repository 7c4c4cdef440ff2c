---Finding and writing to other agents: the three `network_` tools.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---The tool's time limit is this much longer than the wait for a reply, so that the model gets the network's own, more
---helpful error.
local TOOL_MARGIN_MS = 15000

---What `ctx.data.network` holds in a turn that another agent started.
---@class hippo.NetworkCause
---@field from string
---@field id string
---@field intent string
---@field hops integer
---@field deadline number seconds since 1970

---@param network hippo.Network
---@param args table
---@param ctx hippo.Context
---@return table?, hippo.Error?
local function send(network, args, ctx)
  local settings, cause = network.runtime.settings, ctx.data.network
  local hops, ttl = cause and cause.hops + 1 or 1, settings.network_reply_timeout_s
  if hops > settings.network_max_hops then
    local problem = "the message was not sent: this request has already passed through %d agents (NETWORK_MAX_HOPS)"
    return nil, errors.new("hop_limit", problem:format(hops - 1))
  end
  if args.wait then
    ttl = math.max(1, math.min(ttl, args.timeout_s or ttl, cause and math.floor(cause.deadline - time.now()) or ttl))
  end
  local envelope, err = protocol.envelope({
    from = network.hostname,
    to = args.to,
    type = args.type or "REQUEST",
    intent = args.intent,
    payload = args.payload,
    correlation_id = args.correlation_id,
    ttl = math.tointeger(ttl),
    hops = hops,
  })
  if not envelope then return nil, err end
  if args.wait and not protocol.wants_reply(envelope) then
    return nil, errors.new("invalid", "the message was not sent: only a REQUEST or a DELEGATE has a reply to wait for")
  end
  local reply, failure = network:request("send", { envelope = envelope, wait = args.wait })
  if not reply then return nil, failure end
  if not args.wait then return { message_id = envelope.id, status = "sent" } end
  local refusal = reply.payload.error
  if type(refusal) == "string" then
    return nil, errors.new(refusal, ("%s answered: %s"):format(args.to, reply.payload.message or refusal))
  end
  return { message_id = envelope.id, status = "replied", reply = reply.payload }
end

---@param network hippo.Network
---@param args table
---@return table?, hippo.Error?
local function discover(network, args)
  local agents, err = network:request("discover", args)
  return agents and { agents = agents, count = #agents }, err
end

---@param network hippo.Network
---@param args table
---@param ctx hippo.Context
---@return table?, hippo.Error?
local function broadcast(network, args, ctx)
  local agents, err = network:request("discover", { department = args.department })
  if not agents then return nil, err end
  local sends, sent, failed = {}, 0, nil
  for _, agent in ipairs(agents) do
    if agent.hostname ~= network.hostname then
      local message = { to = agent.hostname, type = "NOTIFY", intent = args.intent, payload = args.payload }
      sends[agent.hostname] = task.spawn(send, network, message, ctx)
    end
  end
  for _, hostname in ipairs(json.keys(sends)) do
    local _, failure = sends[hostname]:wait()
    if failure then
      err, failed = failure, failed or {}
      failed[hostname] = failure.message
    else
      sent = sent + 1
    end
  end
  if sent == 0 and err then return nil, err end
  return { result = "broadcast:" .. sent, failed = failed }
end

local INTENT = { type = "string", description = "What it is about, such as a capability's name" }
local PAYLOAD = { type = "object", description = 'The details, such as {"text": "what you need"}' }

---@type table[]
local TOOLS = {
  {
    name = "network_discover",
    description = "List the other agents on the network, by what they can do or by department.",
    effect = "read",
    run = discover,
    properties = {
      capability = { type = "string", description = "The exact name of a capability; leave it out to see all" },
      department = { type = "string" },
    },
  },
  {
    name = "network_send",
    description = "Send a message to another agent. To get its answer, set wait to true.",
    run = send,
    required = { "to", "intent" },
    properties = {
      to = { type = "string", description = "The agent's hostname" },
      intent = INTENT,
      type = { type = "string", enum = { "REQUEST", "RESPONSE", "DELEGATE", "NOTIFY" }, default = "REQUEST" },
      payload = PAYLOAD,
      correlation_id = { type = "string", description = "Requests with the same one form one conversation" },
      wait = { type = "boolean", description = "Wait for the reply to a REQUEST or a DELEGATE" },
      timeout_s = { type = "integer", minimum = 1, description = "How long to wait" },
    },
  },
  {
    name = "network_broadcast",
    description = "Notify every agent of a department. None replies.",
    run = broadcast,
    required = { "department", "intent" },
    properties = { department = { type = "string", minLength = 1 }, intent = INTENT, payload = PAYLOAD },
  },
}

---@param network hippo.Network
function M.setup(network)
  for _, tool in ipairs(TOOLS) do
    network.runtime:add_tool({
      name = tool.name,
      description = tool.description,
      parameters = { type = "object", properties = tool.properties, required = tool.required },
      effect = tool.effect,
      timeout_ms = network.runtime.settings.network_reply_timeout_s * 1000 + TOOL_MARGIN_MS,
      builtin = true,
      always_on = true,
      run = function(args, ctx) return tool.run(network, args, ctx) end,
    })
  end
end

return M
