local folders = require("support.folders")
local hippo = require("hippodb_agent")
local protocol = require("hippodb_agent.features.mcp.protocol")
local serving = require("support.serving")
local wait_until = require("support.processes").wait_until

local NAME = { name = { method = "elicitation/create", params = { message = "Name?" } } }

local function role(state)
  local function tool(name, run, more)
    more = more or {}
    more.name, more.run = name, run
    return hippo.tool(more)
  end
  return {
    expose = { "open_" },
    tools = {
      tool("hidden", function() return "no" end),
      tool("open_who", function(args, ctx)
        ctx.progress(1, 2)
        return { user = ctx.user, n = args.n, mail = "pat@example.com" }
      end, { effect = "read", parameters = { type = "object", properties = { n = { type = "integer" } } } }),
      tool("open_refund", function() state.paid = true end, { approval = true }),
      tool("open_greet", function(_, ctx)
        state.greetings = (state.greetings or 0) + 1
        local answers, err = ctx.client.ask(NAME)
        return answers and "Hello, " .. answers.name.content.name, err
      end),
      tool("open_wait", function()
        local _ <close> = setmetatable({}, { __close = function() state.ended = true end })
        state.began = true
        hippo.sleep(60000)
      end),
    },
  }
end

local function stateless(method, params, capabilities)
  params._meta = params._meta or {}
  params._meta[protocol.META.version], params._meta[protocol.META.client_capabilities] =
    protocol.STATELESS, capabilities or {}
  local headers = { ["mcp-protocol-version"] = protocol.STATELESS, ["mcp-method"] = method, ["mcp-name"] = params.name }
  return "POST", "/mcp", protocol.request(1, method, params), { headers = headers }
end

local function initialize(rig, key)
  local params = { protocolVersion = "2025-06-18", capabilities = { elicitation = {} } }
  local response = rig:fetch("POST", "/mcp", protocol.request(0, "initialize", params), { key = key })
  assert.equal("2025-06-18", response:json().result.protocolVersion)
  return function() return { key = key, headers = { ["mcp-session-id"] = response.headers["mcp-session-id"] } } end
end

