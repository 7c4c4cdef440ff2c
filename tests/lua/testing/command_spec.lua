local api_mock = require("support.api_mock")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")

local AGENT = [[
return hippo.agent({
  name = "shop",
  backends = { shop = { url = "${SHOP_URL}", bearer = "${SHOP_TOKEN}" } },
  tools = {
    { name = "order_get", parameters = { id = "string" }, effect = "read",
      run = function(args, ctx) return ctx.api:get("/orders/{id}", { path = args }) end },
    { name = "order_cancel", approval = true, run = function(_, ctx) return ctx.api:delete("/orders/7") end },
  },
})
]]

local SCENARIOS = [[
- name: finds an order
  message: Where is order 7?
  tools: [order_get]
  not_tools: order_cancel
  reply: {contains: [SHIPPED, 1.50], lacks: sorry, matches: 'order \d'}
- message: Cancel it
  tools: [order_cancel]
  approve: true
]]

local ANSWERS = {
  { call = "order_get", args = { id = "7" }, usage = { input = 100, output = 10 } },
  { text = "Order 7 has shipped, for 1.50.", usage = { input = 200, output = 20 } },
  { call = "order_cancel", args = {}, usage = { input = 300, output = 30 } },
  { text = "Cancelled.", usage = { input = 400, output = 40 } },
}

local function test(folder, ...)
  return assert(hippo.exec({ os.getenv("HIPPO"), "test", folder, ... }, { timeout_ms = 120000 }))
end

local function shop(model, backend)
  local env = "MODEL=openai/gpt-4o-mini\nLLM_BASE_URL=%s\nLLM_API_KEY=model-key-123\n"
    .. "SHOP_URL=%s\nSHOP_TOKEN=shop-token-456\n"
  return folders.with({
    ["agent.lua"] = AGENT,
    ["spec/scenarios.yaml"] = SCENARIOS,
    [".env"] = env:format(model.url, backend.url),
  })
end

