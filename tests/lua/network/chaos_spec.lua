describe("workers and servers that are killed and paused", function()
  it("lose no turn, interleave none, and run no write twice", function()
    local faults, counts = require("support.chaos").run({ turns = 100, seed = 7, conversations = 5, model_ms = 200 })
    assert.same({}, faults)
    assert.equal(100, counts.completed)
    for _, what in ipairs({ "workers killed", "workers paused", "servers killed" }) do
      assert.is_number(counts[what], what)
    end
  end)
end)
