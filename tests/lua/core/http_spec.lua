local hippo = require("hippodb_agent")
local listen = require("hippodb_agent.serve.http").listen

local function serve(handler) return assert(listen({ host = "127.0.0.1", port = 0, handler = handler })) end

describe("hippo.http", function()
  it("sends JSON, and gives any status as a response", function()
    local server <close> = serve(
      function(request, response)
        response:json(418, { method = request.method, type = request.headers["content-type"], got = request:json() })
      end
    )
    local response = hippo.http({ url = server.url, json = { a = 1 } })
    assert.equal(418, response.status)
    assert.same({ method = "POST", type = "application/json", got = { a = 1 } }, response:json())
  end)

  it("sends an escaped dot in a path as it is written", function()
    local paths = {}
    local server <close> = serve(function(request, response)
      paths[#paths + 1] = request.path
      response:send(200, "")
    end)
    assert(hippo.http(server.url .. "/a/b/%2E%2E/c"))
    assert(hippo.http(server.url .. "/a/b/../c"))
    assert.same({ "/a/b/%2E%2E/c", "/a/c" }, paths)
  end)

  it("reuses its connection, and follows no redirect", function()
    local requests = 0
    local server <close> = serve(function(_, response)
      requests = requests + 1
      response:send(302, "", { location = "/elsewhere" })
    end)
    for _ = 1, 3 do
      assert.equal("/elsewhere", hippo.http(server.url).headers.location)
    end
    assert.equal(3, requests)
    assert.equal(1, (server:load()))
  end)

  it("reads many long streams at once, whole, while some are dropped", function()
    local server <close> = serve(function(_, response)
      response:start(200, {})
      for piece = 1, 30 do
        response:write(piece .. " ")
        hippo.sleep(1)
      end
    end)
    local readers = {}
    for n = 1, 60 do
      readers[n] = hippo.spawn(function()
        local response <close> = assert(hippo.http({ url = server.url, stream = true }))
        local text = ""
        for bytes in response.read, response do
          text = text .. bytes
          if n % 3 == 0 and text:find("15") then break end
        end
        return text
      end)
    end
    for n, reader in ipairs(readers) do
      assert.matches(n % 3 == 0 and "^1 2 .* 15 " or "^1 2 .* 30 $", reader:wait())
      if n % 3 ~= 0 then assert.equal(81, #reader:wait()) end
    end
  end)

  it("streams, and closes the connection when its task is cancelled", function()
    local left
    local server <close> = serve(function(_, response)
      response:start(200, {})
      response:write("first")
      left = response:wait_closed(20000)
    end)
    local got
    local reader = hippo.spawn(function()
      local response <close> = assert(hippo.http({ url = server.url, stream = true }))
      got = response:read()
      response:read()
    end)
    require("support.processes").wait_until(function() return got end)
    reader:cancel()
    require("support.processes").wait_until(function() return left end)
    assert.equal("first", got)
  end)

  it("has limits of time and size, and never repeats the URL's secrets", function()
    local server <close> = serve(function(request, response)
      if request.path == "/big" then return response:send(200, ("x"):rep(5000)) end
      response:wait_closed(20000)
    end)
    local _, err = hippo.http({ url = server.url:gsub("//", "//me:hunter2@") .. "/slow?key=hunter2", timeout_ms = 30 })
    assert.equal("timeout", err.code)
    assert.not_matches("hunter2", err.message)
    assert.equal("too_large", select(2, hippo.http({ url = server.url .. "/big", max_bytes = 1000 })).code)
  end)

  it("refuses other schemes and header injection", function()
    local server <close> = serve(function(_, response) response:send(200, "") end)
    assert.matches("http://", select(2, hippo.http("file:///dev/null")).message)
    assert.matches("line break", select(2, hippo.http({ url = server.url, headers = { a = "1\r\nb: 2" } })).message)
    assert.error_matches(function() hippo.http({ url = server.url, header = {} }) end, 'did you mean "headers"')
  end)

  it("ignores a proxy in the environment", function()
    local proxied = false
    local proxy <close> = serve(function(_, response)
      proxied = true
      response:send(200, "proxy")
    end)
    local server <close> = serve(function(_, response) response:send(200, "direct") end)
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", "-", server.url }, {
      stdin = "io.write(hippo.http(arg[1]).body)",
      env = { http_proxy = proxy.url, ALL_PROXY = proxy.url },
    })
    assert.equal("direct", result.stdout)
    assert.is_false(proxied)
  end)

  it("checks certificates", function()
    local pem = require("support.folders").with({}) .. "/server.pem"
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
      "/CN=test",
      "-addext",
      "subjectAltName=IP:127.0.0.1",
      "-keyout",
      pem,
      "-out",
      pem,
    }).ok)
    local server <close> =
      assert(hippo.exec({ "openssl", "s_server", "-www", "-accept", "127.0.0.1:0", "-cert", pem }, { stream = true }))
    local port
    repeat
      port = assert(server:read_line(20000)):match("^ACCEPT .*:(%d+)")
    until port
    local url = "https://127.0.0.1:" .. port
    assert.matches("certificate", select(2, hippo.http(url)).message)
    assert.equal(200, hippo.http({ url = url, ca_file = pem }).status)
    -- The parsed bundle is kept, but for its file only.
    assert.matches("certificate", select(2, hippo.http(url)).message)
  end)
