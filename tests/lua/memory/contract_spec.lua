-- One set of expectations for the embedded store, and for the remote client in front of our server.
local hippo = require("hippodb_agent")
local rig = require("support.memory")
local time = require("hippodb_agent.core.time")

local BACK_ENDS = {
  embedded = function() return assert(hippo.memory({ data = rig.on_disk().data_dir, fabric = "studio" })) end,
  remote = function()
    local store = rig.own(assert(hippo.memory({ data = rig.on_disk().data_dir })))
    local server = rig.serve({ store = store, keys = { { key = "contract-key" } } })
    return assert(hippo.memory({ url = server.url, api_key = "contract-key", fabric = "studio" }))
  end,
}

local function column(rows, name)
  local values = {}
  for index, row in ipairs(rows) do
    values[index] = row[name]
  end
  return values
end

local function fact(attribute, value, multi) return { attribute = attribute, value = value, multi = multi } end

-- An instant after every write so far and before the next.
local function mark()
  hippo.sleep(3)
  local instant = time.format(nil, 3)
  hippo.sleep(3)
  return instant
end

for name, open in pairs(BACK_ENDS) do
  describe("the memory contract, " .. name, function()
    local memory

    local function put(concept) return assert(memory:ingest({ concepts = { concept } })) end

    local function code(op, args, client) return select(2, (client or memory):call(op, args)).code end

    local function thought(args) return column(assert(memory:think(args)).concepts, "label") end

    before_each(function() memory = rig.own(open()) end)
    after_each(rig.close_all)

    it("creates, lists and deletes fabrics", function()
      local strict = memory:fabric("studio", { create = false })
      assert.equal("ok", memory:health().status)
      assert.equal("fabric_not_found", code("stats", {}, strict))
      assert.equal("fabric_not_found", code("link", { from = "a", to = "b" }, strict))
      assert(strict:create_fabric())
      put({ label = "kiln" })
      assert(strict:create_fabric())
      assert.equal(1, strict:stats().concepts)
      assert.same({ "studio" }, column(memory:list_fabrics().fabrics, "name"))
      assert.equal("studio", memory:delete_fabric().deleted)
      assert.equal("fabric_not_found", code("delete_fabric"))
      assert.equal("invalid", code("create_fabric", { name = "../outside" }))
    end)

    it("reads an absent fabric as empty, and makes it with the first write", function()
      assert.same({}, memory:think("kiln").paths)
      assert.same({}, memory:conversations().conversations)
      assert.equal(0, memory:stats().concepts)
      assert.equal("not_found", code("inspect", { label = "kiln" }))
      assert.equal(0, memory:erase({ text = "kiln" }).erased.turns)
      assert.same({}, memory:list_fabrics().fabrics)
      put({ label = "kiln" })
      assert.same({ "studio" }, column(memory:list_fabrics().fabrics, "name"))
    end)

    it("replaces a fact, keeps several with multi, and keeps the history", function()
      put({ label = "shop", facts = { fact("city", "Lyon"), fact("sells", "tea") } })
      local reply = put({ label = "SHOP", facts = { fact("city", "Nantes"), fact("sells", "cocoa", true) } })
      assert.same({ "shop", 2, 1 }, { reply.concept, reply.factsSet, reply.factsSuperseded })
      assert.same({ city = "Nantes", sells = "tea, cocoa" }, memory:think("shop").concepts[1].facts)
      assert.same(
        { "Lyon", "Nantes" },
        column(memory:fact_history({ label = "shop", attribute = "city" }).history, "value")
      )
      assert.same({ "Lyon" }, column(memory:facts({ q = "city" }).facts, "previousValue"))
    end)

    it("finds any label again, whatever its characters", function()
      for _, label in ipairs({
        "C++ (v2) build",
        "a/b?c#d",
        "100%25",
        "..",
        "倉庫は月曜に閉まる",
        "Fabric 'studio' not found",
      }) do
        assert.equal("not_found", code("inspect", { label = label }))
        put({ label = label })
        assert.equal(label, memory:inspect(label).label)
      end
      assert.equal("C++ (v2) build", memory:search("C++ (v2)").results[1].label)
      assert(memory:search('" NOT'))
    end)

    it("keeps the kinds and digits of properties", function()
      local properties = '{"id":9007199254740993,"price":19.99,"tags":[],"options":{},"note":null}'
      put({ label = "kiln", properties = hippo.json.decode(properties) })
      local stored = memory:inspect("kiln").properties
      stored._identity_status = nil
      assert.equal(properties, hippo.json.encode(stored))
    end)

    it("spreads along edges, by plan and by direction", function()
      assert.equal(
        "PRECEDES",
        memory:link({ from = "throw", to = "dry", edge_type = "PRECEDES", weight = 0.9 }).edgeType
      )
      assert(memory:link({ from = "dry", to = "fire", edge_type = "PRECEDES", weight = 0.9 }))
      assert.same({ "throw", "dry", "fire" }, thought({ about = "throw" }))
      assert.same({ "dry", "throw" }, thought({ about = "dry", temporalDirection = "BACKWARD" }))
      assert.equal("resolve_exact > spread(1)", memory:think({ about = "throw", plan = "exact>spread(1)" }).plan)
      assert.equal("invalid", code("think", { about = "throw", plan = "leap" }))
      assert.equal("invalid", code("think", { about = "throw", asOf = "last week" }))
      assert.equal("invalid", code("link", { from = "a", to = "b", edge_type = "CONTRADICTS" }))
    end)

    it("deletes edges softly, and all or nothing", function()
      assert(memory:link({ from = "kiln", to = "oven", edge_type = "IS_A", weight = 0.9 }))
      local before = mark()
      local edges = { { from = "kiln", to = "oven" }, { from = "kiln", to = "nobody" } }
      local _, err = memory:delete_edges({ edges = edges })
      assert.same({ "not_found", { "nobody" } }, { err.code, err.details.notFound })
      assert.equal(2, #memory:graph().edges)
      local reply = assert(memory:delete_edges({ edges = edges, ignoreMissing = true }))
      assert.same({ 2, 1 }, { reply.deletedCount, reply.inversesRemoved })
      assert.same({ "kiln" }, thought({ about = "kiln" }))
      assert.same({ "kiln", "oven" }, thought({ about = "kiln", asOf = before }))
      assert.same({}, thought({ about = "kiln", asOf = "2020-01-01" }))
    end)

    it("lists, queries, and reads timelines, clusters and events", function()
      put({
        label = "Blue kiln",
        type = "DEVICE",
        tags = { "hot" },
        facts = { fact("state", "cooling") },
        timeline = { { date = "2026-02-04", event = "Kiln relined" } },
        clusters = { { id = "gear", weight = 0.8 } },
      })
      assert(memory:event({ event = "opened", concept = { label = "Open day", type = "EVENT" } }))
      assert.same(
        { "Blue kiln" },
        column(memory:list_concepts({ types = { "device" }, tags = { "HOT" } }).concepts, "label")
      )
      assert.matches("cooling", memory:query("state of the blue kiln?").formatted)
      assert.same(
        { "Kiln relined" },
        column(memory:timeline({ from = "2026-02-01", to = "2026-02-31", limit = 5 }).events, "event")
      )
      assert.equal("gear", memory:clusters().elements[1].data.label)
      assert.equal("Open day", memory:recent_ingests({ limit = 1 }).recent_ingests[1].label)
    end)

    it("pages the conversation log from its newest end, and recalls from it", function()
      for index, word in ipairs({ "clay", "slip", "glaze", "bats" }) do
        assert(memory:log_conversation({
          request = "about " .. word,
          reply = "ok",
          score = index * 20,
          llmReplied = index ~= 4,
        }))
      end
      assert.same({ "about glaze", "about bats" }, column(memory:conversations({ limit = 2 }).conversations, "request"))
      local good = memory:conversations({ minScore = 30, onlyReplied = true }).conversations
      assert.same({ "about slip", "about glaze" }, column(good, "request"))
      assert.equal("about glaze", memory:recall("glazes").results[1].text)
    end)

    it("files a conflict for a likeness, merges on request, and undoes that", function()
      put({ label = "Central Depot", id = "d1", facts = { fact("city", "Lyon") } })
      put({ label = "Central Depot", id = "d2", facts = { fact("city", "Nantes") } })
      local conflict = memory:conflicts().entries[1]
      assert.equal("PENDING", memory:conflict(conflict.id).status)
      assert(memory:resolve_conflict({ id = conflict.id, action = "merged", kept_id = "d1" }))
      assert.same({ 1, "MERGE" }, { memory:stats().concepts, memory:identity_log().entries[1].action })
      assert(memory:undo_merge(conflict.id))
      assert.equal(2, memory:stats().concepts)
      assert.equal("not_found", code("conflict", { id = "none" }))
      assert.is_table(memory:identity_status().counts)
      assert(memory:stop_identity() and memory:start_identity())
    end)

    it("runs a batch whole or not at all", function()
      put({ label = "kiln" })
      local write = { op = "ingest", args = { concepts = { { label = "wheel" } } } }
      assert.equal("invalid", code("batch", { calls = { write, { op = "link", args = { from = "wheel" } } } }))
      assert.equal(1, memory:stats().concepts)
      assert.equal(
        2,
        #memory:batch({ calls = { write, { op = "link", args = { from = "wheel", to = "kiln" } } } }).results
      )
    end)

    it("exports, imports and erases", function()
      put({ label = "locker", facts = { fact("code", "plum-41") } })
      assert(memory:import({ turns = { { id = "t1", text = "the code is plum-41", speaker = "Ana" } } }))
      local exported, copy = memory:export().text, memory:fabric("copy")
      assert(copy:import(exported))
      assert.equal(exported, copy:export().text)
      assert.same({ "plum-41" }, memory:erase({ label = "locker", attribute = "code" }).texts)
      assert.not_matches("plum", memory:export().text)
      assert.matches("plum", copy:export().text)
    end)

    it("reports what learn and update_concept did", function()
      assert.is_true(memory:learn("kiln", { description = "An electric kiln", links = { "glaze" } }).created)
      assert.is_false(memory:learn("kiln", { description = "An electric kiln" }).changed)
      assert.is_true(memory:update_concept("kiln", { description = "Gas" }).changed)
      assert.equal("Gas", memory:inspect("kiln").description)
      assert.equal("not_found", select(2, memory:update_concept("wheel", {})).code)
    end)

    it("refuses a retired call and a malformed one", function()
      assert.equal("capability_removed", code("dream"))
      assert.equal("invalid", code("inspect", {}))
      assert.equal("invalid", code("ingest", { concepts = { { type = "NO_LABEL" } } }))
    end)
  end)
end
