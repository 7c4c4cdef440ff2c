local hippo = require("hippodb_agent")
local serving = require("support.serving")
local wait_until = require("support.processes").wait_until

local MESSAGES, EVENTS = "conversations/c/messages", "conversations/c/events"

local function text_of(events)
  local parts = {}
  for _, event in ipairs(events) do
    parts[#parts + 1] = event.type == "text_delta" and event.delta or nil
  end
  return table.concat(parts)
end

describe("chatting over HTTP", function()
  it("answers in JSON, keeps the history, and forgets it on request", function()
    local rig <close> = serving.start({ model = { "Hello there." } })
    local turn, status = rig:call("POST", "conversations/a%2Fb/messages", { text = "Hi" })
    assert.same({ 200, "completed", "Hello there.", "a/b" }, { status, turn.status, turn.text, turn.conversation })
    local messages = rig:call("GET", "conversations/a%2Fb").messages
    assert.same({ "Hi", "Hello there." }, { messages[1].text, messages[2].text })
    assert.equal("a/b", rig:call("GET", "conversations").conversations[1].conversation)
    assert.is_true(rig:call("DELETE", "conversations/a%2Fb").reset)
    assert.equal(0, #rig:call("GET", "conversations/a%2Fb").messages)
  end)

  it("streams events from accepted to result, whatever the text holds", function()
    local reply = "one\n\nevent: result\ndata: two"
    local rig <close> = serving.start({ model = { reply } })
    local events = rig:stream("POST", MESSAGES, { text = "Hi" }):all()
    assert.same(
      { "accepted", "turn_end", "result" },
      { events[1].type, events[#events - 1].type, events[#events].type }
    )
    assert.equal(reply, text_of(events))
    assert.equal(reply, events[#events].text)
  end)

  it("resumes a stream after any event, during the turn and after it", function()
    local state = { held = true }
    local model = { { text = "a b c ", call = "work" }, "d e f" }
    local rig <close> = serving.start({ role = { tools = { serving.held_tool(state) } }, model = model })
    local first = rig:stream("POST", MESSAGES, { text = "Go" })
    local seen = { first:until_type("text_delta") }
    first:close()
    local second = rig:stream("GET", EVENTS, nil, { headers = { ["last-event-id"] = first.last_id } })
    local reloaded = rig:stream("GET", EVENTS)
    state.held = false
    local rest, whole = second:all(), reloaded:all()
    assert.equal("a b c d e f", text_of(seen) .. text_of(rest))
    assert.equal("Go", whole[1].text)
    for position = 1, #whole do
      local last_id = whole[1].run .. ":" .. position
      local late = rig:stream("GET", EVENTS, nil, { headers = { ["last-event-id"] = last_id } })
      assert.same(table.move(whole, position + 1, #whole, 1, {}), late:all())
      assert.equal(position == #whole and 204 or 200, late.status)
    end
    assert.equal(204, rig:fetch("GET", EVENTS).status)
    assert.equal(410, rig:fetch("GET", EVENTS, nil, { headers = { ["last-event-id"] = "ff:1" } }).status)
  end)

  it("stops a turn on request", function()
    local rig <close> = serving.start({ model = { { text = "So far", delay_ms = 60000 } } })
    local stream = rig:stream("POST", MESSAGES, { text = "Go" })
    stream:until_type("text_delta")
    assert.is_true(rig:call("POST", "conversations/c/stop").stopped)
    assert.equal("stopped", stream:until_type("result").status)
    assert.is_false(rig:call("POST", "conversations/c/stop").stopped)
  end)

  it("stops a turn whose client has left for longer than the grace", function()
    local rig <close> = serving.start({ model = { { text = "So far", delay_ms = 60000 } }, serve_grace_s = 0.02 })
    local stream = rig:stream("POST", MESSAGES, { text = "Go" })
    stream:until_type("text_delta")
    stream:close()
    assert.equal("stopped", wait_until(function() return rig.agent.last_turn end).status)
  end)

  it("runs a request_id once, whether the repeat comes during the turn or after", function()
    local state = { held = true }
    local model = { { call = "work" }, "Done" }
    local rig <close> = serving.start({ role = { tools = { serving.held_tool(state) } }, model = model })
    local message = { text = "Go", request_id = "r1" }
    local first = rig:stream("POST", MESSAGES, message)
    first:until_type("tool_start")
    local second = rig:stream("POST", MESSAGES, message)
    assert.equal(409, rig:fetch("POST", MESSAGES, { text = "Other", request_id = "r1" }).status)
    state.held = false
    assert.equal("Done", first:until_type("result").text)
    assert.equal("Done", text_of(second:all()))
    local third = rig:call("POST", MESSAGES, message)
    assert.same({ "Done", true, 1, 2 }, { third.text, third.repeated, state.runs, #rig.agent.asks })
  end)

  it("refuses a bad message with a status and its cause, also when a stream was asked for", function()
    local rig <close> = serving.start({ model = {} })
    for _, case in ipairs({
      { "{", 400, "not JSON" },
      { "\u{FEFF}[]", 400, "object" },
      { '{"txt":"Hi"}', 400, 'did you mean "text"' },
      { '{"text":"Hi","settings":{"model":"x/y"}}', 400, "unknown field" },
      { '{"text":" ","stream":true}', 400, "empty" },
      { '{"text":"Hi","reasoning_effort":"max"}', 400, "reasoning_effort" },
      { '{"text":"Hi","images":[' .. ("[],"):rep(150000) .. "[]]}", 413, "commas" },
      { '{"text":"Hi","output":{"title":"' .. ("x"):rep(70000) .. '"}}', 413, "output: is over the limit" },
    }) do
      local refusal, status = rig:call("POST", MESSAGES, nil, { body = case[1] })
      assert.equal(case[2], status)
      assert.matches(case[3], refusal.error.message, 1, true)
    end
    assert.equal(404, rig:fetch("POST", "/api/agents/other/conversations/c/messages", { text = "Hi" }).status)
    assert.equal("POST", rig:fetch("GET", MESSAGES).headers.allow)
    assert.equal(0, #rig.agent.asks)
  end)

  it("does not pass a provider's refusal of our key off as the caller's", function()
    local rig <close> = serving.start({ model = { { error = "auth" } } })
    local turn, status = rig:call("POST", MESSAGES, { text = "Hi" })
    assert.same({ 502, "failed", "auth" }, { status, turn.status, turn.error.code })
  end)

  it("limits the turns of one user, and of all", function()
    local rig <close> = serving.start({
      model = function() return { text = "Wait", delay_ms = 60000 } end,
      serve_max_turns = 2,
      serve_max_user_turns = 1,
    })
    local function send(user)
      return rig:stream("POST", MESSAGES, { text = "Go", user = user }, { key = serving.OPERATOR })
    end
    local streams = { send("a"), send("a"), send("b"), send("c") }
    assert.same({ 200, 429, 200, 503 }, { streams[1].status, streams[2].status, streams[3].status, streams[4].status })
    rig:call("POST", "conversations/c/stop?user=a", nil, { key = serving.OPERATOR })
    streams[1]:all()
    assert.equal(200, send("c").status)
  end)

  it("lets turns finish while draining, and refuses new ones", function()
    local state = { held = true }
    local model = { { call = "work" }, "Done" }
    local rig <close> = serving.start({ role = { tools = { serving.held_tool(state) } }, model = model })
    local stream = rig:stream("POST", MESSAGES, { text = "Go" })
    local draining = hippo.spawn(rig.app.drain, rig.app)
    assert.equal(503, rig:fetch("GET", "/health").status)
    assert.equal(503, rig:fetch("POST", "conversations/d/messages", { text = "Hi" }).status)
    assert.is_false(draining:done())
    state.held = false
    assert.equal("completed", stream:until_type("result").status)
    draining:wait()
  end)

  it("counts turns, tools and tokens for Prometheus", function()
    local model = { { call = "work", usage = { input = 7 } }, { text = "Done", usage = { input = 5 }, cost = 0.5 } }
    local rig <close> = serving.start({ role = { tools = { serving.held_tool({}) } }, model = model })
    rig:call("POST", MESSAGES, { text = "Go" })
    local text = rig:fetch("GET", "/metrics").body
    for _, line in ipairs({
      'hippo_turns_total{agent="shop",status="completed"} 1',
      'hippo_tool_calls_total{agent="shop",outcome="ok"} 1',
      'hippo_tokens_total{agent="shop",kind="input"} 12',
      'hippo_cost_dollars_total{agent="shop"} 0.5',
      'hippo_turns_running{agent="shop"} 0',
      'hippo_first_token_seconds_bucket{agent="shop",le="+Inf"} 1',
    }) do
      assert.matches("\n" .. line .. "\n", text, 1, true)
    end
  end)

  it("describes in OpenAPI exactly the routes that it has, and answers as described", function()
    local rig <close> = serving.start({ model = { "Hello" } })
    local document = assert(require("hippodb_agent.lib.yaml").decode(rig:fetch("GET", "/openapi.yaml").body))
    local described, routed = {}, {}
    for path, item in pairs(document.paths) do
      for method in pairs(item) do
        described[method:upper() .. " " .. path] = method ~= "parameters" or nil
      end
    end
    for _, route in ipairs(require("hippodb_agent.hosts.serve.routes")) do
      routed[route[1] .. " " .. route[2]] = route[2]:find("^/[avmh]") and true
    end
    assert.same(routed, described)
    local is_turn = require("hippodb_agent.schema").compile({
      ["$ref"] = "#/components/schemas/Turn",
      components = document.components,
    })
    assert.is_true((is_turn((rig:call("POST", MESSAGES, { text = "Hi" })))))
    assert.is_falsy((is_turn({ status = "completed" })))
  end)
end)
