local models = require("support.models")

local function calling(usage) return { call = "a", usage = usage } end

describe("usage and cost", function()
  it("add up by round, turn and conversation, once each across a pause", function()
    local million = { input = 1000000, output = 0 }
    local rig <close> = models.rig(
      { { text = "Hi", usage = million }, calling(million), { text = "Done", usage = million } },
      { tools = { models.tool("a", nil, { approval = true }) } }
    )
    assert.near(0.15, rig:chat().cost, 1e-9)
    assert.near(0.15, rig:seen("llm_response", "cost")[1], 1e-9)
    local turn = assert(rig.agent:decide(rig:chat().approvals[1].id, { approve = true }))
    assert.same({ 2000000, 3000000 }, { turn.usage.input, turn.conversation_usage.input })
    assert.near(0.30, turn.cost, 1e-9)
    assert.near(0.45, turn.conversation_cost, 1e-9)
  end)

  it("are unknown, never zero, once a model without a price has answered", function()
    local rig <close> = models.rig({ "A", "B" })
    local turn = rig:chat("Hi", { model = "openai/homemade" })
    assert.same({ "completed" }, { turn.status, turn.cost, turn.conversation_cost })
    turn = rig:chat()
    assert.is_true(turn.cost > 0)
    assert.is_nil(turn.conversation_cost)
  end)

  it("take the cost that a provider states", function()
    local rig <close> = models.rig({
      {
        status = 200,
        body = { choices = { { message = { content = "Hi" } } }, usage = { prompt_tokens = 1, cost = 0.25 } },
      },
    }, { model = "openrouter/a/b", settings = { max_turn_cost = 1 } })
    assert.equal(0.25, rig:chat().cost)
  end)
end)

