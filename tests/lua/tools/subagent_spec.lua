local folders = require("support.folders")
local hippo = require("hippodb_agent")
local processes = require("support.processes")
local provider = require("support.provider")
local testing = require("hippodb_agent.testing")

local HELPER = [[
return hippo.agent({
  name = "helper", system_prompt = "You help.", builtins = {}, settings = { %s },
  tools = {
    { name = "who", effect = "read", run = function(_, ctx) return { user = ctx.user, token = ctx.data.token } end },
    { name = "slow", run = function() hippo.sleep(60000) end },
    { name = "pay", approval = true, run = function() return "paid" end },
  },
})]]

local function boss(fields, helper_settings, more)
  more = more or {}
  more["agent.lua"] = ([[return hippo.agent({ name = "boss", builtins = {}, tools = {
    hippo.subagent({ name = "ask", description = "Asks the helper", path = "helper", %s }) } })]]):format(
    fields or ""
  )
  more["helper/agent.lua"] = HELPER:format(helper_settings or "")
  return folders.with(more)
end

local ASK = { call = "ask", args = { message = "Who am I?" }, usage = { input = 10 }, cost = 1 }

describe("a sub-agent", function()
  it("works for the caller's user, and its usage and cost count in the caller's turn", function()
    local steps =
      { ASK, { call = "who", usage = { input = 100 } }, { text = "u7", usage = { output = 5 }, cost = 2 }, "Done" }
    local agent <close> = testing.open(boss(), { model = steps })
    local turn = agent:chat("Go", { user = "u7", data = { token = "t" } })
    assert.same({ "completed", "u7" }, { turn.status, turn.calls[1].result })
    assert.same({ 110, 5, 3 }, { turn.usage.input, turn.usage.output, turn.cost })
    assert.matches("You help", agent.asks[2].system)
    assert.matches('"user":"u7"', agent.asks[3].messages[3].text)
  end)

  it("keeps a conversation for each of the caller's, until that is reset", function()
    local function model(ask) return ask.messages[#ask.messages].text == "Go" and ASK or tostring(#ask.messages) end
    local agent <close> = testing.open(boss(), { model = model, memory = false })
    local function seen(options) return agent:chat("Go", options).calls[1].result end
    assert.same({ "1", "3", "1" }, { seen(), seen(), seen({ conversation = "other" }) })
    agent:reset()
    assert.equal("1", seen())
  end)

  it("is stopped with its caller", function()
    local agent <close> = testing.open(boss(), { model = { ASK, { text = "...", delay_ms = 60000 } } })
    local running <close> = agent:start("Go")
    processes.wait_until(function() return agent.asks[2] end)
    running:stop()
    assert.equal("stopped", running:wait().status)
  end)

  it("is cancelled with its caller, which still learns what was spent", function()
    local agent <close> = testing.open(boss(), { model = { ASK, { call = "slow", usage = { input = 100 } } } })
    local running
    running = agent:start("Go", {
      on_event = function(event)
        if event.type == "tool_progress" then running:cancel() end
      end,
    })
    local turn = running:wait()
    assert.same({ "cancelled", 110 }, { turn.status, turn.usage.input })
  end)

  it("ends at its time limit, and says what it had called", function()
    local agent <close> = testing.open(boss("timeout_ms = 300"), { model = { ASK, { call = "slow" }, "Sorry" } })
    assert.equal("The sub-agent ran out of time. It had called: slow.", agent:chat("Go").calls[1].result.error)
  end)

  it("waits for an approval at its caller, whose usage counts each round once", function()
    local steps = { ASK, { call = "pay", usage = { input = 100 } }, { text = "Paid", usage = { input = 5 } }, "Done" }
    local agent <close> = testing.open(boss(), { model = steps })
    local approval = agent:chat("Go").approvals[1]
    assert.same({ "pay", "helper" }, { approval.tool, approval.agent })
    local turn = agent:decide(approval.id, { approve = true })
    assert.same({ "Paid", "paid", 115 }, { turn.calls[1].result, turn.decided.call.result, turn.usage.input })
  end)

  it("runs the calls of one round together, 64 at a time, each in a conversation of its own", function()
    local calls, running, most = {}, 0, 0
    for i = 1, 70 do
      calls[i] = { call = "ask", args = { message = "Task " .. i } }
    end
    local function model(ask)
      if not ask.system:find("You help") then return #ask.messages == 1 and { calls = calls } or "Done" end
      running, most = running + 1, math.max(most, running + 1)
      while most < 64 do
        hippo.sleep(5)
      end
      running = running - 1
      return #ask.messages .. " " .. ask.messages[1].text
    end
    local agent <close> = testing.open(boss(), { model = model })
    local turn = agent:chat("Go")
    assert.same({ 70, 64 }, { #turn.calls, most })
    for _, call in ipairs(turn.calls) do
      assert.equal("1 " .. call.args.message, call.result)
    end
  end)

  it("spends only what is left of the caller's budget, and no more than its own", function()
    for helper_settings, rounds in pairs({ [""] = 3, ["max_turn_tokens = 150"] = 2 }) do
      local count = 0
      local function model(ask)
        if not ask.system:find("You help") then return #ask.messages == 1 and ASK or "Done" end
        count = count + 1
        return { call = "who", usage = { input = 100 } }
      end
      local agent <close> = testing.open(boss(nil, helper_settings), { model = model })
      local turn = agent:chat("Go", { max_turn_tokens = 305 })
      assert.same({ rounds, rounds == 3 and "over_budget" or "completed" }, { count, turn.status })
    end
  end)

  it("cannot call itself without end", function()
    local folder = folders.with({
      ["agent.lua"] = [[return { name = "loop", builtins = {},
      tools = { hippo.subagent({ name = "ask", description = "Itself", path = "." }) } }]],
    })
    local agent <close> =
      testing.open(folder, { model = function(ask) return ask.messages[3] and ask.messages[3].text or ASK end })
    assert.matches("nested 4 deep", agent:chat("Go").text)
  end)

  it("is named when it is missing or broken", function()
    hippo.agent = nil -- an earlier spec may have left one of a module that busted has since unloaded
    assert.error_matches(function() testing.open(boss('path = "nobody"')) end, "there is no agent at .*nobody")
    local agent <close> = testing.open(boss(nil, "max_roundz = 1"))
    assert.matches("helper/agent.lua:2", agent:request("check").errors[1])
  end)

  it("runs in a state of its own with the caller's .env, and forgets a user when the caller does", function()
    local server <close> =
      provider.start({ { call = "ask", args = { message = "plum-41" } }, { text = "Noted" }, { text = "Done" } })
    local lines = {}
    for name, value in pairs(server:settings()) do
      table.insert(lines, ("%s=%s"):format(name:upper(), value))
    end
    local folder = boss(nil, nil, { [".env"] = table.concat(lines, "\n") })
    local function is_on_disk() return hippo.exec({ "grep", "-rq", "plum-41", folder .. "/helper" }).ok end
    local agent <close> = hippo.open(folder, { journal = true })
    assert.equal("Noted", agent:chat("Go", { user = "u7" }).calls[1].result)
    assert.is_true(is_on_disk())
    assert(agent:erase({ user = "u7", all = true }))
    assert.is_false(is_on_disk())
  end)
end)
