local retrieval = require("hippodb_agent.core.retrieval")

describe("retrieval in process", function()
  it("folds, splits and stems text", function()
    for text, terms in pairs({
      ["Caroline’s CAFÉS didn't open"] = "carolin cafe open",
      ["the children went running"] = "child go run",
      ["HTTPServer order_list URLs"] = "http server httpserver order list url",
      ["C++ and F#, a+b"] = "c++ f# b",
      ["Ｆｕｌｌ Straße Привет"] = "full strass привет",
      ["倉庫は"] = "倉 倉庫 庫",
      ["bad\255byte"] = "bad byte",
    }) do
      assert.equal(terms, table.concat(retrieval.terms(text), " "))
    end
  end)

  it("ranks by rarity and field weight, counts a group once, and obeys a mask", function()
    local index = retrieval.index()
    index:add("red", 1, "apple", 3)
    index:add("red", 3, "apple", 1)
    index:add("red car automobile", 1)
    assert.same({ 1, 2 }, (index:search("apples")))
    assert.same({ 3 }, (index:search("red car", 1)))
    assert.same({ 2 }, (index:search("apples", 5, "\0")))
    local _, alone = index:search({ car = 1 })
    local _, grouped = index:search({ { car = 1, automobil = 1 } })
    assert.same(alone, grouped)
    assert.same({ 3, { "automobil" } }, { index:frequency("red"), index:containing("mobil") })
  end)

  it("ranks vectors by their direction", function()
    local vectors = retrieval.vectors()
    vectors:add({ 10, 0 })
    vectors:add({ 0.1, 0.1 })
    local docs, cosines = vectors:search({ 1, 1 })
    assert.same({ 2, 1 }, docs)
    assert.near(0.707, cosines[2], 0.001)
    assert.error_matches(function() vectors:add({ 1, 2, 3 }) end, "3 dimensions")
  end)
end)
