local embeddings = require("hippodb_agent.features.providers.embeddings")
local hippo = require("hippodb_agent")
local models = require("support.models")
local provider = require("support.provider")
local schemas = require("hippodb_agent.features.providers.schemas")
local transcript = require("hippodb_agent.features.providers.transcript")

describe("tool schemas", function()
  local awkward = {
    type = "object",
    additionalProperties = false,
    required = { "code" },
    properties = {
      kind = { const = "box" },
      note = { type = { "string", "null" } },
      tags = { type = "array" },
      code = { type = "string", pattern = "[0-9]{3}" },
      count = { type = "integer", exclusiveMinimum = 0 },
      pattern = { type = "string", pattern = "^a+$" },
    },
  }

  for dialect, model in pairs(provider.models) do
    it("are sent in a form that " .. dialect .. " accepts, and enforced as written", function()
      local ran = {}
      local rig <close> = models.rig(
        { { call = "pack", args = { code = "12" } }, { call = "pack", args = { code = "x123" } }, "Done" },
        { model = model, tools = { models.tool("pack", ran, { parameters = awkward }) } }
      )
      assert.equal("Done", rig:chat().text)
      assert.same({ { "pack", { code = "x123" } } }, ran)
      local tool = rig.requests[1].body.tools[1]
      tool = tool["function"] or (tool.functionDeclarations or { tool })[1]
      local sent = (tool.parameters or tool.input_schema or tool.parametersJsonSchema).properties
      assert.same({ type = "array", items = {} }, sent.tags)
      assert.same({ type = "string", description = '(pattern: "[0-9]{3}")' }, sent.code)
      assert.equal("^a+$", sent.pattern.pattern)
      assert.same(dialect == "gemini" and { enum = { "box" } } or { const = "box" }, sent.kind)
      assert.equal(dialect ~= "gemini", sent.count.exclusiveMinimum ~= nil)
    end)
  end

  it("offer the properties of alternatives at the root side by side", function()
    local sent = schemas.parameters({
      oneOf = { { properties = { a = { type = "string" } } }, { properties = { b = true } } },
    })
    assert.same({ "object", { a = { type = "string" }, b = true } }, { sent.type, sent.properties })
    assert.is_nil(sent.oneOf)
  end)

  it("leave out, and name, a tool whose parameters are not an object", function()
    local server <close> = provider.start({ "Hi" })
    local settings = require("hippodb_agent.agent.settings").load({ options = server:settings(), use_dotenv = false })
    local warnings = {}
    local client = require("hippodb_agent.features.providers.client").new(
      settings,
      function(text) table.insert(warnings, text) end
    )
    assert(client:complete({
      messages = { { role = "user", text = "Hi" } },
      tools = { { name = "a" }, { name = "list", parameters = { type = "array" } }, { name = "c" } },
    }))
    assert.same({ "a", "c" }, server.requests[1].tools)
    assert.same({ "tool list is not offered to openai/gpt-4o-mini: its parameters are not an object" }, warnings)
  end)
end)

