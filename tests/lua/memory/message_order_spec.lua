local testing = require("hippodb_agent.testing")

describe("an earlier exchange", function()
  it("is shown in order when recall finds its reply and the preload adds its question", function()
    local agent <close> = testing.open({ name = "desk" }, { model = { "Hi.", "Reach the lighthouse by ferry.", "ok" } })
    agent:chat("Hello", { conversation = "old" })
    agent:chat("How do I reach the lighthouse?", { conversation = "old" })
    agent:request("memory_export") -- comes after the exchanges have been logged
    -- Recall leaves out the question, since the new message repeats it.
    agent:chat("How do I reach the lighthouse?", { conversation = "new" })
    assert.matches("\nuser: How do I reach [^\n]*\nyou: Reach the lighthouse", agent.asks[3].messages[1].context)
  end)
end)
