local agents = require("support.agents")
local hippo = require("hippodb_agent")

describe("an author's mistake", function()
  it("does not run a call whose approval could not be worked out", function()
    local ran = {}
    local tool = agents.recorder("pay", ran, { approval = function() return nil, "the backend is down" end })
    local agent <close> = agents.open({ tools = { tool } })
    local _, err = agent:call("pay")
    assert.equal("blocked", err.code)
    assert.matches("the backend is down", err.message)
    assert.same({}, ran)
  end)

  it("does not disarm a hook or a scope by a star after its prefix", function()
    local ran = {}
    local guard =
      { name = "h", on = "before_tool", tools = { "order_*" }, run = function() return { reject = true } end }
    local tools = { agents.recorder("order_pay", ran), agents.recorder("other", ran) }
    local agent <close> = agents.open({ tools = tools, hooks = { guard }, tool_scopes = { "ord*" } })
    assert.equal("rejected", select(2, agent:call("order_pay")).code)
    assert.equal("unknown_tool", select(2, agent:call("other")).code)
  end)

  it("does not drop the hooks that follow a nil in their list", function()
    local hook = hippo.hook({ name = "h", on = "turn_end", run = print })
    for _, hooks in ipairs({ { hook, nil, hook }, { hook, other = hook } }) do
      assert.matches("item 2 is nil", select(2, pcall(agents.open, { hooks = hooks })).message)
    end
  end)

  it("is located by the module that is loaded now, though busted unloads it between files", function()
    local name = "hippodb_agent.agent.define"
    local before, loaded = hippo.tool, package.loaded[name]
    finally(function() package.loaded[name] = loaded end)
    package.loaded[name] = nil
    assert.not_equal(before, hippo.tool)
    assert.equal(require(name).tool, hippo.tool)
  end)

  it("fails only the call, whatever value is raised", function()
    local strict = { __index = function() error("strict") end }
    for _, value in ipairs({ setmetatable({}, strict), { message = "" }, { code = {}, message = 5 }, hippo.null }) do
      local tool = hippo.tool({ name = "t", run = function() error(value) end })
      local agent <close> = agents.open({ tools = { tool } }, { { call = "t" }, "Sorry" })
      local turn = agent:chat("Go")
      assert.equal("completed", turn.status)
      assert.matches("%a", turn.calls[1].result.error)
    end
  end)

  it("leaves nothing running or open when the agent cannot be opened", function()
    local closed, job
    local function extend(runtime)
      runtime:own({ close = function() closed = true end })
      job = runtime:background({}, hippo.sleep, 60000)
      error("broken")
    end
    assert.error_matches(function() agents.open({}, {}, { extend = extend }) end, "broken")
    assert.is_true(closed and job:done())
  end)

  it("starts each feature once, though another needs a second try", function()
    local starts = {}
    local function extend(runtime)
      runtime:on("start", function() table.insert(starts, "first") end)
      runtime:on("start", function()
        table.insert(starts, "second")
        assert(#starts > 2, "not yet")
      end)
    end
    local options = { role = { name = "a" }, offline = true, extend = extend }
    local handle <close> = require("hippodb_agent.core.agent").open_here("hippodb_agent.features", options)
    assert.matches("not yet", select(2, handle:submit("start"):wait()).message)
    assert.is_true((handle:submit("start"):wait()))
    assert.same({ "first", "second", "second" }, starts)
  end)
end)

describe("a host's mistake", function()
  it("fails the turn and names the option", function()
    local agent <close> = agents.open({}, {}, { data_dir = require("support.folders").with() })
    local one = { role = "user", content = "Hi" }
    for name, value in pairs({ user = {}, request_id = "", history = one, images = one }) do
      local turn = agent:request("chat", { text = "Hi", [name] = value })
      assert.matches("chat: " .. name .. ": expected", turn.error.message)
    end
    assert.error_matches(function() agent:chat("Hi", { user = hippo.null }) end, "user: expected string, got null")
    assert.matches("mistakes_spec", select(2, pcall(function() agent:chat("Hi", { user = 7 }) end)))
  end)

  it("does not stop or empty what was not meant", function()
    local agent <close> = agents.open({}, { "Kept", { delay_ms = 60000 } })
    agent:chat("Hi", { conversation = "other" })
    assert.equal("invalid", select(2, agent:reset({ conversation = "default", all = true })).code)
    assert.equal(2, #agent:history("other"))
    local _ <close> = agent:start("Wait")
    assert.error_matches(function() agent:stop({ usr = "u7" }) end, 'did you mean "user"')
    assert.is_false(agent:stop({ user = "" }) or agent:cancel("default\0x"))
    assert.is_true(agent:stop())
  end)
end)
