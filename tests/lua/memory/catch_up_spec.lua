local rig = require("support.memory")
local user_fabric = require("hippodb_agent.features.memory").user_fabric

local say = rig.say

describe("an exchange that is in the journal and never reached memory", function()
  local store, settings, is_refusing

  before_each(function()
    local server
    server, store = rig.serve_lossy(function() return is_refusing end)
    settings = rig.on_disk({ hippodb_url = server.url, memory_recall_timeout_ms = 60000 })
  end)

  local agent
  local function restart(changes)
    if agent then agent:close() end
    is_refusing = false
    agent = rig.agent(require("hippodb_agent.lib.tables").with(settings, changes))
  end

  after_each(function()
    rig.close_all()
    agent = nil
  end)

  local function logged()
    local texts = {}
    for index, entry in ipairs(agent:request("memory", { op = "conversations" }).conversations) do
      texts[index] = entry.request
    end
    return texts
  end

  local function lose(text, where)
    is_refusing = true
    say(agent, text, where)
  end

  it("is logged once after a restart, in time for the next turn, with its values", function()
    restart()
    say(agent, "first")
    assert.same({ "first" }, logged())
    lose("My vet is vet@example.com", { conversation = "other" })
    restart()
    assert.matches("My vet is <EMAIL_1>", (say(agent, "Who is my vet?", { conversation = "third" })))
    restart()
    assert.same({ "first", "My vet is vet@example.com", "Who is my vet?" }, logged())
  end)

  it("is logged when the outage is over", function()
    restart()
    say(agent, "first")
    assert.same({ "first" }, logged())
    lose("second")
    assert.same({ "first" }, logged())
    is_refusing = false
    assert.same({ "first", "second" }, logged())
  end)

  it("stays out if the log was off", function()
    restart()
    say(agent, "first")
    restart({ memory_log_conversations = false })
    say(agent, "off the record")
    restart()
    assert.same({ "first" }, logged())
  end)

  for name, erase in pairs({
    text = function(own) return own:erase({ text = "plum" }) end,
    fabric = function(own) return own:delete_fabric() end,
  }) do
    it("does not come back once its " .. name .. " was erased from memory alone", function()
      restart()
      say(agent, "The code is plum")
      assert.same({ "The code is plum" }, logged())
      local ended = require("hippodb_agent.core.time").now()
      require("support.processes").wait_until(
        function() return require("hippodb_agent.core.time").now() > ended + 0.002 end
      )
      assert(erase(store:fabric(user_fabric("shop", nil))))
      restart()
      assert.same({}, logged())
    end)
  end
end)
