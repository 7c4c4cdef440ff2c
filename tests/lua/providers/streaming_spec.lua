local hippo = require("hippodb_agent")
local llm = require("hippodb_agent.core.llm")
local models = require("support.models")
local sse = require("hippodb_agent.core.sse")

local chunks, delta, DONE = models.chunks, models.delta, models.DONE

local function fragment(index, id, name, arguments)
  return delta({ tool_calls = { { index = index, id = id, ["function"] = { name = name, arguments = arguments } } } })
end

local function bytes_of(text)
  local bytes = {}
  for i = 1, #text do
    bytes[i] = text:sub(i, i)
  end
  return bytes
end

describe("a stream that begins with white space", function()
  it("reads the same however it is cut", function()
    local stream = ' data: {"choices":[{"delta":{"content":"Hi"}}]}\n\ndata: [DONE]\n\n'
    assert.equal("Hi", llm.decode("chat", true, { stream }).text)
    assert.equal("Hi", llm.decode("chat", true, bytes_of(stream)).text)
  end)
end)

describe("the event parser", function()
  local stream = "\xEF\xBB\xBF: hi\nevent: a\ndata: 1\ndata:2\nid: 7\n\nretry: 30\n\n"
    .. "data\n\nevent: lost\n\ndata:  é\n\ndata: x"
  local expected = {
    { event = "a", data = "1\n2", id = "7" },
    { event = "message", data = "", id = "7", retry = 30 },
    { event = "message", data = " é", id = "7", retry = 30 },
  }

  it("gives the same events for every line ending and every cut", function()
    for _, ending in ipairs({ "\n", "\r\n", "\r" }) do
      local text = stream:gsub("\n", ending)
      for at = 0, #text do
        local parser = sse.parser()
        local events, later = parser:feed(text:sub(1, at)), parser:feed(text:sub(at + 1))
        assert.same(expected, table.move(later, 1, #later, #events + 1, events))
        assert.same({ "7", 30 }, { parser:position() })
      end
    end
  end)

  it("refuses an event past its limit, in one line or in many", function()
    assert.equal("too_large", select(2, sse.parser(100):feed(("x"):rep(101))).code)
    assert.equal("too_large", select(2, sse.parser(100):feed(("data: 0123456789\n"):rep(20))).code)
  end)
end)

describe("a stream", function()
  local events = chunks({
    delta({ content = "Grüße 世" }),
    delta({ content = "界 🙂" }),
    fragment(0, "c", "a", '{"sku":1}'),
    delta({}, "tool_calls"),
    DONE,
  })

  it("decodes the same wherever it is cut, with LF and with CRLF", function()
    for _, ending in ipairs({ "\n", "\r\n" }) do
      local text = table.concat(events):gsub("\n", ending)
      for at = 0, #text do
        local reply = llm.decode("chat", true, { text:sub(1, at), text:sub(at + 1) })
        assert.same(
          { "Grüße 世界 🙂", { { id = "c", name = "a", arguments = '{"sku":1}' } } },
          { reply.text, reply.calls }
        )
      end
    end
  end)

  it("gives the host whole characters when it arrives a byte at a time", function()
    local rig <close> = models.rig({ { chunks = bytes_of(events[1] .. events[2] .. DONE) } })
    assert.equal("Grüße 世界 🙂", rig:chat().text)
    assert.same({ "Grüße 世", "界 🙂" }, rig:seen("text_delta", "delta"))
  end)

  it("joins a character whose two escapes come in two events", function()
    local function said(text) return ('data: {"choices":[{"delta":{"content":"%s"}}]}\n\n'):format(text) end
    assert.equal("a🙂\\ud83d", llm.decode("chat", true, { said("a\\ud83d"), said("\\ude42\\\\ud83d"), DONE }).text)
  end)

  it("passes through the gateway's filter, which holds a placeholder until it is whole", function()
    local rig <close> = models.rig(
      { { text = { "Sent to <EMA", "IL_1> at <" } }, '{"to": "<EMAIL_1>"}' },
      { settings = { enable_data_gateway = true } }
    )
    rig:chat("Write to pat@example.com")
    assert.equal("Sent to pat@example.com at <", table.concat(rig:seen("text_delta", "delta")))
    assert.same({ to = "pat@example.com" }, rig:chat("Where?", { output = { type = "object" } }).output)
    assert.falsy(rig.requests[2].raw:find("pat@", 1, true))
  end)

  it("takes an event of a megabyte", function()
    local long = ("é"):rep(500000)
    local rig <close> = models.rig({ { text = long } })
    assert.is_true(rig:chat().text == long)
  end)

  it("skips comments and empty chunks, and loses no text", function()
    local rig <close> = models.rig({
      {
        chunks = {
          ": waiting\n\n",
          'data:{"choices":[{"delta":{"content":"A"}}]}\n\n',
          'data: {"choices":[]}\n\ndata: {"choices":null}\n\ndata: {"choices":[{"delta":null}]}\n\n',
          'data: {"choices":[{"delta":{"content":"B"},"finish_reason":null}]}\n\n',
          "data: [DONE]",
        },
      },
    })
    local turn = rig:chat()
    assert.same({ "completed", "AB" }, { turn.status, turn.text })
    assert.is_nil(turn.cost)
  end)

  it("fails with the type of an error that comes after text, and is not repeated", function()
    local rig <close> = models.rig({
      {
        chunks = chunks({
          delta({ content = "The total is" }),
          { error = { type = "overloaded_error", message = "Overloaded" } },
        }),
      },
      "Never",
    })
    local turn = rig:chat()
    assert.same({ "failed", "overloaded", "The total is" }, { turn.status, turn.error.code, turn.text })
    assert.same({ "The total is" }, rig:seen("text_delta", "delta"))
    assert.equal(1, #rig.requests)
  end)

  it("is repeated unseen if it fails before any text, with no arguments left over", function()
    local ran = {}
    local rig <close> = models.rig({
      { chunks = chunks({ fragment(0, "c", "a", '{"sku":') }) },
      { thinking = "Hm", cut = true },
      { call = "a", args = { sku = 2 } },
      "Done",
    }, { tools = { models.tool("a", ran) } })
    assert.equal("Done", rig:chat().text)
    assert.same({ { "a", { sku = 2 } } }, ran)
    assert.same({ 1 }, rig:seen("stream_reset", "round")) -- for the thinking that was shown
  end)

  it("ends at its end marker though the server keeps the connection", function()
    local rig <close> = models.rig({ { chunks = chunks({ delta({ content = "Hi" }), DONE }), hang = true } })
    assert.equal("Hi", rig:chat().text)
  end)

  it("may be answered with plain JSON, or with a page that is no reply", function()
    local rig <close> = models.rig({
      { status = 200, body = { choices = { { message = { content = "Whole" } } } } },
      { status = 200, body = "<html>Sign in</html>" },
    })
    assert.equal("Whole", rig:chat().text)
    assert.matches("not a model's reply: <html>Sign in", rig:chat().error.message)
    assert.equal(2, #rig.requests)
  end)

  local function wait_until_left(request)
    for _ = 1, 1000 do
      if request.left then return true end
      hippo.sleep(10)
    end
  end

  for setting, case in pairs({
    llm_idle_timeout_s = { { text = "So", hang = true }, "went silent" },
    llm_first_byte_timeout_s = { { hang = true }, "did not answer" },
    llm_call_timeout_s = { { text = "So", hang = true }, "did not finish" },
  }) do
    it("ends at " .. setting .. " with its socket closed, and is not repeated", function()
      local rig <close> = models.rig({ case[1] }, { settings = { [setting] = 0.3 } })
      local err = rig:chat().error
      assert.same({ "timeout", true }, { err.code, err.retryable })
      assert.matches(case[2], err.message)
      assert.is_true(wait_until_left(rig.requests[1]))
      assert.equal(1, #rig.requests)
    end)
  end

  it("may last longer than its idle limit while it keeps talking", function()
    local rig <close> = models.rig(
      { { text = bytes_of(("x"):rep(25)), gap_ms = 50 } },
      { settings = { llm_idle_timeout_s = 1 } }
    )
    assert.equal(("x"):rep(25), rig:chat().text)
  end)

  it("is closed by a stop, which keeps its text", function()
    local rig <close> = models.rig({ { text = "Your order ", hang = true } })
    local turn =
      rig:chat("Go", { on_event = function(event) return event.type == "text_delta" and rig.agent:stop() end })
    assert.same({ "stopped", "Your order" }, { turn.status, turn.text })
    assert.is_true(wait_until_left(rig.requests[1]))
  end)
end)

describe("streamed calls", function()
  local function run(events, finish)
    local ran = {}
    events[#events + 1] = delta({}, finish or "tool_calls")
    local rig <close> = models.rig(
      { { chunks = chunks(events) }, "Done" },
      { tools = { models.tool("a", ran), models.tool("b", ran) } }
    )
    assert.equal("Done", rig:chat().text)
    return ran, rig.requests[2]
  end

  for name, events in pairs({
    interleaved = {
      fragment(0, "x", "a"),
      fragment(1, "y", "b", '{"sku"'),
      fragment(0, nil, nil, '{"sku":1}'),
      fragment(1, nil, nil, ":2}"),
    },
    ["both under index 0"] = {
      fragment(0, "x", "a"),
      fragment(0, nil, nil, '{"sku":1}'),
      fragment(0, "y", "b", '{"sku"'),
      fragment(0, nil, "", ":2}"),
    },
    ["with no index"] = {
      fragment(nil, "x", "a"),
      fragment(nil, nil, nil, '{"sku":1}'),
      fragment(nil, "y", "b", ""),
      fragment(nil, nil, nil, '{"sku":2}'),
    },
    ["with no index or id"] = { fragment(nil, nil, "a", '{"sku":1}'), fragment(nil, nil, "b", '{"sku":2}') },
    ["with id and name in every fragment"] = {
      fragment(3, "x", "a", '{"sku"'),
      fragment(3, "x", "a", ":1}"),
      fragment(4, "y", "b", '{"sku":2}'),
      fragment(4, "y", "b", ""),
    },
  }) do
    it(
      "keep their own arguments when " .. name,
      function() assert.same({ { "a", { sku = 1 } }, { "b", { sku = 2 } } }, (run(events))) end
    )
  end

  it("run with an empty table, and go back as {}, when they have no arguments", function()
    local ran, request = run({ fragment(0, "x", "a", ""), fragment(1, "y", "b") })
    assert.same({ { "a", {} }, { "b", {} } }, ran)
    for _, call in ipairs(request.body.messages[3].tool_calls) do
      assert.equal("{}", call["function"].arguments)
    end
  end)

  for _, finish in ipairs({ "length", "tool_calls" }) do
    it("do not run when cut off, with the finish reason " .. finish, function()
      local ran, request = run({ fragment(0, "x", "a", '{"to":"depot","qty":12') }, finish)
      assert.same({}, ran)
      assert.matches("cut this call off", request.messages[3].text)
    end)
  end

  it("do not run when their arguments are not a JSON object", function()
    local ran, request = run({ fragment(0, "x", "a", "{'sku': 1}"), fragment(1, "y", "b", "[1]") })
    assert.same({}, ran)
    assert.matches("not a JSON object", request.messages[3].text)
    assert.matches("not a JSON object", request.messages[4].text)
  end)

  it(
    "run though the finish reason is stop",
    function() assert.same({ { "a", { sku = 1 } } }, (run({ fragment(0, "x", "a", '{"sku":1}') }, "stop"))) end
  )
end)
