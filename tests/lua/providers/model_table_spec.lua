local hippo = require("hippodb_agent")
local models = require("support.models")
local vendors = require("hippodb_agent.agent.settings.vendors")

local json = hippo.json

local function refusal(status, message, code)
  return { status = status, body = { error = { message = message, code = code } } }
end

local function warnings(settings)
  local agent <close> = models.open(settings)
  return table.concat(agent:request("check").warnings, "\n")
end

describe("the model table", function()
  it("has a price for each default model, and no retirement within 180 days of its reading", function()
    local facts = json.decode(require("hippodb_agent.core.assets").get("features/providers/models/facts.json"))
    local year, month, day = facts.source.read:match("(%d+)-(%d+)-(%d+)")
    local soon = os.date("%Y-%m-%d", os.time({ year = year, month = month, day = day + 180 }))
    for _, vendor in ipairs(vendors) do
      local known = require("hippodb_agent.features.providers.models." .. vendor.name)
      if known.default and vendor.name ~= "openrouter" then
        local row = facts[vendor.name .. "/" .. known.default]
        assert.is_true(row.price ~= nil and (row.retires or "9999") >= soon, vendor.name)
      end
    end
  end)

  it("prices new models, so that they can have a budget in dollars", function()
    for model, cost in pairs({ ["openai/gpt-6.2-sol"] = 0.003, ["xai/grok-4.7"] = 0.0026 }) do
      local step = { text = "A", usage = { input = 1000, output = 100 } }
      local rig <close> = models.rig({ step }, { model = model, settings = { max_turn_cost = 1 } })
      assert.near(cost, rig:chat().cost, 1e-9)
    end
  end)

  it("sends only efforts that the model takes", function()
    for _, case in ipairs({
      { "xai/grok-4.6", "medium", "medium" },
      { "openai/gpt-5.5-pro", "low", "medium" },
      { "openai/gpt-5.5-pro", "off", "medium" },
      { "openai/gpt-5-pro", "low", "high" },
      { "openai/gpt-6.2-sol", "off", "low" },
      { "openai/gpt-6-luna", "off", "none" },
      { "openrouter/x/y", "off", "none" },
    }) do
      local rig <close> = models.rig({ "A" }, { model = case[1] })
      rig:chat("Hi", { reasoning_effort = case[2] })
      local body = rig.requests[1].body
      assert.equal(case[3], body.reasoning_effort or body.reasoning.effort, case[1])
    end
  end)

  it("makes the check warn of a retired model, wherever the settings name it", function()
    assert.matches(
      "gemini/gemini-2.5-flash was retired on 2026-12-01: set MODEL to a model that gemini offers, such as gemini/",
      warnings({ model = "gemini/gemini-2.5-flash", gemini_api_key = "k" }),
      1,
      true
    )
    local current = { model = "openai/mine", openai_api_key = "k" }
    assert.not_matches("retired", warnings(current))
    current.llm_fallback_models = "openai/o3-2025-04-16"
    assert.matches("was retired on 2026%-12%-11: set LLM_FALLBACK_MODELS", warnings(current))
  end)

  it("makes the check warn of a budget in dollars that cannot price a model", function()
    for _, setting in ipairs({ "max_turn_cost", "max_conversation_cost", "user_daily_cost" }) do
      local settings = { model = "openai/gpt-6.2-sol", openai_api_key = "k", [setting] = 2 }
      assert.not_matches("price", warnings(settings))
      settings.llm_fallback_models = "openai/mine"
      assert.matches(setting:upper() .. " is set, but the price of openai/mine is unknown", warnings(settings), 1, true)
    end
    assert.not_matches("price", warnings({ model = "openai/mine", openai_api_key = "k" }))
  end)
end)

describe("a provider that has no such model", function()
  it("is reported with what to set", function()
    for _, case in ipairs({
      { "openai/gpt-9", refusal(404, "The model `gpt-9` does not exist", "model_not_found"), "such as openai/" },
      { "anthropic/claude-9", refusal(404, "model: claude-9"), "such as anthropic/" },
      { "gemini/gemini-2.5-flash", refusal(404, "models/gemini-2.5-flash is not found"), "was retired on 2026" },
      { "deepseek/x", refusal(400, "Model Not Exist"), "such as deepseek/" },
      { "ollama/qwen9", { status = 404, body = { error = "model 'qwen9' not found" } }, "ollama pull" },
      { "azure/desk", refusal(404, "The API deployment does not exist", "DeploymentNotFound"), "name of a deployment" },
    }) do
      local rig <close> = models.rig({ case[2] }, { model = case[1] })
      local message = rig:chat().error.message
      assert.matches("set MODEL to", message)
      assert.matches(case[3], message)
    end
  end)
end)

