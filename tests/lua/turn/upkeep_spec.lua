local agents = require("support.agents")
local callers = require("hippodb_agent.agent.callers")
local fs = require("hippodb_agent.core.fs")
local folders = require("support.folders")

local DAY_S = 86400

describe("upkeep", function()
  local function open()
    return agents.open({}, function() return "Fine." end, { settings = { data_dir = folders.with() } })
  end

  it("sweeps away guests' conversations and the places of keyed requests in time, and nothing else", function()
    local agent <close> = open()
    local guest, deleted = { user = callers.guest("a") }, { user = callers.guest("b") }
    for _, where in ipairs({ guest, deleted, { user = "ann" } }) do
      assert.equal("completed", agent:chat("Hello", where).status)
    end
    assert(agent:request("delete", deleted))
    for i = 1, 150 do
      assert(agent:request("place_request", { key = "k" .. i, conversation = "first" }))
    end
    local function sweep(days) return assert(agent:request("sweep", { as_of = os.time() + days * DAY_S })) end
    assert.same({ guests = 0, requests = 0, usage = 0 }, sweep(6))
    assert.equal("first", agent:request("place_request", { key = "k1", conversation = "second" }))
    assert.same({ guests = 0, requests = 150, usage = 0 }, sweep(29))
    assert.equal("second", agent:request("place_request", { key = "k1", conversation = "second" }))
    assert.equal(2, #agent:history(guest))
    assert.equal(2, sweep(31).guests)
    assert.same({ 0, 2 }, { #agent:history(guest), #agent:history({ user = "ann" }) })
    assert.equal(1, agent:chat("Hello again", guest).turn_id)
  end)

  it("removes the places of a user's keyed requests with that user, from the files too", function()
    local data_dir = folders.with()
    local agent <close> = agents.open({}, { "Fine." }, { settings = { data_dir = data_dir } })
    local function place(user, conversation)
      return agent:request("place_request", { key = "digest-of-" .. user, user = user, conversation = conversation })
    end
    assert.same({ "first", "first" }, { place("ann", "first"), (place("bob", "first")) })
    assert(agent:erase({ user = "ann", all = true }))
    local stored = require("support.safety").stored(data_dir)
    assert.same({ false, true }, { stored:find("digest%-of%-ann") ~= nil, stored:find("digest%-of%-bob") ~= nil })
    assert.same({ "second", "first" }, { place("ann", "second"), (place("bob", "second")) })
  end)

  it("names the full disk when it is a write that fails", function()
    local data_dir = folders.with({ ["journal/test.db"] = ("not a database"):rep(100) })
    local agent <close> = agents.open({}, { "Fine." }, { settings = { data_dir = data_dir } })
    assert.equal("io", agent:chat("Hello").error.code)
    assert.equal("journal", select(2, agent:request("health")).cause)
    local free_bytes = fs.free_bytes
    finally(function() fs.free_bytes = free_bytes end)
    fs.free_bytes = function() return 0 end
    local err = agent:chat("Hello").error
    assert.same({ "unavailable", "disk_full" }, { err.code, err.cause })
  end)

  it("refuses a message while the disk is full, before the model is asked", function()
    local agent <close> = open()
    local free_bytes = fs.free_bytes
    finally(function() fs.free_bytes = free_bytes end)
    assert.is_true(free_bytes(".") > 0)
    fs.free_bytes = function() return 4096 end
    local turn = agent:chat("Hello")
    assert.same({ "unavailable", "disk_full", 0 }, { turn.error.code, turn.error.cause, #agent.asks })
    assert.equal("disk_full", select(2, agent:request("health")).cause)
    fs.free_bytes = free_bytes
    assert.is_true(agent:request("health"))
    assert.equal("completed", agent:chat("Hello").status)
  end)
end)
