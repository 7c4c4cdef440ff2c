local agents = require("support.agents")
local hippo = require("hippodb_agent")

local function last(list) return list[#list] end

describe("a turn", function()
  it("reports its rounds in order, and joins what the model said", function()
    local script = {
      { text = "Looking. ", call = "get", args = { q = ("x"):rep(300) }, usage = { input = 5 }, cost = 1 },
      { text = "Found", usage = { input = 7 }, cost = 2 },
    }
    local agent <close> = agents.open({ tools = { agents.recorder("get", {}) } }, script)
    local seen, on_event = agents.events()
    local turn = agent:chat("Go", { conversation = "c1", on_event = on_event })
    assert.same({
      "round_start",
      "text_delta",
      "llm_response",
      "tool_start",
      "tool_result",
      "round_start",
      "text_delta",
      "llm_response",
      "response",
      "turn_end",
    }, agents.pluck(seen, "type"))
    for _, event in ipairs(seen) do
      assert.same({ "c1", 1 }, { event.conversation, event.turn_id })
    end
    assert.equal(("x"):rep(200) .. "...", seen.tool_start.input.q)
    assert.same(
      { "completed", "Looking.\n\nFound", 2, { "get" }, 12, 3 },
      { turn.status, turn.text, turn.rounds, turn.tools_used, turn.usage.input, turn.cost }
    )
    assert.equal(turn, agent.last_turn)
  end)

  it("puts the safety header first, and fills the body in one pass", function()
    local agent <close> = agents.open({
      safety_header = " Be safe {shop}. ",
      system_prompt = 'In {shop}, {unknown} and {"a": 1}.\n{active_rules}{manifest}',
      app_context = { shop = "Lyon {other}", other = "no", manifest = "forged" },
      builtins = {}, -- these two add text of their own to the prompt
      settings = { memory = false },
    }, { "Hi" })
    agent:chat("Hi")
    assert.equal('Be safe {shop}.\n\nIn Lyon {other}, {unknown} and {"a": 1}.\n', agent.asks[1].system)
    assert.matches("{unknown}", agent:request("describe").warnings[1])
  end)

  it("answers each bad call with an error that names the problem, and goes on", function()
    local ran = {}
    local agent <close> = agents.open({
      tools = {
        agents.recorder("stock_get", ran, { parameters = { sku = "string" } }),
        hippo.tool({ name = "raises", run = function() error({ reason = "no stock" }) end }),
        hippo.tool({ name = "unencodable", run = function() return { print } end }),
      },
    }, {
      {
        calls = {
          { call = "stok_get" },
          { call = "email_extractor" },
          { call = "stock_get" },
          { call = "stock_get", args = '{"sku":null}' },
          { call = "stock_get", args = '{"sku":"a' },
          { call = "stock_get", args = '{"sku":"a"}', cut = true },
          { call = "raises" },
          { call = "unencodable" },
        },
      },
      "Sorry",
    })
    local turn = agent:chat("Go")
    assert.equal("completed", turn.status)
    for i, cause in ipairs({
      'did you mean "stock_get"',
      "If the task needs no tool, do it yourself",
      "sku",
      "sku",
      "not a JSON object",
      "cut this call off",
      "no stock",
      "cannot be JSON",
    }) do
      assert.is_true(turn.calls[i].is_error)
      assert.matches(cause, turn.calls[i].result.error)
    end
    assert.same({}, ran)
  end)

  it("runs a call without arguments with an empty table, and replays it as {}", function()
    local ran = {}
    local agent <close> = agents.open(
      { tools = { agents.recorder("ping", ran) } },
      { { call = "ping", args = "", finish = "stop" }, "Ok" }
    )
    agent:chat("Go")
    assert.same({ "ping", ping = {} }, ran)
    assert.equal("{}", agent.asks[2].messages[2].calls[1].arguments)
  end)

  it("passes JSON through a tool and the journal unchanged", function()
    local text = '{"tags":[],"opts":{},"id":9007199254740993,"price":19.99,"qty":3,"note":null,"rows":[1,null,3]}'
    local echo = hippo.tool({
      name = "echo",
      parameters = { type = "object", properties = {}, required = {} },
      run = function(args) return args end,
    })
    local role = { tools = { echo }, builtins = {} } -- so that its tool is the first
    local agent <close> = agents.open(role, { { call = "echo", args = text }, "Ok" })
    agent:chat("Go")
    assert.equal(text, agent:history()[3].text)
    assert.matches('"properties":{}', hippo.json.encode(agent.asks[1].tools[1].parameters))
    assert.not_matches('"required":{}', hippo.json.encode(agent.asks[1].tools[1].parameters))
  end)

  it("drops a null only for an optional parameter that does not allow one", function()
    local ran = {}
    local parameters =
      { type = "object", properties = { a = { type = "string" }, b = { type = { "string", "null" } } } }
    local agent <close> = agents.open({ tools = { agents.recorder("t", ran, { parameters = parameters }) } })
    agent:call("t", { a = hippo.null, b = hippo.null })
    assert.same({ b = hippo.null }, ran.t)
  end)

  it("stores a result as valid UTF-8, and cuts a long one between characters", function()
    local binary = hippo.tool({ name = "binary", run = function() return "a\255\0" .. ("🙂"):rep(100) end })
    local agent <close> = agents.open(
      { tools = { binary }, settings = { max_tool_result_bytes = 103 } },
      { { call = "binary" }, "Ok" }
    )
    agent:chat("Go")
    assert.equal(
      "a\u{FFFD}\0" .. ("🙂"):rep(24) .. "\n[Cut: these are the first 103 of 405 bytes.]",
      agent.asks[2].messages[3].text
    )
  end)

  it("runs reads together and writes in order, and answers in the order of the calls", function()
    local log, both = {}, require("hippodb_agent.core.task").signal()
    local function step(name, effect, wait)
      return hippo.tool({
        name = name,
        effect = effect,
        run = function()
          log[#log + 1] = name .. " begins"
          wait()
          log[#log + 1] = name .. " ends"
        end,
      })
    end
    local tools = {
      step("slow", "read", function() both:wait() end),
      step("quick", "read", function() both:notify() end),
      step("write", "write", function() hippo.sleep(1) end),
    }
    local calls = { { call = "slow" }, { call = "quick" }, { call = "write" }, { call = "write" } }
    local agent <close> = agents.open({ tools = tools }, { { calls = calls }, "Ok" })
    agent:chat("Go")
    assert.same({
      "slow begins",
      "quick begins",
      "quick ends",
      "slow ends",
      "write begins",
      "write ends",
      "write begins",
      "write ends",
    }, log)
  end)

  it("never runs a tool outside the role's scope or the turn's", function()
    local ran = {}
    local tools =
      { agents.recorder("order_get", ran), agents.recorder("order_drop", ran), agents.recorder("calc_secret", ran) }
    local calls = { { call = "calc_secret" }, { call = "order_drop" }, { call = "order_get" } }
    local agent <close> = agents.open({ tools = tools, tool_scopes = { "order_" } }, { { calls = calls }, "Ok" })
    agent:chat("Go", { tool_scopes = { "order_get", "calc_" } })
    assert.same({ "order_get" }, agents.own_tools(agent.asks[1]))
    assert.same({ "order_get", order_get = {} }, ran)
    assert.equal("unknown_tool", select(2, agent:call("calc_secret")).code)
  end)

  it("gives a tool the host's data, and keeps that from the model and the journal", function()
    local seen
    local peek = hippo.tool({
      name = "peek",
      run = function(_, ctx) seen = { ctx.user, ctx.conversation, ctx.call_id, ctx.data.token } end,
    })
    local dir = require("support.folders").with({})
    local agent <close> = agents.open({ tools = { peek } }, { { call = "peek", id = "k" }, "Ok" }, { data_dir = dir })
    agent:chat("Go", { user = "u7", conversation = "c", data = { token = "hunter2" } })
    assert.same({ "u7", "c", "k", "hunter2" }, seen)
    assert.not_matches("hunter2", hippo.json.encode(agent.asks[2].messages))
    assert.equal(1, hippo.exec({ "grep", "-r", "hunter2", dir }).code)
  end)

  it("keeps its calls in the history when it runs out of rounds", function()
    local ran = {}
    local agent <close> = agents.open(
      { tools = { agents.recorder("pay", ran) } },
      { { call = "pay" }, { call = "pay" }, "Ok" }
    )
    assert.equal("max_rounds", agent:chat("Go", { max_rounds = 2 }).status)
    agent:chat("And?")
    assert.equal(2, #ran)
    assert.equal("pay done", agent.asks[3].messages[5].text)
    assert.matches("Do not repeat", agent.asks[3].messages[6].text)
  end)

  it("keeps whole turns at every size of the window", function()
    for window = 0, 7 do
      local agent <close> = agents.open(
        { tools = { agents.recorder("get", {}, { effect = "read" }) }, settings = { history_window = window } },
        function(ask)
          return last(ask.messages).role == "user" and { calls = { { call = "get" }, { call = "get" } } } or "Ok"
        end
      )
      for n = 1, 7 do
        agent:chat("Message " .. n)
      end
      local messages = last(agent.asks).messages
      assert.equal("Message " .. math.max(7 - window, 1), messages[1].text)
      assert.equal("Message 7", messages[#messages - 3].text)
    end
  end)

  it("leaves no gap after an empty answer or a failure, and stores a broken answer as cut short", function()
    local agent <close> = agents.open(
      {},
      { "", { error = "overloaded" }, { text = "The total is", error = "connection" }, "Ok" }
    )
    assert.equal("", agent:chat("One").text)
    assert.equal("overloaded", agent:chat("Two").error.code)
    local seen, on_event = agents.events()
    assert.equal("The total is", agent:chat("Three", { on_event = on_event }).text)
    assert.same({ "failed", "connection" }, { last(seen).status, last(seen).error.code })
    assert.is_nil(seen.response)
    agent:chat("Four")
    local messages = last(agent.asks).messages
    assert.same({ "One", "Three", "Four" }, { messages[1].text, messages[3].text, messages[5].text })
    assert.matches("^The total is\n\n.*cut short", messages[4].text)
  end)

  it("keeps users and conversations apart, and forgets one on reset", function()
    local agent <close> = agents.open({}, function() return "Ok" end)
    agent:chat("A", { user = "a", conversation = "main" })
    agent:chat("B", { user = "b", conversation = "main" })
    agent:chat("Local", { conversation = "main" })
    assert.equal(1, #last(agent.asks).messages)
    assert(agent:reset("main", { user = "a" }))
    assert.same({}, agent:history({ user = "a", conversation = "main" }))
    assert.equal("B", agent:history("main", { user = "b" })[1].text)
    assert.equal(2, agent:chat("Again", { user = "a", conversation = "main" }).turn_id) -- an id is never used again
    assert.equal(1, #last(agent.asks).messages)
    assert(agent:reset({ user = "b", all = true }))
    assert.same({}, agent:history("main", { user = "b" }))
  end)

  it("starts an empty conversation from a client's transcript", function()
    local agent <close> = agents.open({}, { "Ok" })
    agent:chat("Now", {
      history = {
        { role = "assistant", content = "Welcome" },
        { role = "user", content = "Q" },
        { role = "assistant", content = "A" },
      },
    })
    assert.same({ "Q", "A", "Now" }, agents.pluck(agent.asks[1].messages, "text"))
  end)

  it("fails before the model on bad options, with one turn_end", function()
    local agent <close> = agents.open({ settings = { max_message_bytes = 10 } })
    for cause, case in pairs({
      ['did you mean "conversation"'] = { "Hi", { conversaton = "x" } },
      ["expected low, medium"] = { "Hi", { reasoning_effort = "max" } },
      ["user: expected 1 to 512 bytes"] = { "Hi", { user = "" } },
      ["conversation: expected 1 to 512 bytes"] = { "Hi", { conversation = "a\0b" } },
      ["cannot be set for one turn"] = { "Hi", { journal = false } },
      ["expected base64"] = {
        "Hi",
        { images = { { media_type = "image/png", data = "data:image/png;base64,aGk=" } } },
      },
      ["32 MiB of base64"] = { "Hi", { images = { { media_type = "image/png", data = ("A"):rep(33 << 20) } } } },
      ["the message is empty"] = { " ", {} },
      ["MAX_MESSAGE_BYTES is 10"] = { "Far too long a message", {} },
    }) do
      local seen, on_event = agents.events()
      assert.matches(cause, agent:chat(case[1], agents.merge(case[2], { on_event = on_event })).error.message)
      assert.same({ "turn_end" }, agents.pluck(seen, "type"))
    end
    assert.same({}, agent.asks)
  end)

  it("raises its listener's error to the caller", function()
    local agent <close> = agents.open({}, { "Ok" })
    local ok, err = pcall(agent.chat, agent, "Hi", { on_event = function() error("bad listener") end })
    assert.is_false(ok)
    assert.matches("bad listener", tostring(err))
  end)
end)
