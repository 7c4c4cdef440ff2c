local hippo = require("hippodb_agent")
local models = require("support.models")
local provider = require("support.provider")

local PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII="

for _, dialect in ipairs(hippo.json.keys(provider.models)) do
  local model = provider.models[dialect]

  describe("the " .. dialect .. " dialect", function()
    for _, streaming in ipairs({ true, false }) do
      it("runs a turn with two calls, " .. (streaming and "streamed" or "whole"), function()
        local ran = {}
        local rig <close> = models.rig({
          {
            text = "Looking.",
            thinking = { "Two ", "calls" },
            calls = { { name = "stock", args = { sku = 1 } }, { name = "price", args = { sku = 2 } } },
          },
          { text = { "Grüße ", "世界 🙂" }, usage = { input = 30, output = 7 } },
          "Again",
        }, {
          model = model,
          settings = { enable_streaming = streaming },
          tools = { models.tool("stock", ran), models.tool("price", ran) },
        })
        local turn = rig:chat("How many?")
        assert.same({}, rig.provider.refusals)
        assert.same({ "completed", "Looking.\n\nGrüße 世界 🙂", model }, { turn.status, turn.text, turn.model })
        assert.same({ { "stock", { sku = 1 } }, { "price", { sku = 2 } } }, ran)
        assert.same({ input = 40, output = 12, cached = 0, cache_write = 0 }, turn.usage)
        assert.same(streaming and { "Looking.", "Grüße ", "世界 🙂" } or {}, rig:seen("text_delta", "delta"))
        assert.same(streaming and { "Two ", "calls" } or {}, rig:seen("thinking_delta", "delta"))
        local second = rig.requests[2]
        assert.same({ dialect, streaming, "Be brief.\n" }, { second.dialect, second.streamed, second.system })
        assert.same({ "price", "stock" }, second.tools)
        assert.same({ "stock", "result of stock" }, { second.messages[3].name, second.messages[3].text })
        assert.same({ "price", "result of price" }, { second.messages[4].name, second.messages[4].text })
        assert.equal("Again", rig:chat("Once more").text)
      end)
    end

    it("keeps an image in the history after its turn", function()
      local rig <close> = models.rig({ "A dot", "Yes" }, { model = model })
      assert.equal("A dot", rig:chat("What is it?", { images = { { media_type = "image/png", data = PIXEL } } }).text)
      assert.equal("Yes", rig:chat("Sure?").text)
      assert.truthy(rig.requests[1].raw:find(PIXEL, 1, true))
      assert.truthy(rig.requests[2].raw:find(PIXEL, 1, true))
    end)

    it("sends large images whole and in order, in this turn and the next", function()
      local rig <close> = models.rig({ "Three", "Yes" }, { model = model })
      local images, all = {}, { ("AAAA"):rep(20000), PIXEL, ("BBBB"):rep(600000) }
      for i, data in ipairs(all) do
        images[i] = { media_type = "image/png", data = data }
      end
      assert.equal("Three", rig:chat("What are they?", { images = images }).text)
      assert.equal("Yes", rig:chat("Sure?").text)
      assert.same({}, rig.provider.refusals)
      for _, request in ipairs(rig.requests) do
        local at = 1
        for _, data in ipairs(all) do
          at = assert(request.raw:find(data .. '"', at, true))
          assert.matches('[",]', request.raw:sub(at - 1, at - 1))
        end
      end
    end)

    it("fails when the stream closes early, and keeps the text as cut short", function()
      local rig <close> = models.rig({ { text = "The total is", cut = true }, "Twelve" }, { model = model })
      local turn = rig:chat()
      assert.same({ "failed", "connection", "The total is" }, { turn.status, turn.error.code, turn.text })
      assert.same({ "failed" }, rig:seen("turn_end", "status"))
      assert.equal(1, #rig.requests)
      assert.equal("failed", rig.agent:history()[2].cut_short)
      assert.equal("Twelve", rig:chat("And?").text)
    end)

    it("sends no empty message after a reply with nothing in it, or a failure", function()
      local rig <close> = models.rig({ {}, { status = 400, body = "no" }, { text = " \n" }, "Fine" }, { model = model })
      for _ = 1, 3 do
        rig:chat()
      end
      assert.equal("Fine", rig:chat().text)
      assert.same({}, rig.provider.refusals)
    end)

    it("sends the same bytes from a fresh agent whose tools came in another order", function()
      local function requests(first, second)
        local rig <close> = models.rig(
          { { call = "a" }, "Done" },
          { model = model, tools = { models.tool(first), models.tool(second) } }
        )
        rig:chat()
        return rig.requests[1].raw, (rig.requests[2].raw:gsub("local_%x+", ""))
      end
      assert.same({ requests("a", "b") }, { requests("b", "a") })
    end)

    it("makes each request of a turn extend the one before", function()
      local rig <close> = models.rig(
        { { call = "a" }, { call = "a" }, "Done" },
        { model = model, tools = { models.tool("a") }, settings = { llm_prompt_caching = false } }
      )
      rig:chat()
      for i = 2, 3 do
        local before = rig.requests[i - 1].raw:gsub("[%]}]+$", "")
        assert.equal(before, rig.requests[i].raw:sub(1, #before))
      end
    end)

    it("gives a validated answer together with tools, after one that was wrong", function()
      local schema =
        { type = "object", required = { "count" }, properties = { count = { type = "integer", minimum = 0 } } }
      local rig <close> = models.rig(
        { { call = "stock" }, '{"count": -1}', 'Here:\n```json\n{"count": 5}\n```' },
        { model = model, tools = { models.tool("stock") } }
      )
      local turn = rig:chat("How many?", { output = schema })
      assert.same({ "completed", { count = 5 }, '{"count": 5}' }, { turn.status, turn.output, turn.text })
      assert.matches('"minimum":0', rig.requests[1].messages[1].text, 1, true)
      assert.matches("not accepted.*count", rig.requests[3].messages[5].text)
      assert.same({ 2 }, rig:seen("stream_reset", "round"))
    end)

    it("takes over a conversation whose calls another provider made", function()
      local calls = {}
      for i, id in ipairs({ "", "c0", "c0", "fn.stock:0", ("x"):rep(80) }) do
        calls[i] = { id = id, name = "stock", args = { sku = i } }
      end
      local tool = models.tool("stock", nil, { run = function(args) return "sku " .. args.sku end })
      local rig <close> = models.rig(
        { { calls = calls }, { call = "stock", id = "c0", args = { sku = 6 } }, "One", "Two" },
        {
          model = "groq/llama",
          tools = { tool },
          settings = function(url) return { [model:match("^%a+") .. "_base_url"] = url } end,
        }
      )
      assert.equal("One", rig:chat().text)
      assert.equal("Two", rig:chat("More", { model = model }).text)
      local last, results = rig.requests[4], 0
      assert.equal(dialect, last.dialect)
      for at, message in ipairs(last.messages) do
        for i, call in ipairs(message.calls or {}) do
          assert.same({ call.id, "sku " .. call.args.sku }, { last.messages[at + i].id, last.messages[at + i].text })
          results = results + 1
        end
      end
      assert.equal(6, results)
    end)
  end)
end

describe("signed thinking", function()
  for _, dialect in ipairs({ "anthropic", "gemini", "responses" }) do
    it(
      "goes back through a pause for approval and in later turns, but not under another tool list: " .. dialect,
      function()
        local rig <close> = models.rig({ { thinking = "", call = "refund" }, "Done", "Hello", "Hello" }, {
          model = provider.models[dialect],
          tools = { models.tool("refund", nil, { approval = true }), models.tool("b") },
        })
        local turn = rig:chat("Refund", { reasoning_effort = "low" })
        assert.equal("waiting", turn.status)
        assert.equal("Done", assert(rig.agent:decide(turn.approvals[1].id, { approve = true })).text)
        assert.equal("Hello", rig:chat().text)
        assert.truthy(rig.requests[2].raw:find('"signature-1"', 1, true))
        assert.truthy(rig.requests[3].raw:find('"signature-1"', 1, true))
        assert.equal("Hello", rig:chat("Hi", { tool_scopes = { "refund" } }).text)
        assert.falsy(rig.requests[4].raw:find("signature-1", 1, true))
      end
    )
  end

  it("goes back first and unchanged to Claude, also when its text is empty", function()
    local rig <close> = models.rig(
      { { thinking = "", text = "One moment", call = "a" }, "Done" },
      { model = provider.models.anthropic, tools = { models.tool("a") } }
    )
    rig:chat("Go", { reasoning_effort = "low" })
    assert.same({
      { type = "thinking", thinking = "", signature = "signature-1" },
      { type = "text", text = "One moment" },
      { type = "tool_use", id = "call00101", name = "a", input = {} },
    }, rig.requests[2].body.messages[2].content)
    assert.equal(1024, rig.requests[2].body.thinking.budget_tokens)
  end)

  it("is sent to DeepSeek with every reply, as empty text if there was none", function()
    local rig <close> = models.rig(
      { { thinking = "Hm", call = "a" }, "Done", "Hello" },
      { model = "deepseek/deepseek-v4-flash", tools = { models.tool("a") } }
    )
    rig:chat()
    rig:chat()
    assert.equal("Hm", rig.requests[2].body.messages[3].reasoning_content)
    assert.equal("Hm", rig.requests[3].body.messages[3].reasoning_content)
    assert.equal("", rig.requests[3].body.messages[5].reasoning_content)
  end)

  it("is echoed to Mistral as a list, with ids of nine characters", function()
    local rig <close> = models.rig(
      { { thinking = "Hm", call = "a", id = "call_from_elsewhere" }, "Done" },
      { model = "mistral/mistral-small-latest", tools = { models.tool("a") } }
    )
    assert.equal("Done", rig:chat().text)
    local body = rig.requests[2].body
    assert.same({ { type = "thinking", thinking = { { type = "text", text = "Hm" } } } }, body.messages[3].content)
    assert.matches("^" .. ("%w"):rep(9) .. "$", body.messages[4].tool_call_id)
    assert.is_nil(body.stream_options)
  end)
end)
