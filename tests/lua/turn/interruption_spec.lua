local agents = require("support.agents")
local hippo = require("hippodb_agent")
local task = require("hippodb_agent.core.task")
local wait_until = require("support.processes").wait_until

local THREE = { calls = { { call = "a" }, { call = "b" }, { call = "c" } } }

local function results(agent)
  local history = agent:history()
  return { history[3].text, history[4].text, history[5].text }
end

describe("ending a turn early", function()
  for _, how in ipairs({ "stop", "cancel" }) do
    local status = how == "stop" and "stopped" or "cancelled"

    it("by " .. how .. " before the first call runs nothing", function()
      local ran = {}
      local agent <close> = agents.open(
        { tools = { agents.recorder("a", ran), agents.recorder("b", ran), agents.recorder("c", ran) } },
        { THREE, "Ok" }
      )
      local _, on_event = agents.events({ llm_response = function() agent[how](agent) end })
      assert.equal(status, agent:chat("Go", { on_event = on_event }).status)
      assert.equal("completed", agent:chat("Again").status)
      assert.same({}, ran)
      for _, result in ipairs(results(agent)) do
        assert.matches("did not run", result)
      end
    end)

    it("by " .. how .. " after the last call keeps every result", function()
      local agent <close> = agents.open(
        { tools = { agents.recorder("a", {}), agents.recorder("b", {}), agents.recorder("c", {}) } },
        { THREE, "Ok" }
      )
      local _, on_event =
        agents.events({ tool_result = function(event) return event.tool == "c" and agent[how](agent) end })
      assert.equal(status, agent:chat("Go", { on_event = on_event }).status)
      agent:chat("Again")
      assert.same({ "a done", "b done", "c done" }, results(agent))
    end)

    it("by " .. how .. " keeps the text that was streamed", function()
      local agent <close> = agents.open({}, { { text = "Your order", delay_ms = 60000 }, "Ok" })
      local _, on_event = agents.events({ text_delta = function() assert.is_true(agent[how](agent)) end })
      local turn = agent:chat("Go", { on_event = on_event })
      assert.same({ status, "Your order" }, { turn.status, turn.text })
      assert.is_false(agent[how](agent))
      agent:chat("Again")
    end)
  end

  for _, case in ipairs({
    { "stop", false, "^b done$" },
    { "cancel", true, "^b done$" },
    { "cancel", false, "outcome is unknown" },
  }) do
    local how, atomic, expected = table.unpack(case)
    it(("by %s during a call that is %s"):format(how, atomic and "atomic" or "not atomic"), function()
      local ran, agent = {}, nil
      local b = hippo.tool({
        name = "b",
        atomic = atomic,
        run = function()
          agent[how](agent)
          hippo.sleep(5)
          return "b done"
        end,
      })
      agent = agents.open({ tools = { agents.recorder("a", ran), b, agents.recorder("c", ran) } }, { THREE, "Ok" })
      local _ <close> = agent
      agent:chat("Go")
      hippo.sleep(20) -- time for a late result to do harm
      agent:chat("Again")
      assert.equal("a done", results(agent)[1])
      assert.matches(expected, results(agent)[2])
      assert.matches("did not run", results(agent)[3])
      assert.is_nil(ran.c)
    end)
  end

  it("leaves a valid history wherever the signal lands", function()
    local function nap() hippo.sleep(0) end
    local role = {
      tools = {
        hippo.tool({ name = "a", effect = "read", run = nap }),
        hippo.tool({ name = "b", effect = "read", run = nap }),
        hippo.tool({ name = "c", run = nap, approval = nap }),
      },
      hooks = {},
      builtins = { "memory", "clock" },
      settings = { memory = true, enable_data_gateway = true, enable_tool_discovery = true },
    }
    for i, on in ipairs({ "turn_start", "before_model", "before_tool", "after_tool", "turn_end" }) do
      role.hooks[i] = hippo.hook({ name = on, on = on, run = nap })
    end
    local agent <close> = agents.open(
      role,
      function(ask)
        return agents.merge(ask.messages[#ask.messages].text == "Go" and THREE or { text = "Ok" }, { delay_ms = 0 })
      end,
      { data_dir = require("support.folders").with({}) }
    )
    for _, how in ipairs({ "stop", "cancel" }) do
      local statuses = {}
      for passes = 0, math.huge do
        local seen, on_event = agents.events()
        local running = agent:start("Go", { on_event = on_event })
        for _ = 1, passes < 200 and passes or passes * passes do
          if not running:done() then hippo.spawn(function() end):wait() end
        end
        local was_running = running[how](running)
        local turn = running:wait()
        statuses[turn.status] = true
        assert.equal("turn_end", seen[#seen].type)
        assert.equal("completed", agent:chat("Again").status)
        if not was_running then break end
      end
      assert.same({ completed = true, [how == "stop" and "stopped" or "cancelled"] = true }, statuses)
    end
  end)

  it("by closing the agent cancels its tool and still reports the end", function()
    local begun, closed
    local nap = hippo.tool({
      name = "nap",
      run = function()
        local _ <close> = setmetatable({}, { __close = function() closed = true end })
        begun = true
        hippo.sleep(60000)
      end,
    })
    local agent = agents.open({ tools = { nap } }, { { call = "nap" } })
    local running, queued = agent:start("Go"), agent:start("Next")
    wait_until(function() return begun end)
    agent:close()
    assert.is_true(closed)
    assert.same({ "cancelled", "cancelled" }, { running:wait().status, queued:wait().status })
    assert.equal("the agent is closed", agent:chat("More").error.message)
  end)
end)

describe("a busy conversation", function()
  it("takes its messages in order, and refuses those past its limit", function()
    local agent <close> = agents.open(
      { settings = { max_queued_turns = 2 } },
      function() return { text = "Ok", delay_ms = 1 } end
    )
    local running = {}
    for n = 1, 4 do
      running[n] = agent:start("Message " .. n)
    end
    assert.equal("busy", running[4]:wait().error.code)
    for n = 1, 3 do
      assert.equal(n, running[n]:wait().turn_id)
    end
    assert.same({ "Message 1", "Ok", "Message 2", "Ok", "Message 3", "Ok" }, agents.pluck(agent:history(), "text"))
  end)

  it("lets a queued message be withdrawn, and stops all at once", function()
    local agent <close> = agents.open({}, function() return { delay_ms = 60000 } end)
    local first, second, other =
      agent:start("One"), agent:start("Two"), agent:start("Three", { conversation = "other" })
    second:stop()
    assert.equal("stopped", second:wait().status)
    assert.is_false(first:done())
    assert.equal(2, agent:stop_all())
    assert.same({ "stopped", "stopped" }, { first:wait().status, other:wait().status })
  end)
end)

describe("a stuck tool", function()
  for name, run in pairs({
    waits = function() task.signal():wait() end,
    spins = function()
      repeat
      until false
    end,
  }) do
    it("that " .. name .. " ends at its limit, while others are served", function()
      local role =
        { tools = { hippo.tool({ name = "stuck", timeout_ms = 300, run = run }) }, settings = { watchdog_ms = 50 } }
      local agent <close> = agents.open(
        role,
        function(ask) return ask.messages[#ask.messages].text == "Stick" and { call = "stuck" } or "Ok" end
      )
      local stuck = agent:start("Stick", { conversation = "stuck" })
      assert.equal("completed", agent:chat("Hello").status)
      local turn = stuck:wait()
      assert.equal("completed", turn.status)
      assert.matches(name == "waits" and "within 0.3 s" or "over 50 ms without waiting", turn.calls[1].result.error)
    end)
  end
end)
