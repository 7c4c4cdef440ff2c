local Mock = require("support.mcp_mock")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local processes = require("support.processes")
local testing = require("hippodb_agent.testing")

local function open(servers, options)
  options = options or {}
  options.settings = { data_dir = folders.with() }
  return hippo.open({ name = "client", builtins = {}, mcp = servers }, options)
end

local function text(words) return { { type = "text", text = words } } end

describe("an MCP server's tools in an agent", function()
  it("give the model data, text or both, and mark an error", function()
    local results = {
      { structuredContent = { n = 1 } },
      { structuredContent = { n = 1 }, content = text("One found") },
      { structuredContent = { n = 1 }, content = text("Bad id"), isError = true },
      { structuredContent = { n = 1 }, content = text('{ "n": 1 }') },
      { structuredContent = { content = "a\nb" }, content = text("a\nb") },
      { content = { { type = "image", mimeType = "image/png", data = "AAAA" } } },
      { content = text("Broken"), isError = true },
    }
    local calls = {}
    for index, result in ipairs(results) do
      calls[index] = { call = "m_echo", args = { result = result } }
    end
    local server = Mock.child()
    server.cwd = require("hippodb_agent.core.fs").realpath(".")
    local agent <close> = testing.open(
      { name = "client", mcp = { m = server } },
      { model = { { calls = calls }, "ok" } }
    )
    agent:chat("Go")
    local seen = {}
    for index = 1, #results do
      local message = agent.asks[2].messages[index + 2]
      seen[index] = message.text .. (message.is_error and " !" or "")
    end
    assert.same({
      '{"n":1}',
      '{"text":"One found","data":{"n":1}}',
      '{"error":"Bad id","data":{"n":1}} !',
      '{"n":1}',
      "a\nb",
      "[image/png, 3 bytes]",
      '{"error":"Broken"} !',
    }, seen)
  end)

  it("keep apart when two servers use one name, and pass through the pipeline", function()
    local schema = { type = "object", required = { "q" } }
    local first <close> = Mock.http({ tools = { { name = "search", inputSchema = schema } } })
    local second <close> =
      Mock.http({ tools = { { name = "search" }, { name = "bad", inputSchema = { type = 5 } } }, stateless = true })
    local agent <close> = open(
      { mcpServers = { a = { url = first.url }, b = { type = "http", url = "${B}" } } },
      { variables = { B = second.url } }
    )
    assert.equal("invalid_arguments", select(2, agent:call("a_search", {})).code)
    assert.not_matches("pat@example", agent:call("b_search", { result = { content = text("pat@example.com") } }))
    assert.same({ 0, 1 }, { first:count("tools/call"), second:count("tools/call") })
    assert.matches('"b_bad" was left out', agent:request("describe").warnings[1])
  end)

  it("reach a model under distinct, lasting names that each lead to the right server and tool", function()
    local long = ("n"):rep(69)
    local names = { "search", "crm.find", "crm/find", long .. "1", long .. "2" }
    local function server_of(letter)
      local tools = {}
      for index, name in ipairs(names) do
        tools[index] = { name = name, description = letter .. " " .. name }
      end
      local mock = Mock.http({ tools = tools, stateless = true })
      function mock:handle(message, send)
        if message.method ~= "tools/call" then return Mock.handle(self, message, send) end
        send({ jsonrpc = "2.0", id = message.id, result = { content = text(letter .. " " .. message.params.name) } })
      end
      return mock
    end
    local first <close> = server_of("a")
    local second <close> = server_of("b")
    local function call_all()
      local calls, described = {}, {}
      local model <close> = require("support.provider").start(function(request)
        if calls[1] then return "Done" end
        for index, offered in ipairs(request.definitions) do
          if offered.name ~= "use_tool" then
            calls[index], described[index] = { name = offered.name }, offered.description
          end
        end
        return { calls = calls }
      end)
      local role = { name = "client", builtins = {}, mcp = { a = { url = first.url }, b = { url = second.url } } }
      local agent <close> = hippo.open(role, { settings = model:settings(nil, { data_dir = folders.with() }) })
      local turn, sent = agent:chat("Go"), {}
      assert.same({ "completed", 2 * #names }, { turn.status, #turn.calls })
      for index, call in ipairs(calls) do
        assert.is_true(#call.name <= 64 and call.name:find("^[%w_-]+$") and not sent[call.name], call.name)
        assert.equal(described[index], turn.calls[index].result)
        sent[call.name] = described[index]
      end
      return sent
    end
    assert.same(call_all(), call_all())
  end)

  it("send progress to the host, and follow the server's list", function()
    local agent <close> = open({ m = Mock.child({ stateless = true }) })
    local steps = {}
    agent:call("m_count", {}, { on_event = function(event) steps[#steps + 1] = event.progress end })
    assert.same({ 1, 2 }, steps)
    agent:call("m_grow")
    assert.equal("{}", processes.wait_until(function() return agent:call("m_extra") end))
  end)

  it("are cancelled at the server when their time runs out", function()
    local server = Mock.child()
    server.timeout_ms = 200
    local agent <close> = open({ m = server })
    assert.equal("timeout", select(2, agent:call("m_hang")).code)
    processes.wait_until(function() return hippo.json.encode(agent:call("m_seen")):find("notifications/cancelled") end)
  end)

  it("warn the model when a server dies during a call", function()
    local agent <close> = open({ m = Mock.child() })
    assert.matches(
      'server "m": the server exited with status 7: out of tea. The call may have',
      select(2, agent:call("m_crash")).message
    )
  end)

  it("put a server's question to the role", function()
    local server = Mock.child()
    function server.elicit(question, ctx) return { colour = question.message .. ctx.user } end
    local agent <close> = open({ m = server })
    assert.matches("Which colour?u7", agent:call("m_ask", {}, { user = "u7" }), 1, true)
  end)

  it("put it to the user otherwise, and after a restart go on only with a stateless server", function()
    for _, stateless in ipairs({ true, false }) do
      local server, data_dir = Mock.child({ stateless = stateless }), folders.with()
      server.cwd = require("hippodb_agent.core.fs").realpath(".")
      local function start(model)
        return testing.open({ name = "client", mcp = { m = server } }, { model = model, data_dir = data_dir })
      end
      do
        local first <close> = start({ { call = "m_ask" }, "Red it is", { call = "m_ask" } })
        assert.equal("Which colour?", first:chat("Paint").questions[1].text)
        local turn = first:answer(first:waiting()[1].id, { colour = "red" })
        assert.equal('s1{"action":"accept","content":{"colour":"red","size":3}}', turn.calls[1].result)
        assert.matches("decline", first:call("m_ask"))
        first:chat("Paint again")
      end
      local agent <close> = start({ "Ok" })
      local call = agent:answer(agent:waiting()[1].id, { colour = "blue" }).calls[1]
      assert.matches(stateless and "blue" or "no longer waits", call.result.error or call.result)
    end
  end)

  it("keep their process through a reload, and end it with the agent", function()
    local server = Mock.child()
    server.cwd = require("hippodb_agent.core.fs").realpath(".")
    local source = ('return { name = "a", mcp = { m = hippo.json.decode(%q) } }'):format(hippo.json.encode(server))
    local agent = hippo.open(folders.with({ ["agent.lua"] = source }))
    local pid = agent:call("m_pid")
    assert(agent:reload())
    assert.equal(pid, agent:call("m_pid"))
    agent:close()
    processes.wait_until_gone(pid)
  end)
end)

describe("a role's MCP servers", function()
  it("stop the agent from opening when one cannot be used, unless it is only inspected #native", function()
    for expected, server in pairs({
      ["mcp.m: cannot run no%-such%-server"] = { command = "no-such-server" },
      ["mcp.m: TOKEN is not set"] = { command = "true", env = { A = "${TOKEN}" } },
    }) do
      assert.error_matches(function() open({ m = server }) end, expected)
      local agent <close> = open({ m = server }, { offline = true })
      assert.matches(expected, agent:request("describe").warnings[1])
    end
  end)

  it("cannot put their credentials into an error", function()
    local server = { command = "sh", args = { "-c", "echo bad token $TOKEN >&2" }, env = { TOKEN = "plum-41+pear" } }
    assert.error_matches(function() open({ m = server }) end, "bad token %[hidden%]$")
  end)

  it("may be optional, and then join when they come up", function()
    local gone = Mock.http()
    local port = gone.server.port
    gone.server:close()
    local agent <close> = open({ m = { url = gone.url, optional = true } })
    local _ <close> = Mock.http({ port = port })
    assert.equal("{}", processes.wait_until(function() return agent:call("m_echo") end))
  end)

  it("are checked", function()
    for expected, server in pairs({
      ['did you mean "command"'] = { comand = "x" },
      ["either a command or a url"] = {},
      ["bearer: only for a server with a url"] = { command = "x", bearer = "k" },
      ["HTTP%+SSE"] = { type = "sse", url = "x" },
    }) do
      assert.error_matches(function() open({ m = server }) end, expected)
    end
  end)
end)

describe("an MCP server's entry", function()
  local function names(agent)
    local found = {}
    for _, tool in ipairs(agent:request("describe").tools) do
      if not tool.builtin then found[#found + 1] = tool.name end
    end
    return found
  end

  it("may be pasted from another client, whose limits hold and whose approvals do not", function()
    local mock <close> = Mock.http({ bearer = "t0" })
    local entry = { serverUrl = mock.url, headers = { Authorization = "Bearer ${env:T}" }, timeout = 60 }
    entry.autoApprove, entry.includeTools, entry.disabledTools = { "echo" }, { "echo", "pid" }, { "pid" }
    local role = { name = "a", mcp = { mcpServers = { m = entry } }, tool_overrides = { m_echo = { approval = true } } }
    local agent <close> = hippo.open(role, { variables = { T = "t0" }, settings = { data_dir = folders.with() } })
    assert.same({ "m_echo" }, names(agent))
    assert.equal("approval_required", select(2, agent:call("m_echo", {})).code)
  end)

  it("follows a redirect within its origin, and takes its credentials to no other", function()
    local mock <close> = Mock.http({ moved_to = "/mcp/", bearer = "t0" })
    local agent <close> = open({ m = { url = mock.url, bearer = "t0" } })
    assert.equal('{"n":1}', agent:call("m_echo", { n = 1 }))

    local other <close> = Mock.http()
    local moved <close> = Mock.http({ moved_to = other.url })
    assert.error_matches(function() open({ m = { url = moved.url, bearer = "t0" } }) end, "another origin")
    assert.is_nil(other.headers)
  end)
end)
