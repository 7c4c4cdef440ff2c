local Client = require("hippodb_agent.features.mcp.client")
local Mock = require("support.mcp_mock")
local hippo = require("hippodb_agent")
local processes = require("support.processes")

local function open(server)
  local client = Client.new(server)
  return client, setmetatable({}, { __close = function() client:close() end })
end

local function names(listing)
  local list = {}
  for index, tool in ipairs(listing.tools) do
    list[index] = tool.name
  end
  return table.concat(list, " ")
end

local function said(result, err) return assert(result, err).content[1].text end

for _, transport in ipairs({ "stdio", "HTTP" }) do
  for _, stateless in ipairs({ true, false }) do
    describe(
      ("an MCP client over %s, %s"):format(transport, stateless and "stateless" or "with a handshake"),
      function()
        local client, mock

        local function connect(options)
          options.stateless = stateless
          mock = transport == "HTTP" and Mock.http(options) or nil
          local server = mock and { url = mock.url } or Mock.child(options)
          server.elicit = true
          client = Client.new(server)
          return assert(client:list_tools())
        end

        after_each(function()
          client:close()
          if mock then mock.server:close() end
        end)

        it("lists every page once, and calls a tool", function()
          assert.equal(
            "ask count crash drop echo environment grow hang noisy pid seen",
            names(connect({ page_size = 4 }))
          )
          assert.equal('{"id":9007199254740993}', said(client:call("echo", { id = 9007199254740993 }, {})))
        end)

        it("ends a listing whose cursor repeats, with a warning", function()
          local listing = connect({ page_size = 2, endless = true })
          assert.equal("ask count", names(listing))
          assert.matches("repeated cursor", listing.warnings[1])
        end)

        it("reports progress", function()
          connect({})
          local steps = {}
          client:call("count", {}, { on_progress = function(params) table.insert(steps, params.progress) end })
          assert.same({ 1, 2 }, steps)
        end)

        it("tells the server of a cancelled call", function()
          connect({})
          local function has_notice()
            return table.concat(client:call("seen", {}, {}).structuredContent.methods):find("cancelled") ~= nil
          end
          local call = hippo.spawn(function() client:call("hang", {}, {}) end)
          hippo.sleep(0)
          processes.wait_until(function() return not mock or mock:count("tools/call") == 1 end)
          call:cancel()
          if mock then processes.wait_until(function() return mock.was_abandoned end) end
          local expects_notice = not (mock and stateless)
          processes.wait_until(function() return has_notice() == expects_notice end)
        end)

        it("follows a changed list of tools", function()
          connect({})
          processes.wait_until(function() return not mock or mock.is_heard end)
          client:call("grow", {}, {})
          processes.wait_until(function() return names(client.listing):find("extra") end)
        end)

        it("answers a server's question, with the defaults filled in, or declines", function()
          connect({})
          local options = { elicit = function() return { colour = "red" } end }
          assert.equal(
            's1{"action":"accept","content":{"colour":"red","size":3}}',
            said(client:call("ask", {}, options))
          )
          assert.equal('s1{"action":"decline"}', said(client:call("ask", {}, {})))
        end)
      end
    )
  end
end

describe("an MCP server that is a child", function()
  it("gets the environment that it is given, and of ours only the basics", function()
    local server = Mock.child()
    server.env = { TOKEN = "t" }
    local client, _ <close> = open(server)
    local env = client:call("environment", {}, {}).structuredContent
    assert.same({ "t", os.getenv("PATH"), os.getenv("HOME") }, { env.TOKEN, env.PATH, env.HOME })
    assert.is_nil(env.HIPPO)
  end)

  it("is reported with its status and stderr when it exits, and starts again at the next call", function()
    local client, _ <close> = open(Mock.child())
    local _, err = client:call("crash", {}, {})
    assert.equal("the server exited with status 7: out of tea", err.message)
    assert.is_true(err.sent)
    assert.equal("{}", said(client:call("echo", {}, {})))
  end)

  it("is reported when it exits before its first answer", function()
    local client, _ <close> = open({ command = "sh", args = { "-c", "echo no licence >&2; exit 2" } })
    assert.equal("the server exited with status 2: no licence", select(2, client:list_tools()).message)
  end)

  it("may write a megabyte to stderr, and logs to stdout", function()
    local client, _ <close> = open(Mock.child())
    assert.equal("done", said(client:call("noisy", {}, {})))
  end)

  it("is ended with its own child, though both ignore SIGTERM", function()
    local mock, path = Mock.child(), os.tmpname()
    local script = 'trap "" TERM; sleep 600 & echo $$ $! > "$0"; "$@"; wait'
    local args = { "-c", script, path, mock.command, table.unpack(mock.args) }
    local client = Client.new({ command = "sh", args = args })
    assert(client:list_tools())
    client:close()
    processes.wait_until_gone(require("hippodb_agent.lib.files").read(path))
    os.remove(path)
  end)

  it("is started again for a handshake if it is slow to start and then dies of the probe", function()
    -- The first child stays silent until both the probe and the handshake have been sent.
    local mock, marker = Mock.child(), require("support.folders").with({}) .. "/started"
    local script = 'if [ -e "$0" ]; then exec "$@"; fi; : > "$0"; read -r _; read -r _; exit 1'
    local client, _ <close> =
      open({ command = "sh", args = { "-c", script, marker, mock.command, table.unpack(mock.args) } })
    assert.matches("echo", names(assert(client:list_tools())))
  end)

  for _, on_probe in ipairs({ "die", "ignore" }) do
    it("is reached with a handshake if it chooses to " .. on_probe .. " at an unknown request", function()
      local client, _ <close> = open(Mock.child({ on_probe = on_probe }))
      assert.equal("{}", said(client:call("echo", {}, {})))
    end)
  end

  it("is given up when it never answers", function()
    local client, _ <close> = open({ command = "sleep", args = { "600" }, connect_timeout_ms = 30 })
    assert.matches("within 30 ms", select(2, client:list_tools()).message)
  end)
end)

