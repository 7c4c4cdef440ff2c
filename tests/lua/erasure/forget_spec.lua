local erasing = require("support.erasing")

local remember = erasing.remember

local function forget(label, attribute, value)
  return { call = "memory_forget", args = { label = label, attribute = attribute, value = value } }
end

describe("memory_forget", function()
  after_each(erasing.close_all)

  it("erases a fact from the conversation that asks, which goes on", function()
    local desk = erasing.open()
    desk:say("c", "I like nougat", remember("user", "likes", "nougat"))
    desk:say("c", "I live at 12 Elm Street", remember("user", "address", "12 Elm Street"))
    local turn =
      desk:say("c", "Forget that I live at 12 Elm Street", forget("user", "address", ""), "12 Elm Street is gone.")
    assert.same({ "completed", 1 }, { turn.status, turn.calls[1].result.erased.facts })
    assert.same({}, desk:files_with("Elm"))
    assert.same({ "I like nougat", "Forget that I live at [erased]" }, desk:said("c"))
    assert.not_matches("Elm", desk:request_for("c", "Where do I live?"))
    assert.matches('"value":"nougat"', desk:memory())
  end)

  it("finds a fact under a longer name, if the value is the same", function()
    local desk = erasing.open()
    desk:say("c", "I like red", remember("user", "colour", "red"), remember("user", "wine", "red"))
    local calls =
      desk:say("c", "Forget it", forget("user", "car", "red"), forget("user", "favourite colour", "red")).calls
    assert.same({ true, 1 }, { calls[1].is_error, calls[2].result.erased.facts })
    assert.matches("wine", desk:memory())
    assert.not_matches("colour", desk:memory())
  end)

  it("keeps what the same turn remembers next, and finishes if that turn then fails", function()
    local desk = erasing.open()
    desk:say("c", "It is 12 Elm Street", remember("user", "address", "12 Elm Street"))
    desk:say("c", "It is plum-41", remember("locker", "code", "plum-41"))
    local function fail() error("no answer") end
    local moved = remember("user", "address", "3 Oak Road")
    assert.equal("failed", desk:say("c", "I moved", forget("user", "address"), moved, forget("locker"), fail).status)
    assert.same({ {}, {} }, { desk:files_with("Elm"), desk:files_with("plum") })
    assert.matches('"value":"3 Oak Road"', desk:memory())
  end)

  it("erases what was only said, by its exact words, if those cannot be there by chance", function()
    local desk = erasing.open()
    desk:say("a", "I like the elm in the park")
    desk:say("a", "I live at 12 Elm Street")
    local calls = desk:say(
      "b",
      "Forget 12 Elm Street",
      forget("user", "tree", "elm"),
      forget("user", "address", "12 Elm Street")
    ).calls
    assert.same({ true, 1 }, { calls[1].is_error, calls[2].result.erased.turns })
    assert.same({ {}, { "Forget [erased]" } }, { desk:files_with("Elm Street"), desk:said("b") })
    assert.same({ "I like the elm in the park" }, desk:said("a"))
  end)

  it("finds a fact about the user whose name is given as the label, or with spaces", function()
    for _, call in ipairs({ forget("home_address"), forget("Home address"), forget("user", "home address") }) do
      local desk = erasing.open()
      desk:say("a", "Hello", remember("user", "home_address", "12 Elm Street"))
      desk:say("b", "Hello again", remember("user", "drink", "rooibos"))
      assert.equal(1, desk:say("c", "Forget my address", call).calls[1].result.erased.facts)
      assert.same({}, desk:files_with("Elm Street"))
      assert.matches("rooibos", desk:memory())
    end
  end)

  it("tells the model what there is when it names nothing", function()
    local desk = erasing.open()
    desk:say("c", "Hello", remember("user", "home_address", "12 Elm Street"))
    local calls = desk:say("c", "Forget my address", forget("address"), forget("user", "address")).calls
    assert.matches('has the label "user"', calls[1].result.error)
    assert.matches("Its attributes are: home_address", calls[2].result.error)
    assert.matches("Elm", desk:memory())
  end)

  it("cannot erase a rule, the seed or another user's part of a shared memory", function()
    local seed =
      { concepts = { { label = "gate" } }, rules = { { label = "frost", when = "cold", ["then"] = "wait" } } }
    local desk = erasing.open({ memory_scope = "agent" }, { seed = seed })
    desk:say({ user = "bob" }, "Mine", remember("printer", "code", "damson-9"))
    desk:say("c", "Mine", remember("locker", "code", "plum-41"))
    local rule = desk.agent:request("memory", { op = "list_concepts", args = { types = { "RULE" } } }).concepts[1].label
    local calls = desk:say("c", "Forget", forget(rule), forget("gate"), forget("printer"), forget("locker")).calls
    assert.same({ true, true, true, false }, require("support.agents").pluck(calls, "is_error"))
    assert.same({}, desk:files_with("plum"))
    assert.matches("damson", desk:memory())
  end)
end)
