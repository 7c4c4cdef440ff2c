-- What a user expects an agent to remember, though its model never calls a memory tool.
local clock = require("hippodb_agent.core.time")
local rig = require("support.memory")

local say = rig.say

local DAY = 86400
local NOON = clock.parse("2026-06-17T12:00:00Z") -- a Wednesday

describe("recall of earlier messages", function()
  local now, agent, conversations = clock.now, nil, 0

  -- Each message is a conversation of its own.
  local function on(seconds, text, reply, timezone)
    clock.now, conversations, agent.steps[1] = function() return seconds end, conversations + 1, reply
    return (say(agent, text, { conversation = "c" .. conversations, timezone = timezone }))
  end

  -- The last exchanges would hold the answer whatever the search found.
  before_each(function() agent = rig.agent({ session_context_preload = 0 }) end)

  after_each(function()
    clock.now = now
    rig.close_all()
  end)

  for _, case in ipairs({
    { "I live in Berlin", "I moved to Munich", "Where do I live?" },
    { "I work at Acme", "I was hired by Globex", "Can you tell me where I work?" },
    { "I drive a Golf", "I bought a Tesla", "What do I drive?" },
    { "My dentist is Dr Lee", "I switched to Dr Okafor", "Who is my dentist?" },
  }) do
    it("gives a correction after what it corrects, each with its date: " .. case[3], function()
      on(NOON - 90 * DAY, case[1])
      for day = 80, 61, -1 do
        on(NOON - day * DAY, ("The fern needs %d ml of water"):format(day))
      end
      on(NOON - 30 * DAY, case[2])
      local expected = ("2026%%-03%%-19\nuser: %s\n.*2026%%-05%%-18\nuser: %s\n"):format(case[1], case[2])
      local recalled = on(NOON, case[3])
      assert.matches(expected, recalled)
      assert.not_matches("fern", recalled)
    end)
  end

  for question, days in pairs({
    ["What did we settle on yesterday?"] = 1,
    ["What did we settle on 20 days ago?"] = 20,
    ["What did we settle on last Friday?"] = 5,
    ["What did we settle on last week?"] = 5,
    ["What did we talk about the day before yesterday?"] = 2,
    ["Was haben wir gestern besprochen?"] = 1,
  }) do
    it("puts the turn of the day that is named first: " .. question, function()
      for _, ago in ipairs({ 40, 20, 5, 2, 1 }) do
        on(NOON - ago * DAY, ("We settle on plan %d"):format(ago))
      end
      local args = { query = question, now = NOON, kinds = { "turn" }, speaker = "user" }
      assert.equal(
        "We settle on plan " .. days,
        agent:request("memory", { op = "recall", args = args }).results[1].text
      )
      assert.matches(("plan %d\n"):format(days), on(NOON, question))
    end)
  end

  it("counts days on the user's clock", function()
    agent = rig.agent({ session_context_preload = 0, memory_recall_max_tokens = 20 })
    on(NOON - DAY - 6 * 3600, "We settle on the oak table, with six chairs of the same wood")
    on(NOON - 10 * 3600, "We settle on the elm table, with six chairs of the same wood")
    assert.matches("oak", on(NOON, "What did we settle on yesterday?", nil, "UTC"))
    assert.matches(
      "2026%-06%-16\nuser: We settle on the elm",
      on(NOON, "What did we settle on yesterday?", nil, "America/Lima")
    )
  end)

  it("takes I for the user and you for the model", function()
    on(NOON - DAY, "My favourite novel is Emma")
    on(NOON - DAY, "Go on", "My favourite novel is Kim")
    local function best(question)
      return agent:request("memory", { op = "recall", args = { query = question } }).results[1].text:match("%a+$")
    end
    assert.equal("Emma", best("What is my favourite novel?"))
    assert.equal("Kim", best("What is your favourite novel?"))
    assert.equal("Emma", best("Do you remember my favourite novel?"))
    assert.equal("Kim", best("Tell me your favourite novel"))
  end)

  it("adds nothing to small talk, or to a remark that shares a word", function()
    on(NOON - DAY, "Hi! Thanks, that was a great day. My greyhound Bolt loved the beach.", "Glad to hear it!")
    for _, remark in ipairs({
      "hi",
      "Thanks, great!",
      "How are you today?",
      "Long day at the office, and the train was late.",
    }) do
      assert.equal("", on(NOON, remark), remark)
    end
    assert.matches("loved the beach", on(NOON, "Bolt, my greyhound, is limping. Bolt loved that beach."))
  end)

  it("answers a question that comes after remarks, and a short request about the user's own", function()
    on(NOON - DAY, "We booked the Hotel Adler for the wedding")
    on(NOON - DAY, "My sister Mira cannot eat gluten")
    assert.matches("Adler", on(NOON, "Long week here, and the printer broke twice. Anyway! Which hotel did I pick?"))
    assert.matches("gluten", on(NOON, "Suggest a cake for my sister Mira"))
    assert.equal("", on(NOON, "Rain all day, and the hotel next door is noisy. How about you?"))
  end)

  it("gives nothing twice in one conversation, until it changes", function()
    agent = rig.agent({ session_context_preload = 0, memory_profile_max_tokens = 0 })
    local function store(code)
      assert(agent:call("memory_remember", { label = "locker", facts = { { attribute = "code", value = code } } }))
    end
    store("plum-41")
    on(NOON, "The locker is by the pool")
    assert.matches("plum%-41.*by the pool", (say(agent, "Where is the locker?")))
    assert.equal("", (say(agent, "Which locker?")))
    store("pear-7")
    assert.matches("pear%-7", (say(agent, "And the code of the locker?")))
  end)

  it("finds other languages by their stems, and never by their function words", function()
    on(NOON - DAY, "Моя собака боится грозы")
    on(NOON - DAY, "Der Geburtstag von meiner Mutter ist im März, und die Feier ist bei uns")
    on(NOON - DAY, "我的猫喜欢吃鱼")
    assert.matches("боится", on(NOON, "Что ты знаешь про мою собаку?"))
    assert.matches("吃鱼", on(NOON, "我的猫叫什么？"))
    assert.equal("", on(NOON, "Was ist die Hauptstadt von Peru?"))
    assert.equal("", on(NOON, "我的车在哪？"))
    assert.matches("Geburtstag", on(NOON, "Wann ist der Geburtstag von meiner Mutter?"))
  end)

  it("stems the language that MEMORY_LANGUAGE names, in what was stored before too", function()
    local settings = rig.on_disk({ session_context_preload = 0 })
    agent = rig.agent(settings)
    on(NOON, "Ich sammle alte Bücher")
    assert.equal("", on(NOON, "Welches Buch?"))
    rig.close_all()
    settings.memory_language = "german"
    agent = rig.agent(settings)
    on(NOON, "Hallo")
    assert.matches("alte Bücher", on(NOON, "Von welchem Buch?"))
  end)
end)
