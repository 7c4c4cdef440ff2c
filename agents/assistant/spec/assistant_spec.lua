local testing = require("hippodb_agent.testing")

local AGENT = debug.getinfo(1, "S").source:match("^@(.*)spec/") .. "."

describe("the assistant", function()
  it("recalls in one conversation what it was told in another", function()
    local fact = { label = "Bicycle", facts = { { attribute = "lock colour", value = "orange" } } }
    local agent <close> =
      testing.open(AGENT, { model = { { call = "memory_remember", args = fact }, "Noted.", "Orange." } })
    agent:chat("Note this down", { conversation = "first" })
    agent:chat("What colour is my bicycle lock?", { conversation = "second" })
    local messages = agent.asks[3].messages
    assert.matches("orange", messages[#messages].context)
  end)
end)
