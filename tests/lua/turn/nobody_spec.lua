local callers = require("hippodb_agent.agent.callers")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local GUEST = callers.guest("first")
local REMEMBER = { call = "memory_remember", args = { label = "Quince", description = "A secret plan" } }

local function sent(ask) return ask.system .. hippo.json.encode(ask.messages) end

local function has_memory_tool(ask)
  for _, tool in ipairs(ask.tools) do
    if tool.name:find("^memory_") then return true end
  end
  return false
end

describe("a guest", function()
  it("reads and writes no memory, in either scope, but keeps their conversation", function()
    for _, scope in ipairs({ "user", "agent" }) do
      local model =
        { { call = "memory_remember", args = { label = "Medlar" } }, "Ok", REMEMBER, "Ok", "Ok", "Ok", "Ok" }
      local role = { name = "desk", system_prompt = "{manifest}" }
      local agent <close> = testing.open(role, { model = model, memory_scope = scope })
      agent:chat("I grow a medlar")
      local turn = agent:chat("Quince is my plan. What about a medlar?", { user = GUEST })
      assert.is_true(turn.calls[1].is_error)
      assert.is_false(has_memory_tool(agent.asks[3]))
      assert.no.matches("I grow", sent(agent.asks[3]))
      assert.no.matches("Medlar", sent(agent.asks[3]))
      agent:chat("And then?", { user = GUEST })
      assert.matches("is my plan", sent(agent.asks[5]))
      agent:chat("What about quince?", { user = GUEST, conversation = "other" })
      agent:chat("What about quince?", { conversation = "other" })
      assert.no.matches("plan", hippo.json.encode({ agent.asks[6].messages, agent.asks[7].messages }))
    end
  end)

  it("is given the agent's seed, and can discover no memory tool", function()
    local seed = { concepts = { { label = "Opening hours", description = "We open at nine" } } }
    local model =
      { { call = "discover_more_tools", args = { need = "remember a fact, list memory, learn a rule" } }, "Ok" }
    local agent <close> = testing.open({ name = "desk", seed = seed }, { model = model })
    agent:chat("What are your opening hours?", { user = GUEST })
    assert.matches("open at nine", sent(agent.asks[1]))
    assert.no.matches("memory_", sent(agent.asks[2]))
    assert.is_false(has_memory_tool(agent.asks[2]))
  end)

  it("is no user to a tool", function()
    local seen
    local who = hippo.tool({
      name = "who",
      run = function(_, ctx) seen = { user = ctx.user, anonymous = ctx.anonymous, memory = ctx.memory } end,
    })
    local agent <close> = testing.open({ name = "desk", tools = { who } }, { model = {} })
    agent:call("who", {}, { user = GUEST })
    assert.same({ anonymous = true }, seen)
  end)
end)

describe("a transient turn", function()
  it("is masked, has no tools and no memory, and leaves nothing", function()
    local ran = false
    local pay = hippo.tool({ name = "pay", run = function() ran = true end })
    local model = { "Ok", { call = "pay" }, "A title", "Ok" }
    local agent <close> = testing.open({ name = "desk", tools = { pay } }, { model = model })
    agent:chat("I grow a medlar", { user = "ann" })
    local turn = agent:chat("Title for quince, medlar and ann@example.com", { user = "ann", transient = true })
    assert.same({ "A title", false, 0 }, { turn.text, ran, #agent.asks[2].tools })
    assert.no.matches("I grow", sent(agent.asks[2]))
    assert.no.matches("ann@example.com", sent(agent.asks[2]), 1, true)
    agent:chat("And fruit?", { user = "ann", conversation = "next" })
    assert.no.matches("quince", sent(agent.asks[4]) .. hippo.json.encode(agent:history({ user = "ann" })))
  end)
end)
