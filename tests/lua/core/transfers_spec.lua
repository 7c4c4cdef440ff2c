local api_mock = require("support.api_mock")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

describe("a transfer", function()
  it("inflates gzip that was not asked for, up to its limit", function()
    local body = '{"a":"' .. ("x"):rep(100000) .. '"}'
    local packed = assert(hippo.exec({ "gzip" }, { stdin = body })).stdout
    local server <close> = assert(require("hippodb_agent.serve.http").listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(_, response) response:send(200, packed, { ["content-encoding"] = "gzip" }) end,
    }))
    assert.equal(body, hippo.http(server.url).body)
    assert.equal("too_large", select(2, hippo.http({ url = server.url, max_bytes = 5000 })).code)
  end)

  it("trusts SSL_CERT_FILE unless TLS_CA_FILE is set, and names the setting when a certificate fails", function()
    local pem = folders.with({}) .. "/own.pem"
    local make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
      .. ' -addext subjectAltName=IP:127.0.0.1 -keyout "$0" -out "$0"'
    assert(hippo.exec({ "sh", "-c", make, pem }).ok)
    local server <close> =
      assert(hippo.exec({ "openssl", "s_server", "-www", "-accept", "127.0.0.1:0", "-cert", pem }, { stream = true }))
    local port
    repeat
      port = assert(server:read_line(20000)):match("^ACCEPT .*:(%d+)")
    until port
    local role = [[return hippo.agent({ name = "a", backends = { b = "https://127.0.0.1:%s" },
      tools = { { name = "t", run = function(_, ctx) return ctx.api:get("/") end } } })]]
    local function call(dotenv)
      local agent <close> = api_mock.open(folders.with({ ["agent.lua"] = role:format(port), [".env"] = dotenv }))
      return hippo.json.encode(agent.run("t", {}).result)
    end
    assert.matches("unknown authority; TLS_CA_FILE", call(""))
    assert.matches("s_server", call("SSL_CERT_FILE=" .. pem))
    assert.matches("cannot be read; check TLS_CA_FILE", call("TLS_CA_FILE=none.pem\nSSL_CERT_FILE=" .. pem))

    local function get() return assert(hippo.http("https://127.0.0.1:" .. port)).status end
    local tools = { hippo.tool({ name = "t", run = function() return { get(), hippo.spawn(get):wait() } end }) }
    local trusting <close> = require("support.agents").open({ tools = tools }, {}, { tls_ca_file = pem })
    local other <close> = require("support.agents").open({ tools = tools }, {})
    assert.same({ 200, 200 }, trusting:call("t"))
    assert.matches("unknown authority", select(2, other:call("t")).message)

    -- Where a process may have mounts of its own, a folder stands in for the system's: with hashed names, and without.
    if not (hippo.exec({ "unshare", "-rm", "true" }) or {}).ok then return end
    local fetch = ('print(assert(require("hippodb_agent").http("https://127.0.0.1:%s")).status)'):format(port)
    for _, fill in ipairs({ "own.pem && openssl rehash .", "ca-certificates.crt" }) do
      local folder = folders.with({ ["fetch.lua"] = fetch })
      local script = ('cd "$0" && cp "$1" %s && mount --bind . /etc/ssl/certs && "$2" lua fetch.lua'):format(fill)
      local command = assert(require("hippodb_agent.core.fs").realpath(os.getenv("HIPPO")))
      local ran = hippo.exec({ "unshare", "-rm", "sh", "-c", script, folder, pem, command })
      assert.equal("200\n", ran.stdout, ran.stderr)
    end
  end)
end)
