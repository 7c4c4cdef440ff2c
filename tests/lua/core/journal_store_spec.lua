local folders = require("support.folders")
local hippo = require("hippodb_agent")
local journals = require("hippodb_agent.core.journal")

local function entry(turn, text) return { turn = turn, body = ('{"role":"user","text":"%s"}'):format(text) } end

for kind, open in pairs({
  ["in a file"] = function() return journals.open(folders.with({}) .. "/journal.db") end,
  ["in memory"] = function() return journals.open(nil, tostring({})) end,
}) do
  describe("a journal " .. kind, function()
    it("gives all the rows of a long conversation, in order", function()
      local journal <close>, entries, slots = open(), {}, {}
      for i = 1, 700 do
        entries[i], slots[("s:%03d"):format(i)] = entry(i, "text " .. i), tostring(i)
      end
      assert(journal:append("u", "c", 0, { entries = entries, slots = slots }))
      local loaded, found = journal:load("u", "c", -1), journal:find("s:", 1000)
      assert.same({ entries, slots }, { loaded.entries, loaded.slots })
      assert.same({ 700, "257", "700" }, { #found, found[257].body, found[700].body })
    end)

    it("loads the latest turns and each slot's last value", function()
      local journal <close> = open()
      assert.same({ revision = 0, fence = 0, last_turn = 0, entries = {}, slots = {} }, journal:load("u", "c", 2))
      local first = journal:append("u", "c", 0, {
        entries = { entry(1, "a"), entry(2, "b") },
        slots = { x = "1", y = "2" },
      })
      local second = journal:append("u", "c", first, {
        entries = { entry(2, "c"), entry(5, "d") },
        slots = { x = "3", y = false },
      })
      local latest = { entry(2, "b"), entry(2, "c"), entry(5, "d") }
      assert.same(
        { revision = second, fence = 0, last_turn = 5, entries = latest, slots = { x = "3" } },
        journal:load("u", "c", 2, first)
      )
      assert.same({ revision = second, fence = 0 }, journal:load("u", "c", 2, second))
      assert.same({}, journal:load(nil, "c", 2).entries)
    end)

    it("stores entries of megabytes whole, even if their task is cancelled and they are collected", function()
      local journal <close> = open()
      local function large(letter) return entry(1, letter:rep(3 << 20)) end
      local function bodies(id)
        local entries = journal:load(nil, id, 1).entries
        return entries[1].body .. entries[2].body
      end
      assert(journal:append(nil, "awaited", 0, { entries = { large("a"), large("b") } }))
      local began = require("hippodb_agent.core.task").signal()
      local appending = hippo.spawn(function()
        began:notify()
        journal:append(nil, "abandoned", 0, { entries = { large("a"), large("b") } })
      end)
      began:wait()
      appending:cancel()
      collectgarbage()
      local expected = large("a").body .. large("b").body
      assert.is_true(bodies("awaited") == expected and bodies("abandoned") == expected)
    end)

    it("refuses a stale revision, also after the conversation was erased", function()
      local journal <close> = open()
      local revision = journal:append(nil, "c", 0, { entries = { entry(1, "a") } })
      assert.equal("conflict", select(2, journal:append(nil, "c", 0, { clear = true })).code)
      assert.equal(1, #journal:load(nil, "c", 9).entries)
      assert(journal:remove(nil, "c"))
      assert.equal("conflict", select(2, journal:append(nil, "c", revision, { entries = { entry(2, "b") } })).code)
      assert.same({}, journal:list(nil))
    end)

    it("removes at a revision only what has not been written since", function()
      local journal <close> = open()
      local first = journal:append(nil, "c", 0, { entries = { entry(1, "a") } })
      local second = journal:append(nil, "c", first, { entries = { entry(2, "b") } })
      assert.equal("conflict", select(2, journal:remove(nil, "c", first)).code)
      assert.equal(2, #journal:load(nil, "c", 9).entries)
      assert(journal:remove(nil, "c", second))
      assert.equal(0, journal:load(nil, "c", 9).revision)
    end)

    it("finds slots across users, and lists one user's conversations", function()
      local journal <close> = open()
      journal:append("a", "one", 0, { slots = { ["approval:1"] = "1", other = "2" } })
      journal:append("b", "two", 0, { entries = { entry(1, "a") }, slots = { ["other:1"] = "3" } })
      assert.same({ { user = "a", conversation = "one", name = "approval:1", body = "1" } }, journal:find("approval:"))
      assert.same({ 1, "two" }, { #journal:list("b"), journal:list("b")[1].conversation })
    end)

    it("edits some turns in place, and remembers the last turn's id", function()
      local journal <close> = open()
      local first = journal:append("a", "c", 0, { entries = { entry(1, "a"), entry(2, "b") }, slots = { x = "1" } })
      local second = journal:append("a", "c", first, { entries = { entry(3, "c"), entry(4, "d") } })
      assert(journal:append("a", "c", second, { drop = { 1, 2, 4 }, entries = { entry(2, "e") } }))
      local left = journal:load("a", "c", -1)
      assert.same({ { entry(2, "e"), entry(3, "c") }, 4, { x = 2 } }, { left.entries, left.last_turn, left.slot_turns })
      assert.equal("e", journal:list("a")[1].title)
    end)

    it("refuses a write from before its user's fence was raised", function()
      local journal <close> = open()
      local raised = journal:fence("a")
      assert.is_true(select(2, journal:append("a", "c", 0, { fence = 0, entries = { entry(1, "a") } })).fenced)
      assert(journal:append("b", "c", 0, { fence = 0, entries = { entry(1, "a") } }))
      assert.equal(raised, journal:load("a", "c", 1).fence)
      assert(journal:append("a", "c", 0, { fence = raised, entries = { entry(1, "a") } }))
    end)
  end)
end

describe("a scrubbed journal", function()
  -- With secure_delete alone, this leaves copies of four of the replaced values.
  it("holds no trace of a replaced value, however its pages have been split and joined", function()
    local folder = folders.with({})
    local journal <close> = journals.open(folder .. "/journal.db")
    local revision, latest, kept, found = 0, {}, {}, {}
    math.randomseed(6)
    for step = 1, 4000 do
      local name = "s" .. math.random(400)
      revision = journal:append(nil, "c", revision, { slots = { [name] = ("<%d>"):format(step):rep(math.random(60)) } })
      kept[latest[name] or 0], kept[step], latest[name] = nil, true, step
    end
    assert(journal:scrub())
    local read = require("hippodb_agent.lib.files").read
    for step in (read(folder .. "/journal.db") .. read(folder .. "/journal.db-wal")):gmatch("<(%d+)>") do
      found[tonumber(step)] = true
    end
    assert.same(kept, found)
    assert.equal("ok\n", hippo.exec({ "sqlite3", folder .. "/journal.db", "PRAGMA integrity_check" }).stdout)
  end)
end)

describe("a journal whose disk is slow", function()
  it("loads other conversations meanwhile, and the one being written only afterwards", function()
    local folder = folders.with({})
    local journal <close> = journals.open(folder .. "/journal.db")
    journal:append(nil, "other", 0, { entries = { entry(1, "a") } })
    local holder <close> = assert(io.popen("cd '" .. folder .. "' && sqlite3 journal.db", "w"))
    holder:write("BEGIN IMMEDIATE;\n.once locked\nSELECT 1;\n"):flush()
    require("support.processes").wait_until(function() return os.remove(folder .. "/locked") end)

    local writing = hippo.spawn(journal.append, journal, nil, "slow", 0, { entries = { entry(1, "b") } })
    local loading = hippo.spawn(journal.load, journal, nil, "slow", 9)
    local other = hippo.spawn(journal.load, journal, nil, "other", 9)
    assert.same({ entry(1, "a") }, other:wait().entries)
    assert.is_false(writing:done() or loading:done())
    holder:write("COMMIT;\n"):flush()
    assert.same({ entry(1, "b") }, loading:wait().entries)
  end)
end)

describe("a full journal in memory", function()
  it("gives up its oldest conversations, and then its oldest turns", function()
    local journal <close> = journals.open(nil, "full")
    local megabytes, revision = ("x"):rep(10 << 20), 0
    journal:append(nil, "old", 0, { entries = { entry(1, "a") } })
    for turn = 1, 8 do
      revision = journal:append(nil, "new", revision, { entries = { entry(turn, megabytes) } })
    end
    assert.equal(0, journal:load(nil, "old", 9).revision)
    assert.equal(3, journal:load(nil, "new", 9).entries[1].turn)
  end)
end)
