local agents = require("support.agents")
local json = require("hippodb_agent").json

describe("a search of memory that quoted an exchange", function()
  for name, erase in pairs({
    ["its fact is erased"] = function(agent) return agent:erase({ concept = "locker" }) end,
    ["its conversation is deleted"] = function(agent) return agent:request("delete", { conversation = "one" }) end,
  }) do
    it("loses its result, and keeps its turn, when " .. name, function()
      local agent <close> = agents.open({}, {
        { call = "memory_remember", args = { label = "locker", facts = { { attribute = "code", value = "K4471" } } } },
        "Noted.",
        { call = "memory_think", args = { about = "locker" } },
        "Yes.",
      }, { session_context_preload = 0, memory_recall_max_tokens = 0 })
      agent:chat("My locker opens with the year of the marmalade", { conversation = "one" })
      assert.matches("marmalade", agent:chat("Do you know it?", { conversation = "two" }).calls[1].result)
      assert(erase(agent))
      local history = agent:history("two")
      assert.not_matches("marmalade", json.encode(history))
      assert.same({ "Do you know it?", "Yes." }, { history[1].text, history[4].text })
    end)
  end
end)
