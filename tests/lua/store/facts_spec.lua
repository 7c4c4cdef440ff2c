local hippo = require("hippodb_agent")

describe("a fact", function()
  local memory

  before_each(function() memory = assert(hippo.memory()) end)
  after_each(function() memory:close() end)

  local function write(attribute, value, time)
    return assert(memory:learn("Ann", { facts = { { attribute = attribute, value = value, time = time } } }))
  end

  local function card() return assert(memory:inspect("Ann")) end

  it("retires the other values though it is one of several already", function()
    assert(memory:learn("Ann", { facts = { allergy = { "pollen", "walnuts" } } }))
    local reply = write("allergy", "pollen")
    assert.same({ 1, 1, "walnuts" }, { reply.factsSet, reply.factsSuperseded, reply.supersessions[1].oldValue })
    assert.same({ "pollen", "walnuts" }, { card().facts.allergy, card().pastFacts.allergy })
    assert.is_false(write("allergy", "pollen").changed)
  end)

  it("goes into the history if it was true before the current value", function()
    write("city", "Nantes", "2026-01-10")
    assert.equal(0, write("city", "Lyon", "2021-05-01").factsSuperseded)
    assert.same({ "Nantes", "Lyon" }, { card().facts.city, card().pastFacts.city })
    assert.is_false(write("city", "Lyon", "2021-05-01").changed)
    write("city", "Nantes", "2026-06-01")
    write("city", "Metz", "2026-03-01")
    assert.equal("Nantes", card().facts.city)
    write("city", "Brest")
    write("city", "Pau", "2020-01-01")
    assert.equal("Brest", card().facts.city)
  end)

  it("keeps its whole history, and each attribute its last value, however often it is rewritten", function()
    write("pet", "cat")
    write("pet", "dog")
    for number = 1, 100 do
      write("mood", "m" .. number)
    end
    write("zone", "east")
    assert.same(
      { { mood = "m100", pet = "dog", zone = "east" }, { mood = "m99", pet = "cat" } },
      { card().facts, card().pastFacts }
    )
    assert.equal(100, #memory:fact_history({ label = "Ann", attribute = "mood" }).history)
    assert.equal("Ann", memory:think("m99").concepts[1].label)
  end)

  it("is reported with its concept's type and settled identity", function()
    local made =
      assert(memory:learn("Blue kiln", { type = "DEVICE", facts = { state = "cold" }, links = { "Studio" } }))
    assert.same({ "Blue kiln", "DEVICE", "DONE", 1 }, { made.label, made.type, made.identity_status, made.facts_set })
    local updated = assert(memory:update_concept("blue kiln", { facts = { state = "hot" } }))
    assert.same({ "Blue kiln", "DONE", 1 }, { updated.label, updated.identity_status, updated.facts_superseded })
    assert.equal("NEEDS_USER_CONFIRMATION", memory:learn("Kiln blue", { type = "DEVICE" }).identity_status)
  end)

  it("that comes with an event is logged, with or without an entry for the log", function()
    assert(memory:event({ event = "sale", concept = { label = "Order 7" } }))
    assert(memory:event({ event = "refund", concept = { label = "Order 8" }, conversation_log_entry = { sum = 5 } }))
    local log = memory:conversations().conversations
    assert.same({ "[sale] Order 7", "[refund] Order 8", 5 }, { log[1].request, log[2].request, log[2].metadata.sum })
  end)
end)
