-- What users of the Python SDK expect of turns and models, where no other spec holds us to it.
local agents = require("support.agents")
local hippo = require("hippodb_agent")
local models = require("support.models")
local provider = require("support.provider")
local testing = require("hippodb_agent.testing")

describe("a turn under the default settings", function()
  it("sees five earlier turns once HISTORY_WINDOW says so", function()
    local agent <close> = agents.open({}, function() return "ok" end, { history_window = 5 })
    for number = 1, 8 do
      agent:chat("message " .. number)
    end
    local messages = agent.asks[8].messages
    assert.same({ 11, "message 3" }, { #messages, messages[1].text })
  end)

  it("gives the preloaded exchanges as a note on the first message, and not as turns", function()
    local agent <close> = testing.open({ name = "desk" }, { model = function() return "ok" end })
    agent:chat("from before", { conversation = "old" })
    agent:request("memory_export") -- comes after the exchange has been logged
    agent:chat("message 1", { conversation = "new" })
    local messages = agent.asks[2].messages
    assert.same({ 1, "message 1" }, { #messages, messages[1].text })
    assert.matches("\nuser: from before\nyou: ok\n", messages[1].context)
  end)

  it("has twenty rounds", function()
    local agent <close> = agents.open(
      { tools = { agents.recorder("again", {}) } },
      function() return { call = "again" } end
    )
    local turn = agent:chat("Go")
    assert.same({ "max_rounds", 20 }, { turn.status, #agent.asks })
  end)
end)

describe("a turn that failed", function()
  it("leaves no image to the next", function()
    local agent <close> = agents.open({}, { { error = "overloaded" }, "ok" })
    local images = { { media_type = "image/png", data = "aGlwcG8=" } }
    assert.equal("failed", agent:chat("What is this?", { images = images }).status)
    assert.equal("completed", agent:chat("Never mind").status)
    assert.not_matches("aGlwcG8=", hippo.json.encode(agent.asks[2].messages), 1, true)
  end)

  it("names the model, the provider, the status and the delay", function()
    local refusal = { status = 429, headers = { ["retry-after"] = "7" }, body = { error = { message = "Slow down" } } }
    local rig <close> = models.rig({ refusal }, { settings = { llm_max_retries = 0 } })
    local err = rig:chat().error
    assert.same(
      { "rate_limit", "openai/gpt-4o-mini", "openai", 429, 7, true },
      { err.code, err.model, err.provider, err.status_code, err.retry_after, err.retryable }
    )
  end)
end)

describe("the last turn", function()
  it("says that it was stopped, and holds the text so far", function()
    local agent <close> = agents.open({}, { { text = "Half", delay_ms = 60000 } })
    local _, on_event = agents.events({ text_delta = function() agent:stop("c1") end })
    agent:chat("Go", { conversation = "c1", on_event = on_event })
    assert.same({ "stopped", "Half" }, { agent.last_turn.status, agent.last_turn.text })
  end)

  it("says how hard the model was asked to think", function()
    local options = { model = provider.models.anthropic, settings = { llm_reasoning_effort = "low" } }
    local rig <close> = models.rig({ "A", "B" }, options)
    rig:chat("One", { reasoning_effort = "high" })
    assert.equal("high", rig.agent.last_turn.reasoning_effort)
    rig:chat("Two")
    assert.equal("low", rig.agent.last_turn.reasoning_effort)
  end)
end)

describe("what was written to a prompt cache", function()
  it("is in the event of the round", function()
    local agent <close> = agents.open({}, { { text = "ok", usage = { input = 90, cached = 50, cache_write = 30 } } })
    local seen, on_event = agents.events()
    agent:chat("Go", { on_event = on_event })
    assert.same({ 50, 30 }, { seen.llm_response.cached_tokens, seen.llm_response.cache_write_tokens })
  end)
end)