describe("the MCP server", function()
  it("offers the agent and its exposed tools, and no others", function()
    local rig <close> = serving.start({ role = role({}) })
    local names = {}
    for i, tool in ipairs(rig:call(stateless("tools/list", {})).result.tools) do
      names[i] = tool.name
    end
    assert.same({ "shop", "open_greet", "open_refund", "open_wait", "open_who" }, names)
    assert.equal(-32602, rig:call(stateless("tools/call", { name = "hidden" })).error.code)
  end)

  it("gives a tool's pictures and files as blocks of content", function()
    local png, base64 = require("support.documents").PNG, require("hippodb_agent.core.crypto").base64
    local results = {
      all = hippo.content({ "Chart", hippo.image(png), hippo.file("a,b\n1,2", "text/csv", "Q1 sums.csv") }),
      alone = hippo.file("RIFF", "audio/wav", "a.wav"),
      field = { total = 3, chart = hippo.image(png) },
    }
    local tool = hippo.tool({
      name = "open_give",
      parameters = { type = "object", properties = { which = { type = "string" } } },
      run = function(args) return results[args.which] end,
    })
    local rig <close> = serving.start({ role = { expose = { "open_" }, tools = { tool } } })
    local function give(which)
      return rig:call(stateless("tools/call", { name = "open_give", arguments = { which = which } })).result.content
    end
    local image = { type = "image", mimeType = "image/png", data = base64(png) }
    assert.same({
      { type = "text", text = "Chart\n[image/png, 56 bytes]\n[text/csv, 7 bytes: Q1 sums.csv]\na: 1 | b: 2\n" },
      image,
      {
        type = "resource",
        resource = { uri = "file:///Q1%20sums.csv", mimeType = "text/csv", blob = base64("a,b\n1,2") },
      },
    }, give("all"))
    assert.same({ type = "audio", mimeType = "audio/wav", data = base64("RIFF") }, give("alone")[2])
    assert.same(image, give("field")[2])
  end)

  it("puts an agent's name before its tools when there are several", function()
    local rig <close> = serving.start({ roles = { { name = "desk" }, role({}) } })
    assert.equal(
      3,
      rig:call(stateless("tools/call", { name = "shop__open_who", arguments = { n = 3 } })).result.structuredContent.n
    )
  end)

  it("runs a tool through the pipeline, as the caller", function()
    local state, key = {}, "ann-key-0123456789"
    local rig <close> = serving.start({ role = role(state), serve_user_keys = { "ann:" .. key } })
    local session = initialize(rig, key)
    local function call(params)
      local request = protocol.request(1, "tools/call", params)
      return rig:stream("POST", "/mcp", request, session())
    end
    local messages = call({ name = "open_who", _meta = { progressToken = "t" } }):all()
    assert.same({ progressToken = "t", progress = 1, total = 2 }, messages[1].params)
    assert.same({ user = "ann", mail = "<EMAIL_1>" }, messages[2].result.structuredContent)
    for _, params in ipairs({ { name = "open_who", arguments = { n = "x" } }, { name = "open_refund" } }) do
      assert.is_true(rig:call("POST", "/mcp", protocol.request(1, "tools/call", params), session()).result.isError)
    end
    assert.is_nil(state.paid)
    local stranger = { key = serving.OPERATOR, headers = session().headers }
    assert.equal(404, rig:fetch("POST", "/mcp", protocol.request(2, "ping"), stranger).status)
    assert.equal(200, rig:fetch("DELETE", "/mcp", nil, session()).status)
    assert.equal(404, rig:fetch("POST", "/mcp", protocol.request(2, "ping"), session()).status)
  end)

  it("carries a conversation with the agent on", function()
    local rig <close> = serving.start({ model = { "One", "Two" } })
    local first = rig:call(stateless("tools/call", { name = "shop", arguments = { message = "Hi" } })).result
    local again = { message = "And?", conversation = first.structuredContent.conversation }
    assert.equal("Two", rig:call(stateless("tools/call", { name = "shop", arguments = again })).result.content[1].text)
    assert.equal(3, #rig.agent.asks[2].messages)
  end)

  it("lets a tool ask a client that has a session", function()
    local rig <close> = serving.start({ role = role({}) })
    local session = initialize(rig)
    local stream = rig:stream("POST", "/mcp", protocol.request(1, "tools/call", { name = "open_greet" }), session())
    local answer = protocol.result(stream:next().id, { action = "accept", content = { name = "Ann" } })
    assert.equal(202, rig:fetch("POST", "/mcp", answer, session()).status)
    assert.equal("Hello, Ann", stream:next().result.content[1].text)
  end)

  it("lets a tool ask a stateless client, and still runs it once", function()
    local state, able = {}, { elicitation = {} }
    local rig <close> = serving.start({ role = role(state) })
    local wanted = rig:call(stateless("tools/call", { name = "open_greet" }, able)).result
    assert.same({ "input_required", NAME }, { wanted.resultType, wanted.inputRequests })
    local answers = { name = { action = "accept", content = { name = "Ann" } } }
    local retry = { name = "open_greet", requestState = wanted.requestState, inputResponses = answers }
    assert.equal("Hello, Ann", rig:call(stateless("tools/call", retry, able)).result.content[1].text)
    assert.equal(-32602, rig:call(stateless("tools/call", retry, able)).error.code)
    assert.equal(1, state.greetings)
    assert.same({ requiredCapabilities = able }, rig:call(stateless("tools/call", { name = "open_greet" })).error.data)
  end)

  it("gives a tool its answer though the agent has been reloaded meanwhile", function()
    local source = [[return hippo.agent({ name = "shop", expose = { "greet" }, tools = { hippo.tool({
      name = "greet",
      run = function(_, ctx) return ctx.client.ask({ name = { method = "elicitation/create" } }).name.content end,
    }) } })]]
    local agent <close> = hippo.open(folders.with({ ["agent.lua"] = source }), { use_environment = false })
    local question
    local call =
      { name = "greet", capabilities = { elicitation = {} }, on_event = function(event) question = event end }
    local calling = hippo.spawn(agent.request, agent, "mcp_call", call)
    wait_until(function() return question end)
    assert(agent:reload())
    assert(agent:request("mcp_answer", { id = question.id, answers = { name = { content = "Zoe" } } }))
    assert.same({ true, "Zoe" }, { calling:join(20000) })
  end)

  it("cancels a call on a notification, and when a stateless client leaves", function()
    local state = {}
    local rig <close> = serving.start({ role = role(state) })
    local session = initialize(rig)
    hippo.spawn(rig.fetch, rig, "POST", "/mcp", protocol.request(7, "tools/call", { name = "open_wait" }), session())
    wait_until(function() return state.began end)
    rig:fetch("POST", "/mcp", protocol.notification("notifications/cancelled", { requestId = 7 }), session())
    wait_until(function() return state.ended end)
    state.began, state.ended = nil, nil
    local calling = hippo.spawn(rig.fetch, rig, stateless("tools/call", { name = "open_wait" }))
    wait_until(function() return state.began end)
    calling:cancel()
    wait_until(function() return state.ended and rig.app.agents[1].running == 0 end)
  end)

  it("refuses malformed messages, and headers that contradict the body", function()
    local rig <close> = serving.start({ role = role({}) })
    local function refusal(...)
      local reply, status = rig:call(...)
      return { status, reply.error.code }
    end
    assert.same({ 400, -32700 }, refusal("POST", "/mcp", nil, { body = "{" }))
    assert.same({ 400, -32600 }, refusal("POST", "/mcp", { 1 }))
    assert.same({ 404, -32601 }, refusal(stateless("ping", {})))
    local method, path, message, options = stateless("tools/call", { name = "open_who" })
    options.headers["mcp-name"] = "shop"
    assert.same({ 400, -32020 }, refusal(method, path, message, options))
    assert.equal(405, rig:fetch("GET", "/mcp").status)
  end)

  it("speaks both eras on standard input and output, which a tool's printing does not disturb", function()
    local folder = folders.with({
      ["agent.lua"] = [[
        local hippo = require("hippodb_agent")
        print("loading")
        local function run(_, ctx) print("noise") hippo.sleep(5) return ctx.user end
        local who = hippo.tool({ name = "who", run = run })
        return hippo.agent({ name = "shop", system_prompt = "Help.", tools = { who }, expose = { "who" } })
      ]],
    })
    local lines = {
      hippo.json.encode(protocol.request("a", "initialize", { protocolVersion = "1999-01-01" })),
      hippo.json.encode((select(3, stateless("tools/call", { name = "who" })))),
      "not json",
    }
    local argv = { os.getenv("HIPPO"), "mcp", folder, "--user", "ann" }
    local result, replies = assert(hippo.exec(argv, { stdin = table.concat(lines, "\r\n") })), {}
    for line in result.stdout:gmatch("[^\n]+") do
      local reply = assert(hippo.json.decode(line))
      replies[reply.id] = reply
    end
    assert.equal(0, result.code)
    assert.equal(protocol.HANDSHAKE[1], replies.a.result.protocolVersion)
    assert.equal("ann", replies[1].result.content[1].text)
    assert.equal(-32700, replies[hippo.null].error.code)
  end)
end)