describe("an MCP server over HTTP", function()
  it("gets a new handshake and the refused call once, after it forgets the session", function()
    local mock <close> = Mock.http()
    local client, _ <close> = open({ url = mock.url })
    assert(client:list_tools())
    mock.session = "restarted"
    assert.equal('{"n":1}', said(client:call("echo", { n = 1 }, {})))
    assert.same({ 2, 1 }, { mock:count("initialize"), mock:count("tools/call") })
    assert.equal('{"n":2}', said(client:call("echo", { n = 2 }, {})))
  end)

  it("is found again after an outage, with its new tools", function()
    local mock = Mock.http({ stateless = true })
    local client, _ <close> = open({ url = mock.url })
    assert(client:list_tools())
    processes.wait_until(function() return mock.is_heard end)
    local port = mock.server.port
    mock.server:close()
    local _ <close> = Mock.http({ stateless = true, port = port, tools = { { name = "fresh" } } })
    processes.wait_until(function() return names(client.listing) == "fresh" end)
  end)

  it("may be replaced by one of another revision", function()
    local mock <close> = Mock.http({ stateless = true })
    local client, _ <close> = open({ url = mock.url })
    assert(client:list_tools())
    mock.stateless = false
    assert.equal("{}", said(client:call("echo", {}, {})))
    assert.same({ 1, 1 }, { mock:count("initialize"), mock:count("tools/call") })
  end)

  it("is not sent a call again whose stream broke", function()
    local mock <close> = Mock.http()
    local client, _ <close> = open({ url = mock.url })
    assert.is_true(select(2, client:call("drop", {}, {})).sent)
    assert.equal(1, mock:count("tools/call"))
  end)

  it("gets the bearer token and headers, and is told when the session ends", function()
    local mock <close> = Mock.http({ bearer = "k" })
    assert.matches("HTTP 401.*check bearer", select(2, Client.new({ url = mock.url }):list_tools()).message)
    local client = Client.new({ url = mock.url, bearer = "k", headers = { ["X-Team"] = "7" } })
    assert(client:list_tools())
    assert.same({ "7", "2025-06-18" }, { mock.headers["x-team"], mock.headers["mcp-protocol-version"] })
    client:close()
    assert.is_nil(mock.session)
  end)

  it("gets marked parameters as headers; a tool with a bad mark is left out", function()
    local function tool(name, property) return { name = name, inputSchema = { properties = { p = property } } } end
    local mock <close> = Mock.http({
      stateless = true,
      tools = {
        tool("good", { type = "string", ["x-mcp-header"] = "Place" }),
        tool("float", { type = "number", ["x-mcp-header"] = "P" }),
        tool("null", { type = "null", ["x-mcp-header"] = "P" }),
        tool("spaced", { type = "string", ["x-mcp-header"] = "A b" }),
        tool("listed", { type = "array", items = { type = "string", ["x-mcp-header"] = "P" } }),
      },
    })
    local client, _ <close> = open({ url = mock.url })
    local listing = client:list_tools()
    assert.same({ "good", 4 }, { names(listing), #listing.warnings })
    client:call("good", { p = "line1\nline2" }, {})
    assert.equal("=?base64?bGluZTEKbGluZTI=?=", mock.call_headers["mcp-param-place"])
    assert.same({ "tools/call", "good" }, { mock.call_headers["mcp-method"], mock.call_headers["mcp-name"] })
  end)
end)
