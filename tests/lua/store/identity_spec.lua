local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure, pluck, reached, sorted = store.ok, store.failure, store.pluck, store.reached, store.sorted

describe("identity", function()
  local memory
  before_each(function() memory = hippo.memory() end)
  after_each(function() memory:close() end)

  local function merge(conflict)
    return ok(memory:resolve_conflict({ id = conflict.id, action = "merged", kept_id = conflict.concept_a_id }))
  end

  it("never merges on likeness", function()
    for _, label in ipairs({ "Pump P-210", "Pump P-212", "order_list", "recurring_order_list" }) do
      ok(memory:learn(label))
    end
    ok(memory:learn("Central Depot", { id = "north", facts = { city = "Lille" } }))
    ok(memory:learn("Central Depot", { id = "south", facts = { city = "Nice" } }))
    assert.equal(6, ok(memory:stats()).concepts)
    local conflicts = ok(memory:conflicts()).entries
    assert.same({ "Central Depot", "recurring_order_list" }, pluck(conflicts, "concept_b_label"))
    assert.same(
      { { "city" }, { city = "Lille" }, { city = "Nice" } },
      { conflicts[1].conflicting_keys, conflicts[1].values_a, conflicts[1].values_b }
    )
    assert.same({ "Pump P-210" }, reached(memory, "Pump P-210"))
    assert.equal("Nice", ok(memory:inspect("south")).facts.city)
    assert.matches("name one by its id", failure(memory:learn("Central Depot", { facts = { city = "Pau" } })).message)
    assert.equal(4, ok(memory:identity_status()).counts.needs_user_confirmation)
  end)

  it("files no conflict when told to skip the check", function()
    local reply = ok(
      memory:ingest({ concepts = { { label = "blue kiln" }, { label = "big blue kiln" } }, skip_identity_check = true })
    )
    assert.equal("DONE", reply.identity_status)
    assert.same({}, ok(memory:conflicts()).entries)
  end)

  it("merges on request, shows the past as it was, and undoes the merge", function()
    ok(memory:learn("Blue kiln", { facts = { litres = "60" } }))
    ok(memory:learn("Big blue kiln", { facts = { litres = "80", maker = "Acme" }, links = { "Chimney" } }))
    ok(memory:link({ from = "Studio", to = "Big blue kiln" }))
    local graph, before = ok(memory:graph()), store.instant()
    local conflict = merge(ok(memory:conflicts()).entries[1])
    assert.same({ "RESOLVED", "merged" }, { conflict.status, conflict.resolution.action })

    local kept = ok(memory:inspect("Big blue kiln"))
    assert.same({ "Blue kiln", { litres = "60", maker = "Acme" } }, { kept.label, kept.facts })
    assert.same({ "Big blue kiln" }, kept.properties._recently_merged_from)
    assert.same({ "Studio", "Blue kiln", "Chimney" }, reached(memory, "Studio"))
    assert.same({ "Studio", "Big blue kiln", "Chimney" }, reached(memory, { about = "Studio", asOf = before }))

    assert.equal("PENDING", ok(memory:undo_merge(conflict.id)).status)
    assert.same(graph, ok(memory:graph()))
    assert.same({ litres = "60" }, ok(memory:inspect("Blue kiln")).facts)
    assert.same(
      { "UNDO_MERGE", "MERGE", "NEEDS_USER_CONFIRMATION" },
      pluck(ok(memory:identity_log()).entries, "action")
    )
  end)

  it("undoes merges that build on each other only in reverse order", function()
    for _, id in ipairs({ "a", "b", "c" }) do
      ok(memory:learn("Depot", { id = id }))
    end
    local function between(a, b)
      for _, conflict in ipairs(ok(memory:conflicts({ status = "ALL" })).entries) do
        if conflict.concept_a_id == a and conflict.concept_b_id == b then return conflict end
      end
    end
    local first, second = merge(between("b", "c")), merge(between("a", "b"))
    assert.equal("STALE", between("a", "c").status)
    assert.matches("undo the later merge", failure(memory:undo_merge(first.id)).message)
    ok(memory:undo_merge(second.id))
    ok(memory:undo_merge(first.id))
    assert.same({ 3, "PENDING" }, { ok(memory:stats()).concepts, between("a", "c").status })
  end)

  it("settles a conflict once", function()
    ok(memory:ingest({ concepts = { { label = "blue kiln" }, { label = "big blue kiln" } } }))
    assert.equal("invalid", failure(memory:resolve_conflict({ id = "k1", action = "merged", kept_id = "x" })).code)
    assert.equal("KEPT_SEPARATE", ok(memory:resolve_conflict({ id = "k1", action = "kept_separate" })).status)
    assert.equal("DONE", ok(memory:inspect("blue kiln")).properties._identity_status)
    assert.equal("invalid", failure(memory:resolve_conflict({ id = "k1", action = "kept_separate" })).code)
    assert.equal("not_found", failure(memory:conflict("k9")).code)
  end)

  it("reports recent writes that share a cluster and an attribute", function()
    local function learn(label, cluster, state)
      return ok(memory:learn(label, { facts = { state = state }, clusters = { { id = cluster } } })).recent_similar
    end
    learn("Red", "studio", "hot")
    assert.same({}, learn("Van", "garage", "hot"))
    assert.same({ { label = "Red", score = 0.6, reason = "shares studio, state" } }, learn("Green", "studio", "cold"))
    assert.equal(1, learn("Crimson", "studio", "hot")[1].score)
  end)

  it("links concepts by their facts, for as long as the facts hold and nobody objects", function()
    local function links(label) return pluck(ok(memory:inspect(label)).linked, "label") end
    ok(memory:learn("Acme"))
    ok(memory:learn("Ann", { facts = { employer = "acme", team = "ops" } }))
    ok(memory:learn("Bob", { facts = { employer = "Acme", team = "ops" } }))
    assert.same({ "RELATED_TO", "SIMILAR_TO" }, sorted(pluck(ok(memory:inspect("Bob")).linked, "edgeType")))
    ok(memory:learn("Bob", { facts = { employer = "Zenith" } }))
    assert.same({ "Ann" }, links("Bob"))
    ok(memory:delete_edges({ from = "Ann", to = "Bob" }))
    ok(memory:learn("Bob", { facts = { desk = "4" } }))
    assert.same({}, links("Bob"))
  end)
end)
