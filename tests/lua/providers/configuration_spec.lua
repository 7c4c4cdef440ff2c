local catalog = require("hippodb_agent.features.providers.catalog")
local hippo = require("hippodb_agent")
local models = require("support.models")
local provider = require("support.provider")

local function described(settings)
  local agent <close> = models.open(settings)
  local description = assert(agent:request("describe"))
  return description.model or description.model_error.message
end

local function body_for(model, options, settings)
  local rig <close> = models.rig({ "{}" }, { model = model, settings = settings })
  rig:chat("Hi", options)
  assert.same({}, rig.provider.refusals)
  return rig.requests[1].body, rig.requests[1]
end

describe("choosing a model", function()
  it("takes the provider whose key is present", function()
    assert.equal("deepseek/deepseek-flash", described({ deepseek_api_key = "k" }))
    assert.equal("gemini/gemini-3.8-flash", described({ google_api_key = "k", groq_api_key = "k" }))
  end)

  it("never lends one provider's key to another", function()
    assert.equal(
      "MODEL is openai/gpt-4o, but OPENAI_API_KEY is not set",
      described({ model = "openai/gpt-4o", anthropic_api_key = "k" })
    )
    assert.matches(
      "LLM_FALLBACK_MODELS is anthropic/x, but ANTHROPIC_API_KEY is not set",
      described({ model = "openai/gpt-4o", llm_api_key = "k", llm_fallback_models = "anthropic/x" })
    )
    assert.matches("LLM_API_KEY is set but MODEL is not", described({ llm_api_key = "k" }))
  end)

  it("names the setting that is wrong", function()
    assert.matches("no model is configured", described({}))
    assert.matches("MODEL: expected provider/model", described({ model = "gpt-4o" }))
    assert.matches('MODEL: unknown provider "opnai"', described({ model = "opnai/gpt-4o" }))
    assert.matches(
      "LLM_BASE_URL is set but MODEL is not",
      described({ llm_base_url = "http://127.0.0.1:1", xai_api_key = "k" })
    )
    assert.matches("XAI_API_KEY holds a line break", described({ xai_api_key = "a\nb: c" }))
  end)

  it("fails a turn with the code config when there is no key", function()
    local agent <close> = models.open({ model = "mistral/mistral-small-latest" })
    assert.equal("config", agent:chat("Hi").error.code)
  end)

  it("needs no key for a server of one's own", function()
    local server <close> = provider.start({ "Hi" })
    local agent <close> = models.open({ model = "openai/local", openai_base_url = server.url .. "/" })
    assert.equal("Hi", agent:chat("Hi").text)
    assert.is_nil(server.requests[1].headers.authorization)
    assert.equal(4096, server.requests[1].body.max_tokens)
  end)

  it("uses Responses for the models that need it, or when told to", function()
    assert.equal("responses", select(2, body_for("openai/gpt-6-sol")).dialect)
    assert.equal("responses", select(2, body_for("xai/grok-4.3", nil, { llm_dialect = "responses" })).dialect)
    assert.equal("chat", select(2, body_for("openai/gpt-5-mini")).dialect)
  end)
end)

describe("the model table", function()
  it("takes providers and rows from Lua", function()
    local server <close> = provider.start({ { text = "Hi", usage = { input = 1000, output = 100 } } })
    local agent <close> = models.open({
      model = "acme/big",
      llm_providers = {
        acme = { base_url = server.url, api_key = "${UNSET:-acme-key}", headers = { ["X-Team"] = "7" } },
      },
      llm_models = {
        ["acme/*"] = { body = { temperature = 0.5 }, price = { 9, 9 } },
        ["acme/big"] = { price = { 1, 10 }, efforts = { low = "minimal" }, max_output = 5000 },
      },
    })
    assert.near(0.002, agent:chat("Hi", { reasoning_effort = "low" }).cost, 1e-12)
    local request = server.requests[1]
    assert.same({ "Bearer acme-key", "7" }, { request.headers.authorization, request.headers["x-team"] })
    assert.same(
      { 0.5, "minimal", 5000 },
      { request.body.temperature, request.body.reasoning_effort, request.body.max_tokens }
    )
  end)

  it("refuses a bad row when the agent opens", function()
    for expected, settings in pairs({
      ['unknown field "contxt"; did you mean "context"'] = { llm_models = '{"a/b": {"contxt": 1}}' },
      ['LLM_MODELS["a/b"].price: expected dollars'] = { llm_models = { ["a/b"] = { price = 3 } } },
      ['LLM_PROVIDERS["a"]: base_url: expected string'] = { llm_providers = { a = { dialect = "chat" } } },
      ["LLM_ROUTING_MODELS: expected an object"] = { llm_router_model = "openai/gpt-4o" },
    }) do
      assert.matches(expected, tostring(select(2, pcall(models.open, settings))), 1, true)
    end
  end)

  it("prices cached tokens and long prompts, and knows a dated name", function()
    local settings = { anthropic_api_key = "k", gemini_api_key = "k" }
    local function cost(id, usage)
      return require("hippodb_agent.features.providers.budget").cost(
        assert(catalog.resolve(id, settings, "MODEL")).price,
        usage
      )
    end
    local usage = { input = 1000000, output = 1000000, cached = 500000, cache_write = 100000 }
    assert.near(0.4 + 0.05 + 0.125 + 5, cost("anthropic/claude-haiku-4-5-20251001", usage), 1e-9)
    assert.near(0.5 * 2.5 + 0.5 * 0.25 + 15, cost("gemini/gemini-2.5-pro", usage), 1e-9)
    assert.is_nil(cost("anthropic/claude-haiku-9", usage))
  end)
end)

