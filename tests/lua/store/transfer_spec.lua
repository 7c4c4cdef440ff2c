local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure = store.ok, store.failure

describe("import and export", function()
  local memory
  before_each(function() memory = hippo.memory() end)
  after_each(function() memory:close() end)

  it("round-trips a fabric, history and all", function()
    store.furnish(memory)
    local text, copy = ok(memory:export()).text, memory:fabric("copy")
    ok(copy:import(text))
    assert.equal(text, ok(copy:export()).text)
    for _, fabric in ipairs({ memory, copy }) do
      ok(fabric:undo_merge("k1"))
    end
    for _, op in ipairs({ "graph", "facts", "timeline", "conversations", "conflicts", "list_concepts", "stats" }) do
      assert.same(ok(memory:call(op)), ok(copy:call(op)))
    end
    assert.same(ok(memory:recall("kiln b7 pyrometer")), ok(copy:recall("kiln b7 pyrometer")))
  end)

  it("skips what is there already", function()
    store.furnish(memory)
    local export = ok(memory:export())
    assert.same({ stored = 0, skipped = export.records, ignored = {} }, ok(memory:import(export.text)))
    assert.equal(export.text, ok(memory:export()).text)
  end)

  it("joins an export to what a fabric holds, the later value winning", function()
    local other = memory:fabric("other")
    ok(other:learn("Shop", { facts = { city = "Lyon" } }))
    store.instant()
    ok(memory:learn("Shop", { facts = { city = "Nantes", owner = "Ann" }, links = { "Van" } }))
    store.instant()
    ok(other:learn("Shop", { facts = { owner = "Bob" } }))
    ok(other:import(ok(memory:export()).text))
    local shop = ok(other:inspect("Shop"))
    assert.same({ city = "Nantes", owner = "Bob" }, shop.facts)
    assert.same({ city = "Lyon", owner = "Ann" }, shop.pastFacts)
    assert.same({ "Shop", "Van" }, store.reached(other, "Shop"))
  end)

  it("reads a file with a byte order mark, any line ends and blank lines", function()
    local text = '\239\187\191{"id":"a","text":"one"}\r\n\r\n  \n{"id":"b","text":"two"}\r{"id":"c","text":"three"}'
    assert.equal(3, ok(memory:import(text)).stored)
  end)

  it("reads a time however it is spelt", function()
    for id, time in ipairs({
      "2023-05-08T13:56:00Z",
      "2023-05-08 13:56",
      "2023-05-08 15:56:00 +02:00",
      "2023/5/8 13:56:00 UTC",
      "08.05.2023 13:56",
      "May 8th, 2023 at 1:56 PM",
      "Mon, 08 May 2023 08:56:00 -0500",
      "8-May-2023 13:56:00.000 GMT",
      1683554160,
      1683554160000,
    }) do
      ok(memory:import({ turns = { { id = id, text = "w" .. id, time = time } } }))
      assert.equal("2023-05-08T13:56:00Z", ok(memory:recall("w" .. id)).results[1].time)
    end
  end)

  it("reads a date with slashes only if it can mean one day", function()
    ok(memory:import('{"id":1,"text":"day","time":"18/05/2023"}\n{"id":2,"text":"day","time":"5/18/2023"}'))
    local times = store.pluck(ok(memory:recall("day")).results, "time")
    assert.same({ "2023-05-18T00:00:00Z", "2023-05-18T00:00:00Z" }, times)
  end)

  it("names the line and the cause, and stores nothing", function()
    for line, cause in pairs({
      ['{"id":2,"text":"x","time":"05/08/2023"}'] = "time: expected a date",
      ['{"id":2,"text":"x","time":"2023-02-30"}'] = "time: expected a date",
      ['{"id":2,"text":"x","time":"2023-05-08 10:00 EST"}'] = "time: expected a date",
      ['{"id":2}'] = "text is required",
      ['{"text":"x"}'] = "id is required",
      ['{"id":1,"text":"other"}'] = "another turn",
      ['{"id":2,"text":["x"]}'] = "text: expected a string",
      ['{"id":2,"text":"x"'] = "expected one JSON object",
      ["[1]"] = "expected one JSON object",
      ['{"record":"hippo_memory_export","version":2}'] = "the export has version 2",
      ['{"record":"hippo_memory_export","version":1}'] = "the export is cut short",
    }) do
      assert.matches("^line 3: " .. cause, failure(memory:import('{"id":1,"text":"fine"}\r\n\r\n' .. line)).message)
    end
    assert.equal(0, ok(memory:stats()).turns)
    assert.same({}, ok(memory:recall("fine")).results)
  end)
end)
