local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local wait_until = require("support.processes").wait_until

describe("the remote memory client", function()
  local server, client, requests, answer

  local function handler(request, response)
    requests[#requests + 1] = request
    answer(request, response)
  end

  local function connect(options)
    if client then client:close() end
    options.url, options.fabric, options.create = options.url or server.url, "shop", options.create or false
    client = assert(hippo.memory(options))
  end

  local function always(status, body)
    answer = function(_, response) response:send(status, body) end
  end

  local function failure(op, args)
    local reply, err = client:call(op, args)
    assert.is_nil(reply)
    return err
  end

  local function lines()
    local seen = {}
    for index, request in ipairs(requests) do
      seen[index] = request.method .. " " .. request.target
    end
    return seen
  end

  before_each(function()
    requests, client = {}, nil
    server = assert(http.listen({ handler = handler }))
    always(200, "{}")
    connect({})
  end)

  after_each(function()
    client:close()
    server:close()
  end)

  it("sends a key only when it has one", function()
    assert(client:call("stats"))
    connect({ api_key = "hdb_test_key", url = server.url .. "/prefix//" })
    assert(client:call("stats"))
    assert.is_nil(requests[1].headers.authorization)
    assert.equal("Bearer hdb_test_key", requests[2].headers.authorization)
    assert.equal("/prefix/fabrics/shop/stats", requests[2].target)
  end)

  it("refuses a URL that is not HTTP, and a key that would break a header", function()
    assert.equal("config", select(2, hippo.memory({ url = "localhost:7700" })).code)
    local _, err = hippo.memory({ url = server.url, api_key = "s3cret\r\nX-Other: 1" })
    assert.not_matches("s3cret", err.message)
  end)

  it("escapes labels and queries", function()
    assert(client:call("inspect", { label = "a/b?c#d+é %" }))
    assert(client:call("inspect", { label = ".." }))
    assert(client:call("conversations", { limit = 5, onlyReplied = false, since = "x&y=z" }))
    assert.same({
      "GET /fabrics/shop/inspect/a%2Fb%3Fc%23d%2B%C3%A9%20%25",
      "GET /fabrics/shop/inspect/%2E%2E",
      "GET /fabrics/shop/conversations?limit=5&since=x%26y%3Dz",
    }, lines())
  end)

  it("sends what an engine needs: defaults, whole instants, and no {} for a list", function()
    assert(client:call("think", { about = "kiln", asOf = "2026-03-11", context = {} }))
    assert(client:call("ingest", { concepts = { { label = "kiln", tags = {} } } }))
    assert.same(
      { about = "kiln", asOf = "2026-03-11T00:00:00Z", steps = 3, maxResults = 10, minActivation = 0.1 },
      requests[1]:json()
    )
    assert.equal('{"concepts":[{"label":"kiln"}]}', requests[2].body)
  end)

  it("reads a manager's list of names as an engine's list of objects", function()
    always(200, '{"fabrics":["a",{"name":"b","concepts":2}]}')
    assert.same({ { name = "a" }, { name = "b", concepts = 2 } }, client:call("list_fabrics").fabrics)
  end)

  it("types the manager's errors, and never retries one", function()
    local cases = {
      { 401, '{"error":"missing_credential"}', "unauthorized", "missing_credential" },
      { 403, '{"error":"scope_denied"}', "forbidden", "scope_denied" },
      { 400, '{"error":"unknown plan step"}', "invalid", "^unknown plan step$" },
      { 503, "<h1>down</h1>", "unreachable", "HTTP 503" },
      { 500, "\255" .. ("x"):rep(5000), "failed", "HTTP 500" },
      { 302, "", "failed", "HTTP 302" },
      { 200, "<html>", "failed", "not a JSON object" },
      { 200, "[]", "failed", "not a JSON object" },
    }
    for count, case in ipairs(cases) do
      always(case[1], case[2])
      local err = failure("think", { about = "kiln" })
      assert.equal(case[3], err.code)
      assert.matches(case[4], err.message)
      assert.equal(count, #requests)
    end
  end)

  it("tells a lost fabric from any other 404 by its body", function()
    local cases = {
      ["Fabric 'shop' not found"] = "fabric_not_found",
      ['{"title":"Fabric \'shop\' not found"}'] = "fabric_not_found",
      ['{"error":"fabric_not_found"}'] = "fabric_not_found",
      ['{"error":"Fabric Not Found: shop"}'] = "fabric_not_found",
      ['{"error":"no such concept"}'] = "not_found",
      ["Endpoint GET /fabrics/shop/stats not found"] = "unsupported",
    }
    for body, code in pairs(cases) do
      requests = {}
      always(404, body)
      assert.equal(code, failure("stats").code, body)
      assert.equal(1, #requests)
    end
  end)

  it("settles an unclear 404 by listing the fabrics", function()
    local cases = {
      { 200, '{"fabrics":["other"]}', "fabric_not_found" },
      { 200, '{"fabrics":[{"name":"shop"}]}', "not_found" },
      { 200, '{"fabrics":[]}', "not_found" },
      { 500, '{"fabrics":["other"]}', "not_found" },
    }
    for _, case in ipairs(cases) do
      answer = function(request, response)
        if request.path == "/fabrics" then return response:send(case[1], case[2]) end
        response:send(404, "Not Found")
      end
      assert.equal(case[3], failure("stats").code, case[2])
    end
  end)

  it("keeps the details of a refusal", function()
    always(404, '{"error":"unknown concepts","notFound":["x"]}')
    assert.same({ "x" }, failure("delete_edges", { from = "x", to = "y" }).details.notFound)
    assert.same({ from = "x", to = "y" }, requests[1]:json())
  end)

  it("says unsupported for what an engine lacks, and lets no engine drop `multi` silently", function()
    answer = function(request, response)
      if request.path == "/fabrics/shop/ingest" then return response:send(200, "{}") end
      response:send(404, ("Endpoint %s %s not found"):format(request.method, request.path))
    end
    local facts = { { attribute = "sells", value = "tea", multi = true } }
    assert.equal("unsupported", failure("ingest", { concepts = { { label = "shop", facts = facts } } }).code)
    assert.equal("unsupported", failure("erase", { label = "shop" }).code)
    assert.equal("unsupported", failure("fact_history", { label = "shop" }).code)
  end)

  it("makes an absent fabric for a write, but not for a read", function()
    connect({ create = true })
    local exists = false
    answer = function(request, response)
      exists = exists or request.path == "/fabrics"
      response:send(exists and 200 or 404, exists and "{}" or "Fabric 'shop' not found")
    end
    assert.same({}, client:call("think", { about = "kiln" }).paths)
    assert(client:call("link", { from = "a", to = "b" }))
    assert.same(
      { "POST /fabrics/shop/think", "POST /fabrics/shop/link", "POST /fabrics", "POST /fabrics/shop/link" },
      lines()
    )
  end)

  it("times out with the call's name, and says that a write may have happened", function()
    connect({ timeout_ms = 300 })
    answer = function(_, response) response:wait_closed() end
    local err = failure("link", { from = "a", to = "b" })
    assert.equal("timeout", err.code)
    assert.matches("^link: .* 300 ms; the write may have been stored$", err.message)
  end)

  it("sends a write once when the connection breaks", function()
    assert(client:call("stats"))
    answer = function(_, response) response:abort() end
    local err = failure("link", { from = "a", to = "b" })
    assert.equal("unreachable", err.code)
    assert.matches("may have been stored", err.message)
    assert.equal(2, #requests)
  end)

  it("retries a refused connection, then gives up", function()
    local port = server.port
    server:close()
    local err = failure("link", { from = "a", to = "b" })
    assert.equal("unreachable", err.code)
    assert.not_matches("may have been stored", err.message)

    local call = hippo.spawn(client.call, client, "link", { from = "a", to = "b" })
    hippo.sleep(20)
    server = assert(http.listen({ handler = handler, port = port }))
    assert(call:wait())
    assert.equal(1, #requests)
  end)

  it("drops the connection of a cancelled call", function()
    local left = false
    answer = function(_, response) left = response:wait_closed() end
    local call = hippo.spawn(client.call, client, "stats")
    wait_until(function() return requests[1] end)
    call:cancel()
    wait_until(function() return left end)
  end)

  it("serves a crowd over a bounded number of connections", function()
    local most, calls = 0, {}
    answer = function(_, response)
      most = math.max(most, (server:load()))
      response:send(200, "{}")
    end
    for index = 1, 300 do
      calls[index] = hippo.spawn(client.call, client, "stats")
    end
    for _, call in ipairs(calls) do
      assert(call:wait())
    end
    assert.equal(300, #requests)
    assert.is_true(most <= 32, most)
  end)

  it("fails each retired call at once, without a request", function()
    local count = 0
    for name in pairs(require("hippodb_agent.features.memory.retired")) do
      local reply, err = client[name](client)
      assert.same({ nil, "capability_removed" }, { reply, err.code })
      assert.matches(name, err.message)
      count = count + 1
    end
    assert.same({ 18, 0 }, { count, #requests })
    assert.is_nil(client.experience)
  end)
end)
