local api_mock = require("support.api_mock")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

describe("the certificates to trust", function()
  local dir, server, port

  -- Two authorities, "own" for the server and "other". Each has a folder of hashed names and a large bundle.
  setup(function()
    dir = folders.with({})
    local make = [[cd "$0" && for name in own other; do
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
        -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.pem &&
      mkdir $name && cp $name.pem $name && openssl rehash $name || exit 1
    done
    for i in $(seq 40); do cat other.pem; done >large-other.pem
    cat large-other.pem own.pem >large-own.pem
    tr A-Z a-z <large-own.pem >large-broken.pem]]
    assert(hippo.exec({ "sh", "-c", make, dir }).ok)
    local serve = "exec openssl s_server -www -accept 127.0.0.1:0 -cert $0/own.pem -key $0/own.key"
    server = assert(hippo.exec({ "sh", "-c", serve, dir }, { stream = true }))
    repeat
      port = assert(server:read_line(20000)):match("^ACCEPT .*:(%d+)")
    until port
  end)

  teardown(function() local _ <close> = server end)

  local function get(name)
    local response, err = hippo.http({ url = "https://127.0.0.1:" .. port, ca_file = dir .. "/" .. name })
    return response and response.status or err.message
  end

  it("may be a large bundle, which requests wait for together, and which gives others no trust", function()
    local first, second = hippo.spawn(get, "large-own.pem"), hippo.spawn(get, "large-own.pem")
    assert.same({ 200, 200 }, { first:wait(), (second:wait()) })
    assert.matches("unknown authority", get("large-other.pem"))
    assert.equal(200, get("large-own.pem"))
  end)

  it("says when a large bundle cannot be read, and reads it again once it is mended", function()
    assert.matches("cannot be read; check TLS_CA_FILE", get("large-broken.pem"))
    assert(hippo.exec({ "cp", dir .. "/large-own.pem", dir .. "/large-broken.pem" }).ok)
    assert.equal(200, get("large-broken.pem"))
  end)

  it("lets a request be cancelled while its bundle is read", function()
    local cancelled = hippo.spawn(get, "./large-own.pem")
    hippo.sleep(0)
    cancelled:cancel()
    assert.equal(200, get("./large-own.pem"))
  end)

  it("do not vouch for an HTTPS proxy", function()
    local address = "https://127.0.0.1:" .. port
    local _, err = hippo.http({ url = address, proxy = address, ca_file = dir .. "/large-own.pem" })
    assert.matches("unknown authority", err.message)
  end)

  it("vouch for a server that no_proxy takes past an HTTPS proxy", function()
    local address = "https://127.0.0.1:" .. port
    local script = [[local response, err = require("hippodb_agent").http({ url = %q, proxy = %q, ca_file = %q })
      io.write(response and response.status or err.message)]]
    local folder = folders.with({ ["get.lua"] = script:format(address, address, dir .. "/large-own.pem") })
    local run = hippo.exec({ "env", "no_proxy=127.0.0.1", os.getenv("HIPPO"), "lua", folder .. "/get.lua" })
    assert.equal("200", run.stdout)
  end)

  it("may be a folder", function()
    assert.equal(200, get("own"))
    assert.matches("unknown authority", get("other"))
  end)

  it("are those of SSL_CERT_DIR, alone or with SSL_CERT_FILE", function()
    local role = [[return hippo.agent({ name = "a", backends = { b = "https://127.0.0.1:%s" },
      tools = { { name = "t", run = function(_, ctx) return ctx.api:get("/") end } } })]]
    local function call(dotenv)
      local files = { ["agent.lua"] = role:format(port), [".env"] = dotenv:gsub("@", dir .. "/") }
      local agent <close> = api_mock.open(folders.with(files))
      return hippo.json.encode(agent.run("t", {}).result)
    end
    assert.matches("s_server", call("SSL_CERT_DIR=@own"))
    assert.matches("s_server", call("SSL_CERT_DIR=@gone:@other:@own"))
    assert.matches("unknown authority", call("SSL_CERT_DIR=@gone")) -- the system's are still read
    assert.matches("s_server", call("SSL_CERT_FILE=@other.pem\nSSL_CERT_DIR=@own"))
    assert.matches("s_server", call("SSL_CERT_FILE=@large-other.pem\nSSL_CERT_DIR=@own"))
    assert.matches("s_server", call("SSL_CERT_FILE=@large-own.pem\nSSL_CERT_DIR=@other"))
    assert.matches("unknown authority", call("SSL_CERT_FILE=@large-other.pem\nSSL_CERT_DIR=@other"))
  end)
end)
