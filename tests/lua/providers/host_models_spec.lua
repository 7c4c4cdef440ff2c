local folders = require("support.folders")
local hippo = require("hippodb_agent")

local AGENT = [[return hippo.agent({
  name = "keeper",
  system_prompt = "You keep the inn.",
  tools = { hippo.tool({
    name = "price",
    description = "What an item costs",
    parameters = { item = "string" },
    effect = "read",
    run = function(args) return { item = args.item, gold = 3 } end,
  }) },
})]]

local function open(settings)
  return hippo.open(folders.with({ ["agent.lua"] = AGENT }), { use_environment = false, settings = settings })
end

local function chat(agent, text)
  local deltas = { text_delta = "", thinking_delta = "" }
  local turn = agent:chat(text, {
    on_event = function(event)
      if event.delta then deltas[event.type] = deltas[event.type] .. event.delta end
    end,
  })
  return turn, deltas.text_delta, deltas.thinking_delta
end

describe("a model that a Lua host adds", function()
  it("answers an agent that sets no MODEL, with calls, deltas and usage", function()
    local asks = {}
    hippo.add_model({
      name = "first",
      complete = function(ask, stream)
        asks[#asks + 1] = ask
        local usage = { input = 10, output = 2 }
        if #asks == 1 then return { calls = { { name = "price", args = { item = "ale" } } }, usage = usage } end
        stream("Hm.", "thinking")
        stream("Three \226\130")
        hippo.sleep(1)
        stream("\172")
        return { text = ".", usage = usage }
      end,
    })
    local agent <close> = open()
    local turn, text, thinking = chat(agent, "How much is ale?")
    assert.same({ "completed", "Three €.", "Three €.", "Hm." }, { turn.status, turn.text, text, thinking })
    assert.same({ "host/first", 20, 4, 0 }, { turn.model, turn.usage.input, turn.usage.output, turn.cost })
    assert.matches("You keep the inn.", asks[1].system, 1, true)
    assert.matches('"name":"price"', hippo.json.encode(asks[1].tools), 1, true)
    local call, result = asks[2].messages[2].calls[1], asks[2].messages[3]
    assert.same({ "price", { item = "ale" }, call.id }, { call.name, call.args, result.id })
    assert.equal(3, hippo.json.decode(result.text).gold)
  end)

  it("is behind the gateway, and has its tags sorted as a local server's are", function()
    local seen
    hippo.add_model({
      name = "masked",
      complete = function(ask, stream)
        seen = hippo.json.encode(ask)
        stream("<think>Easy.</think>Writing to <EMA")
        hippo.sleep(1)
        stream("IL_1>.")
      end,
    })
    local agent <close> = open({ model = "host/masked" })
    local turn, text, thinking = chat(agent, "I am ann@example.org")
    assert.not_matches("ann@example.org", seen, 1, true)
    assert.same(
      { "Writing to ann@example.org.", "Writing to ann@example.org.", "Easy." },
      { turn.text, text, thinking }
    )
  end)

  it("is retried, fallen back from, and held to a budget", function()
    local tries = 0
    hippo.add_model({
      name = "busy",
      complete = function()
        tries = tries + 1
        return nil, { code = "overloaded", message = "no slot is free" }
      end,
    })
    hippo.add_model({
      name = "dear",
      complete = function()
        return { calls = { { name = "price", args = { item = "ale" } } }, usage = { input = 1000000 } }
      end,
    })
    local agent <close> = open({
      model = "host/busy",
      llm_max_retries = 1,
      llm_retry_delay_s = 0.001,
      llm_fallback_models = { "host/dear" },
      llm_models = { ["host/dear"] = { price = { 2, 2 } } },
      max_turn_cost = 1,
    })
    local turn = agent:chat("Ale?")
    assert.same({ 2, "over_budget", 2 }, { tries, turn.status, turn.cost })
  end)

  it("is cancelled with the turn, which keeps the text so far", function()
    local was_cancelled
    hippo.add_model({
      name = "slow",
      complete = function(_, stream)
        local _ <close> = setmetatable({}, { __close = function() was_cancelled = true end })
        stream("Well now,")
        hippo.sleep(60000)
      end,
    })
    local agent <close> = open({ model = "host/slow" })
    local turn = agent:chat("Hello", { on_event = function(event) return event.delta and agent:stop() end })
    assert.same({ "stopped", "Well now,", true }, { turn.status, turn.text, was_cancelled })
  end)

  it("fails the turn when it raises, hangs or is not there", function()
    hippo.add_model({ name = "broken", complete = function() error("out of tokens", 0) end })
    hippo.add_model({ name = "hung", complete = function() hippo.sleep(60000) end })
    for model, message in pairs({
      broken = "host/broken: out of tokens",
      hung = "did not finish",
      absent = "no such model",
    }) do
      local agent <close> = open({ model = "host/" .. model, llm_call_timeout_s = model == "hung" and 0.05 or nil })
      assert.matches(message, agent:chat("Hello").error.message, 1, true)
    end
  end)

  it("embeds for EMBEDDING_MODEL", function()
    local embedded = {}
    hippo.add_model({ name = "echo", complete = function() return "Noted." end })
    hippo.add_model({
      name = "vectors",
      embed = function(texts, kind)
        local vectors = {}
        for i, text in ipairs(texts) do
          embedded[#embedded + 1], vectors[i] = kind .. ":" .. text, { 1, #text }
        end
        return vectors
      end,
    })
    local agent <close> = open({ model = "host/echo", embedding_model = "host/vectors" })
    assert.same({}, agent:request("check").errors)
    assert.equal("completed", agent:chat("My dog is called Rufus").status)
    require("support.processes").wait_until(function() return table.concat(embedded):find("Rufus") end)
  end)
end)

describe("a Lua host with a loop of its own", function()
  it("steps the engine until a turn is done", function()
    hippo.add_model({ name = "stepped", complete = function() return "Evening." end })
    local agent <close> = open({ model = "host/stepped" })
    local running = agent:start("Hello")
    assert.same({ 0, "integer" }, { hippo.timeout_ms(), math.type(hippo.fd()) })
    hippo.step(0)
    assert.is_false(running:done())
    while not running:done() do
      hippo.step(2000)
    end
    assert.equal("Evening.", running:wait().text)
    assert.error_matches(function() hippo.spawn(hippo.step):wait() end, "only the host's own loop")
  end)
end)