end)

describe("a backend", function()
  local function open(backends, run, effect)
    local tool = hippo.tool({ name = "t", effect = effect, run = run })
    local settings = { data_dir = require("support.folders").with() }
    local role = hippo.agent({ name = "test", backends = backends, tools = { tool }, settings = settings })
    return hippo.open(role, { use_environment = false, variables = { TOKEN = "s3cret-token" } })
  end

  it("gets its own credentials and no other's", function()
    local server <close> = serve(
      function(request, response)
        response:json(200, { auth = (request.headers.authorization or "none"):upper(), target = request.target })
      end
    )
    local backends = { a = { url = server.url .. "/a/", bearer = "${TOKEN}" }, b = { url = server.url .. "/b" } }
    local agent <close> = open(
      backends,
      function(_, ctx)
        return { ctx.apis.a:get("/x/{id}", { path = { id = "a b/c" } }), (ctx.apis.b:get("/y", { query = { n = 1 } })) }
      end
    )
    assert.same({
      { auth = "BEARER S3CRET-TOKEN", target = "/a/x/a%20b%2Fc" },
      { auth = "NONE", target = "/b/y?n=1" },
    }, agent:call("t"))
  end)

  it("cannot hand its credentials back, raw or escaped", function()
    local server <close> = serve(
      function(_, response) response:send(401, '{"bad":"abc\\/def+1"}', { ["x-seen"] = "abc/def+1" }) end
    )
    local agent <close> = open({ a = { url = server.url, bearer = "abc/def+1" } }, function(_, ctx)
      local response = ctx.api:get("/", { raw = true })
      return { response.body, response.headers["x-seen"], select(2, ctx.api:get("/")).body }
    end)
    assert.same({ '{"bad":"***"}', "***", '{"bad":"***"}' }, agent:call("t"))
  end)

  it("is never guessed among several", function()
    local agent <close> = open(
      { a = { url = "${A}" }, b = { url = "${B}" } },
      function(_, ctx) return ctx.api:get("/") end
    )
    assert.matches("several backends", select(2, agent:call("t")).message)
  end)

  it("names an unset variable when it is used", function()
    local agent <close> = open({ shop = { url = "${SHOP_URL}" } }, function(_, ctx) return ctx.api:get("/") end)
    assert.matches('backend "shop": SHOP_URL is not set', select(2, agent:call("t")).message)
  end)

  it("passes on its error text, without its key", function()
    local server <close> = serve(
      function(request, response) response:send(403, "refused " .. request.headers.authorization) end
    )
    local agent <close> = open(
      { shop = { url = server.url, bearer = "${TOKEN}" } },
      function(_, ctx) return ctx.api:get("/") end
    )
    assert.equal("The backend shop answered HTTP 403: refused Bearer ***", select(2, agent:call("t")).message)
  end)

  it("sends null in a PATCH", function()
    local server <close> = serve(function(request, response) response:send(200, "got " .. request.body) end)
    local agent <close> = open(
      { shop = server.url },
      function(_, ctx) return ctx.api:patch("/", { json = { note = hippo.null } }) end
    )
    assert.equal('got {"note":null}', agent:call("t"))
  end)

  for failure, misbehave in pairs({
    ["drops a reused connection"] = function(response) response:abort() end,
    ["outlasts the time limit"] = function(response) response:wait_closed(20000) end,
  }) do
    it("sees a write exactly once when it " .. failure, function()
      local posts = 0
      local server <close> = serve(function(request, response)
        if request.method == "GET" then return response:json(200, {}) end
        posts = posts + 1
        misbehave(response)
      end)
      local agent <close> = open({ shop = server.url }, function(_, ctx)
        assert(ctx.api:get("/"))
        return ctx.api:post("/orders", { json = {}, timeout_ms = 500 })
      end)
      assert.matches("may have happened", select(2, agent:call("t")).message)
      assert.equal(1, posts)
    end)
  end

  it("is asked again by a tool that is safe to repeat", function()
    local posts = 0
    local server <close> = serve(function(_, response)
      posts = posts + 1
      if posts == 1 then return response:abort() end
      response:json(200, { attempt = posts })
    end)
    local agent <close> = open(
      { shop = server.url },
      function(_, ctx) return ctx.api:post("/", { json = {} }) end,
      "idempotent"
    )
    assert.same({ attempt = 2 }, agent:call("t"))
  end)

  it("says that nothing was sent when it is down", function()
    local server = serve(function() end)
    server:close()
    local agent <close> = open({ shop = server.url }, function(_, ctx) return ctx.api:post("/", { json = {} }) end)
    assert.matches(
      "cannot connect to 127.0.0.1:%d+: connection refused. The request was not sent",
      select(2, agent:call("t")).message
    )
  end)
end)
