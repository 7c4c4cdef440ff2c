local testing = require("hippodb_agent.testing")

local AGENT = debug.getinfo(1, "S").source:match("^@(.*)spec/") .. "."

describe("the handbook", function()
  it("gives the model the right page of the manual, and cites it", function()
    local agent <close> = testing.open(AGENT, { model = { "Markdown, PDF, DOCX and more (knowledge.md)." } })
    assert(agent:request("knowledge_status", { wait = true }))
    local turn = agent:chat("Which file formats can a knowledge folder hold?")
    assert.matches("DOCX", agent.asks[1].messages[1].context)
    assert.same({ "knowledge.md", true }, { turn.sources[1].source, turn.sources[1].cited })
  end)
end)
