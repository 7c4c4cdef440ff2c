local hippo = require("hippodb_agent")
local nats = require("support.nats")
local network = require("support.network")
local protocol = require("hippodb_agent.features.network.protocol")
local time = require("hippodb_agent.core.time")
local wait_until = require("support.processes").wait_until

local FRONT, BILLING, AUDIT = "acme.support.front", "acme.billing.refunds", "acme.billing.audit"
local ANYONE = { accept = { "*" } }

local function ask(agent, to, more)
  local args = { to = to, intent = "refund", payload = { text = "Order 7" }, wait = true }
  for name, value in pairs(more or {}) do
    args[name] = value
  end
  return agent:call("network_send", args)
end

local function last_result(asked) return asked.messages[#asked.messages].text end

describe("agents on a network", function()
  it("find each other by capability and department", function()
    local rig <close> = network.start()
    local front = rig:agent(FRONT)
    rig:agent(BILLING, {
      display_name = "Refunds",
      tools = { { name = "refund", run = print } },
      network = { capabilities = { "a&b =c" } },
    })
    assert.same({
      count = 1,
      agents = {
        {
          hostname = BILLING,
          capabilities = { "a&b =c", "refund" },
          status = "ACTIVE",
          display_name = "Refunds",
        },
      },
    }, front:call("network_discover", { capability = "a&b =c" }))
    assert.equal(FRONT, front:call("network_discover", { department = "support" }).agents[1].hostname)
    assert.equal(0, front:call("network_discover", { capability = "refund", department = "support" }).count)
    assert.equal(2, front:call("network_discover", {}).count)
  end)

  it("delegate, and the sender's model reads the reply", function()
    local rig <close> = network.start()
    local seen
    local billing = rig:agent(BILLING, {
      network = { accept = { "acme.support.*" } },
      tools = {
        {
          name = "refund",
          run = function(_, ctx)
            seen = { ctx.user, ctx.data.network.from, ctx.data.network.hops }
            return "ok"
          end,
        },
      },
      model = { { call = "refund" }, "Refunded" },
    })
    local front = rig:agent(FRONT, {
      model = {
        {
          call = "network_send",
          args = { to = BILLING, type = "DELEGATE", intent = "refund", payload = { id = 7 }, wait = true },
        },
        "Done",
      },
    })
    assert.equal("completed", front:chat("Refund my order, secretly").status)
    assert.same({ status = "completed", text = "Refunded" }, hippo.json.decode(last_result(front.asks[2])).reply)
    assert.same({ "agent:" .. FRONT, FRONT, 1 }, seen)
    assert.matches('{"id":7}', billing.asks[1].messages[1].text, 1, true)
    assert.not_matches("secretly", hippo.json.encode(billing.asks[1].messages))
  end)

  it("run a request once when the agent is open twice", function()
    local rig <close> = network.start()
    local options = { network = ANYONE, model = function() return "Yes" end }
    local front, first, second = rig:agent(FRONT), rig:agent(BILLING, options), rig:agent(BILLING, options)
    for _ = 1, 6 do
      assert(ask(front, BILLING))
    end
    assert.same({ 6, 0 }, { #first.asks + #second.asks, #front.heard })
  end)

  it("start no turn for a sender that the role does not name", function()
    local rig <close> = network.start()
    local front = rig:agent(FRONT)
    for hostname, role in pairs({ [BILLING] = {}, [AUDIT] = { accept = { "acme.supportive.*", "acme.support" } } }) do
      local other = rig:agent(hostname, { network = role })
      assert.equal("forbidden", select(2, ask(front, hostname)).code)
      assert.equal(0, #other.asks)
    end
  end)

  it("keep one conversation for one correlation id", function()
    local rig <close> = network.start()
    local settings = { session_context_preload = 0 } -- so that a new conversation begins empty
    local front = rig:agent(FRONT)
    local billing = rig:agent(BILLING, { network = ANYONE, model = { "One", "Two", "Three" }, settings = settings })
    assert(ask(front, BILLING, { correlation_id = "case-1" }))
    assert(ask(front, BILLING, { correlation_id = "case-1" }))
    assert(ask(front, BILLING))
    assert.same({ 3, 1 }, { #billing.asks[2].messages, #billing.asks[3].messages })
  end)

  it("give other messages to on_message, which can answer", function()
    local rig <close> = network.start()
    local front = rig:agent(FRONT)
    rig:agent(BILLING, {
      network = {
        on_message = function(envelope)
          return envelope.intent == "refund" and { echo = envelope.payload.text } or error("private detail")
        end,
      },
    })
    assert.same({ echo = "Order 7" }, ask(front, BILLING).reply)
    assert.equal(BILLING .. " answered: its handler failed", select(2, ask(front, BILLING, { intent = "x" })).message)
  end)

  it("stop waiting at the deadline, and the other's turn stops too", function()
    local rig <close> = network.start()
    local ended
    rig:agent(BILLING, {
      network = ANYONE,
      model = { { delay_ms = 60000 } },
      hooks = { { name = "watch", on = "turn_end", run = function(turn) ended = turn.status end } },
    })
    local _, err = ask(rig:agent(FRONT), BILLING, { timeout_s = 1 })
    assert.is_true(err.code == "timeout" or err.code == "stopped", err.message)
    assert.equal("stopped", wait_until(function() return ended end))
  end)

  it("end a circle of delegations at the hop limit", function()
    local rig <close> = network.start()
    local function passer(to)
      return {
        network = ANYONE,
        model = function(asked)
          if #asked.messages > 1 then return last_result(asked) end
          return { call = "network_send", args = { to = to, intent = "pass", wait = true } }
        end,
      }
    end
    local front, billing = rig:agent(FRONT, passer(BILLING)), rig:agent(BILLING, passer(FRONT))
    assert.matches("already passed through 3 agents", front:chat("Go").text)
    assert.same({ 4, 4 }, { #front.asks, #billing.asks })
  end)

  it("refuse more requests than NETWORK_MAX_TURNS", function()
    local rig <close> = network.start()
    local billing =
      rig:agent(BILLING, { network = ANYONE, model = { { delay_ms = 60000 } }, settings = { network_max_turns = 1 } })
    local front = rig:agent(FRONT)
    assert.equal("sent", ask(front, BILLING, { wait = false }).status)
    wait_until(function() return billing.asks[1] end)
    assert.equal("busy", select(2, ask(front, BILLING)).code)
  end)

  it("notify a department, but not themselves", function()
    local rig <close> = network.start()
    local front, billing, audit = rig:agent(FRONT), rig:agent(BILLING, { network = ANYONE }), rig:agent(AUDIT)
    assert.same(
      { result = "broadcast:1" },
      audit:call("network_broadcast", { department = "billing", intent = "closing" })
    )
    assert.equal("NOTIFY", wait_until(function() return billing.heard[1] end).type)
    assert.same({ 0, 0, 0 }, { #front.heard, #audit.heard, #billing.asks })
  end)

  it("say so when a message did not leave", function()
    local rig <close> = network.start()
    local front = rig:agent(FRONT)
    rig:agent(BILLING)
    local function failure(to, more)
      local _, err = ask(front, to, more)
      return err.code
    end
    assert.equal("unknown_agent", failure(AUDIT))
    assert.equal("invalid", failure("acme.>"))
    assert.equal("too_large", failure(BILLING, { payload = { text = ("x "):rep(600000) } }))
    rig.server:close()
    wait_until(function() return failure(BILLING, { timeout_s = 1 }) == "no_router" end)
    rig.nats:kill()
    wait_until(function() return front.events[1] end)
    assert.matches("^the message was not sent: the agent is not on the network", select(2, ask(front, BILLING)).message)
  end)

  it("use the SDK's envelope in both directions", function()
    local rig <close> = network.start()
    local peer, billing = rig:client(), rig:agent(BILLING, { network = ANYONE, model = { "Hello" } })
    assert.equal(201, rig:register(FRONT).status)
    local inbox = nats.listen(peer, "agents." .. FRONT .. ".inbox")
    local function send(fields)
      fields.from, fields.to, fields.intent = fields.from or FRONT, BILLING, "greet"
      return peer:ask("network.outbox", fields, 10000).error
    end
    assert.equal("expired", send({ type = "REQUEST", timestamp = time.now() - 31 }))
    assert.equal("invalid", send({ type = "request" }))
    assert.equal("invalid", send({ type = "REQUEST", payload = hippo.null }))
    assert.equal("unregistered", send({ type = "REQUEST", from = AUDIT }))
    assert.is_nil(send({ type = "REQUEST", id = "msg-1", extra = true }))
    local reply = wait_until(function() return inbox[1] end)
    assert.matches("^msg%-%x+%-%x+%-4%x+%-[89ab]%x+%-%x+$", reply.id)
    assert.matches("^%d+%-%d%d%-%d%dT[%d:]+%.%d%d%d%d%d%dZ$", reply.timestamp)
    reply.id, reply.timestamp = nil, nil
    assert.same({
      from = BILLING,
      to = FRONT,
      type = "RESPONSE",
      intent = "greet",
      correlation_id = "msg-1",
      ttl = 30,
      hops = 1,
      payload = { status = "completed", text = "Hello" },
    }, reply)
    assert.equal(1, #billing.heard)
  end)

  it("drop what is in their inbox but not for them, or too old, or no envelope", function()
    local rig <close> = network.start()
    local peer, billing = rig:client(), rig:agent(BILLING, { network = ANYONE })
    for _, fields in ipairs({ { to = AUDIT }, { to = BILLING, timestamp = time.now() - 60 } }) do
      fields.from, fields.type, fields.intent = FRONT, "REQUEST", "x"
      assert.is_string(peer:ask("agents." .. BILLING .. ".inbox", assert(protocol.envelope(fields)), 10000).error)
    end
    assert.is_string(peer:ask("agents." .. BILLING .. ".inbox", { 1, 2 }, 10000).error)
    assert.same({}, billing.heard)
  end)

  it("work with a registry and a router that know only the SDK's protocol", function()
    local rig <close> = network.start()
    rig.server:close()
    local registered
    local _ <close> = assert(require("hippodb_agent.serve.http").listen({
      host = "127.0.0.1",
      port = rig.port,
      handler = function(request, response)
        registered = registered or request:json()
        response:send(201, "welcome")
      end,
    }))
    local front = rig:agent(FRONT, { fabric = "front" })
    assert.same(
      { FRONT, "secret of " .. FRONT, "front" },
      { registered.hostname, registered.secret, registered.fabric }
    )
    assert.equal("no_router", select(2, ask(front, BILLING)).code)
    local outbox = nats.listen(rig:client(), "network.outbox")
    local sent = assert(ask(front, BILLING, { wait = false }))
    assert.equal(sent.message_id, wait_until(function() return outbox[1] end).id)
  end)

  it("name a mistake in the role or the settings", function()
    local rig <close> = network.start()
    for expected, options in pairs({
      ['network: unknown field "acept"; did you mean "accept"'] = { network = { acept = {} } },
      ['"acme.>" is not a hostname'] = { network = { accept = { "acme.>" } } },
      ["NETWORK_HOSTNAME must be"] = { settings = { network_hostname = "a b" } },
      ["NETWORK_REGISTRY_URL must be too"] = { settings = { network_registry_url = "" } },
      ['NETWORK_CONTROL: there is no command "LOGTAIL"'] = { settings = { network_control = "LOGTAIL" } },
    }) do
      assert.matches(expected, tostring(select(2, pcall(rig.agent, rig, FRONT, options))), 1, true)
    end
  end)
end)
