local agents = require("support.agents")
local hippo = require("hippodb_agent")

local function open(ran, hooks, script)
  local list = {}
  for i, hook in ipairs(hooks) do
    list[i] = hippo.hook({ name = "hook" .. i, on = hook[1], run = hook[2], tools = hook.tools })
  end
  local tools =
    { agents.recorder("order_pay", ran, { parameters = { amount = "number" } }), agents.recorder("other", ran) }
  return agents.open({ tools = tools, hooks = list }, script)
end

describe("a hook", function()
  it("can reject, rewrite or answer the calls that it applies to", function()
    local ran = {}
    local verdicts =
      { { reject = "No." }, { args = { amount = 20 } }, { result = "cached" }, { args = { amount = "lots" } } }
    local agent <close> =
      open(ran, { { "before_tool", function(call) return verdicts[call.args.amount] end, tools = { "order_" } } })
    assert.equal("No.", select(2, agent:call("order_pay", { amount = 1 })).message)
    assert.equal("cached", agent:call("order_pay", { amount = 3 }))
    assert.equal("invalid_arguments", select(2, agent:call("order_pay", { amount = 4 })).code)
    agent:call("other", { amount = 1 })
    agent:call("order_pay", { amount = 2 })
    assert.same({ "other", "order_pay", other = { amount = 1 }, order_pay = { amount = 20 } }, ran)
  end)

  it("gets to refuse what a later hook made of the arguments", function()
    local ran = {}
    local agent <close> = open(ran, {
      { "before_tool", function(call) return call.args.amount > 100 and { reject = "Too much." } or nil end },
      { "before_tool", function(call) call.args.amount = call.args.amount * 100 end },
    })
    assert.equal("Too much.", select(2, agent:call("order_pay", { amount = 5 })).message)
    agent:call("order_pay", { amount = 1 })
    assert.same({ "order_pay", order_pay = { amount = 100 } }, ran)
  end)

  it("can replace the message, the result and the reply", function()
    local agent <close> = open({}, {
      { "turn_start", function(turn) return { text = turn.text .. "!", context = "VIP" } end },
      { "after_tool", function(call) return { result = call.result:upper() } end },
      { "turn_end", function(turn) return { text = turn.text .. " Bye." } end },
    }, { { call = "other" }, "Ok." })
    assert.equal("Ok. Bye.", agent:chat("Hi").text)
    local messages = agent.asks[2].messages
    assert.same(
      { "Hi!", "VIP", "OTHER DONE" },
      { messages[1].text, messages[1].context:match("^[^\n]*"), messages[3].text }
    )
  end)

  it("at the end of a turn keeps the model's words out of the history and memory", function()
    local verdicts = { { text = "Kind words." }, { reject = true }, {} }
    local script = { { text = "Rude aside.", call = "other" }, "Rude reply.", "Rude again.", "Fine.", "Hello." }
    local hook = hippo.hook({ name = "h", on = "turn_end", run = function() return table.remove(verdicts, 1) end })
    local agent <close> = require("hippodb_agent.testing").open(
      hippo.agent({ name = "desk", tools = { agents.recorder("other", {}) }, hooks = { hook } }),
      { model = script }
    )
    assert.same({ "Kind words.", "" }, { agent:chat("One").text, agent:chat("Two").text })
    agent:chat("Three")
    local texts = { "One", "", "other done", "Kind words.", "Two", "[This reply was withheld.]", "Three" }
    assert.same(texts, agents.pluck(agent.asks[4].messages, "text"))
    assert.same(texts, { table.unpack(agents.pluck(agent:history(), "text"), 1, #texts) })

    agent:chat("What of your rude reply?", { conversation = "new" })
    local remembered = hippo.json.encode(agent.asks[5].messages)
    assert.matches("Kind words", remembered)
    assert.not_matches("Rude", remembered)
  end)

  it("at the end of a turn changes its output along with its text", function()
    local texts = { '{"n":2}', "two" }
    local rewrite = function() return { text = table.remove(texts, 1) } end
    local agent <close> = open({}, { { "turn_end", rewrite } }, { '{"n":1}', '{"n":1}' })
    assert.same({ n = 2 }, agent:chat("Count", { output = { n = "integer" } }).output)
    assert.matches("must be JSON", agent:chat("Count", { output = { n = "integer" } }).error.message)
  end)

  for name, run in pairs({
    raises = function() error("broken") end,
    ["returns a misspelt verdict"] = function() return { rejected = "No" } end,
    ["returns nil and an error"] = function() return nil, "broken" end,
  }) do
    it("that " .. name .. " blocks what it guards", function()
      for _, on in ipairs({ "turn_start", "before_model", "before_tool", "after_tool", "turn_end" }) do
        local ran = {}
        local agent <close> = open(ran, { { on, run } }, { { call = "other" }, "The reply" })
        local turn = agent:chat("Hi")
        local is_about_tool = on:find("_tool") ~= nil
        assert.equal(is_about_tool and "completed" or "failed", turn.status)
        assert.equal(is_about_tool and "The reply" or "", turn.text)
        assert.matches('the hook "hook1" failed', is_about_tool and turn.calls[1].result.error or turn.error.message)
        assert.equal(on == "after_tool" or on == "turn_end", ran.other ~= nil)
      end
    end)
  end

  it("that matches no tool is pointed out", function()
    local agent <close> = open({}, { { "before_tool", print, tools = { "ordr_" } } })
    assert.matches('hook "hook1": "ordr_" matches no tool', agent:request("check").warnings[1])
  end)
end)
