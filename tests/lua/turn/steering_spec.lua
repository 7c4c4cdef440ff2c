local agents = require("support.agents")
local hippo = require("hippodb_agent")

-- Runs a turn whose tool steers it with `text`.
local function steered(text, script, fields, hooks)
  local running, agent
  local function run()
    assert(running:steer(text))
    agent:request("describe") -- requests are taken in order
  end
  agent = agents.open({
    tools = { agents.merge({ name = "look", run = run }, fields), { name = "pay", approval = true, run = print } },
    hooks = hooks,
  }, script)
  running = agent:start("Find a flight", { user = "ann" })
  return agent, running:wait(), running
end

describe("steering", function()
  it("adds the user's message, masked, before the next round", function()
    local agent <close>, turn, running = steered("Send it to ann@example.com", { { call = "look" }, "Sent" })
    local messages = agent.asks[2].messages
    assert.same({ "user", "Send it to <EMAIL_1>" }, { messages[#messages].role, messages[#messages].text })
    assert.same({ "Sent", nil, false }, { turn.text, turn.unread, running:steer("Too late") })
    assert.same({ steered = false }, agent:request("steer", { user = "ann", text = "Too late" }))
  end)

  it("gives the model another round if it was writing its last", function()
    local agent
    agent = agents.open({}, function(ask)
      if #ask.messages > 1 then return "In French, then." end
      assert(agent:request("steer", { text = "In French" }).steered)
      assert(not agent:request("steer", { text = "Hello", user = "bob" }).steered)
      return "In English."
    end)
    local _ <close> = agent
    assert.equal("In English.\n\nIn French, then.", agent:chat("Write").text)
  end)

  it("hands back a message that the turn did not get to read", function()
    local _ <close>, turn = steered("Wait", { { calls = { { call = "look" }, { call = "pay" } } } })
    assert.same({ "waiting", { "Wait" } }, { turn.status, turn.unread })
  end)

  it("reaches a turn that began before a reload", function()
    local running, agent
    hippo.add_model({
      name = "reloads",
      complete = function(ask)
        if #ask.messages > 1 then return ask.messages[#ask.messages].text end
        assert(agent:reload())
        assert(running:steer("In French"))
        agent:request("describe") -- requests are taken in order
        return "In English."
      end,
    })
    local folder = require("support.folders").with({ ["agent.lua"] = 'return hippo.agent({ name = "a" })' })
    agent = hippo.open(folder, { model = "host/reloads" })
    local _ <close> = agent
    running = agent:start("Write", { user = "ann" })
    assert.matches("In French", running:wait().text)
  end)

  it("passes the hooks that a first message does", function()
    local hook =
      hippo.hook({ name = "h", on = "turn_start", run = function(it) return { reject = it.text == "Rude" } end })
    local agent <close>, turn = steered("Rude", { { call = "look" } }, nil, { hook })
    assert.same({ "rejected", 1 }, { turn.error.code, #agent.asks })
  end)
end)
