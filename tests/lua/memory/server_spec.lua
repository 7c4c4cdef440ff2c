local folders = require("support.folders")
local hippo = require("hippodb_agent")
local key_file = require("hippodb_agent.hosts.memory_server.key_file")
local rig = require("support.memory")

describe("the memory server", function()
  local url

  local function send(method, path, options)
    options = options or {}
    options.url, options.method = url .. path, method
    options.headers, options.key = options.headers or { authorization = options.key and "Bearer " .. options.key }, nil
    local response = assert(hippo.http(options))
    return response.status, response:json() or response.body, response.body
  end

  after_each(rig.close_all)

  describe("without keys", function()
    before_each(function()
      url = rig.serve().url
      assert.equal(201, (send("POST", "/fabrics", { json = { name = "studio" } })))
    end)

    it("gives the three kinds of 404 that the Python client tells apart", function()
      local status, _, raw = send("POST", "/fabrics/other/ingest", { json = { concepts = { { label = "a" } } } })
      assert.equal(404, status)
      assert.matches("Fabric 'other' not found", raw, 1, true)
      assert.equal(1, #select(2, send("GET", "/fabrics")).fabrics)
      assert.is_string(select(2, send("GET", "/fabrics/studio/inspect/nothing")).error)
      assert.equal(
        "Endpoint POST /fabrics/studio/consolidate not found",
        (select(2, send("POST", "/fabrics/studio/consolidate")))
      )
    end)

    it("takes the rest of the path as a label, with + and a stray % as they are", function()
      send("POST", "/fabrics/studio/ingest", { json = { concepts = { { label = "C++/CLI 100%" } } } })
      assert.equal("C++/CLI 100%", select(2, send("GET", "/fabrics/studio/inspect/C++/CLI%20100%")).label)
    end)

    it("answers 400 to a bad body or fabric name", function()
      for _, body in ipairs({ "{", "[]", '{"concepts":7}', ("["):rep(100000) }) do
        assert.equal(400, (send("POST", "/fabrics/studio/ingest", { body = body })))
      end
      for _, name in ipairs({ "a%00b", "%2E%2E%2Fx", ("x"):rep(1000) }) do
        assert.equal(400, (send("GET", "/fabrics/" .. name .. "/stats")), name)
      end
      assert.equal(400, (send("POST", "/fabrics", { json = { name = 7 } })))
    end)

    it("refuses another site's Host and Origin", function()
      assert.equal(403, (send("GET", "/fabrics", { headers = { host = "rebound.example" } })))
      assert.equal(403, (send("DELETE", "/fabrics/studio", { headers = { origin = "https://other.example" } })))
      assert.equal(200, (send("GET", "/fabrics/studio/stats")))
    end)

    it("will not listen beyond loopback", function()
      local server, err = require("hippodb_agent.hosts.memory_server").listen({ store = {}, host = "0.0.0.0" })
      assert.same({ nil, "config" }, { server, err.code })
    end)
  end)

  describe("with keys", function()
    before_each(function()
      url = rig.serve({
        keys = {
          { key = "admin" },
          { key = "reader", scopes = { "fabric:read" } },
          { key = "writer", scopes = { "fabric:read", "fabric:write" } },
          { key = "tenant", fabrics = { "shop", "shop_*" }, max_fabrics = 2 },
          { key = "expired", expires = 1000 },
        },
      }).url
      send("POST", "/fabrics", { key = "admin", json = { name = "shopping" } })
    end)

    it("needs a valid key everywhere but on the probe", function()
      for key, problem in pairs({
        [false] = "missing_credential",
        wrong = "invalid_credential",
        expired = "invalid_credential",
      }) do
        for _, path in ipairs({ "/health", "/fabrics", "/nowhere" }) do
          local status, body = send("GET", path, { key = key or nil })
          assert.same({ 401, problem }, { status, body.error })
        end
      end
      assert.equal(200, (send("GET", "/admin/manager/health")))
    end)

    it("holds a key to its scopes, inside a batch too", function()
      local link, erase = { from = "a", to = "b" }, { op = "erase", args = { text = "a" } }
      assert.equal(200, (send("POST", "/fabrics/shopping/think", { key = "reader", json = { about = "a" } })))
      assert.equal(403, (send("POST", "/fabrics/shopping/link", { key = "reader", json = link })))
      assert.equal(200, (send("POST", "/fabrics/shopping/link", { key = "writer", json = link })))
      assert.equal(403, (send("DELETE", "/fabrics/shopping", { key = "writer" })))
      assert.equal(403, (send("POST", "/fabrics/shopping/erase", { key = "writer", json = erase.args })))
      assert.equal(403, (send("POST", "/fabrics/shopping/batch", { key = "writer", json = { calls = { erase } } })))
      assert.equal(2, select(2, send("GET", "/fabrics/shopping/stats", { key = "reader" })).concepts)
    end)

    it("shows a key only its own fabrics, and caps them even when they are made at once", function()
      assert.equal(403, (send("GET", "/fabrics/shopping/stats", { key = "tenant" })))
      assert.equal(403, (send("POST", "/fabrics", { key = "tenant", json = { name = "other" } })))
      local attempts, made = {}, 0
      for index = 1, 6 do
        attempts[index] = hippo.spawn(send, "POST", "/fabrics", { key = "tenant", json = { name = "shop_" .. index } })
      end
      for _, attempt in ipairs(attempts) do
        made = made + (attempt:wait() == 201 and 1 or 0)
      end
      local listed = select(2, send("GET", "/fabrics", { key = "tenant" })).fabrics
      assert.same({ 2, 2 }, { made, #listed })
      assert.equal(201, (send("POST", "/fabrics", { key = "tenant", json = { name = listed[1].name } })))
    end)
  end)

  describe("reading a key file", function()
    local function read(text) return key_file.read(folders.with({ ["keys.yaml"] = text }) .. "/keys.yaml") end

    it("takes it as an editor saved it", function()
      local keys =
        assert(read("\239\187\191- key: abcdefghijklmnop\r\n  scopes: [fabric:read]\r\n\r\n  expires: 2030-01-01\r\n"))
      assert.same({ { key = "abcdefghijklmnop", scopes = { "fabric:read" }, expires = 1893456000 } }, keys)
    end)

    it("names the line of a fault, and never the key", function()
      local faults = {
        ["- key: abcdefghijklmnop\n  scope: [fabric:read]\n"] = ':2: unknown field "scope"; did you mean "scopes"',
        ["- key: abcdefghijklmnop\n  scopes: [write]\n"] = ":2: a scope is one of",
        ["- scopes: []\n  key: abcdef\n"] = ":2: a key must have at least 16",
        [("- {key: abcdefghijklmnop, scopes: []}\n"):rep(2)] = ":2: this key is listed twice",
        ["- key: abcdefghijklmnop\n  scopes: []\n  fabrics:\n"] = ":3: fabrics is empty",
        ["# none yet\n"] = ":1: expected a list of keys",
      }
      for text, expected in pairs(faults) do
        local message = select(2, read(text)).message
        assert.matches("keys.yaml" .. expected, message, 1, true)
        assert.not_matches("abcdef", message)
      end
    end)
  end)

  it("runs as a command, and keeps what it stored when it is killed", function()
    local data = rig.on_disk().data_dir
    local argv = { os.getenv("HIPPO"), "memory", "serve", "--data", data, "--listen", "127.0.0.1:0" }
    local function start()
      local process =
        rig.own(assert(hippo.exec(argv, { stream = true, env = { HIPPODB_API_KEY = "from-the-environment" } })))
      url = assert(process:read_line(20000)):match("http://%S+")
      return process, rig.own(assert(hippo.memory({ url = url, api_key = "from-the-environment" })))
    end
    local process, client = start()
    assert.equal(401, (send("GET", "/health")))
    assert(client:learn("kiln", { facts = { state = "cooling" } }))
    process:kill("KILL")
    process:wait()
    process, client = start()
    assert.equal("cooling", client:inspect("kiln").facts.state)
    process:kill("TERM")
    assert.equal(0, process:wait(20000).code)
  end)
end)