describe("hippo test", function()
  it("runs an agent's specs, and fails if one does", function()
    local folder = folders.with({
      ["agent.lua"] = AGENT,
      ["spec/deep/a_spec.lua"] = 'it("holds (one, two)", function() end)\n'
        .. 'for _ = 1, 256 do it("breaks", function() error() end) end',
    })
    assert.equal(1, test(folder).code)
    local filtered = test(folder, "--filter", "(one, two)")
    assert.same({ 0, "1 success" }, { filtered.code, filtered.stdout:match("%d+ success") })
  end)

  it(
    "fails when there is nothing to test",
    function() assert.matches("nothing to test", test(folders.with({ ["agent.lua"] = AGENT })).stderr) end
  )

  it("reports passes, rounds, tokens and cost against a live model", function()
    local model <close> =
      provider.start({ ANSWERS[1], ANSWERS[2], { text = "No.", usage = { input = 5, output = 1 } } })
    local backend <close> = api_mock.listen()
    local folder = shop(model, backend)
    local result = test(folder, "--live", "--json")
    local report = assert(hippo.json.decode(result.stdout), result.stderr)
    assert.same(
      { 1, {}, { "order_cancel was not called" } },
      { result.code, report.outcomes[1].failures, report.outcomes[2].failures }
    )
    assert.is_true(report.totals.cost > 0)
    report.totals.cost = nil
    assert.same({ scenarios = 2, passed = 1, rounds = 3, input_tokens = 305, output_tokens = 31 }, report.totals)
    assert.same({ ".env", "agent.lua", "spec" }, fs.list(folder))
  end)

  it("records once, without secrets, and replays offline through the real tools", function()
    local model <close> = provider.start(ANSWERS)
    local backend <close> = api_mock.listen({
      ["/orders/7"] = '{"state":"shipped","card":"4111 1111 1111 1111","echo":"shop-token-456"}',
    })
    local folder = shop(model, backend)
    local recorded = test(folder, "--record")
    assert(recorded.ok, recorded.stdout .. recorded.stderr)
    local recording = assert(files.read(folder .. "/spec/recording.json"))
    assert.matches("shipped", recording)
    assert.same({}, { recording:find("4111 1111") or recording:find("token%-456") or recording:find("key%-123") })

    local replayed = test(folder)
    assert(replayed.ok, replayed.stdout .. replayed.stderr)
    assert.matches("2 of 2 scenarios passed: 4 rounds, 1000 tokens in, 100 out", replayed.stdout)
    assert.same({ 4, 2 }, { #model.requests, #backend.requests })

    assert(fs.write_private(folder .. "/agent.lua", (AGENT:gsub("/orders/{id}", "/order/{id}"))))
    assert(fs.write_private(folder .. "/spec/scenarios.yaml", SCENARIOS .. "- message: Something new\n"))
    local changed = test(folder)
    assert.equal(1, changed.code)
    assert.matches("not in the recording: GET /order/7", changed.stdout)
    assert.matches("recorded, but not sent: GET /orders/7", changed.stdout)
    assert.matches("FAIL  Something new.*run with %-%-record", changed.stdout)

    assert.equal(1, test(folder, "--record").code) -- the model has no more answers
    assert.equal(recording, files.read(folder .. "/spec/recording.json"))
  end)

  it("replays the tools of an MCP server without the server", function()
    local model <close> = provider.start({ { call = "mock_echo", args = { word = "hi" } }, "It said hi." })
    local backend <close> = api_mock.listen()
    local folder, server = shop(model, backend), require("support.mcp_mock").child()
    server.cwd = fs.realpath(".")
    local role = 'return hippo.agent({ name = "a", mcp = { mock = hippo.json.decode(%q) } })'
    assert(fs.write_private(folder .. "/agent.lua", role:format(hippo.json.encode(server))))
    assert(fs.write_private(folder .. "/spec/scenarios.yaml", "- {message: Echo, tools: mock_echo, approve: true}"))
    local recorded = test(folder, "--record")
    assert(recorded.ok, recorded.stdout .. recorded.stderr)
    server.command = "no-such-server"
    assert(fs.write_private(folder .. "/agent.lua", role:format(hippo.json.encode(server))))
    assert.matches("1 of 1 scenarios passed", test(folder).stdout)
  end)
end)

describe("a scenario", function()
  local function failures(text, steps)
    local agent <close> = require("hippodb_agent.testing").open(folders.with({ ["agent.lua"] = AGENT }), {
      model = steps,
      backends = { shop = function() return nil, "down", 500 end },
    })
    return scenarios.run(agent, assert(scenarios.parse(text, "s.yaml"))[1]).failures
  end

  it("fails for each expectation that is not met", function()
    local found = failures(
      "- {message: m, tools: order_get, not_tools: order_get," .. " reply: {contains: a.c, lacks: ÉTÉ, matches: ^x}}",
      { ANSWERS[1], "abc été" }
    )
    assert.matches("^order_get failed: .*down", table.remove(found, 1))
    assert.same(
      { "order_get was called", 'the reply contains "ÉTÉ"', "the reply does not match ^x", 'the reply lacks "a.c"' },
      found
    )
  end)

  it("approves nothing unless it says so", function()
    local waiting = "the turn is waiting, not completed: give `approve`, or `status: waiting`"
    assert.same({ waiting }, failures("- message: m", { ANSWERS[3] }))
    assert.same({}, failures("- {message: m, tools: order_cancel, status: waiting}", { ANSWERS[3] }))
  end)

  it("is refused with its line when it is malformed", function()
    for text, message in pairs({
      ["- message: m\n  tool: a"] = 's.yaml:2: unknown field "tool"; did you mean "tools"?',
      ["- message: m\n- name: n"] = "s.yaml:2: a scenario needs a message",
      ["- message: m\n  not_tools: [order_gett]"] = 's.yaml:2: not_tools: the agent has no tool "order_gett"',
      ["- message: m\n  reply: {matches: (}"] = "s.yaml:2: matches: missing closing parenthesis",
      ["- message: m\n  approve: yes"] = "s.yaml:2: approve: expected true or false",
      ["message: m"] = "s.yaml:1: expected a list",
    }) do
      assert.matches(message, select(2, scenarios.parse(text, "s.yaml", { order_get = true })), 1, true)
    end
  end)
end)
