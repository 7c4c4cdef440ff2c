local erasing = require("support.erasing")
local hippo = require("hippodb_agent")

local remember = erasing.remember

describe("erasing by provenance", function()
  after_each(erasing.close_all)

  it("takes only the turn that wrote a short value, and counts it", function()
    local desk = erasing.open()
    desk:say("work", "Good morning")
    desk:say("work", "The standup is at 9", remember("standup", "time", "9"))
    desk:say("work", "I have 9 tickets")
    desk:say("home", "Boil the eggs for 9 minutes")
    local erased = desk:erase({ concept = "standup", attribute = "time" })
    assert.same({ 1, 1, 2, 0 }, { erased.facts, erased.turns, erased.messages, erased.conversations })
    assert.same({ "Good morning", "I have 9 tickets" }, desk:said("work"))
    assert.same({ "Boil the eggs for 9 minutes" }, desk:said("home"))
    assert.same({}, desk:files_with("standup is at"))
    assert.matches("I have 9 tickets", desk:memory())
  end)

  it("takes the sentence that told a fact in other words, and each turn that said it again", function()
    local desk = erasing.open()
    desk:say("one", "I was born on 12 March 1990", remember("birthday", "date", "1990-03-12"))
    desk:say("two", "Again: the twelfth of March, ninety", remember("birthday", "date", "1990-03-12"))
    desk:say("three", "When was I born?", "On 12 March 1990, you said.")
    assert.equal(2, desk:erase({ concept = "birthday" }).turns)
    for _, text in ipairs({ "12 March 1990", "1990-03-12", "twelfth" }) do
      assert.same({}, desk:files_with(text))
    end
    assert.same({ "When was I born?" }, desk:said("three"))
    assert.same({ "On [erased], you said." }, desk:said("three", "assistant"))
    assert.not_matches("1990", desk:request_for("three", "And when was I born?"))
  end)

  it("does not look for a text in a picture's base64", function()
    local agent <close> = require("hippodb_agent.testing").open({ name = "desk" }, { model = { "A cat." } })
    local picture = { media_type = "image/png", data = "iVBORw0KGgoAAAA+plum4141+AAA" }
    assert.equal("completed", agent:chat("What is this?", { images = { picture } }).status)
    assert.equal(0, agent:erase({ text = "plum4141" }).erased.turns)
    assert.equal(2, #agent:history())
  end)

  it("looks for a given text only in content", function()
    local desk = erasing.open()
    desk:say("one", "Hello", { call = "refund", args = { name = "x" } })
    desk:say({ user = "bob" }, "My assistant is ill")
    desk:say({ user = "bob" }, "Hello")
    assert.equal(1, desk:erase({ shared = true, text = "assistant" }).turns)
    for _, word in ipairs({ "user", "tool", "completed", "<now>", "name", "refund" }) do
      assert.equal(0, desk:erase({ text = word }).turns, word)
    end
    assert.same({ { "Hello" }, { "Hello" } }, { desk:said("one"), desk:said("default", "user", "bob") })
  end)

  it("keeps the conversations that were only shown an address, with their approvals and request ids", function()
    local desk = erasing.open()
    desk:say("mail", "Pat's address is pat@example.com", remember("Pat", "email", "<EMAIL_1>"))
    desk:say({ conversation = "a", request_id = "r" }, "Does Pat like teapots?", "Surely.")
    desk:say("b", "A teapot for Pat, or sue@example.com", { call = "wire" })
    assert.is_true(desk:erase({ concept = "Pat" }).parts >= 2)
    assert.same({}, desk:files_with("pat@example.com"))
    assert.same({ "b", "a" }, desk:listed())
    assert.is_true(desk:say({ conversation = "a", request_id = "r" }, "Does Pat like teapots?").repeated)
    assert.equal("completed", desk.agent:decide(desk.agent:approvals()[1].id, { approve = true }).status)
    local shown = desk.agent:history({ user = "ann", conversation = "b", shown = true })
    assert.equal("A teapot for Pat, or sue@example.com", shown[1].text)
  end)

  it("strikes a value out of the replies and results that repeated it, and nothing around it", function()
    local desk = erasing.open()
    desk:say("one", "I live in Tarragona", remember("user", "city", "Tarragona"))
    local think = { call = "memory_think", args = { about = "user city" } }
    desk:say("two", "Which city do I live in?", think, "You live in TARRAGONA, by the sea.")
    desk:say("two", "Spell it", "Tarragona")
    desk:erase({ concept = "user", attribute = "city" })
    assert.same({ "You live in [erased], by the sea.", "[erased]" }, desk:said("two", "assistant"))
    assert.same({ {}, {} }, { desk:files_with("Tarragona"), desk:files_with("TARRAGONA") })
    assert.matches("Which city do I live in", desk:memory())
  end)

  it("leaves a common word where the user brought it up", function()
    local desk = erasing.open()
    desk:say("one", "My favourite colour is blue", remember("user", "colour", "blue"))
    desk:say("two", "Is blue the colour of the sky?", "Yes, it is blue.")
    desk:erase({ concept = "user", attribute = "colour" })
    assert.same({ "Yes, it is blue." }, desk:said("two", "assistant"))
    assert.matches("Yes, it is blue", desk:memory())
  end)

  it("previews with the counts that it then gives, and changes nothing", function()
    for _, what in ipairs({ { concept = "locker" }, { text = "plum-41" }, { all = true } }) do
      local desk = erasing.open()
      desk:say("one", "My locker code is plum-41", remember("locker", "code", "plum-41"))
      desk:say("two", "What is my locker code?", "It is plum-41.")
      local before = desk:memory()
      what.preview = true
      local expected = desk:erase(what)
      assert.same({ before, { "It is plum-41." } }, { desk:memory(), desk:said("two", "assistant") })
      what.preview = nil
      assert.same(expected, desk:erase(what))
      assert.same({ 1, what.concept and 1 or 2 }, { expected.facts, expected.turns })
    end
  end)

  it("never gives a turn's id to another", function()
    local desk = erasing.open()
    local function send(id, text) return desk:say({ conversation = "c", request_id = id }, text) end
    assert.equal(1, send("A", "I keep a quokka").turn_id)
    desk:erase({ text = "quokka" })
    assert.equal(2, send("B", "Hello").turn_id)
    assert.equal("conflict", send("A", "I keep a quokka").error.code)
    assert.is_true(send("B", "Hello").repeated)
    assert(desk.agent:reset({ user = "ann", conversation = "c" }))
    assert.equal(3, send("C", "Hello").turn_id)
  end)

  it("says which turn a fact came from, also after an export and an import", function()
    local desk = erasing.open()
    desk:say("one", "Hello")
    desk:say("one", "I was born on 12 March 1990", remember("birthday", "date", "1990-03-12"))
    local source = desk.agent:request("memory_facts", { user = "ann", label = "birthday" }).history[1].sources[1]
    assert.same({ "one", "2" }, { source.session, source.origin:match("^%d+") })
    local copy <close> = assert(hippo.memory({}))
    assert(copy:import(desk:memory()))
    assert.same({ source.origin }, copy:erase({ label = "birthday" }).origins)
    assert.not_matches("March", copy:export().text)
  end)

  it("treats a feature's slots as it declared them, and adds its counts", function()
    local folder = require("support.folders").with({
      ["agent.lua"] = 'return hippo.agent({ name = "shop", features = { "notes" } })',
      ["notes.lua"] = [[
        local NAMES = { "plain", "count", "digest", "undeclared" }
        return { name = "notes", setup = function(runtime)
          runtime:slot("count", { holds = "nothing" })
          runtime:slot("digest", { holds = "derived" })
          runtime:on("admit", function(turn)
            turn.conversation:set("plain", turn.conversation:get("plain") or "first")
            turn.conversation:set("count", "quokka")
            turn.conversation:set("digest", "so far")
            turn.conversation:set("undeclared", turn.text:upper():reverse())
          end)
          runtime:on("erase", function(_, erasure) erasure:count("notes", erasure:holds("a Quokka") and 1 or 0) end)
          runtime:method("slots", function() return runtime.journal:load(nil, "default", 0).slots end)
        end }]],
    })
    local agent = require("support.memory").agent(nil, folder)
    agent:chat("Hello")
    agent:chat("I keep a quokka")
    assert.equal(1, agent:erase({ text = "quokka" }).erased.notes)
    local slots = agent:request("slots")
    assert.same({ '"first"', '"quokka"' }, { slots.plain, slots.count, slots.digest, slots.undeclared })
  end)

  it("finds a particular text in any field that a feature adds to a turn", function()
    local desk = erasing.open()
    local journal <close> = require("hippodb_agent.core.journal").open(desk.dir .. "/journal/shop.db")
    local body = '{"role":"user","text":"Hello","origin":"1-0-0","extra":{"kind":"letter","name":"plum-41.pdf"}}'
    assert(journal:append("ann", "c", 0, { entries = { { turn = 1, body = body } } }))
    assert.same({ 0, 1 }, { desk:erase({ text = "letter" }).turns, desk:erase({ text = "plum-41" }).turns })
  end)

  it("reaches the turns that a sub-agent took for a turn that goes, and no others", function()
    local folder = require("support.folders").with({ ["agent.lua"] = 'return hippo.agent({ name = "helper" })' })
    local desk =
      erasing.open(nil, { tools = { hippo.subagent({ name = "helper", description = "Helps", path = folder }) } })
    local function delegate(message) return { call = "helper", args = { message = message } } end
    desk:say("one", "Look into teapots", delegate("Teapots, please"), "Done", "Done")
    desk:say("one", "Born 12 March", delegate("A horoscope for Pisces"), "Done", remember("birthday", "date", "03-12"))
    assert.equal(1, desk:erase({ concept = "birthday" }).subagent_turns)
    assert.same({}, desk:files_with("Pisces"))
    desk:say("one", "More", delegate("More"), function(ask)
      assert.matches("Teapots, please", require("support.memory").text_of(ask))
      return "Done"
    end)
    assert(desk.agent:delete("one", { user = "ann" }))
    assert.same({}, desk:files_with("Teapots, please"))
  end)
end)
