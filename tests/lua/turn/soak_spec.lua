local soak = require("support.soak")

describe("under a long mixed load", function()
  it("abandoned streams close, and memory and descriptors level off", function()
    if os.getenv("HIPPO_SANITIZED") then
      -- A sanitizer holds on to freed memory, and finds leaks by itself.
      return assert.equal(600, soak.run(600)[10].turns)
    end
    local samples = soak.run(
      tonumber(os.getenv("HIPPO_SOAK_TURNS") or 10000),
      os.getenv("HIPPO_SOAK_TURNS") and function(sample) print(require("hippodb_agent").json.encode(sample)) end
    )
    local middle, last = samples[5], samples[10]
    assert.equal(middle.files, last.files)
    -- One idle connection for each turn at once, and the loop's own.
    assert.is_true(last.sockets <= 45, last.sockets .. " sockets")
    assert.is_true(last.rss_kb < middle.rss_kb * 1.15, ("%d KiB, from %d"):format(last.rss_kb, middle.rss_kb))
  end)
end)