describe("reasoning effort", function()
  it("becomes a budget with room for it, on older models", function()
    for effort, expected in pairs({ low = { 1024, 5120 }, medium = { 2048, 6144 }, HIGH = { 4096, 8192 } }) do
      local body = body_for("anthropic/claude-sonnet-4-20250514", { reasoning_effort = effort })
      assert.same(expected, { body.thinking.budget_tokens, body.max_tokens })
    end
    local config = body_for("gemini/gemini-2.5-flash", { reasoning_effort = "medium" }).generationConfig
    assert.same({ maxOutputTokens = 6144, thinkingConfig = { thinkingBudget = 2048, includeThoughts = true } }, config)
  end)

  it("is sent as a word to the others", function()
    local low = { reasoning_effort = "low" }
    assert.equal("low", body_for("openai/gpt-5", low).reasoning_effort)
    assert.equal(5120, body_for("openai/gpt-5", low).max_completion_tokens)
    assert.equal("low", body_for("openai/gpt-5.5", low).reasoning.effort)
    assert.equal("low", body_for("openrouter/x/y", low).reasoning.effort)
    assert.equal("low", body_for("gemini/gemini-3.5-flash", low).generationConfig.thinkingConfig.thinkingLevel)
    assert.is_true(body_for("ollama/qwen3:4b", low).think)
    local claude = body_for("anthropic/claude-opus-4-7", low)
    assert.same(
      { { type = "adaptive", display = "summarized" }, { effort = "low" } },
      { claude.thinking, claude.output_config }
    )
  end)

  it("of a message beats the agent's", function()
    local settings = { llm_reasoning_effort = "high" }
    assert.equal(4096, body_for("anthropic/claude-haiku-4-5", nil, settings).thinking.budget_tokens)
    local body = body_for("anthropic/claude-haiku-4-5", { reasoning_effort = "off" }, settings)
    assert.same({ nil, 4096 }, { body.thinking, body.max_tokens })
    assert.equal("disabled", body_for("deepseek/deepseek-v4-pro", { reasoning_effort = "off" }).thinking.type)
  end)

  it("lets Claude drop a signature that a changed prompt has voided", function()
    local body, request = body_for("anthropic/claude-sonnet-5-5")
    assert.equal("drop_block", body.thinking.block_binding.prefix_mismatch_behavior)
    assert.matches("thinking%-binding%-controls", request.headers["anthropic-beta"])
  end)

  it("is ignored, with one warning, by a model that cannot reason", function()
    local rig <close> = models.rig({ "A", "B" }, { settings = { llm_reasoning_effort = "high" } })
    assert.is_false(rig.agent:supports_reasoning_effort())
    for _, warnings in ipairs({ 1, 0 }) do
      rig:chat()
      assert.equal(warnings, #rig:seen("warning"))
    end
    assert.same({ nil, 4096 }, { rig.requests[1].body.reasoning_effort, rig.requests[1].body.max_completion_tokens })
  end)
end)

describe("routing", function()
  local routes = '{"openai/gpt-4o-mini": "small talk", "anthropic/claude-haiku-4-5": "planning"}'
  local function routed(script)
    return models.rig(script, {
      tools = { models.tool("a") },
      settings = function(url)
        return { llm_routing_models = routes, llm_router_model = "openai/gpt-4.1-nano", anthropic_base_url = url }
      end,
    })
  end

  it("asks once a turn, about the new message alone, and counts what that costs", function()
    local rig <close> = routed({
      '{"model": "openai/gpt-4o-mini"}',
      "Hi",
      '```json\n{"model": "anthropic/claude-haiku-4-5"}\n```',
      { call = "a" },
      "Planned",
    })
    rig:chat("Hello")
    local turn = rig:chat("Plan my week")
    assert.same({ "Planned", "anthropic/claude-haiku-4-5", 30 }, { turn.text, turn.model, turn.usage.input })
    local router = rig.requests[3]
    assert.same({ "gpt-4.1-nano", 64, {} }, { router.body.model, router.body.max_completion_tokens, router.tools })
    assert.same({ { role = "user", text = "Plan my week" } }, router.messages)
    assert.matches("anthropic/claude-haiku-4-5: planning", router.system, 1, true)
    assert.is_true(rig.agent:supports_reasoning_effort())
  end)

  it("takes the first model when the router fails or names another", function()
    local rig <close> = routed({ { status = 503 }, "A", '{"model": "xai/grok-4.3"}', "B", "[1]", "C" })
    for _, text in ipairs({ "A", "B", "C" }) do
      local turn = rig:chat()
      assert.same({ text, "openai/gpt-4o-mini" }, { turn.text, turn.model })
    end
  end)

  it("is interrupted by a stop", function()
    local rig <close> = routed({ { hang = true } })
    local running = rig.agent:start("Hi")
    while not rig.requests[1] do
      hippo.sleep(5)
    end
    running:stop()
    assert.equal("stopped", running:wait(15000).status)
  end)

  it("is off, with a warning, when there is no router", function()
    local agent <close> = models.open({ model = "ollama/qwen3", llm_routing_models = routes })
    local description = assert(agent:request("describe"))
    assert.equal("ollama/qwen3", description.model)
    assert.matches("LLM_ROUTER_MODEL is not", description.warnings[1])
  end)
end)
