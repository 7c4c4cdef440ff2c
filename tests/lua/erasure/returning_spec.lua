local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local processes = require("support.processes")

describe("a user who returns after being erased", function()
  -- A fabric refuses exchanges from before it was made, so one made only after a crash would lose the first.
  it("has a fabric again before their first exchange ends", function()
    local dir = folders.with()
    local function fabrics() return hippo.exec({ "find", dir, "-name", "*.fabric" }).stdout end
    local before
    local function once_it_is_back()
      processes.wait_until(function() return #fabrics() == #before end)
      return "Welcome."
    end
    local agent <close> = agents.open({}, { "Hello.", once_it_is_back }, { data_dir = dir })
    agent:chat("Hi", { user = "ann" })
    assert(agent:request("memory_export", { user = "ann" }))
    before = fabrics()
    assert(agent:erase({ user = "ann", all = true }))
    assert.is_true(#fabrics() < #before)
    assert.equal("Welcome.", agent:chat("Hi again", { user = "ann" }).text)
  end)
end)
