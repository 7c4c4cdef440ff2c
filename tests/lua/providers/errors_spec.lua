local hippo = require("hippodb_agent")
local models = require("support.models")
local provider = require("support.provider")
local task = require("hippodb_agent.core.task")

local function failing(status, message, code, headers)
  return { status = status, body = { error = { message = message, code = code } }, headers = headers }
end

describe("a provider's error", function()
  for _, case in ipairs({
    { failing(401, "Bad key"), "auth", false, 1 },
    { failing(429, "Pay up", "insufficient_quota"), "rate_limit", false, 1 },
    { failing(429, "Slow down"), "rate_limit", true, 3 },
    { failing(503, "Busy"), "overloaded", true, 3 },
    { failing(529, "Busy", nil, { ["x-should-retry"] = "false" }), "overloaded", false, 1 },
    { failing(504, "Too slow"), "timeout", true, 1 },
    { failing(400, "Too much", "context_length_exceeded"), "context_window", false, 1 },
    { failing(404, "No such thing"), "bad_request", false, 1 },
    { failing(307, "Elsewhere", nil, { location = "/other" }), "bad_request", false, 1 },
  }) do
    local step, code, retryable, requests = table.unpack(case)
    it(("with status %d is %s, after %d requests"):format(step.status, code, requests), function()
      local rig <close> = models.rig(function() return step end)
      local err = rig:chat().error
      assert.same({ code, retryable, step.status }, { err.code, err.retryable, err.status_code })
      assert.same({ "openai/gpt-4o-mini", "openai" }, { err.model, err.provider })
      assert.equal(("openai/gpt-4o-mini: HTTP %d: %s"):format(step.status, step.body.error.message), err.message)
      assert.equal(requests, #rig.requests)
    end)
  end

  it("is a connection error that names the host when the server is down", function()
    local server = provider.start()
    server:close()
    local agent <close> = models.open(server:settings())
    local err = agent:chat("Hi").error
    assert.same({ "connection", true }, { err.code, err.retryable })
    assert.matches("cannot connect to 127.0.0.1", err.message, 1, true)
  end)

  it("points at the base URL when the route is unknown", function()
    local rig <close> = models.rig({ { status = 404, body = "Not Found" } })
    assert.matches("does the base URL end in its version", rig:chat().error.message)
  end)

  it("is one short line of text that never holds the key", function()
    local rig <close> =
      models.rig({ { status = 401, body = "Bad key test-key-123\r\n\27[2J\xFF" .. ("x"):rep(200000) } })
    local message = rig:chat().error.message
    assert.matches("Bad key [key] [2J\u{FFFD}xxx", message, 1, true)
    assert.is_true(#message < 1100)
  end)

  it("gives the delay from a header in any form, or from Gemini's body", function()
    local rig <close> = models.rig({
      failing(429, "", nil, { ["retry-after"] = "1.5" }),
      failing(429, "", nil, { ["retry-after"] = "9", ["retry-after-ms"] = "250" }),
      { status = 429, body = { error = { details = { {}, { retryDelay = "48s" } } } } },
      failing(429, "", nil, { ["retry-after"] = os.date("!%a, %d %b %Y %H:%M:%S GMT", os.time() + 3600) }),
    }, { settings = { llm_max_retries = 0 } })
    for _, seconds in ipairs({ 1.5, 0.25, 48 }) do
      assert.equal(seconds, rig:chat().error.retry_after)
    end
    assert.near(3600, rig:chat().error.retry_after, 120)
  end)

  it("is retried at once when the server dropped the connection", function()
    local server <close> = provider.start({ function(_, response) response:abort() end, "Here" })
    local agent <close> = models.open(server:settings(nil, { llm_retry_delay_s = 20 }))
    assert.equal("Here", assert(agent:start("Hi"):wait(9000)).text) -- any wait would be 10 s or more
  end)

  it("is retried no sooner than the server asks", function()
    local time, times = require("hippodb_agent.core.time"), {}
    local rig <close> = models.rig(function()
      table.insert(times, time.monotonic_ms())
      return #times == 1 and failing(429, "Wait", nil, { ["retry-after"] = "0.4" }) or "Here"
    end)
    assert.equal("Here", rig:chat().text)
    assert.is_true(times[2] - times[1] >= 399)
  end)

  it("is not waited out once the turn is stopped", function()
    local rig <close> = models.rig(function() return failing(429, "Wait", nil, { ["retry-after"] = "20" }) end)
    local running = rig.agent:start("Hi")
    while not rig.requests[1] do
      task.sleep(5)
    end
    task.sleep(50)
    running:stop()
    assert.equal("stopped", running:wait(15000).status)
    assert.equal(1, #rig.requests)
  end)
end)

describe("a fallback", function()
  local function rig_of(script, list)
    return models.rig(script, {
      tools = { models.tool("a") },
      settings = function(url)
        return {
          llm_fallback_models = list,
          anthropic_base_url = url,
          anthropic_api_key = "claude-key",
          gemini_base_url = url,
          gemini_api_key = "gemini-key",
          llm_max_retries = 0,
        }
      end,
    })
  end

  it("takes over in the middle of a turn, keeps it, and gives the next turn back", function()
    local rig <close> =
      rig_of({ { call = "a" }, failing(503, "Busy"), { call = "a" }, "Done", "Back" }, "anthropic/claude-haiku-4-5")
    local turn = rig:chat("Go", { reasoning_effort = "high" })
    assert.same({ "Done", "anthropic/claude-haiku-4-5" }, { turn.text, turn.model })
    local event = rig:seen("model_fallback")[1]
    assert.same(
      { "openai/gpt-4o-mini", "anthropic/claude-haiku-4-5", "overloaded" },
      { event.from, event.to, event.code }
    )
    assert.is_nil(rig.requests[3].body.thinking) -- the turn did not open with a thinking block
    assert.equal("anthropic", rig.requests[4].dialect)
    assert.equal("openai/gpt-4o-mini", rig:chat().model)
  end)

  it("gives each provider its own key and no other", function()
    local rig <close> = rig_of(
      { failing(500, "A"), failing(401, "B"), failing(404, "C") },
      "anthropic/claude-haiku-4-5, gemini/gemini-2.5-flash"
    )
    local err = rig:chat().error
    assert.equal("overloaded", err.code)
    assert.matches("HTTP 500: A; then gemini/gemini-2.5-flash: HTTP 404: C", err.message, 1, true)
    for i, own in ipairs({ "test-key-123", "claude-key", "gemini-key" }) do
      local sent = hippo.json.encode(rig.requests[i].headers) .. rig.requests[i].raw
      for _, key in ipairs({ "test-key-123", "claude-key", "gemini-key" }) do
        assert.equal(key == own, sent:find(key, 1, true) ~= nil)
      end
    end
  end)

  it("is not asked for content that a provider blocked, which stays out of the history", function()
    local blocked = { chunks = models.chunks({ models.delta({}, "content_filter") }) }
    local rig <close> = rig_of({ blocked, "Fine" }, "anthropic/claude-haiku-4-5")
    assert.equal("bad_request", rig:chat("Blocked").error.code)
    assert.equal("openai/gpt-4o-mini", rig:chat().model)
    assert.equal(1, #rig.requests[2].messages)
  end)

  it("does not repeat an answer that has begun", function()
    local rig <close> = rig_of({ { text = "Your order ", cut = true }, "Never" }, "anthropic/claude-haiku-4-5")
    assert.equal("failed", rig:chat().status)
    assert.equal(1, #rig.requests)
  end)
end)