describe("tool names", function()
  it("are legal, distinct and lasting on the wire, and each call reaches its own tool", function()
    local names, ran, tools = { "crm.find", "crm/find", "crm_find", ("n"):rep(69) .. "a", ("n"):rep(69) .. "b" }, {}, {}
    for i, name in ipairs(names) do
      tools[i] = models.tool(name, ran)
    end
    local function call_all(request)
      local calls = {}
      for i, name in ipairs(request.tools) do
        calls[i] = { name = name }
      end
      return { calls = calls }
    end
    local rig <close> = models.rig({ call_all, "Done" }, { tools = tools })
    assert.same(names, rig:chat().tools_used)
    assert.equal(#names, #ran)
    assert.same({}, rig.provider.refusals)
    local crypto = require("hippodb_agent.core.crypto")
    assert.equal("crm_find_" .. crypto.hex(crypto.sha256("crm.find")):sub(1, 8), rig.requests[1].tools[1])
  end)
end)

describe("a history with gaps", function()
  it("is sent with alternating roles and nothing empty", function()
    local sent = transcript.prepare({
      { role = "assistant", text = "Welcome" },
      { role = "user", text = "A" },
      { role = "assistant", text = " " },
      { role = "user", text = "B", context = "Noon" },
      { role = "assistant", text = "C" },
      { role = "assistant", text = "D" },
    }, {})
    local lines = {}
    for i, message in ipairs(sent) do
      lines[i] = message.role .. ": " .. message.text
    end
    assert.same(
      { "user: (the conversation begins)", "assistant: Welcome", "user: A\n\nNoon\n\nB", "assistant: C\n\nD" },
      lines
    )
  end)
end)

describe("prompt caching", function()
  local MARK = { type = "ephemeral" }
  local script = { { call = "a" }, { text = "Done", usage = { input = 5000, cached = 4000 } } }
  local function tools() return { models.tool("a"), models.tool("b") } end

  it("marks Claude's last tool, system prompt and the ends of two requests, and reports what was read", function()
    local rig <close> = models.rig(script, { model = provider.models.anthropic, tools = tools() })
    rig:chat()
    local body = rig.requests[2].body
    assert.same(
      { MARK, MARK, MARK },
      { body.tools[2].cache_control, body.system[1].cache_control, body.messages[3].content[1].cache_control }
    )
    assert.same(MARK, body.messages[1].content[1].cache_control)
    assert.equal(4, select(2, rig.requests[2].raw:gsub("cache_control", "")))
    local event = rig:seen("llm_response")[2]
    assert.same({ 5000, 4000 }, { event.tokens_in, event.cached_tokens })
  end)

  it("can reuse all of each request, though recall and the tools on offer change", function()
    local TOPICS = { "invoice", "parcel", "voucher", "warranty", "supplier", "shelf" }
    local many = { models.tool("always") }
    for i = 1, 30 do
      many[#many + 1] = models.tool(TOPICS[i % #TOPICS + 1] .. "_" .. i)
    end
    local server <close> = provider.start(function(request)
      if request.messages[#request.messages].role == "tool" then return "Noted" end
      return { call = "memory_remember", args = { label = "Item " .. #request.messages, description = "a parcel" } }
    end)
    local role = hippo.agent({
      name = "cached",
      system_prompt = ("Be careful. "):rep(200) .. "{manifest}",
      tools = many,
      always_on_tools = { "always" },
    })
    local data_dir = os.tmpname()
    os.remove(data_dir)
    local agent <close> = hippo.open(role, {
      use_environment = false,
      settings = server:settings("anthropic/claude-sonnet-4-6", { data_dir = data_dir }),
    })
    for turn = 1, 12 do
      local result = agent:chat(("What of the %s? Item 1 was a parcel."):format(TOPICS[turn % #TOPICS + 1]))
      assert.same({ "completed", false }, { result.status, result.calls[1].is_error })
    end

    local function unmarked(request) return (request.raw:gsub(',"cache_control":%b{}', ""):gsub("[%]}]+$", "")) end
    for i = 2, #server.requests do
      local before = unmarked(server.requests[i - 1])
      assert.equal(before, unmarked(server.requests[i]):sub(1, #before))
    end
    assert.matches("<more_tools>.*<more_tools>", server.requests[23].raw)
  end)

  it("reaches Claude through OpenRouter", function()
    local rig <close> = models.rig(script, { model = "openrouter/anthropic/claude-haiku-4.5", tools = tools() })
    rig:chat()
    local messages = rig.requests[2].body.messages
    assert.same({ MARK, MARK }, { messages[1].content[1].cache_control, messages[4].content[1].cache_control })
  end)

  it("can be turned off", function()
    local rig <close> = models.rig(
      script,
      { model = provider.models.anthropic, tools = tools(), settings = { llm_prompt_caching = false } }
    )
    assert.equal("Done", rig:chat().text)
    assert.falsy(rig.requests[2].raw:find("cache_control"))
  end)
end)

describe("an output schema", function()
  local closed =
    { type = "object", additionalProperties = false, required = { "n" }, properties = { n = { type = "integer" } } }
  local bounded = { type = "object", properties = { n = { type = "integer", minimum = 1 } } }
  local function body_for(model, schema, tools)
    local rig <close> = models.rig({ '{"n": 1}' }, { model = model, tools = tools })
    assert.same({ n = 1 }, rig:chat("Hi", { output = schema }).output)
    return rig.requests[1].body
  end

  it("goes to the provider's own means where it has them", function()
    local tools = { models.tool("a") }
    assert.is_true(body_for("openai/gpt-4o", closed, tools).response_format.json_schema.strict)
    assert.is_false(body_for("openai/gpt-5.5", bounded, tools).text.format.strict)
    assert.same({
      type = "object",
      additionalProperties = false,
      properties = { n = { type = "integer", description = "(minimum: 1)" } },
    }, body_for("anthropic/claude-haiku-4-5", bounded, tools).output_config.format.schema)
    assert.same(closed, body_for("gemini/gemini-2.5-flash", closed).generationConfig.responseJsonSchema)
    assert.same({ type = "json_object" }, body_for("deepseek/deepseek-v4-pro", closed).response_format)
  end)

  it("is asked for only in words where that would shut out the tools", function()
    assert.is_nil(body_for("gemini/gemini-2.5-flash", closed, { models.tool("a") }).generationConfig.responseMimeType)
    assert.is_nil(body_for("ollama/qwen3", closed, { models.tool("a") }).format)
  end)

  it("fails the turn after a bounded number of wrong answers", function()
    local rig <close> = models.rig(function() return "I cannot count" end)
    local turn = rig:chat("Hi", { output = closed })
    assert.same(
      { "failed", "invalid_output", 3, 30 },
      { turn.status, turn.error.code, #rig.requests, turn.usage.input }
    )
    assert.is_nil(turn.output)
  end)

  it("may be for a value that is not an object", function()
    local rig <close> = models.rig({ "false" })
    assert.is_false(rig:chat("Hi", { output = { type = "boolean" } }).output)
  end)
end)

describe("Ollama", function()
  local long = ("word "):rep(9600) -- about 12,000 tokens

  it("is told the same window in every request, and a count far below it raises a warning", function()
    local rig <close> = models.rig(
      { "A", { text = "B", usage = { input = 2000 } }, { text = "C", usage = { input = 12050 } } },
      { model = "ollama/llama3" }
    )
    rig:chat("Hi")
    assert.equal(32768, rig.requests[1].body.options.num_ctx)
    rig:chat(long)
    assert.equal(32768, rig.requests[2].body.options.num_ctx)
    assert.matches("counted 2000 prompt tokens", rig:seen("warning", "message")[1])
    rig:chat("Hi")
    assert.same({}, rig:seen("warning"))
  end)

  it("is alone in having its count doubted", function()
    local rig <close> = models.rig({ { text = "B", usage = { input = 2000 } } })
    assert.equal("B", rig:chat(long).text)
    assert.same({}, rig:seen("warning"))
  end)
end)

describe("embeddings", function()
  local function embedder(server, model)
    return embeddings.new(require("hippodb_agent.agent.settings").load({
      use_dotenv = false,
      options = server:settings(
        "openai/x",
        { embedding_model = model, embedding_base_url = server.url, gemini_api_key = "gemini-key" }
      ),
    }))
  end

  for model, case in pairs({
    ["openai/text-embedding-3-small"] = {
      "/v1/embeddings",
      { data = { { index = 1, embedding = { 3, 4 } }, { index = 0, embedding = { 1, 2 } } } },
    },
    ["gemini/gemini-embedding-2"] = {
      "/v1/models/gemini-embedding-2:batchEmbedContents",
      { embeddings = { { values = { 1, 2 } }, { values = { 3, 4 } } } },
    },
    ["cohere/embed-v4.0"] = { "/v1/embed", { embeddings = { float = { { 1, 2 }, { 3, 4 } } } } },
    ["ollama/all-minilm"] = { "/api/embed", { embeddings = { { 1, 2 }, { 3, 4 } } } },
  }) do
    it("come from " .. model .. ", after a retry", function()
      local server <close> = provider.start({ { status = 503 }, { status = 200, body = case[2] } })
      assert.same({ { 1, 2 }, { 3, 4 } }, embedder(server, model)({ "a", "b" }))
      assert.equal(case[1], server.requests[2].path)
      assert.falsy(hippo.json.encode(server.requests[2].headers):find("test-key", 1, true))
    end)
  end

  it("are fetched in batches and kept in order", function()
    local server <close> = provider.start(function(request)
      local data = {}
      for i, text in ipairs(request.body.input) do
        data[i] = { embedding = { tonumber(text) } }
      end
      return { status = 200, body = { data = data } }
    end)
    local texts, expected = {}, {}
    for i = 1, 200 do
      texts[i], expected[i] = tostring(i), { i }
    end
    assert.same(expected, embedder(server, "openai/e")(texts))
    assert.equal(3, #server.requests)
  end)

  it("fail when a vector is missing, or the provider has none", function()
    local server <close> = provider.start({ { status = 200, body = { data = { { embedding = { 1 } } } } } })
    assert.matches("does not hold 2 vectors", select(2, embedder(server, "openai/e")({ "a", "b" })).message)
    assert.matches("offers no embeddings", select(2, embedder(server, "anthropic/e")({ "a" })).message)
  end)
end)
