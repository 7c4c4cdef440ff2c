local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local network = require("support.network")
local wait_until = require("support.processes").wait_until

local FRONT, BILLING = "acme.support.front", "acme.billing.refunds"

local function ask(agent, timeout_s)
  return agent:call("network_send", { to = BILLING, intent = "x", wait = true, timeout_s = timeout_s })
end

local function statuses(agent)
  local seen = {}
  for i, event in ipairs(agent.events) do
    seen[i] = event.status
  end
  return table.concat(seen, " ")
end

describe("an agent whose network fails", function()
  it("reports the outage, fails the request in flight by its deadline, and registers and answers again", function()
    local rig <close> = network.start()
    local front = rig:agent(FRONT)
    local billing = rig:agent(BILLING, {
      network = { accept = { FRONT } },
      model = function(_, number) return { text = "Here", delay_ms = number == 1 and 60000 or nil } end,
    })
    local in_flight = hippo.spawn(ask, front, 1)
    wait_until(function() return billing.asks[1] end)
    rig.nats:kill()
    rig.server:close()
    local _, err = in_flight:wait()
    assert.is_true(err.code == "timeout" or err.code == "connection", err.message)
    assert.equal("offline", statuses(front))
    assert.matches("lost the connection to NETWORK_NATS_URL", front.events[1].error.message)

    rig.nats:start()
    rig:serve() -- with an empty registry
    wait_until(function() return statuses(front) == "offline online" and statuses(billing) == "offline online" end)
    assert.same({ BILLING, FRONT }, rig:discover())
    assert.equal("Here", ask(front).reply.text)
    assert.equal(2, #billing.heard)
  end)

  it("comes back after the server has dropped it as a slow consumer", function()
    local rig <close> = network.start({ config = 'max_pending: 1MB\nwrite_deadline: "50ms"' })
    local folder = folders.with({
      ["agent.lua"] = 'return { name = "slow", builtins = {} }',
      ["run.lua"] = [[
      local hippo = require("hippodb_agent")
      local folder, settings = ...
      local _ = hippo.open(folder, { settings = hippo.json.decode(settings), on_event = function(event)
        io.stdout:write(event.status or "", "\n"):flush()
      end })
      io.stdout:write("ready\n"):flush()
      hippo.sleep(600000)
    ]],
    })
    local argv = { os.getenv("HIPPO"), "lua", folder .. "/run.lua", folder, hippo.json.encode(rig:settings(BILLING)) }
    local slow <close> = assert(hippo.exec(argv, { stream = true }))
    assert.equal("ready", slow:read_line(20000))
    slow:kill("STOP")
    local client, inbox = rig:client(), "agents." .. BILLING .. ".inbox"
    wait_until(function() return select(2, client:request(inbox, ("x"):rep(900000), 5)).code == "no_responders" end)
    slow:kill("CONT")
    assert.same({ "offline", "online" }, { slow:read_line(20000), (slow:read_line(20000)) })
    assert.equal(BILLING, rig:control(BILLING, { command = "STATUS" }).hostname)
  end)

  it("does not start without it in required mode, and says why", function()
    local rig <close> = network.start({ grants = { [FRONT] = { secret = "another" } } })
    local function failure() return tostring(select(2, pcall(rig.agent, rig, FRONT))) end
    assert.matches("answered 403.*check NETWORK_HOSTNAME and NETWORK_SECRET", failure())
    rig.server:close()
    assert.matches("cannot reach NETWORK_REGISTRY_URL", failure())
    rig.nats:kill()
    assert.matches("cannot connect to NETWORK_NATS_URL.*NETWORK_MODE=optional", failure())
  end)

  it("runs alone in optional mode, joins late, and then hears each message once", function()
    local rig <close> = network.start()
    rig.server:close()
    rig.nats:kill()
    local billing = rig:agent(
      BILLING,
      { model = { "Alone", "Joined" }, network = { accept = { "*" } }, settings = { network_mode = "optional" } }
    )
    assert.equal("Alone", billing:chat("Hello").text)
    rig.nats:start()
    rig:serve()
    wait_until(function() return statuses(billing) == "offline online" end)
    assert.equal("Joined", ask(rig:agent(FRONT)).reply.text)
    assert.same({}, rig:control(BILLING, { command = "TOOLS_SYNC", allocated_tools = hippo.array() }).added)
    assert.equal(1, #billing.heard)
  end)

  it("registers again with a registry that has forgotten it", function()
    local rig <close> = network.start()
    local heartbeats = nats.listen(rig:client(), "network.heartbeat." .. FRONT)
    rig:agent(FRONT, { settings = { network_heartbeat_interval = 0.05 } })
    assert.matches("%.%d%d%d%d%d%d%+00:00$", wait_until(function() return heartbeats[2] end).timestamp)
    rig.server:close()
    rig:serve()
    wait_until(function() return rig:discover()[1] == FRONT end)
  end)

  it("keeps its connection, Hub tools and running requests through a reload", function()
    local hub =
      folders.with({ ["crm.lua"] = 'return hippo.tool({ name = "crm_get", run = function() return "x" end })' })
    local rig <close> = network.start({ hub = hub })
    local role = [[return { name = "billing", builtins = {}, network = { capabilities = { %q },
      on_message = function(envelope) hippo.sleep(envelope.payload.ms or 0) return { version = %q } end } }]]
    local folder, heard = folders.with({ ["agent.lua"] = role:format("old", "old") }), false
    local billing =
      rig:own(hippo.open(folder, { settings = rig:settings(BILLING), on_event = function() heard = true end }))
    local front, client = rig:agent(FRONT), rig:client()
    local inboxes = {}
    client:subscribe(
      "network.outbox." .. BILLING,
      function(message) table.insert(inboxes, message.reply:match(".*%.")) end
    )
    assert(client:flush())
    local running = hippo.spawn(
      front.call,
      front,
      "network_send",
      { to = BILLING, intent = "x", wait = true, payload = { ms = 300 } }
    )
    wait_until(function() return heard end)
    assert(require("hippodb_agent.core.fs").write_private(folder .. "/agent.lua", role:format("new", "new")))
    assert(billing:reload())
    assert.equal("new", ask(front).reply.version)
    assert.equal("old", running:wait().reply.version)
    assert.same({ BILLING }, rig:discover("?capability=new"))
    assert.same({ result = "x" }, billing:call("crm_get"))
    assert.equal(inboxes[1], wait_until(function() return inboxes[2] end))
    billing:close()
    assert.same({ FRONT }, rig:discover())
  end)
end)
