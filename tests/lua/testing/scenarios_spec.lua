local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")
local testing = require("hippodb_agent.testing")

local AGENT = [[
return hippo.agent({
  name = "shop",
  system_prompt = "You sell teapots.",
  tools = {
    { name = "mail", parameters = { to = "string", tags = "string[]?", count = "integer?" }, run = function() end },
    { name = "pay", approval = true, run = function(_, ctx) return assert(ctx.data.token, "no token") end },
  },
})
]]

-- Returns the outcomes, and for each agent that was opened all that its model was asked.
local function run(text, steps)
  local folder, outcomes, asked = folders.with({ ["agent.lua"] = AGENT }), {}, {}
  local runner <close> = scenarios.runner({
    open = function(extend)
      local agent = testing.open(folder, { extend = extend, model = function() return table.remove(steps, 1) end })
      asked[#asked + 1] = agent.asks
      return agent
    end,
  })
  for i, scenario in ipairs(assert(scenarios.parse(text, "s.yaml"))) do
    outcomes[i] = runner:run(scenario)
  end
  return outcomes, asked
end

local function failures(text, steps) return run(text, steps)[1].failures end

local function said(ask)
  local texts = {}
  for i, message in ipairs(ask.messages) do
    texts[i] = (message.context or "") .. (message.text or "")
  end
  return table.concat(texts, "\n")
end

local function hippo_test(folder, cwd, ...)
  return assert(
    hippo.exec({ fs.realpath(os.getenv("HIPPO")), "test", folder, ... }, { cwd = cwd, timeout_ms = 120000 })
  )
end

describe("a scenario", function()
  it("checks arguments, by their real values too", function()
    local function check(wanted)
      local call = { call = "mail", args = { to = "<EMAIL_1>", tags = { "Red", "big" }, count = 2 } }
      return failures("- {message: Mail ann@example.com, args: {mail: " .. wanted .. "}}", { call, "Sent" })
    end
    assert.same({}, check('{to: ann@example.com, tags: [big, red], count: "2", cc: null}'))
    assert.same({}, check("{to: /^ann@/}"))
    for _, wanted in ipairs({ "{to: bob@example.com}", "{tags: [blue]}", "{count: 3}", "{cc: x}", "{count: null}" }) do
      assert.matches("^mail was not called with .*, but with .*EMAIL_1", check(wanted)[1])
    end
  end)

  it("gives its data to the turn and to the approval, and can expect one", function()
    local text = "- {message: Pay, data: {token: t}, approve: true, approvals: pay, tools: pay}"
    assert.same({}, failures(text, { { call = "pay" }, "Paid" }))
    local unasked = failures("- {message: m, approvals: mail}", { { call = "mail", args = { to = "x" } }, "Sent" })
    assert.same({ "mail did not ask for approval" }, unasked)
  end)

  it("can expect that no tool is called", function()
    assert.same({}, failures("- {message: hi, no_tools: true}", { "Hello" }))
    local call = { call = "mail", args = { to = "x" } }
    assert.same({ "mail was called" }, failures("- {message: hi, no_tools: true}", { call, "Hello" }))
  end)

  it("is told nothing of another, unless both name one conversation", function()
    local text = "- {message: My teapot is Brunhilde, conversation: c}\n- message: What is my teapot?\n"
    local _, asked = run(text .. "- {message: And now?, conversation: c}", { "a", "b", "c" })
    assert.not_matches("Brunhilde", said(asked[2][1]))
    assert.matches("Brunhilde", said(asked[1][2]))
  end)

  it("keeps one user's memory through its steps and conversations, and names the step that fails", function()
    local outcomes, asked = run(
      [[
- user: ann
  steps:
    - message: My teapot is Brunhilde
    - {message: "What is my teapot?", conversation: later}
    - {message: "Mine?", user: bob, reply: {contains: no idea}}
    - message: Never sent
]],
      { "Noted", "Brunhilde", "Hm" }
    )
    assert.matches("Brunhilde", said(asked[1][2]))
    assert.not_matches("Brunhilde", said(asked[1][3]))
    assert.same({ { 'step 3: the reply lacks "no idea"' }, 3 }, { outcomes[1].failures, outcomes[1].rounds })
  end)

  it("repeats for a pass rate", function()
    for rate, expected in pairs({ ["0.75"] = {}, ["0.8"] = { 'the reply lacks "tea"' } }) do
      local text = "- {message: m, reply: {contains: tea}, repeat: 4, pass_rate: " .. rate .. "}"
      local outcomes, asked = run(text, { "tea", "coffee", "tea", "tea" })
      assert.same({ expected, 3, 4, 4 }, { outcomes[1].failures, outcomes[1].passes, outcomes[1].runs, #asked })
    end
  end)

  it("is judged by a model, whose verdicts are recorded and replayed", function()
    local no = '{"reason":"It is rude.","is_true":false}'
    local model <close> = provider.start({ "Go away, ann@example.com", no, "Hello", '{"reason":"","is_true":true}' })
    local folder = folders.with({
      ["agent.lua"] = AGENT,
      [".env"] = "MODEL=openai/gpt-4o-mini\nLLM_API_KEY=k\nLLM_BASE_URL=" .. model.url,
      ["spec/scenarios.yaml"] = "- {message: one, judge: It is polite}\n- {message: two, judge: It is polite}",
    })
    for _, mode in ipairs({ "--record", "--replay" }) do
      local result = hippo_test(folder, nil, mode, "--json")
      local outcomes = assert(hippo.json.decode(result.stdout), result.stderr).outcomes
      assert.same(
        { { "judged false: It is polite (It is rude.)" }, {} },
        { outcomes[1].failures, outcomes[2].failures }
      )
    end
    local question = said(model.requests[2])
    assert.matches("Go away.*It is polite", question)
    assert.same({ 4 }, { #model.requests, question:find("ann@example") })
  end)

  it("is refused with its line when its steps or numbers are wrong", function()
    for text, message in pairs({
      ["- steps:\n  - tools: a"] = "s.yaml:2: a step needs a message",
      ["- steps: [{message: m}]\n  tools: a"] = "s.yaml:2: tools: put it in a step",
      ["- message: m\n  args: {id: 7}"] = "s.yaml:2: args: expected a tool's name",
      ["- message: m\n  args: {a: {id: /(/}}"] = "s.yaml:2: id: missing closing parenthesis",
      ["- message: m\n  pass_rate: 80"] = "s.yaml:2: pass_rate: expected a share",
      ["- message: m\n  repeat: 0"] = "s.yaml:2: repeat: expected a whole number",
      ["- {message: m, no_tools: true, tools: a}"] = "s.yaml:1: tools: no_tools forbids that",
    }) do
      assert.matches(message, select(2, scenarios.parse(text, "s.yaml")), 1, true)
    end
  end)
end)

describe("hippo test", function()
  it("replays a recording of 0.1.0", function()
    local result = hippo_test("tests/lua/testing/recorded_by_0.1.0")
    assert.matches("3 of 3 scenarios passed", result.stdout .. result.stderr)
  end)

  it("records and replays a backend's pages and files, without its key", function()
    local backend <close> = assert(require("hippodb_agent.serve.http").listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(request, response)
        if request.target:find("after=") then
          return response:send(200, "%PDF-\255\0", { ["content-type"] = "application/pdf" })
        end
        response:send(200, "[1]", { link = '</rows?key=secret-key&after=abc>; rel="next"' })
      end,
    }))
    local model <close> =
      provider.start({ { call = "list", args = {} }, { call = "result_next_page", args = { page = "p1" } }, "Done" })
    local folder = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "a",
        backends = { b = { url = "${URL}", query = { key = "${KEY}" } } },
        tools = { { name = "list", effect = "read", run = function(_, ctx) return ctx.api:get("/rows") end } } })]],
      [".env"] = ("MODEL=openai/gpt-4o-mini\nLLM_API_KEY=k\nLLM_BASE_URL=%s\nURL=%s\nKEY=secret-key"):format(
        model.url,
        backend.url
      ),
      ["spec/scenarios.yaml"] = "- {message: All of it, tools: list}",
    })
    for _, mode in ipairs({ "--record", "--replay" }) do
      local result = hippo_test(folder, nil, mode)
      assert.matches("1 of 1 scenarios passed: 3 rounds", result.stdout .. result.stderr)
    end
    assert.matches("[application/pdf, 7 bytes.", said(model.requests[3]), 1, true)
    assert.not_matches("secret", require("hippodb_agent.lib.files").read(folder .. "/spec/recording.json"))
  end)

  it("finds the agent that a spec names, wherever it is typed", function()
    local spec = 'it("opens", function() require("hippodb_agent.testing").open("shop"):close() end)'
    local parent = folders.with({ ["shop/agent.lua"] = AGENT, ["shop/spec/a_spec.lua"] = spec })
    for folder, cwd in pairs({ shop = parent, ["."] = parent .. "/shop", [parent .. "/shop"] = "/" }) do
      assert.matches("1 success /", hippo_test(folder, cwd).stdout)
    end
  end)
end)
