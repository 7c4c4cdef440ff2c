local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, failure, pluck = store.ok, store.failure, store.pluck

local TOPICS = { { "dog", "puppy" }, { "car", "vehicle" }, { "tea", "drink" } }

-- A dimension for each topic, and `extra` more.
local function embedder(extra, seen)
  return function(texts)
    local vectors = {}
    for index, text in ipairs(texts) do
      local vector = {}
      for at = 1, #TOPICS + extra do
        vector[at] = TOPICS[at] and (text:find(TOPICS[at][1]) or text:find(TOPICS[at][2])) and 1 or 0
      end
      vectors[index] = vector
      if seen then seen[#seen + 1] = text end
    end
    return vectors
  end
end

describe("embeddings", function()
  local data
  before_each(function() data = assert(fs.mkdtemp()) end)

  local function open(embed, model) return hippo.memory({ data = data, embed = embed, embedding_model = model }) end

  it("find concepts and turns that share no word with the question", function()
    local memory <close> = ok(open(embedder(0)))
    ok(memory:learn("Rex", { description = "a dog" }))
    ok(memory:learn("Assam", { description = "a tea" }))
    ok(memory:import({ turns = { { id = "t", text = "sold my car" } } }))
    local found = ok(memory:search("puppy"))
    assert.same({ true, { "Rex" } }, { found.semantic, pluck(found.results, "label") })
    assert.same({ "t" }, pluck(ok(memory:recall("vehicle")).results, "id"))
  end)

  it("find the nearest of thousands, and those that another process has added or replaced", function()
    local function embed(texts)
      local vectors = {}
      for index, text in ipairs(texts) do
        math.randomseed(tonumber(text:match("%d+")) or 0)
        vectors[index] = {}
        for at = 1, 64 do
          vectors[index][at] = 5 + math.random(-3, 3) -- all in one narrow cone
        end
      end
      return vectors
    end
    local memory <close> = ok(open(embed))
    local turns = {}
    for id = 1, 2500 do
      turns[id] = { id = id, session = id, text = "a" .. id }
    end
    ok(memory:import({ turns = turns }))
    ok(memory:semantic_index())
    local function nearest(number) return ok(memory:recall({ query = "q" .. number, limit = 1 })).results[1].id end
    assert.same({ 1, 1250, 2500 }, { nearest(1), nearest(1250), nearest(2500) })
    local other <close> = ok(hippo.memory({ data = data .. "/.", embed = embed }))
    ok(other:erase({ id = 2500 }))
    ok(other:import({ turns = { { id = "new", session = "new", text = "b9000" } } }))
    ok(other:recall("q1"))
    assert.equal("new", nearest(9000))
    assert.not_equal(2500, nearest(2500))
  end)

  it("are made once for each text, and again when it changes", function()
    local seen = {}
    local memory <close> = ok(open(embedder(0, seen)))
    ok(memory:learn("Rex", { facts = { kind = "dog" } }))
    ok(memory:think("puppy"))
    ok(memory:think("puppy"))
    ok(memory:learn("Rex", { facts = { kind = "car" } }))
    assert.same({}, store.reached(memory, "puppy"))
    assert.same({ "Rex. kind: dog", "puppy", "Rex. kind: car" }, seen)
  end)

  it("refuse a vector for text that has changed since it was asked for", function()
    local memory <close> = hippo.memory()
    ok(memory:learn("Rex"))
    local key = ok(memory:unembedded()).items[1].key
    ok(memory:learn("Rex", { description = "changed" }))
    assert.equal(0, ok(memory:set_embeddings({ items = { { key = key, embedding = { 1 } } } })).stored)
  end)

  it("cost no write when the embedder fails, and catch up when it is back", function()
    local broken <close> = ok(open(function() return nil, "no route" end))
    assert.equal(3, ok(broken:learn("Rex", { facts = { kind = "dog", age = 3, colour = "tan" } })).factsSet)
    local thought = ok(broken:think("dog"))
    assert.same({ "searched by words alone: no route", "3" }, { thought.warning, thought.concepts[1].facts.age })
    broken:close()
    local mended <close> = ok(open(embedder(0)))
    assert.same({ "Rex" }, store.reached(mended, "puppy"))
  end)

  it("of another size or model are one clear error on opening, until they are made again", function()
    local first <close> = ok(open(embedder(0), "small"))
    ok(first:learn("Rex", { description = "a dog" }))
    ok(first:think("puppy"))
    local err = failure(open(embedder(2), "large"))
    assert.equal("embedding_mismatch", err.code)
    assert.matches("3 dimensions, but the model gives 5", err.message)
    assert.matches("'small', not 'other'", failure(open(embedder(0), "other")).message)

    local unchecked <close> = hippo.memory({ data = data, embed = embedder(2), embedding_model = "large", lazy = true })
    assert.equal(1, ok(unchecked:semantic_index()).embedded)
    local second <close> = ok(open(embedder(2), "large"))
    assert.same({ "Rex" }, store.reached(second, "puppy"))
  end)
end)
