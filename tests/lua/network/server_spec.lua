local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local network = require("support.network")
local wait_until = require("support.processes").wait_until

local DESK, BILLING, GUEST = "acme.support.desk", "acme.billing.refunds", "acme.guest.sdk"

local function grants(more)
  local all = { [GUEST] = { secret = "s" } }
  for _, hostname in ipairs({ DESK, BILLING }) do
    all[hostname] = { secret = "secret of " .. hostname, sends_to = more and more[hostname] }
  end
  return all
end

local function serve(...) return hippo.exec({ os.getenv("HIPPO"), "network", "serve", ... }) end

describe("the registry", function()
  it("admits only a listed hostname with its secret", function()
    local rig <close> = network.start({ grants = grants() })
    assert.same({ 403, 403, 400, 201, 201 }, {
      rig:register("acme.other", "s").status,
      rig:register(GUEST, "t").status,
      rig:register("a.*", "s").status,
      rig:register(GUEST, "s").status,
      rig:register(GUEST, "s").status,
    })
    assert.equal(400, hippo.http({ url = rig.server.url .. "/agents/register", body = "{" }).status)
    assert.equal(
      403,
      hippo.http({ url = rig.server.url .. "/agents/discover", headers = { origin = "http://x.test" } }).status
    )
    assert.not_matches("null", hippo.http(rig.server.url .. "/agents/discover").body)
  end)

  it("without a list, keeps a hostname for the secret that took it", function()
    local rig <close> = network.start()
    assert.same({ 201, 403 }, { rig:register(GUEST, "s").status, rig:register(GUEST, "t").status })
    hippo.http({ method = "DELETE", url = rig.server.url .. "/agents/" .. GUEST })
    assert.equal(403, rig:register(GUEST, "t").status)
  end)

  it("lets no stranger remove an agent", function()
    local rig <close> = network.start({ grants = grants() })
    rig:agent(DESK)
    rig:register(GUEST)
    for _, hostname in ipairs({ DESK, GUEST }) do
      hippo.http({ method = "DELETE", url = rig.server.url .. "/agents/" .. hostname })
    end
    assert.same({ DESK }, rig:discover())
    assert(rig:client():ask("network.heartbeat." .. GUEST, {}, 10000).registered)
    assert.same({ GUEST, DESK }, rig:discover())
  end)

  it("stops listing an agent whose heartbeats have stopped", function()
    local rig <close> = network.start()
    hippo.http({
      url = rig.server.url .. "/agents/register",
      json = { hostname = GUEST, secret = "s" },
      headers = { ["hippo-heartbeat-interval"] = "0.05" },
    })
    assert.same({ GUEST }, rig:discover())
    wait_until(function() return #rig:discover() == 0 end)
  end)

  it("remembers its agents through a restart, unless their secret has changed", function()
    local rig <close> = network.start({ grants = grants(), state_path = folders.with() .. "/registry.json" })
    rig:register(GUEST, "s", { "greet" })
    rig:register(DESK, "secret of " .. DESK)
    assert.not_matches("secret of", files.read(rig.options.state_path))
    rig.server:close()
    rig.options.grants[DESK].secret = "new"
    rig:serve()
    assert.same({ { GUEST }, { GUEST } }, { rig:discover(), rig:discover("?capability=greet") })
  end)
end)

describe("the router", function()
  it("holds each agent to sends_to, but lets it answer a request once", function()
    local rig <close> = network.start({ grants = grants({ [DESK] = { "acme.billing.*" }, [BILLING] = {} }) })
    local desk, billing = rig:agent(DESK), rig:agent(BILLING, { network = { accept = { DESK } }, model = { "Yes" } })
    local answer = assert(desk:call("network_send", { to = BILLING, intent = "x", wait = true }))
    for _, message in ipairs({ { type = "NOTIFY" }, { type = "RESPONSE", correlation_id = answer.message_id } }) do
      message.to, message.intent = DESK, "x"
      assert.equal("forbidden", select(2, billing:call("network_send", message)).code)
    end
  end)

  it("with the example's NATS permissions, lets no agent speak or listen as another", function()
    local config = files.read("examples/network/nats.conf"):gsub("listen: %S+", ""):gsub("%$[%u_]+", "pw")
    local rig <close> = network.start({ grants = grants(), config = config })
    local billing = rig:agent(BILLING)
    local desk = rig:agent(DESK)
    assert.equal("sent", billing:call("network_send", { to = DESK, type = "NOTIFY", intent = "honest" }).status)
    local client = rig:client(DESK)
    local forged = { from = BILLING, to = BILLING, type = "NOTIFY", intent = "forged" }
    assert.equal("forbidden", client:ask("network.outbox." .. DESK, forged, 10000).error)
    for _, subject in ipairs({
      "network.outbox",
      "network.outbox." .. BILLING,
      "agents." .. BILLING .. ".inbox",
      "network.control." .. BILLING,
      "enterprise.invoke.ledger_refund." .. BILLING,
    }) do
      assert.equal("forbidden", select(2, client:ask(subject, forged, 10000)).code)
    end
    client:subscribe("agents." .. BILLING .. ".inbox", error)
    wait_until(function() return client.warnings[#client.warnings]:find("Violation for Subscription") end)

    -- Nor can it have the router answer in its place.
    local commands = nats.listen(rig:client(), "network.control." .. BILLING)
    client:publish("network.outbox." .. DESK, "{}", "network.control." .. BILLING)
    assert(client:ask("network.outbox." .. DESK, {}, 10000))
    rig:control(BILLING, { command = "STATUS" })
    assert.same({ command = "STATUS" }, wait_until(function() return commands[1] end))
    assert.same({ 0, 1 }, { #billing.heard, #desk.heard })
  end)
end)

describe("hippo network serve", function()
  it("runs the example, in which one agent finds another and delegates", function()
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", "examples/network/demo.lua" })
    assert.equal("", result.stderr)
    assert.matches("billing gets a DELEGATE.*desk: Billing says: Order 1042 is refunded, as R%-1%.", result.stdout)
  end)

  it("names what is wrong with its files and options", function()
    local server <close> = nats.start()
    local folder = folders.with({
      ["unset.lua"] = 'return { agents = { a = { secret = "${NO_SUCH}" } } }',
      ["typo.lua"] = 'return { agents = { a = { secret = "s", send_to = {} } } }',
      ["list.lua"] = 'return { agents = { "a" } }',
      ["broken.lua"] = "\nreturn {",
      ["hub/bad.lua"] = '\nreturn hippo.tool({ name = "x" })',
    })
    for expected, argv in pairs({
      ['unset.lua: agent "a": NO_SUCH is not set'] = { folder .. "/unset.lua" },
      ['did you mean "sends_to"'] = { folder .. "/typo.lua" },
      ['the key "1" must be a hostname'] = { folder .. "/list.lua" },
      ["broken.lua:2:"] = { folder .. "/broken.lua" },
      ["bad.lua:"] = { "--hub", folder .. "/hub", "--nats", server.url },
      ["NETWORK_NATS_URL is not set"] = {},
      ["give a file that lists the agents"] = { "--listen", "0.0.0.0:0" },
    }) do
      local result = serve(table.unpack(argv))
      assert.equal(1, result.code)
      assert.matches(expected, result.stderr, 1, true)
    end
  end)
end)
