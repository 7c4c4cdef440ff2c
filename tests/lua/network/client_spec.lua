local Client = require("hippodb_agent.features.network.client")
local address = require("hippodb_agent.features.network.address")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local function echo(client)
  client:subscribe("echo", function(message) client:publish(message.reply, message.data) end)
  assert(client:flush())
end

local function attempt(url, more)
  local client <close> = Client.open({ address = nats.address(url, more), name = "test", warn = function() end })
  return client:connected()
end

describe("the NATS client", function()
  it("carries any bytes there and back, in order", function()
    local server <close> = nats.start()
    local client <close> = nats.client(server.url)
    echo(client)
    local bytes = "\0\r\nPUB x 1\r\n\255" .. ("x"):rep(900000)
    assert.is_true(bytes == client:request("echo", bytes, 10000))
    local heard = nats.listen(client, "count.*")
    for n = 1, 500 do
      client:publish("count." .. n % 3, tostring(n))
    end
    wait_until(function() return #heard == 500 end)
    for n = 1, 500 do
      assert.equal(n, heard[n])
    end
  end)

  it("says at once when nobody listens, or a message is too large", function()
    local server <close> = nats.start({ config = "max_payload: 4096" })
    local client <close> = nats.client(server.url)
    for code, data in pairs({ no_responders = "", too_large = ("x"):rep(5000) }) do
      local _, err = client:request("nobody", data, 60000)
      assert.same({ code, true }, { err.code, err.unsent })
    end
    assert.error_matches(function() client:publish("a 0\r\n\r\nPUB b", "") end, "is not a NATS subject")
  end)

  it("notices a server that has gone silent, and comes back with its subscriptions", function()
    local server <close> = nats.start()
    local statuses, where = {}, nats.address(server.url)
    where.ping_ms = 100
    local client <close> = Client.open({
      address = where,
      name = "test",
      warn = error,
      on_status = function(err) table.insert(statuses, err and err.message or "up") end,
    })
    assert(client:connected())
    echo(client)
    server.process:kill("STOP")
    local lost
    repeat -- the server may answer once more before the signal reaches it
      lost = select(2, client:request("echo", "lost", 60000))
    until lost
    assert.equal("connection", lost.code)
    assert.matches("lost the connection to NETWORK_NATS_URL.*Stale", statuses[2])
    assert.equal("offline", select(2, client:publish("echo", "")).code)
    server.process:kill("CONT")
    wait_until(function() return client:request("echo", "back", 1000) == "back" end)
  end)

  it("writes what was published just before it closed", function()
    local server <close> = nats.start()
    local listener <close> = nats.client(server.url)
    local heard, client = nats.listen(listener, "last"), nats.client(server.url)
    client:publish("last", "1")
    client:close()
    wait_until(function() return heard[1] == 1 end)
  end)

  it("logs in with a password, and never shows it", function()
    local server <close> = nats.start({ config = 'authorization { user: ann, password: "right" }' })
    assert.is_true(attempt((server.url:gsub("//", "//ann:right@"))))
    local _, err = attempt((server.url:gsub("//", "//ann:hunter2@")))
    assert.equal("auth", err.code)
    assert.not_matches("hunter2", err.message)
  end)

  it("logs in with a credentials file", function()
    local operator = require("support.nats_operator").new()
    local server <close> = nats.start({ config = operator.config })
    assert.is_true(attempt(server.url, { credentials_file = operator.credentials_file }))
    local stranger = require("support.nats_operator").new().credentials_file
    assert.equal("auth", select(2, attempt(server.url, { credentials_file = stranger })).code)
  end)

  it("checks the server's certificate and name, and shows its own", function()
    local folder = folders.with()
    local function certify(name)
      assert(hippo.exec({
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=" .. name,
        "-addext",
        "subjectAltName=DNS:" .. name,
        "-keyout",
        name .. ".key",
        "-out",
        name .. ".pem",
      }, { cwd = folder }).ok)
      return folder .. "/" .. name .. ".pem", folder .. "/" .. name .. ".key"
    end
    local certificate, key = certify("localhost")
    local own_certificate, own_key = certify("agent")
    local config = "tls { cert_file: %q, key_file: %q, ca_file: %q, verify: true }"
    local server <close> = nats.start({ config = config:format(certificate, key, own_certificate) })
    local url = "tls://localhost:" .. server.port
    local good = { ca_file = certificate, certificate_file = own_certificate, key_file = own_key }
    assert.is_true(attempt(url, good))
    assert.matches("mismatch", select(2, attempt("tls://127.0.0.1:" .. server.port, good)).message)
    assert.matches(
      "self.signed",
      select(2, attempt(url, { certificate_file = own_certificate, key_file = own_key })).message
    )
    assert.is_nil(attempt(url, { ca_file = certificate }))

    local plain <close> = nats.start()
    assert.is_nil(attempt("tls://127.0.0.1:" .. plain.port))
  end)

  it("names the setting that is wrong", function()
    for expected, settings in pairs({
      ["NETWORK_NATS_URL is not set"] = {},
      ["NETWORK_NATS_URL must hold URLs"] = { network_nats_url = "http://host:4222" },
      ["NETWORK_NATS_CA_FILE is wrong"] = { network_nats_url = "host", network_nats_ca_file = "/no/such.pem" },
    }) do
      assert.matches(expected, select(2, address.from_settings(settings, "network_nats")).message, 1, true)
    end
  end)

  it("is not loaded by an agent without a network", function()
    local script = folders.with({
      ["probe.lua"] = [[
      local function read(name) return io.open("/proc/self/" .. name):read("a") end
      local agent = require("hippodb_agent.testing").open({ name = "alone" }, { model = { "Hi" } })
      assert(agent:chat("Hello").status == "completed")
      print(read("maps"):find("libnats") ~= nil)
      assert(require("hippodb_agent.core.nats").open({ servers = ... }):next() == "connected")
      print(read("maps"):find("libnats") ~= nil)
    ]],
    })
    local server <close> = nats.start()
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", files.join(script, "probe.lua"), server.url })
    assert.same({ "false\ntrue\n", "" }, { result.stdout, result.stderr })
  end)
end)
