local fleets = require("support.fleet")
local nats = require("support.nats")
local rig = require("support.memory")
local user_fabric = require("hippodb_agent.features.memory").user_fabric
local wait_until = require("support.processes").wait_until

describe("memory with workers", function()
  after_each(rig.close_all)

  it("gives one worker the facts that another extracted, and the exchange that it lost", function()
    local is_refusing = false
    local memory, store = rig.serve_lossy(function() return is_refusing end)
    local server = rig.own(nats.start({ jetstream = true }))
    local fleet <close> = fleets.start(server.url, {
      memory = true,
      hippodb_url = memory.url,
      memory_recall_timeout_ms = 60000,
      memory_extract_model = "openai/gpt-4o-mini",
      memory_extract_after_ms = 1,
    })
    function fleet.before_answer(request)
      if not request.raw:find("List every lasting fact", 1, true) then return nil end
      return '{"facts":[{"label":"user","attribute":"city","value":"Graz","multi":false}]}'
    end
    local front, first = fleet:front(), fleet:add_worker()
    local own = store:fabric(user_fabric("clerk", "ann"))
    assert.equal("completed", front:chat("I live in Graz", { user = "ann" }).status)
    wait_until(function() return own:inspect("user") and own:conversations().total == 1 end)
    is_refusing = true
    assert.equal("completed", front:chat("My newt is called Isaac", { user = "ann" }).status)
    fleet:kill(first)
    is_refusing = false

    fleet:add_worker()
    assert.equal("completed", front:chat("What is my newt called?", { user = "ann", conversation = "next" }).status)
    local asked
    for _, request in ipairs(fleet.provider.requests) do
      asked = request.raw:find("<profile>", 1, true) and request.raw or asked
    end
    assert.matches("city: Graz.*called Isaac", asked)
  end)
end)
