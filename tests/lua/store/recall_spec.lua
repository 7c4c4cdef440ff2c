local hippo = require("hippodb_agent")
local store = require("support.store")

local ok, pluck = store.ok, store.pluck

describe("recalling turns", function()
  local memory
  before_each(function() memory = hippo.memory() end)
  after_each(function() memory:close() end)

  local function import(rows)
    local turns = {}
    for id, row in ipairs(rows) do
      turns[id] = { id = id, speaker = row[1], text = row[2], session = row[3] or id, time = row[4] }
    end
    ok(memory:import({ turns = turns }))
  end

  local function ids(args) return pluck(ok(memory:recall(args)).results, "id") end

  it("finds the answer next to the question, but not across sessions", function()
    import({
      { "Ann", "Goodbye", 1 },
      { "Bob", "What is your puppy called?", 2 },
      { "Ann", "Biscuit", 2 },
      { "Bob", "Hello", 3 },
    })
    assert.same({ 2, 3 }, ids("puppy"))
  end)

  it("prefers the speaker and the date that the question names", function()
    import({
      { "Ann", "Went hiking", nil, "2023-05-08" },
      { "Bob", "Went hiking", nil, "2023-08-01" },
      { "Cy", "Went hiking", nil, "2023-11-01" },
    })
    assert.equal(1, ids("Where did Ann go hiking?")[1])
    assert.equal(2, ids("Who hiked in August 2023?")[1])
    assert.equal(1, ids("Who was hiking on 7th May, 2023?")[1])
  end)

  it("matches irregular and related forms of a word", function()
    import({ { "Ann", "We bought a boat" }, { "Ann", "Photography is fun" }, { "Ann", "Nothing else" } })
    assert.same({ 1 }, ids("buying"))
    assert.same({ 2 }, ids("photographer"))
  end)

  it("finds each logged turn at once, before and after its postings are written", function()
    for number = 1, 80 do
      ok(memory:log_conversation({ request = "code w" .. number, reply = "noted", sessionId = "c" .. number % 3 }))
      for _, earlier in ipairs({ number, number // 2 + 1 }) do
        assert.equal("code w" .. earlier, ok(memory:recall("w" .. earlier)).results[1].text)
      end
    end
  end)

  it("tells the model's words from the user's, and leaves out a session", function()
    ok(memory:log_conversation({ request = "I like plums", reply = "Plums are fine", sessionId = "old" }))
    ok(memory:log_conversation({ request = "plums again", sessionId = "now" }))
    assert.same(
      { "I like plums" },
      pluck(ok(memory:recall({ query = "plums", speaker = "user", excludeSession = "now" })).results, "text")
    )
    assert.same({}, ids({ query = "plums", kinds = { "concept" } }))
    assert.same({}, ids({ query = "plums", asOf = "2020-01-01" }))
  end)

  it("pages the conversation log from the newest, oldest first", function()
    for number = 1, 5 do
      ok(memory:log_conversation({ request = "q" .. 6 - number, score = number * 10, llmReplied = number ~= 4 }))
    end
    local function requests(args) return pluck(ok(memory:conversations(args)).conversations, "request") end
    assert.same({ "q3", "q2" }, requests({ limit = 2, offset = 1 }))
    assert.same({ "q3", "q1" }, requests({ minScore = "30", onlyReplied = "true" }))
    assert.same({}, requests({ offset = 5 }))
    assert.equal(3, ok(memory:conversations({ minScore = 30, limit = 1 })).total)
    assert.is_nil(ok(memory:conversations({ count = false })).total)
  end)

  it("gives a text that was said many times once, if asked to", function()
    import({ { "Ann", "Plums again" }, { "Ann", "Plums again" }, { "Ann", "Plums and pears" } })
    assert.equal(3, #ids("plums"))
    local texts = pluck(ok(memory:recall({ query = "plums", distinct = true })).results, "text")
    table.sort(texts)
    assert.same({ "Plums again", "Plums and pears" }, texts)
  end)

  it("reaches its target on the labelled conversations", function()
    local shared = os.getenv("HIPPO_SHARED")
    if not shared then return pending("needs the memory-recall data") end
    local mean, means = require("support.recall_score")(os.getenv("HIPPO"), shared .. "/data/memory-recall")
    assert.is_true(mean >= 0.80, hippo.json.encode(means))
  end)
end)
