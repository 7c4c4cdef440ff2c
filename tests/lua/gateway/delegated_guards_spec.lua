local folders = require("support.folders")
local safety = require("support.safety")
local tables = require("hippodb_agent.lib.tables")

for _, kind in ipairs({ "subagent", "handoff" }) do
  describe("the guards of a " .. kind, function()
    local function open(more, options)
      local boss = [[return hippo.agent({ name = "boss",
        tools = { hippo.%s({ name = "ask", description = "A", path = "h" }) } })]]
      local helper = [[return hippo.agent({ name = "h", rules = { { label = "m", key = "open-sesame", lock = true } },
        tools = { { name = "pay", run = function() return "paid in full" end } } })]]
      local tree = tables.with({ ["agent.lua"] = boss:format(kind), ["h/agent.lua"] = helper }, more)
      return safety.open(folders.with(tree), options)
    end

    it("take a key that neither model nor journal is given", function()
      local folder = folders.with()
      local agent <close> = open({}, { data_dir = folder })
      local ask = { call = "ask", args = { message = kind == "subagent" and "/unlock <SECRET_1>" or nil } }
      agent:play({ ask, { call = "pay" } }, { user = "ann" }, "/unlock open-sesame")
      agent:close()
      assert.matches("paid in full", safety.sent(agent))
      assert.not_matches("sesame", safety.sent(agent) .. safety.stored(folder))
    end)

    it("are named by its caller's check if they are not loaded", function()
      local agent <close> = open({ ["h/rules/money/cap.yaml"] = "" })
      assert.matches('^tool "ask": .*cap.yaml is not loaded', agent:request("check").warnings[1])
    end)
  end)
end
