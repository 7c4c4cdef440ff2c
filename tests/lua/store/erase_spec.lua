local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure = store.ok, store.failure

describe("erasing", function()
  local data, memory, before
  before_each(function()
    data = assert(fs.mkdtemp())
    memory = hippo.memory({ data = data, fabric = "a" })
    ok(memory:learn("Front door", {
      description = "Painted green. Its code is plum-41.",
      tags = { "plum-41", "house" },
      properties = { hint = { "plum-41" }, floor = 1 },
      facts = { code = "plum-41", locks = "2" },
      timeline = { { date = "2026-01-02", event = "Code set to plum-41" } },
      links = { { to = "House", description = "opens with plum-41" } },
    }))
    ok(memory:log_conversation({ request = "My code is PLUM-41", reply = "I will remember that", sessionId = "c" }))
    for number = 1, 40 do
      ok(memory:log_conversation({ request = "I have 2 cats, plum-412 and number " .. number, reply = "Nice" }))
    end
    ok(memory:log_conversation({ request = "What was it?", reply = "It is plum-41." }))
    before = store.instant()
    ok(memory:learn("Front door", { facts = { code = "quince-7" } }))
    ok(memory:fabric("b"):learn("Bike", { facts = { colour = "teal" } }))
  end)
  after_each(function() memory:close() end)

  local function assert_gone(pattern)
    local replies = { ok(memory:think({ about = "Front door", asOf = before })), ok(memory:recall("front door code")) }
    for op in ("graph facts timeline conversations list_concepts recent_ingests export"):gmatch("%S+") do
      replies[#replies + 1] = ok(memory:call(op))
    end
    replies[1].start = nil
    assert.is_nil(hippo.json.encode(replies):lower():match(pattern))
    assert.is_nil(store.raw_files(data):match(pattern))
    assert.equal("teal", ok(memory:fabric("b"):inspect("Bike")).facts.colour)
  end

  it("removes a fact, its history and the turns that held it from every read and file", function()
    assert.is_truthy(store.raw_files(data):match("plum%-41%f[%D]"))
    local reply = ok(memory:erase({ label = "front door", attribute = "code" }))
    assert.same({ 2, 4 }, { reply.erased.facts, reply.erased.turns })
    assert.same({ "plum-41", "quince-7" }, store.sorted(reply.texts))
    assert_gone("plum%-41%f[%D]")
    assert_gone("quince")
    local door = ok(memory:inspect("Front door"))
    assert.same(
      { "Painted green.", { locks = "2" }, { "house" }, 1 },
      { door.description, door.facts, door.tags, door.properties.floor }
    )
    assert.equal(40, ok(memory:stats()).conversations)
  end)

  it("removes a phrase wherever it is", function()
    ok(memory:learn("About plum-41"))
    ok(memory:learn("Safe", { aliases = { "plum-41 box" } }))
    ok(memory:log_conversation({ request = "hm", metadata = { note = "plum-41" } }))
    ok(memory:erase({ text = "Plum-41" }))
    assert_gone("plum%-41%f[%D]")
    assert.equal("quince-7", ok(memory:inspect("Front door")).facts.code)
  end)

  it("removes a concept with what was merged into it, and spares turns that only share a short value", function()
    ok(memory:learn("Old front door"))
    local conflict = ok(memory:conflicts()).entries[1]
    ok(memory:resolve_conflict({ id = conflict.id, action = "merged", kept_id = conflict.concept_a_id }))
    ok(memory:learn("Key", { facts = { opens = "front door" } }))
    assert.equal(2, ok(memory:erase({ label = "Front door" })).erased.concepts)
    assert_gone("front door")
    assert_gone("plum%-41%f[%D]")
    assert.equal(40, ok(memory:stats()).conversations)
  end)

  it("keeps finding turns that are logged after the newest were erased", function()
    assert.equal(2, ok(memory:erase({ id = "#83" })).erased.turns)
    ok(memory:log_conversation({ request = "walnut" }))
    assert.equal("walnut", ok(memory:recall("walnut")).results[1].text)
  end)

  it("removes a whole fabric", function()
    ok(memory:delete_fabric())
    assert_gone("plum")
    assert.same({ { name = "b" } }, ok(memory:list_fabrics()).fabrics)
  end)

  it("erases nothing on a request that is not clear", function()
    for _, args in ipairs({
      {},
      { label = "Front door", atribute = "code" },
      { text = " " },
      { attribute = "code" },
      { label = "Front door", attribute = "" },
    }) do
      assert.equal("invalid", failure(memory:erase(args)).code)
    end
    assert.equal("quince-7", ok(memory:inspect("Front door")).facts.code)
  end)
end)
