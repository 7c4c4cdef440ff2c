local serving = require("support.serving")

describe("a burst of deltas", function()
  for _, count in ipairs({ 6000, 20000 }) do
    it(("of %d reaches a client that reads"):format(count), function()
      local pieces = {}
      for i = 1, count do
        pieces[i] = "word "
      end
      local rig <close> = serving.start({ model = { table.concat(pieces) } })
      local events = rig:stream("POST", "conversations/c/messages", { text = "Go" }):all()
      local said = {}
      for _, event in ipairs(events) do
        said[#said + 1] = event.delta
      end
      assert.equal("completed", events[#events].status)
      assert.equal(table.concat(pieces), table.concat(said))
    end)
  end
end)
