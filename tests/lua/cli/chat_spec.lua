local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local providers = require("support.provider")

local HIPPO, BUILD = os.getenv("HIPPO"), os.getenv("HIPPO_BUILD")

local function environment(provider, more)
  local env = { DATA_DIR = folders.with({}), PATH = os.getenv("PATH"), LLM_MAX_RETRIES = "0" }
  for name, value in pairs(provider and provider:settings() or {}) do
    env[name:upper()] = tostring(value)
  end
  return agents.merge(env, more)
end

local function run(argv, env, stdin)
  return assert(hippo.exec({ HIPPO, table.unpack(argv) }, { env = env, stdin = stdin }))
end

local function json_lines(text)
  local values = {}
  for line in text:gmatch("[^\n]+") do
    values[#values + 1] = assert(hippo.json.decode(line))
  end
  return values
end

describe("hippo chat", function()
  it("writes the reply to standard output, and progress beside it", function()
    local provider <close> =
      providers.start({ { call = "order_get", args = { id = "1042" } }, { text = { "It is ", "late." } } })
    local result = run({ "chat", "agents/shop", "-m", "Where is order 1042?" }, environment(provider))
    assert.same({ 0, "It is late.\n" }, { result.code, result.stdout })
    assert.matches("order_get%(id=1042%)", result.stderr)
  end)

  it("takes a message or a user that starts with a dash", function()
    local provider <close> = providers.start({ "Cold." })
    local result = run({ "chat", "agents/assistant", "--user", "-100", "-m", "-5 degrees?" }, environment(provider))
    assert.same({ 0, "Cold.\n" }, { result.code, result.stdout })
    assert.matches("%-5 degrees%?$", provider.requests[1].messages[1].text)
    assert.equal(2, run({ "chat", "agents/assistant", "-m", "--json" }, environment(provider)).code)
  end)

  it("takes a turn a line from a pipe, and fails if any did", function()
    local provider <close> =
      providers.start({ "One", { status = 401, body = { error = { message = "bad key" } } }, "Three" })
    local result = run(
      { "chat", "agents/assistant" },
      environment(provider),
      "\239\187\191First\r\n\r\nSecond\r\nRESET\nThird\nquit\nNever"
    )
    assert.same({ 1, "One\nThree\n" }, { result.code, result.stdout })
    assert.matches("hippo: .*bad key", result.stderr)
    assert.same({ 3, 1 }, { #provider.requests, #provider.requests[3].messages })
    assert.matches("First$", provider.requests[1].messages[1].text)
  end)

  it("writes only events with --json, whatever a tool prints", function()
    local dir = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "a",
        tools = { hippo.tool({ name = "t", run = function() print("noise") end }) } })]],
    })
    local provider <close> = providers.start({ { call = "t", args = {} }, "Ok" })
    local result = run({ "chat", dir, "--json", "--conversation", "c9", "-m", "Go" }, environment(provider))
    local events = json_lines(result.stdout)
    assert.same(
      { "turn_end", "completed", "c9" },
      { events[#events].type, events[#events].status, events[#events].conversation }
    )
    assert.matches("noise", result.stderr)
  end)

  it("leaves a call that needs approval waiting when nobody can be asked", function()
    local provider <close> = providers.start({ { call = "order_refund", args = { id = "1042", amount = 900 } } })
    local result = run({ "chat", "agents/shop" }, environment(provider), "Refund it\n")
    assert.equal(1, result.code)
    assert.matches("hippo approvals", result.stderr)
  end)

  it("shows a tool's question, which the next line or `hippo approvals` answers", function()
    local folder = folders.with({
      ["agent.lua"] = [[return { name = "desk", tools = {
        { name = "book", run = function(_, ctx)
          return { ctx.ask("Sure?", "boolean"), ctx.ask("Seats?", "integer") }
        end } } }]],
    })
    local provider <close> = providers.start({ { call = "book" }, "Booked" })
    local env = environment(provider)
    assert.matches(
      "Sure%? %(yes / no%).*Seats%?",
      run({ "chat", folder, "--conversation", "c" }, env, "Book\nyes\n").stderr
    )
    local id = run({ "approvals", folder }, env).stdout:match("(ask_%x+)  book asks%s+Seats%?")
    assert.equal("Booked\n", run({ "approvals", folder, "answer", id, "2" }, env).stdout)
    assert.matches("[true,2]", provider.requests[2].raw, 1, true)
  end)

  it("stops the turn on Ctrl-C, and closes the stream", function()
    local provider <close> = providers.start({ { text = "Your order\n", hang = true } })
    local chat <close> = assert(
      hippo.exec({ HIPPO, "chat", "agents/assistant", "-m", "Go" }, { env = environment(provider), stream = true })
    )
    assert.equal("Your order", chat:read_line(20000))
    chat:kill("INT")
    local result = chat:wait(20000)
    assert.same({ 1, "Stopped.\n" }, { result.code, result.stderr })
    require("support.processes").wait_until(function() return provider.requests[1].left end)
  end)

  it("edits lines and asks for approval on a terminal", function()
    local provider <close> =
      providers.start({ { call = "order_refund", args = { id = "1042", amount = 900 } }, "Paid \27[2Jin full" })
    local argv = { "script", "-qec", HIPPO .. " chat agents/shop", "/dev/null" }
    local terminal <close> =
      assert(hippo.exec(argv, { env = environment(provider, { TERM = "xterm" }), stream = true }))
    local function expect(text)
      local screen = ""
      repeat
        screen = screen .. assert(terminal:read(20000), screen)
      until screen:find(text, 1, true)
      return screen
    end
    expect("❯ ")
    terminal:write("Réfundé\127 it\r")
    expect("Approve? [y/N] ")
    terminal:write("y\r")
    assert.matches("Paid [2Jin full", expect("❯ "), 1, true)
    terminal:write("quit\r")
    assert.equal(0, terminal:wait(20000).code)
    assert.matches("Réfund it$", provider.requests[1].messages[1].text)
  end)

  it("names the model that it chose from the keys", function()
    local provider <close> = providers.start({ "Hi" })
    local env =
      environment(nil, { OPENAI_API_KEY = "k", OPENAI_BASE_URL = provider.url .. "/v1", LLM_OPENAI_API = "chat" })
    assert.matches("MODEL is not set, so this is openai/", run({ "chat", "agents/assistant", "-m", "Hi" }, env).stderr)
  end)

  it("gives one clear message for bad input", function()
    local down = providers.start({})
    local unreachable = environment(down)
    down:close()
    local broken = folders.with({ ["agent.lua"] = "local x = nil\nreturn x.y" })
    for cause, case in pairs({
      ["agent.lua:2: attempt to index"] = { broken, environment() },
      ["there is no agent at agents/shopp"] = { "agents/shopp", environment() },
      ["MAX_ROUNDS: expected a whole number"] = { "agents/shop", environment(nil, { MAX_ROUNDS = "x" }) },
      ["ANTHROPIC_API_KEY"] = { "agents/shop", environment(nil, { MODEL = "anthropic/claude-haiku-4-5" }) },
      ["cannot connect to 127.0.0.1"] = { "agents/shop", unreachable },
    }) do
      local result = run({ "chat", case[1], "-m", "Hi" }, case[2])
      assert.same({ 1, "" }, { result.code, result.stdout })
      assert.matches("^hippo: [^\n]*" .. cause .. "[^\n]*\n$", result.stderr)
    end
  end)
end)

