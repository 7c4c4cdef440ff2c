local hippo = require("hippodb_agent")
local retrieval = require("hippodb_agent.core.retrieval")

local function finds(language, stored, query)
  local memory <close> = assert(hippo.memory({ language = language }))
  assert(memory:log_conversation({ request = stored }))
  return assert(memory:recall(query)).results[1] ~= nil
end

describe("the store, in other languages", function()
  for _, case in ipairs({
    {
      nil,
      "Мой новый компьютер сломался",
      "новые компьютеры",
      "Где мой паспорт?",
    },
    { nil, "Ο σκύλος μου φοβάται", "του σκύλου", "Πού είναι ο σταθμός;" },
    { nil, "اشتريت السيارة من المدينة", "سيارة", "من هو الطبيب" },
    {
      nil,
      "मेरी किताबें घर में हैं",
      "किताब",
      "मेरी गाड़ी कहाँ है",
    },
    { nil, "私の猫は魚が好きです", "猫の名前は？", "私の車はどこですか" },
    { nil, "우리 개는 산책을 좋아해요", "개가 아파요", "날씨가 어때" },
    { nil, "L'anniversaire de ma mère est dans la salle", "mère", "Quelle est la capitale de l'Italie ?" },
    { nil, "El cumpleaños de mi madre es en la casa", "cumpleanos", "¿Cuál es la capital de Perú?" },
    { "french", "J'ai acheté des chevaux", "un cheval", "J'ai des questions" },
    { "Spanish", "Estoy cantando canciones", "canción", "Estoy en la playa" },
  }) do
    it("finds by a word's stem, and not by function words: " .. case[2], function()
      local language, stored = case[1], case[2]
      assert.same({ true, false }, { finds(language, stored, case[3]), finds(language, stored, case[4]) })
    end)
  end

  it("keeps English words that are function words elsewhere", function()
    for _, word in ipairs({ "war", "hat", "die", "son", "MIT", "van", "man in hat", "war hat" }) do
      assert.is_true(finds(nil, "A note on the " .. word, word), word)
    end
    assert.same({ "cafe" }, retrieval.terms("Cafés"))
  end)

  it("indexes a fabric of format 1 again, whose words were all stemmed as English", function()
    local store = require("support.store")
    local data = store.with_file("tests/fixtures/release-0.1.0/russian.fabric")
    local memory <close> = assert(hippo.memory({ data = data }))
    assert.same(
      { "t1" },
      store.pluck(memory:recall({ query = "мою собаку", kinds = { "turn" } }).results, "id")
    )
    assert.equal("Новый компьютер", memory:think("новые компьютеры").concepts[1].label)
  end)

  it("refuses a language that has no stemmer, and stores nothing", function()
    local memory <close> = assert(hippo.memory({ language = "klingon" }))
    local _, err = memory:learn("Ship")
    assert.matches('no stemmer for "klingon"', err.message)
    assert.equal(0, memory:stats().concepts)
  end)
end)
