local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure, pluck, reached, sorted = store.ok, store.failure, store.pluck, store.reached, store.sorted

describe("thinking", function()
  local memory
  before_each(function() memory = hippo.memory() end)
  after_each(function() memory:close() end)

  local function link(from, to, weight, edge_type)
    return ok(memory:link({ from = from, to = to, weight = weight, edge_type = edge_type }))
  end

  it("spreads along edges by their weight, to a depth and a floor", function()
    link("kiln", "glaze", 0.7)
    link("glaze", "cobalt", 1)
    link("kiln", "dust", 0.1)
    local paths = ok(memory:think("kiln")).paths
    assert.same({ 1, 0.56, 0.448 }, pluck(paths, "activation"))
    assert.same({ "kiln", "glaze", "cobalt" }, paths[3].concepts)
    assert.same({ "kiln", "glaze", "dust" }, reached(memory, { about = "kiln", steps = 1, minActivation = 0.05 }))
    assert.same({}, reached(memory, { about = "kiln", maxResults = 0 }))
    assert.same({}, reached(memory, "something unknown"))
  end)

  it("takes no text as syntax", function()
    local team = memory:fabric("team-7")
    for _, label in ipairs({ "C++ (v2) build", "café", "倉庫は月曜に閉まる", "C build" }) do
      ok(team:learn(label))
    end
    for query, label in pairs({
      ["C++ (v2)"] = "C++ (v2) build",
      ["CAFE\u{301}"] = "café",
      cafe = "café",
      ["倉庫"] = "倉庫は月曜に閉まる",
    }) do
      assert.same({ label }, pluck(ok(team:search(query)).results, "label"))
    end
    for _, query in ipairs({ '"', "NOT", "*", "a OR", "'; DROP TABLE x", "", "\0", "\255", ("long "):rep(50000) }) do
      assert.same({}, ok(team:recall(query)).results)
    end
  end)

  it("finds a name that is made of stop words", function()
    ok(memory:learn("The Who"))
    assert.same({ "The Who" }, reached(memory, "the who"))
  end)

  it("filters results by type but spreads through all", function()
    ok(memory:learn("harvest", { type = "TOOL" }))
    link("honey", "hive", 0.9)
    link("hive", "harvest", 0.9)
    local thought = ok(memory:think({ about = "honey", types = { "tool" } }))
    assert.same({ { "honey", "hive", "harvest" } }, pluck(thought.paths, "concepts"))
    assert.same({ "harvest", "hive", "honey" }, sorted(pluck(thought.concepts, "label")))
  end)

  it("boosts by tag, and seeds by tag, context, cluster and event", function()
    ok(memory:learn("plum", { tags = { "Fruit" }, clusters = { { id = "garden", weight = 0.9 } } }))
    ok(memory:learn("spade", { timeline = { { date = "4 May 2026", event = "Handle snapped" } } }))
    link("shed", "spade", 0.6)
    link("shed", "plum", 0.5)
    assert.same({ "shed", "plum", "spade" }, reached(memory, { about = "shed", tags = { "fruit" } }))
    assert.same({ "plum" }, reached(memory, { about = "zzz", tags = { "fruit" }, tagSeed = true }))
    assert.same({ "spade" }, reached(memory, { about = "zzz", context = { "spade", "unknown" } }))
    assert.same({ "_cluster:garden", "plum" }, reached(memory, "_cluster:garden"))
    assert.same({ "spade" }, reached(memory, "Handle snapped"))
    assert.same({ "spade" }, reached(memory, "what happened in May 2026?"))
    assert.equal(4, #reached(memory, "_self"))
  end)

  it("crosses PRECEDES with the arrow, or against it when asked", function()
    link("weigh", "harvest", 0.8, "PRECEDES")
    link("harvest", "bottle", 0.8, "PRECEDES")
    assert.same({ "harvest", "bottle" }, reached(memory, { about = "harvest", temporalDirection = "FORWARD" }))
    assert.same({ "harvest", "weigh" }, reached(memory, { about = "harvest", temporalDirection = "BACKWARD" }))
    assert.matches("FORWARD or BACKWARD", failure(memory:think({ about = "x", temporalDirection = "UP" })).message)
  end)

  it("follows each step of a plan", function()
    for _, label in ipairs({ "red pot", "big red pot", "red pan" }) do
      ok(memory:learn(label))
    end
    link("red pot", "lid", 0.5)
    link("lid", "knob", 0.9)
    local function planned(about, plan)
      return sorted(reached(memory, { about = about, plan = plan, minActivation = 0.01 }))
    end
    assert.same({ "red pot" }, planned("red pot", "exact"))
    assert.same({ "big red pot", "red pan", "red pot" }, planned("red pot", "lexical"))
    assert.same({ "lid", "red pot" }, planned("red pot", "exact > spread(1)"))
    assert.same({ "red pan", "red pot" }, planned("red pot", "exact > lexical > collapse"))
    assert.same({ "lid", "red pot" }, planned("red pot", "exact > lexical > spread(2) > reserve(0.5) > limit(2)"))
    assert.same({ "knob", "red pot" }, planned("red pot", "exact > spread(2) > deep(0.5) > limit(2)"))
    assert.same({ "lid", "red pot" }, planned("red pot", "exact > spread(2) > diversify(2)"))
    assert.same({}, planned("red pot", "semantic > temporal > tag"))
    assert.equal(
      "resolve_exact > spread(2) > collapse_equivalents",
      ok(memory:think({ about = "x", plan = "EXACT>spread( 2 )>collapse" })).plan
    )
    for _, plan in ipairs({ "resolve_exact", "exact >", "spread", "spread(-1)", "reserve(2)", "limit(1.5)", "(" }) do
      assert.equal("invalid", failure(memory:think({ about = "x", plan = plan })).code)
    end
  end)

  it("answers as of a time, with the edges and facts of then", function()
    local empty = store.instant()
    ok(memory:learn("shop", { facts = { city = "Lyon" }, links = { "van" } }))
    local early = store.instant()
    ok(memory:learn("shop", { facts = { city = "Nantes" }, links = { "boat" } }))
    ok(memory:delete_edges({ from = "shop", to = "van" }))
    assert.same({}, reached(memory, { about = "shop", asOf = empty }))
    assert.same({ "shop", "van" }, reached(memory, { about = "shop", asOf = early }))
    assert.same({ "shop", "boat" }, reached(memory, "shop"))
    local past = ok(memory:think({ about = "Lyon", asOf = early }))
    assert.same({ city = "Lyon" }, past.concepts[1].facts)
    assert.is_string(past.asOf.caveat)
    assert.equal("invalid", failure(memory:think({ about = "shop", asOf = "last week" })).code)
  end)

  it("gives a part of the graph, by age or by a query, as it was", function()
    link("kiln", "glaze")
    ok(memory:learn("fire", { type = "TOOL" }))
    local early = store.instant()
    link("van", "kiln")
    ok(memory:delete_edges({ from = "kiln", to = "glaze" }))
    local function part(args)
      local graph = ok(memory:graph(args))
      return { pluck(graph.concepts, "label"), #graph.edges, graph.truncated }
    end
    assert.same({ { "van", "glaze" }, 0, true }, part({ limit = 2, excludeTypes = "RULE,TOOL" }))
    assert.same({ { "fire", "glaze", "kiln" }, 1, false }, part({ limit = 3, asOf = early }))
    assert.same({ { "van", "kiln" }, 1, false }, part({ limit = 9, query = "van" }))
  end)

  it("deletes an edge with its inverse, and a batch whole or not at all", function()
    local edge = link("kiln", "oven", 0.5, "IS_A")
    assert.is_false(link("kiln", "oven", 0.9, "IS_A").created)
    assert.same({ "oven", "kiln" }, reached(memory, "oven"))
    local batch = { edges = { { id = edge.id }, { from = "kiln", to = "ghost" } } }
    assert.same({ "ghost" }, failure(memory:delete_edges(batch)).details.notFound)
    assert.equal(2, ok(memory:stats()).edges)
    batch.ignoreMissing = true
    local reply = ok(memory:delete_edges(batch))
    assert.same({ 2, 1, { "ghost" } }, { reply.deletedCount, reply.inversesRemoved, reply.notFound })
    link("kiln", "oven", 0.5, "IS_A")
    assert.equal(1, ok(memory:delete_edges({ from = "kiln", to = "oven", cascadeInverse = false })).deletedCount)
    assert.same({ "CATEGORY_INCLUDES" }, pluck(ok(memory:graph()).edges, "edgeType"))
    assert.equal("invalid", failure(memory:link({ from = "a", to = "b", edge_type = "CONTRADICTS" })).code)
  end)

  it("answers questions with facts, events and the days between them", function()
    local timeline = {
      { date = "2026-05-04", event = "Relined" },
      { date = "2026-05-14", event = "Lit" },
      { date = "2026-07-01", event = "Sold" },
    }
    ok(memory:learn("kiln", { facts = { state = "cooling" }, timeline = timeline }))
    local answer = ok(memory:query("state of the kiln?"))
    assert.same({ "fact", "cooling" }, { answer.queryType, answer.facts[1].value })
    assert.matches("state is cooling", answer.formatted)
    answer = ok(memory:query("days between when the kiln was relined and lit"))
    assert.same({ "timeline", 10 }, { answer.queryType, answer.daysBetween })
    assert.is_false(ok(memory:query("price of fish")).hasResults)
    assert.same(
      { "Relined", "Lit" },
      pluck(ok(memory:timeline({ from = "2026-05-01", to = "2026-05-31" })).events, "event")
    )
  end)

  it("keeps its index exact through many edits", function()
    local words, texts = { "amber", "basil", "cedar" }, {}
    math.randomseed(1)
    for _ = 1, 12 do
      local concepts = {}
      for index = 1, 150 do
        local label = "n" .. math.random(600)
        texts[label] = words[math.random(3)] .. " " .. words[math.random(3)]
        concepts[index] = { label = label, description = texts[label], replace = true }
      end
      ok(memory:ingest({ concepts = concepts }))
    end
    for _, word in ipairs(words) do
      local expected = {}
      for label, text in pairs(texts) do
        if text:find(word) then expected[#expected + 1] = label end
      end
      assert.same(sorted(expected), sorted(pluck(ok(memory:search({ query = word, topK = 1000 })).results, "label")))
    end
  end)

  it("counts a common word for an old concept that a rare word found", function()
    local concepts, query =
      { { label = "old", description = "rare common" }, { label = "newer", description = "rare extra" } },
      { "common rare" }
    for index = 1, 1500 do
      concepts[#concepts + 1] = { label = "n" .. index, description = index % 3 > 0 and "common" or "plain" }
    end
    for index = 1, 62 do
      query[#query + 1] = "unknown" .. index -- each word takes a share of the budget
    end
    ok(memory:ingest({ concepts = concepts, skip_identity_check = true }))
    assert.equal("old", reached(memory, table.concat(query, " "))[1])
  end)
end)
