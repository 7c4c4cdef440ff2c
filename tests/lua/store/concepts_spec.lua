local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure, pluck = store.ok, store.failure, store.pluck

describe("writing concepts", function()
  local memory
  before_each(function() memory = hippo.memory() end)
  after_each(function() memory:close() end)

  it("replaces one attribute, keeps its past, and lets multi values stand together", function()
    ok(memory:learn("Shop", { facts = { city = "Lyon", sells = "tea" } }))
    local facts = { { attribute = "City", value = "Nantes" }, { attribute = "sells", value = "cocoa", multi = true } }
    local reply = ok(memory:learn("shop", { facts = facts }))
    assert.same({ { attribute = "city", oldValue = "Lyon", newValue = "Nantes" } }, reply.supersessions)
    assert.same({ 2, 1 }, { reply.factsSet, reply.factsSuperseded })
    local shop = ok(memory:inspect("Shop"))
    assert.same({ City = "Nantes", sells = "tea, cocoa" }, shop.facts)
    assert.same({ City = "Lyon" }, shop.pastFacts)
    local history = ok(memory:fact_history({ label = "Shop", attribute = "city" })).history
    assert.same({ "Lyon", "Nantes" }, pluck(history, "value"))
    assert.equal(history[1].retiredAt, history[2].writtenAt)
  end)

  it("keeps a fact whose value is a table as JSON", function()
    local facts = { address = { city = "Lyon" }, vans = { { seats = 2 } }, open = false, fax = hippo.null, tags = {} }
    ok(memory:learn("Shop", { facts = facts }))
    local stored = ok(memory:inspect("Shop")).facts
    assert.same({ address = '{"city":"Lyon"}', vans = '{"seats":2}', open = "false" }, stored)
  end)

  it("refuses a field in the wrong style, which would be ignored", function()
    assert.matches("as_of is spelt asOf", select(2, memory:think({ about = "Shop", as_of = "2001-01-01" })).message)
    local _, err = memory:delete_edges({ from = "Shop", to = "Van", edgeType = "IS_A" })
    assert.matches("edgeType is spelt edge_type", err.message)
  end)

  it("stores a repeated statement once, and says that nothing changed", function()
    local fields =
      { description = "QRT ships on Mondays", facts = { ships = "Mondays" }, tags = { "a" }, properties = { b = 1 } }
    local first = ok(memory:learn("QRT", fields))
    assert.same({ true, true, "DONE" }, { first.created, first.changed, first.identity_status })
    for _ = 1, 2 do
      local again = ok(memory:learn("qrt", fields))
      assert.same({ false, false, 0, first.id }, { again.created, again.changed, again.factsSet, again.id })
    end
    local stats = ok(memory:stats())
    assert.same({ 1, 1 }, { stats.concepts, stats.facts })
  end)

  it("stores nothing of a write that has one bad part", function()
    local concepts = {
      { label = "Good", facts = { { attribute = "a", value = "1" } } },
      { label = "Bad", facts = { { attribute = "b" } } },
    }
    assert.equal("concept 2: the fact 'b' has no value", failure(memory:ingest({ concepts = concepts })).message)
    assert.equal(0, ok(memory:stats()).concepts)
    assert.same({}, store.reached(memory, "Good"))
  end)

  it("keeps the good writes that were queued beside a bad one", function()
    local tasks = {}
    for index = 1, 6 do
      tasks[index] =
        hippo.spawn(memory.ingest, memory, { concepts = { { label = "n" .. index, tags = index == 3 and 5 or nil } } })
    end
    for index, task in ipairs(tasks) do
      assert.equal(index ~= 3, task:wait() ~= nil)
    end
    assert.same({ "n1", "n2", "n4", "n5", "n6" }, pluck(ok(memory:list_concepts()).concepts, "label"))
  end)

  it("merges fields as the protocol says", function()
    ok(memory:link({ from = "Kiln", to = "Glaze" }))
    ok(
      memory:learn(
        "Kiln",
        { type = "DEVICE", description = "A long text", tags = { "A" }, properties = { x = 1, y = 2 } }
      )
    )
    ok(
      memory:learn(
        "Kiln",
        { type = "OTHER", description = "Short", tags = { "a", "b" }, aliases = { "oven" }, properties = { y = 3 } }
      )
    )
    local kiln = ok(memory:inspect("OVEN"))
    assert.same({ "DEVICE", "A long text", { "A", "b" } }, { kiln.type, kiln.description, kiln.tags })
    assert.same({ x = 1, y = 3, _identity_status = "DONE" }, kiln.properties)
  end)

  it("updates only what exists, and then even to a shorter description", function()
    assert.equal("not_found", failure(memory:update_concept("Kiln", { description = "x" })).code)
    ok(memory:learn("Kiln", { description = "Fires stoneware", tags = { "gear" }, properties = { x = 1 } }))
    assert.is_true(ok(memory:update_concept("Kiln", { description = "Cold", type = "DEVICE" })).changed)
    local kiln = ok(memory:inspect("Kiln"))
    assert.same({ "Cold", "DEVICE", { "gear" }, 1 }, { kiln.description, kiln.type, kiln.tags, kiln.properties.x })
    assert.same({}, store.reached(memory, "stoneware"))
    assert.is_false(ok(memory:update_concept("Kiln", { description = "Cold" })).changed)
  end)

  it("drops the old aliases on replace, and retires a fact or an event on request", function()
    local event = { date = "2026-01-02", event = "Bought" }
    ok(memory:learn("Kiln", { aliases = { "oven" }, facts = { a = "1" }, timeline = { event } }))
    event.retire = true
    local edit =
      { label = "Kiln", replace = true, facts = { { attribute = "a", retire = true } }, timeline = { event } }
    ok(memory:ingest({ concepts = { edit } }))
    assert.equal("not_found", failure(memory:inspect("oven")).code)
    local kiln = ok(memory:inspect("Kiln"))
    assert.same({ {}, { a = "1" }, {} }, { kiln.facts, kiln.pastFacts, kiln.timeline })
  end)

  it("lists by type, tag, property and label, in pages", function()
    ok(memory:learn("Été", { type = "RULE", tags = { "a", "B" }, properties = { active = true } }))
    ok(memory:learn("Hiver", { type = "rule", tags = { "b" }, properties = { active = "false" } }))
    ok(memory:learn("Other"))
    local function labels(args) return pluck(ok(memory:list_concepts(args)).concepts, "label") end
    assert.same({ "Été", "Hiver" }, labels({ types = { "Rule" }, tags = { "b", "z" } }))
    assert.same({ "Été" }, labels({ tags = { "b", "A" }, tagMode = "all" }))
    assert.same({ "Été" }, labels({ properties = { active = "true" } }))
    assert.same({ "Été" }, labels({ labelLike = "ÉT" }))
    assert.same({ "Other" }, labels({ excludeTypes = { "RULE" } }))
    local page = ok(memory:list_concepts({ limit = "1", offset = "1" }))
    assert.same({ 3, 1, "Hiver" }, { page.total, page.returned, page.concepts[1].label })
  end)

  it("applies a batch whole or not at all", function()
    local calls = { { op = "link", args = { from = "a", to = "b" } }, { op = "link", args = { from = "a" } } }
    assert.equal("call 2: to is required", failure(memory:batch({ calls = calls })).message)
    assert.equal("invalid", failure(memory:batch({ calls = { { op = "erase", args = { text = "a" } } } })).code)
    assert.equal(0, ok(memory:stats()).concepts)
  end)

  it("reads an absent fabric as empty without making it, unless told that it must exist", function()
    assert.same({}, ok(memory:recall("x")).results)
    ok(memory:erase({ text = "x" }))
    assert.same({}, ok(memory:list_fabrics()).fabrics)
    local strict = memory:fabric("none", { create = false })
    assert.equal("Fabric 'none' not found", failure(strict:learn("x")).message)
    ok(strict:create_fabric())
    ok(strict:learn("x"))
    assert.same({ { name = "none" } }, ok(memory:list_fabrics()).fabrics)
  end)

  it("refuses a fabric's name that is a path", function()
    for _, name in ipairs({ "../x", "a/b", "", ".hidden", ("x"):rep(201) }) do
      assert.equal("invalid", failure(memory:fabric(name):learn("x")).code)
    end
  end)
end)
