local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")

describe("the HTTP server", function()
  local server

  local function listen(handler, options)
    options = options or {}
    options.handler = handler
    server = assert(http.listen(options))
    return server.url
  end

  local function read_all(response)
    local parts = {}
    while true do
      local bytes, err = response:read()
      if not bytes then return table.concat(parts), err end
      parts[#parts + 1] = bytes
    end
  end

  after_each(function() server:close() end)

  it("gives the handler the request as it was sent", function()
    local url = listen(
      function(request, response)
        response:json(201, { request.method, request.path, request.query, request.headers["x-tag"], request:json() })
      end
    )
    local response = assert(hippo.http({
      url = url .. "/a%20b%2Fc?q=x+y%26&flag",
      method = "PUT",
      headers = { ["X-Tag"] = "t" },
      json = { n = 1 },
    }))
    assert.equal(201, response.status)
    assert.equal("application/json", response.headers["content-type"])
    assert.same({ "PUT", "/a%20b%2Fc", { q = "x y&", flag = "" }, "t", { n = 1 } }, response:json())
  end)

  it("carries large bodies both ways, whole and streamed", function()
    local url = listen(function(request, response)
      if request.path == "/whole" then return response:send(200, request.body) end
      response:start(200)
      response:write(request.body)
    end)
    local body = ("0123456789\0"):rep(300000)
    assert.is_true(body == hippo.http({ url = url .. "/whole", body = body }).body)
    assert.is_true(body == hippo.http({ url = url .. "/stream", body = body }).body)
  end)

  it("delivers a stream as it is written, and serves others meanwhile", function()
    local proceed
    local url = listen(function(request, response)
      if request.path == "/other" then return response:send(200, "other") end
      response:start(200)
      response:write("one")
      assert(response:flush())
      repeat
        hippo.sleep(1)
      until proceed
      response:write("two")
    end)
    local stream = assert(hippo.http({ url = url, stream = true }))
    assert.equal("one", stream:read())
    assert.equal("other", hippo.http(url .. "/other").body)
    proceed = true
    assert.same({ "two" }, { read_all(stream) })
  end)

  it("drops the connection on abort, after what was written", function()
    local url = listen(function(request, response)
      if request.path == "/late" then
        response:start(200)
        response:write("part")
      end
      response:abort()
    end)
    assert.equal("connection", select(2, hippo.http(url)).code)
    local text, err = read_all(assert(hippo.http({ url = url .. "/late", stream = true })))
    assert.equal("part", text)
    assert.equal("connection", err.code)
  end)

  it("notices a client leaving, before and during a response", function()
    local left = 0
    local url = listen(function(request, response)
      if request.path == "/during" then response:start(200) end
      if response:wait_closed(10000) then left = left + 1 end
    end)
    assert(hippo.http({ url = url .. "/during", stream = true })):close()
    local caller = hippo.spawn(hippo.http, url)
    local wait_until = require("hippodb_agent.hosts.daemon").wait_until
    assert.is_true(wait_until(function() return left == 1 and select(2, server:load()) == 1 end, 5000))
    caller:cancel()
    assert.is_true(wait_until(function() return left == 2 and server:load() == 0 end, 5000))
  end)

  it("answers 500 for a handler that gives no answer, and keeps a line break out of a header", function()
    local url = listen(function(_, response) pcall(response.send, response, 200, "", { x = "a\r\nb: c" }) end)
    local response = assert(hippo.http(url))
    assert.equal(500, response.status)
    assert.is_nil(response.headers.b)
  end)

  it("refuses a body over the limit without running the handler", function()
    local ran = false
    local url = listen(function() ran = true end, { max_body_bytes = 1000 })
    for _, headers in ipairs({ {}, { ["transfer-encoding"] = "chunked" } }) do
      local response = assert(hippo.http({ url = url, body = ("x"):rep(1001), headers = headers }))
      assert.equal(413, response.status)
      assert.matches("1000 bytes", response:json().error.message)
    end
    assert.is_false(ran)
  end)

  it("refuses only large bodies when too much is being uploaded", function()
    local url = listen(function(_, response) response:send(200) end, { max_upload_bytes = 1000 })
    assert.equal(503, hippo.http({ url = url, body = ("x"):rep(200000) }).status)
    assert.equal(200, hippo.http({ url = url, body = ("x"):rep(60000) }).status)
  end)

  it("closes with streams open", function()
    local url = listen(function(_, response)
      response:start(200)
      hippo.sleep(60000)
    end)
    local stream = assert(hippo.http({ url = url, stream = true }))
    server:close()
    assert.equal("connection", select(2, read_all(stream)).code)
  end)

  it("says why it cannot listen", function()
    listen(function() end)
    local _, err = http.listen({ port = server.port, handler = function() end })
    assert.matches("address already in use", err.message)
  end)
end)
