local erasing = require("support.erasing")

local remember = erasing.remember
local TRIP = { user = "ann", conversation = "trip" }

local function facts(desk, label)
  local found = {}
  for _, fact in ipairs((desk.agent:request("memory_facts", { user = "ann", label = label }) or {}).history or {}) do
    found[#found + 1] = fact.value .. (fact.current and "" or " (past)")
  end
  return found
end

describe("rewinding", function()
  after_each(erasing.close_all)

  it("takes back the later turns and what they wrote, and brings back what they replaced", function()
    local desk = erasing.open()
    desk:say("trip", "I go to Nantes", remember("journey", "to", "Nantes"))
    desk:say({ conversation = "trip", request_id = "r" }, "No, to Lyon", remember("journey", "to", "Lyon"))
    desk:say("trip", "With Zelda, zelda@example.com", remember("Zelda", "role", "guide"))
    assert.matches("Lyon", desk:request_for("other", "Where does my journey go to?"))
    local erased = assert(desk.agent:rewind(TRIP, { turn = 1 })).erased
    assert.same({ 2, 2, 1 }, { erased.turns, erased.facts, erased.concepts })
    assert.same({ { "I go to Nantes" }, { "Nantes" } }, { desk:said("trip"), facts(desk, "journey") })
    assert.same({ {}, {}, {} }, { desk:files_with("Lyon"), desk:files_with("Zelda"), desk:files_with("zelda@") })
    assert.same({ "Where does my journey go to?" }, desk:said("other"))
    assert.equal("conflict", desk:say({ conversation = "trip", request_id = "r" }, "No, to Lyon").error.code)
    assert.equal(4, desk:say("trip", "Go on").turn_id)
  end)

  it("leaves what another conversation has said too, or has changed since", function()
    local desk = erasing.open()
    desk:say("trip", "Hello", remember("journey", "to", "Nantes"))
    desk:say("trip", "By train", remember("ticket", "kind", "train"), remember("journey", "to", "Lyon"))
    desk:say("other", "By train to Metz", remember("ticket", "kind", "train"), remember("journey", "to", "Metz"))
    assert(desk.agent:rewind(TRIP, { turn = 1 }))
    assert.same({ { "train" }, { "Nantes (past)", "Metz" } }, { facts(desk, "ticket"), facts(desk, "journey") })
    assert(desk.agent:rewind("other", { user = "ann", turn = 0 }))
    assert.same({ {}, { "Nantes" } }, { facts(desk, "ticket"), facts(desk, "journey") })
  end)

  it("keeps the calls that had an effect on record, and withdraws an approval", function()
    local desk = erasing.open()
    desk:say("trip", "Hello")
    desk:say(
      { conversation = "trip", request_id = "r" },
      "Refund the Lyon ticket",
      { call = "refund" },
      "Lyon is refunded"
    )
    desk:say("trip", "Wire it", { call = "wire" })
    for _ = 1, 2 do
      assert(desk.agent:rewind(TRIP, { turn = 1 }))
      assert.same({ { "refunded" }, {} }, { desk:said("trip", "tool"), desk.agent:approvals() })
    end
    assert.not_matches("Lyon", desk:request_for("trip", "And now?"))
    require("support.agents").assert_valid(desk.agent.asks[#desk.agent.asks].messages)
    assert.equal("conflict", desk:say({ conversation = "trip", request_id = "r" }, "Refund the Lyon ticket").error.code)
    assert.equal(1, desk.refunds)
  end)

  it("never lets the request of a turn that a crash left open run again", function()
    local desk = erasing.open()
    local journal <close> = require("hippodb_agent.core.journal").open(desk.dir .. "/journal/shop.db")
    local entries = {}
    for i, body in ipairs({
      '{"options":{"request_id":"r"}}',
      '{"role":"user","text":"Refund it","turn":1,"origin":"1-0-0"}',
      '{"role":"assistant","text":"","calls":[{"id":"c","name":"refund","arguments":"{}"}]}',
      '{"started":"c"}',
    }) do
      entries[i] = { turn = 1, body = body }
    end
    assert(journal:append("ann", "trip", 0, { entries = entries }))
    assert(desk.agent:rewind(TRIP, { turn = 0 }))
    assert.matches("Outcome unknown", desk:said("trip", "tool")[1])
    assert.equal("conflict", desk:say({ conversation = "trip", request_id = "r" }, "Refund it").error.code)
  end)

  it("says when there is no such turn, and does nothing at the last", function()
    local desk = erasing.open()
    desk:say("trip", "Hello")
    assert.matches("no turn 2; its last is 1", select(2, desk.agent:rewind(TRIP, { turn = 2 })).message)
    assert.equal("invalid", select(2, desk.agent:rewind(TRIP)).code)
    assert.equal(0, desk.agent:rewind(TRIP, { turn = 1 }).erased.turns)
    assert.equal(1, desk.agent:rewind(TRIP, { turn = 0, preview = true }).erased.turns)
    assert.same({ "Hello" }, desk:said("trip"))
  end)
end)

describe("a fork", function()
  local desk

  before_each(function()
    desk = erasing.open()
    desk:say("trip", "Write to pat@example.com about Nantes", remember("journey", "to", "Nantes"))
    desk:say("trip", "And to sue@example.com", { call = "wire" })
    assert.same({ conversation = "copy", turn = 1 }, desk.agent:fork(TRIP, { turn = 1, to = "copy" }))
  end)

  after_each(erasing.close_all)

  it("goes on from its turn with its placeholders, and leaves the source as it is", function()
    local turn = desk:say("copy", "To whom?", "To <EMAIL_1>")
    assert.same({ 2, "To pat@example.com" }, { turn.turn_id, turn.text })
    assert.same({ 2, 1 }, { #desk:said("trip"), #desk.agent:approvals() })
    assert.equal("conflict", select(2, desk.agent:fork(TRIP, { to = "copy" })).code)
    assert.equal("not_found", select(2, desk.agent:fork("nothing", { to = "new" })).code)
    assert(desk.agent:delete(TRIP))
    assert.same({}, desk:files_with("sue@"))
  end)

  it("keeps in memory what it shares with its source until neither has it", function()
    assert(desk.agent:rewind(TRIP, { turn = 0 }))
    assert.same({ "Nantes" }, facts(desk, "journey"))
    assert.matches("about Nantes", desk:memory())
    assert(desk.agent:rewind("copy", { user = "ann", turn = 0 }))
    assert.same({}, desk:files_with("Nantes"))
  end)

  it("is reached by an erasure", function()
    assert.equal(2, desk:erase({ concept = "journey" }).turns)
    assert.same({ {}, {} }, { desk:files_with("Nantes"), desk:files_with("pat@") })
  end)
end)