describe("a budget", function()
  for setting, budget in pairs({ max_turn_tokens = 1500, max_turn_cost = 0.0002 }) do
    it(setting .. " ends the turn before more calls run, and the next turn starts afresh", function()
      local ran, usage = {}, { input = 1000, output = 0 }
      local rig <close> = models.rig(
        { calling(usage), calling(usage), "Fine" },
        { tools = { models.tool("a", ran) }, settings = { [setting] = budget } }
      )
      local turn = rig:chat()
      assert.same({ "over_budget", 2, 1 }, { turn.status, turn.rounds, #ran })
      assert.matches(setting:upper(), turn.error.message)
      assert.equal("Fine", rig:chat().text)
    end)
  end

  for setting, budget in pairs({ max_conversation_tokens = 1500, max_conversation_cost = 0.0002 }) do
    it(setting .. " lets an answer finish, then refuses turns until a reset", function()
      local rig <close> = models.rig(
        function() return { text = "Hi", usage = { input = 1000, output = 0 } } end,
        { settings = { [setting] = budget } }
      )
      for _, status in ipairs({ "completed", "completed", "over_budget" }) do
        assert.equal(status, rig:chat().status)
      end
      assert.equal(2, #rig.requests)
      assert.equal("completed", rig:chat("Hi", { conversation = "other" }).status)
      rig.agent:reset()
      assert.equal("completed", rig:chat().status)
    end)
  end

  it("tells a tool what is left, by the tighter of the turn's and the conversation's", function()
    local left = require("hippodb_agent.features.providers.budget").left
    local tool = models.tool("a", nil, { run = function(_, _, call) return { left(call.turn) } end })
    local rig <close> = models.rig(
      { "Hi", calling(), "Done" },
      { tools = { tool }, settings = { max_turn_tokens = 100, max_conversation_tokens = 110 } }
    )
    rig:chat()
    assert.same({ 80 }, rig:chat().calls[1].result)
  end)

  it("in dollars refuses a model without a price before anything is spent", function()
    local rig <close> = models.rig({}, { model = "openai/homemade" })
    local err = rig:chat("Hi", { max_turn_cost = 1 }).error
    assert.matches("MAX_TURN_COST is set, but the price of openai/homemade is unknown", err.message, 1, true)
    assert.equal(0, #rig.requests)
  end)
end)

describe("the output limit", function()
  it("is never more than half the window, and a reply that reaches it raises a warning", function()
    local rig <close> = models.rig(
      { { text = "It was", finish = "length" } },
      { settings = { llm_context_tokens = 4096 } }
    )
    assert.equal("It was", rig:chat().text)
    assert.equal(2048, rig.requests[1].body.max_completion_tokens)
    assert.matches("LLM_MAX_OUTPUT_TOKENS", rig:seen("warning", "message")[1])
  end)
end)

describe("the bound on history", function()
  local TOO_LONG = { status = 400, body = { error = { code = "context_length_exceeded", message = "Too long" } } }

  local function returning(bytes)
    return { models.tool("a", nil, { run = function() return ("🙂"):rep(bytes // 4) end }) }
  end

  local function is_summary(request) return request.system:find("^Summarise") ~= nil end

  it("cuts a result of 5 MB, with a note", function()
    local rig <close> = models.rig({ calling(), "Done" }, { tools = returning(5 << 20) })
    assert.equal("Done", rig:chat().text)
    assert.matches("🙂\n%[Cut to fit the context: 60000 of %d+ bytes", rig.requests[2].messages[3].text)
  end)

  it("keeps 15 rounds of results within the model's window", function()
    local rig <close> = models.rig(function(request)
      if #request.raw > 16000 * 3 then return TOO_LONG end
      return #request.messages < 31 and calling() or "Done"
    end, { tools = returning(20000), settings = { llm_context_tokens = 16000 } })
    local turn = rig:chat()
    assert.same({ "Done", 15 }, { turn.text, #turn.calls })
  end)

  it("fails once, with no retry, on a window smaller than it knew, and the next message works", function()
    local rig <close> = models.rig(function(request)
      local last = request.messages[#request.messages]
      return #request.raw > 4000 and TOO_LONG or last.text == "Fetch" and calling() or "Fine"
    end, { tools = returning(50000) })
    assert.equal("context_window", rig:chat("Fetch").error.code)
    assert.equal(2, #rig.requests)
    assert.equal("Fine", rig:chat("Hello").text)
    assert.equal("Fine", rig:chat("Hello").text)
  end)

  it("is not stuck on a message that was too long", function()
    local rig <close> = models.rig(function(request) return #request.raw > 4000 and TOO_LONG or "Fine" end)
    rig:chat("I am Pat")
    assert.equal("context_window", rig:chat(("x"):rep(50000)).error.code)
    assert.equal("Fine", rig:chat().text)
    assert.equal("I am Pat", rig.requests[3].messages[1].text)
  end)

  it("summarises old turns once, carries the summary on, and counts its tokens", function()
    local summaries = 0
    local rig <close> = models.rig(function(request)
      if not is_summary(request) then return "Noted" end
      summaries = summaries + 1
      return "Summary " .. summaries
    end, { settings = { history_max_tokens = 1000, history_window = 50 } })
    local function say(number) return rig:chat(("Turn %d %s"):format(number, ("x"):rep(600))) end
    for number = 1, 4 do
      assert.equal(10, say(number).usage.input)
    end
    assert.equal(20, say(5).usage.input)
    assert.same({ 6 }, rig:seen("history_compacted", "messages"))
    assert.matches("Turn 1.*Turn 3", rig.requests[5].messages[1].text)
    assert.matches("^<earlier>.*Summary 1\n.*</earlier>\n\nTurn 4", rig.requests[6].messages[1].text)
    say(6)
    assert.equal(rig.requests[6].messages[1].text, rig.requests[7].messages[1].text)
    while summaries < 2 do
      say(7)
    end
    assert.matches("what came before: Summary 1", rig.requests[#rig.requests - 1].messages[1].text)
    assert.matches("^Turn 1", rig.agent:history()[1].text)
  end)

  it("cuts between whole turns at every budget, also when no summary can be had", function()
    for budget = 256, 1400, 127 do
      local rig <close> = models.rig(function(request)
        if is_summary(request) then return { status = 400 } end
        return request.messages[#request.messages].role == "user" and { calls = { { name = "a" }, { name = "a" } } }
          or "Done"
      end, { tools = returning(300), settings = { history_max_tokens = budget, history_window = 50 } })
      for number = 1, 6 do
        assert.equal("Done", rig:chat("Turn " .. number).text)
        local last = rig.requests[#rig.requests]
        assert.matches("Turn " .. number .. "$", last.messages[#last.messages - 3].text)
      end
      local last = rig.requests[#rig.requests].raw
      assert.is_truthy(last:find("dropped without a summary") or last:find("removed to save room"))
      assert.matches("Turn 1", last)
      assert.same({}, rig.provider.refusals)
    end
  end)
end)
