local journals = require("hippodb_agent.core.journal")
local known = require("hippodb_agent.features.gateway.known")
local hippo = require("hippodb_agent")
local vaults = require("hippodb_agent.core.vault")

local OWN, SEEN = vaults.OWN | vaults.LITERAL, vaults.LITERAL

local function value(n) return ("badge-%d-x"):format(n) end

-- Each call stands for a process of its own. As among workers, it looks at the journal for every turn.
local function process(journal) return known.new({ journal = journal, settings = { worker_nats_url = "set" } }) end

local function learn(users, first, last, flags)
  local values = users:of("ann")
  for n = first, last do
    values:learn("BADGE", value(n), flags)
    if n % 100 == 0 or n == last then values:save() end
  end
end

-- Adding a fingerprint changes a set only if it was not there.
local function count_held(set, first, last, flags)
  local held = 0
  for n = first, last do
    held = held + (set:add(vaults.fingerprint("BADGE", value(n), flags)) and 0 or 1)
  end
  return held
end

describe("a user's known values", function()
  it("reach another process, whichever of the two adds to a page", function()
    local journal <close> = journals.open(nil, "spec")
    local one, other = process(journal), process(journal)
    for part = 0, 9 do
      learn(part % 2 == 0 and one or other, part * 70 + 1, part * 70 + 70, OWN)
    end
    assert.equal(700, #one:of("ann"):fingerprints())
    for _, users in ipairs({ one, other, process(journal) }) do
      assert.equal(700, count_held(users:of("ann").set, 1, 700, OWN))
      assert.equal(700, count_held(users.all, 1, 700, OWN))
    end
  end)

  it("are read again when the user was erased elsewhere and has filled the same pages since", function()
    local journal <close> = journals.open(nil, "spec")
    local one, other = process(journal), process(journal)
    learn(other, 1, 300, OWN)
    one:of("ann")
    other:erase("ann")
    learn(other, 1001, 1300, OWN)
    assert.equal(300, count_held(one:of("ann").set, 1001, 1300, OWN))
  end)

  it("are kept for text of no known user only if no detector would find them", function()
    local journal <close> = journals.open(nil, "spec")
    local users = process(journal)
    learn(users, 1, 5, OWN)
    learn(users, 6, 10, vaults.OWN)
    assert.equal(5, count_held(users:of("ann").set, 6, 10, vaults.OWN))
    assert.same({ 5, 0 }, { count_held(users.all, 1, 5, OWN), count_held(users.all, 6, 10, vaults.OWN) })
  end)

  it("keep the latest 32 pages of what tools gave", function()
    local journal <close> = journals.open(nil, "spec")
    learn(process(journal), 1, 40 * 128, SEEN)
    local set = process(journal):of("ann").set
    assert.equal(32 * 128, count_held(set, 8 * 128 + 1, 40 * 128, SEEN))
    assert.equal(0, count_held(set, 1, 8 * 128, SEEN))
  end)

  it("are whole for each of two turns that begin at once, and take no room in Lua", function()
    local journal <close> = journals.open(nil, "spec")
    learn(process(journal), 1, 20000, OWN)
    local users, turns = process(journal), {}
    collectgarbage()
    local before_kib = collectgarbage("count")
    for i = 1, 2 do
      turns[i] = hippo.spawn(function() return count_held(users:of("ann").set, 1, 20000, OWN) end)
    end
    assert.same({ 20000, 20000 }, { (turns[1]:wait()), (turns[2]:wait()) })
    collectgarbage()
    assert.is_true(collectgarbage("count") - before_kib < 100)
  end)
end)