describe("the other commands", function()
  it("check and list an agent with no key, and write nothing", function()
    local dir = folders.with({
      ["agent.lua"] = 'return hippo.agent({ name = "a", backends = { shop = { url = "${SHOP_URL}" } } })',
      ["tools/t.lua"] = [[return hippo.tool({ name = "t", description = "Does it",
        parameters = { n = "integer" }, run = print })]],
    })
    local checked = run({ "check", dir }, {})
    assert.equal(0, checked.code)
    assert.matches("warning: .*SHOP_URL is not set", checked.stdout)
    assert.equal(1, run({ "check", dir, "--strict" }, {}).code)
    local tools = json_lines(run({ "tools", dir, "--json" }, {}).stdout)
    assert.same(
      { "t", "Does it", false, { "n" } },
      { tools[#tools].name, tools[#tools].description, tools[#tools].builtin, tools[#tools].parameters.required }
    )
    assert.is_true(tools[1].builtin)
    assert.same({ "agent.lua", "tools" }, require("hippodb_agent.core.fs").list(dir))
  end)

  it("explain themselves", function()
    assert.equal("hippo " .. hippo.version .. "\n", run({ "--version" }, {}).stdout)
    for _, command in ipairs(require("hippodb_agent.hosts.cli").commands) do
      assert.matches("^Usage: hippo " .. command[1], run({ command[1], "--help" }, {}).stdout)
    end
    local result = run({ "chta" }, {})
    assert.same({ 2, 'hippo: unknown command "chta"; did you mean "chat"?\n' }, { result.code, result.stderr })
    assert.equal(2, run({ "chat" }, {}).code)
  end)

  it("exit with a script's status while libraries are still loading", function()
    local script = folders.with({ ["quit.lua"] = "for _ = 1, tonumber(...) do end os.exit(7)" }) .. "/quit.lua"
    for spins = 0, 1200000, 20000 do
      assert.equal(7, run({ "lua", script, tostring(spins) }, {}).code)
    end
  end)

  it("play the scripted demo through real tools and memory", function()
    local result = run({ "lua", "agents/shop/demo.lua" }, {})
    assert.equal(0, result.code)
    assert.matches("SCRIPTED.*is late.*c%*%*%*@example.com.*place: side door.*ANTHROPIC_API_KEY", result.stdout)
  end)

  it("reach the shop's backend over HTTP", function()
    local backend <close> = assert(hippo.exec({ HIPPO, "lua", "agents/shop/serve_backend.lua" }, { stream = true }))
    local url = assert(backend:read_line(20000)):match("http://%S+")
    local agent <close> = hippo.open("agents/shop", { offline = true, variables = { SHOP_URL = url } })
    assert.equal(945, agent:call("order_refund", { id = "1042", amount = 5 }).left)
    assert.equal(5, hippo.http(url .. "/orders/1042"):json().refunded)
  end)
end)

describe("the C examples", function()
  it("block for a turn", function()
    local provider <close> = providers.start({ { call = "order_get", args = { id = "1042" } }, "It is late." })
    local result = hippo.exec(
      { BUILD .. "/examples/blocking", "agents/shop", "Where is it?" },
      { env = environment(provider) }
    )
    assert.same({ 0, "It is late.\n" }, { result.code, result.stdout })
  end)

  it("step the engine while a tool takes many frames", function()
    local provider <close> = providers.start({ { call = "walk_to_well", args = {} }, "Here I am." })
    local result = hippo.exec({ BUILD .. "/examples/frame_loop" }, { env = environment(provider) })
    assert.is_true(tonumber(result.stdout:match("^after (%d+) frames: Here I am.\n$")) >= 30)
    assert.equal('{"arrived":true}', provider.requests[2].messages[3].text)
  end)
end)