describe("Groq", function()
  local GROQ = "groq/openai/gpt-oss-120b"
  local function too_large(requested)
    local words = "Request too large for model on tokens per minute (TPM): Limit 8000, Requested %d, please reduce"
    return refusal(413, words:format(requested), "rate_limit_exceeded")
  end

  it("is asked for no more output than fits a plan's minute", function()
    local rig <close> = models.rig({ too_large(9000), "A" }, { model = GROQ })
    assert.equal("A", rig:chat().text)
    assert.same({ 4096, 3096 }, { rig.requests[1].body.max_tokens, rig.requests[2].body.max_tokens })
  end)

  it("reports a prompt that cannot fit as a rate limit", function()
    local rig <close> = models.rig({ too_large(20000) }, { model = GROQ })
    local err = rig:chat().error
    assert.same({ "rate_limit", false, 1 }, { err.code, err.retryable, #rig.requests })
  end)

  it("has the model told of a call that it kept back, as an error or inside a stream", function()
    local failed = refusal(400, "missing properties: 'sku'", "tool_use_failed")
    failed.body.error.failed_generation = '{"name": "stock", "arguments": {}}'
    for _, step in ipairs({ failed, { chunks = { "event: error\ndata: " .. json.encode(failed.body) .. "\n\n" } } }) do
      local ran = {}
      local script = { step, { call = "stock", args = { sku = 1 } }, "Five." }
      local rig <close> = models.rig(script, { model = GROQ, tools = { models.tool("stock", ran) } })
      assert.same({ "Five.", 1 }, { rig:chat().text, #ran })
      assert.matches("nothing was run.*stock.*missing properties", rig.requests[2].messages[3].text)
    end
  end)
end)

describe("a request is adapted", function()
  it("for an organisation that may not have reasoning summaries, from then on", function()
    local refused = refusal(400, "Your organization must be verified to generate reasoning summaries.")
    local settings = { llm_reasoning_effort = "low", llm_max_retries = 0 }
    local rig <close> = models.rig({ refused, "A", "B" }, { model = "openai/gpt-5.5", settings = settings })
    assert.same({ "A", "B" }, { rig:chat().text, rig:chat().text })
    assert.equal("auto", rig.requests[1].body.reasoning.summary)
    assert.same(
      { { effort = "low" }, { effort = "low" } },
      { rig.requests[2].body.reasoning, rig.requests[3].body.reasoning }
    )
  end)

  it("for a model on OpenRouter that cannot stop reasoning", function()
    local refused = refusal(400, "Reasoning is mandatory for this endpoint and cannot be disabled.")
    local rig <close> = models.rig({ refused, "A" }, { model = "openrouter/x/y" })
    assert.equal("A", rig:chat("Hi", { reasoning_effort = "off" }).text)
    assert.same({ effort = "low" }, rig.requests[2].body.reasoning)
  end)

  it("for the schemas that Gemini and xAI refuse", function()
    local parameters =
      json.decode('{"type":"object","properties":{"ids":{"type":"array","maxItems":1000},"size":{"enum":["s",null]}}}')
    local tools = { models.tool("stock", nil, { parameters = parameters }) }
    local gemini <close> = models.rig({ "A" }, { model = "gemini/gemini-3.8-flash", tools = tools })
    gemini:chat()
    local ids = gemini.requests[1].body.tools[1].functionDeclarations[1].parametersJsonSchema.properties.ids
    assert.same({ type = "array", items = {}, description = "(maxItems: 1000)" }, ids)
    local xai <close> = models.rig({ "A" }, { model = "xai/grok-4.3", tools = tools })
    xai:chat()
    local size = xai.requests[1].body.tools[1]["function"].parameters.properties.size
    assert.same({ anyOf = { { enum = { "s" } }, { type = "null" } } }, size)
  end)

  it("for DeepSeek, which wants the reasoning field on every message of its own", function()
    local rig <close> = models.rig({ "A", "B" }, { model = "deepseek/deepseek-flash" })
    rig:chat()
    rig:chat()
    assert.equal("", rig.requests[2].body.messages[3].reasoning_content)
  end)
end)

describe("a reply", function()
  it("that breaks off still counts against the conversation's budget", function()
    local script = { { text = ("word "):rep(600), cut = true }, "A" }
    local rig <close> = models.rig(script, { settings = { max_conversation_tokens = 500 } })
    local turn = rig:chat()
    assert.same({ "failed", true }, { turn.status, turn.usage.output >= 600 and turn.cost > 0 })
    assert.equal("over_budget", rig:chat().status)
  end)

  it("from Cohere is priced by its billed units", function()
    local usage =
      { tokens = { input_tokens = 800, output_tokens = 20 }, billed_units = { input_tokens = 100, output_tokens = 10 } }
    local body = { message = { content = { { text = "A" } } }, finish_reason = "COMPLETE", usage = usage }
    local rig <close> = models.rig({ { status = 200, body = body } }, { model = "cohere/command-a-03-2025" })
    assert.near((100 * 2.5 + 10 * 10) / 1e6, rig:chat().cost, 1e-12)
  end)

  it("from Gemini that could be continued is an unfinished one", function()
    local body = { candidates = { { content = { parts = { { text = "So far" } } }, finishReason = "CONTINUATION" } } }
    local rig <close> = models.rig({ { status = 200, body = body } }, { model = "gemini/gemini-3.8-flash" })
    assert.equal("So far", rig:chat().text)
    assert.same({ "length" }, rig:seen("llm_response", "stop_reason"))
  end)
end)
