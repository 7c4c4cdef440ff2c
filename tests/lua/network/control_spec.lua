local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local network = require("support.network")
local wait_until = require("support.processes").wait_until

local AGENT = "acme.support.front"
local GUARDED = { "CONFIG_GET", "CONFIG_UPDATE", "LOG_TAIL", "BRAIN_CONCEPTS" }

describe("control commands", function()
  it("report status, in any case and to a broadcast", function()
    local rig <close> = network.start()
    rig:agent(AGENT, { fabric = "desk", model = { { text = "Hi", usage = { input = 7, output = 2 } } } }):chat("Hello")
    local status = rig:control("broadcast", { command = "status" })
    assert.matches("^0h 0m %d+s$", status.uptime_human)
    assert.same({ "STATUS", AGENT, 1, 7, 2, "desk" }, {
      status.command,
      status.hostname,
      status.total_turns,
      status.total_tokens_in,
      status.total_tokens_out,
      status.fabric,
    })
    assert.same({ error = "unknown command: REBOOT" }, rig:control(AGENT, { command = "reboot" }))
    assert.is_string(rig:control(AGENT, "nonsense").error)
  end)

  it("neither show content nor change settings unless NETWORK_CONTROL lists them", function()
    local rig <close> = network.start()
    rig:agent(AGENT)
    for _, command in ipairs(GUARDED) do
      assert.same(
        { command = command, hostname = AGENT, error = command .. " is off; NETWORK_CONTROL must list it" },
        rig:control(AGENT, { command = command, settings = { max_rounds = 1 } })
      )
    end
  end)

  it("show settings without any secret", function()
    local rig <close> = network.start()
    rig:agent(AGENT, {
      settings = {
        network_control = "config_get",
        openai_api_key = "hunter2",
        http_proxy_url = "http://ann:hunter2@proxy:1/?key=hunter2",
        network_nats_url = "hunter2@127.0.0.1:" .. rig.nats.port,
      },
    })
    local config = rig:control(AGENT, { command = "CONFIG_GET" }).config
    assert.same(
      { "***", "***", "", "20", "False" },
      { config.openai_api_key, config.network_secret, config.anthropic_api_key, config.max_rounds, config.logs }
    )
    assert.not_matches("hunter2", hippo.json.encode(config))
  end)

  it("change only well-typed settings that name no secret or server", function()
    local rig <close> = network.start()
    local agent = rig:agent(
      AGENT,
      { settings = { network_control = "CONFIG_UPDATE" }, model = function() return { call = "network_discover" } end }
    )
    local function update(settings) return rig:control(AGENT, { command = "CONFIG_UPDATE", settings = settings }) end
    assert.same({ 'max_rounds: expected a whole number, got "many"' }, update({ max_rounds = "many" }).rejected)
    local answer = update({ MAX_ROUNDS = 2, openai_api_key = "k", llm_base_url = "http://elsewhere", colour = "red" })
    assert.same({ { "max_rounds" }, 3 }, { answer.updated, #answer.rejected })
    assert.equal(2, agent:chat("Go").rounds)
  end)

  it("give the end of the log", function()
    local rig <close> = network.start()
    local settings = { network_control = "LOG_TAIL", logs = true, data_dir = folders.with() }
    rig:agent(AGENT, { settings = settings, model = { "Hi" } }):chat("Hello")
    local answer = rig:control(AGENT, { command = "LOG_TAIL", lines = 1 })
    assert.equal(1, #answer.lines)
    assert.matches("CHAT TURN 1 END", answer.lines[1])
    answer = rig:control(AGENT, { command = "LOG_TAIL", lines = 0 })
    assert.is_true(#answer.lines == answer.total_buffered and #answer.lines > 1)
  end)

  it("read the shared memory, never a user's", function()
    local rig <close> = network.start()
    local agent = rig:agent(AGENT, {
      builtins = { "memory" },
      settings = { memory = true, network_control = "BRAIN_CONCEPTS" },
      seed = { concepts = { { label = "Returns" }, { label = "Shipping" } } },
    })
    assert(agent:call("memory_remember", { label = "Marzipan", description = "What Ann likes" }, { user = "ann" }))
    assert.is_table(rig:control(AGENT, { command = "BRAIN_SCAN" }).stats)
    local answer = rig:control(AGENT, { command = "BRAIN_CONCEPTS", limit = 1 })
    assert.is_true(#answer.concepts == 1 and answer.total >= 2)
    assert.not_matches("Marzipan", hippo.json.encode(rig:control(AGENT, { command = "BRAIN_CONCEPTS", limit = 1000 })))
  end)
end)

describe("telemetry", function()
  it("follows a turn with counts and names, and none of its content", function()
    local rig <close> = network.start()
    local events = nats.listen(rig:client(), "network.telemetry.>")
    local agent = rig:agent(AGENT, {
      tools = { { name = "look", run = function() return nil, "walrus" end } },
      model = { { call = "look" }, "walrus", { error = "overloaded" } },
    })
    agent:chat("walrus")
    agent:chat("walrus")
    assert(agent:request("network_telemetry", { event_type = "feedback", feedback_type = "praise" }))
    wait_until(function() return events[8] end)
    local types = {}
    for i, event in ipairs(events) do
      types[i] = event.event_type
    end
    assert.equal(
      "user_message llm_call tool_exec llm_call agent_response user_message agent_error feedback",
      table.concat(types, " ")
    )
    assert.same({ "look", false, AGENT }, { events[3].tool_name, events[3].success, events[3].hostname })
    assert.not_matches("walrus", hippo.json.encode(events))
  end)

  it("counts the concepts in memory", function()
    local rig <close> = network.start()
    local events = nats.listen(rig:client(), "network.telemetry." .. AGENT)
    local agent = rig:agent(AGENT, {
      builtins = { "memory" },
      model = { { call = "memory_remember", args = { label = "Kiln" } }, "Noted" },
      settings = { memory = true, memory_scope = "agent", network_heartbeat_interval = 0.05 },
    })
    agent:chat("Remember the kiln")
    wait_until(function()
      local found = {}
      for _, event in ipairs(events) do
        found[event.event_type] = event.concept_count or event.memory_concepts
      end
      return found.memory_op == 1 and found.agent_heartbeat == 1
    end)
  end)

  it("sends totals with each heartbeat", function()
    local rig <close> = network.start()
    rig:agent(AGENT, { model = { "Hi" }, settings = { network_heartbeat_interval = 0.05 } }):chat("Hello")
    local events = nats.listen(rig:client(), "network.telemetry." .. AGENT)
    local event = wait_until(
      function() return events[#events] and events[#events].uptime_seconds and events[#events] end
    )
    assert.same({ "agent_heartbeat", 1, false }, { event.event_type, event.total_turns, event.active_session })
  end)
end)

describe("the safety classifier", function()
  local function start(rig, model)
    local client = rig:client()
    client:subscribe("network.safety.classify", function(message)
      local text = hippo.json.decode(message.data).text
      client:respond(
        message,
        { action = text:match("%u%u%u+") or "PASS", category = "test", crisis_resources = { "Call 116" } }
      )
    end)
    assert(client:flush())
    return rig:agent(AGENT, { model = model, settings = { network_safety_classifier = true } })
  end

  it("answers in the model's place, or warns it", function()
    local rig <close> = network.start()
    local agent = start(rig, { "Carefully" })
    local turn = agent:chat("INTERVENE")
    assert.same({ "completed", 0 }, { turn.status, #agent.asks })
    assert.matches("Call 116", turn.text)
    assert.equal("Carefully", agent:chat("WARN").text)
    assert.matches("A safety check flagged", agent.asks[1].messages[1].context)
  end)

  it("keeps a blocked reply from the user and the history", function()
    local rig <close> = network.start()
    local agent, events = start(rig, { "BLOCK walrus" }), {}
    local turn = agent:chat("Hello", { on_event = function(event) table.insert(events, event) end })
    assert.matches("can't help", turn.text)
    assert.not_matches("walrus", hippo.json.encode({ events, agent:history() }))
  end)

  it("gives no output of a blocked reply", function()
    local rig <close> = network.start()
    local agent, output = start(rig, { '{"say":"fine"}', '{"say":"BLOCK walrus"}' }), { say = "string" }
    assert.same({ say = "fine" }, agent:chat("Hello", { output = output }).output)
    local turn = agent:chat("Again", { output = output })
    assert.is_nil(turn.output)
    assert.matches("can't help", turn.text)
    assert.not_matches("walrus", hippo.json.encode({ turn, agent:history() }))
  end)

  it("lets everything pass when nobody classifies", function()
    local rig <close> = network.start()
    assert.equal(
      "Hi",
      rig:agent(AGENT, { model = { "Hi" }, settings = { network_safety_classifier = true } }):chat("BLOCK").text
    )
  end)
end)
