local shared = os.getenv("HIPPO_SHARED")
local check = shared and it or pending

describe("recall through an agent's own turns, with no model", function()
  check("puts 0.80 of the evidence in requests of 700 tokens, and leaves most small talk alone", function()
    local found, tokens, chatter = require("support.agent_recall_score")(shared .. "/data/memory-recall")
    assert.is_true(found.all >= 0.80, found.all)
    assert.is_true(tokens.all <= 700, tokens.all)
    assert.is_true(chatter.share <= 0.2, chatter.share)
  end)
end)
