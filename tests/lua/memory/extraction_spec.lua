local hippo = require("hippodb_agent")
local rig = require("support.memory")
local task = require("hippodb_agent.core.task")
local testing = require("hippodb_agent.testing")
local wait_until = require("support.processes").wait_until

local function fact(attribute, value, label)
  return { label = label or "user", attribute = attribute, value = value, multi = false }
end

describe("MEMORY_EXTRACT_MODEL", function()
  local asked, answer

  local function open(settings)
    asked, settings = {}, settings or {}
    settings.memory_extract_model = "small"
    local function model(ask)
      if ask.model ~= "small" then return "Noted. You may like Lisbon. Where do you work?" end
      asked[#asked + 1] = ask.messages[1].text
      local facts = type(answer) == "function" and answer() or answer
      return { text = hippo.json.encode({ facts = facts }), usage = { input = 100, output = 20 }, cost = 0.25 }
    end
    return rig.own(testing.open(hippo.agent({ name = "desk" }), { model = model, settings = settings }))
  end

  local function facts_of(agent, label)
    local card = agent:request("memory", { op = "inspect", args = { label = label or "user" } })
    return card and card.facts or {}
  end

  local function extract(agent) return assert(agent:request("memory_extraction", { now = true })) end

  after_each(rig.close_all)

  it("stores only what the user said, in one call, and reports its cost", function()
    local agent = open()
    answer = { fact("city", "Graz"), fact("employer", "Acme"), fact("likes", "Lisbon"), fact("x", "Graz", "_seed") }
    agent:chat("I live in Graz")
    agent:chat("At Acme")
    local totals = extract(agent)
    assert.same({ city = "Graz", employer = "Acme" }, facts_of(agent))
    assert.same({ 1, 2, 100, 0.25 }, { totals.calls, totals.facts, totals.usage.input, totals.cost })
    assert.matches('user: "I live in Graz"\nassistant: "Where do you work%?"\nuser: "At Acme"', asked[1])
    assert.not_matches("Lisbon", asked[1])
    assert.matches("city: Graz", rig.text_of(select(2, rig.say(agent, "Hello", { conversation = "next" }))))
  end)

  it("counts against the user's daily allowance, also when its reply is of no use", function()
    local agent = open({ user_daily_tokens = 110 })
    answer = "none"
    assert.equal("completed", agent:chat("I live in Graz").status)
    extract(agent)
    assert.equal("quota", agent:chat("Hello").error.code)
  end)

  it("reads each turn once, and offers the attributes that exist without their values", function()
    local agent = open()
    answer = { fact("city", "Graz") }
    agent:chat("I live in Graz")
    extract(agent)
    answer = { fact("city", "Linz") }
    agent:chat("I moved to Linz")
    extract(agent)
    assert.matches("user: city\n", asked[2])
    assert.not_matches("Graz", asked[2])
    assert.same({ { city = "Linz" }, 2 }, { facts_of(agent), extract(agent).calls })
  end)

  it("sends masked text, and stores the user's own value but no card", function()
    local agent = open()
    answer = { fact("email", "<EMAIL_1>"), fact("card", "<CARD_1>") }
    agent:chat("I am pat@example.com, with the card 4111 1111 1111 1111")
    extract(agent)
    assert.not_matches("pat@", asked[1])
    assert.same({ email = "pat@example.com" }, facts_of(agent))
  end)

  it("runs when the conversation rests, is left, or the agent closes", function()
    answer = { fact("city", "Graz") }
    local resting = open({ memory_extract_after_ms = 1 })
    resting:chat("I live in Graz")
    wait_until(function() return facts_of(resting).city end)

    local settings = rig.on_disk()
    local agent = open(settings)
    agent:chat("I live in Graz")
    answer = { fact("city", "Graz"), fact("pet", "newt") }
    agent:chat("I keep a newt", { conversation = "other" })
    wait_until(function() return facts_of(agent).city end)
    agent:close()
    assert.same({ city = "Graz", pet = "newt" }, facts_of(open(settings)))
  end)

  it("runs when the conversation is compacted, after which the profile has its facts", function()
    local agent = open({ history_max_tokens = 2000 })
    answer = { fact("city", "Graz") }
    agent:chat("I live in Graz")
    local is_compacted
    local function note(event) is_compacted = is_compacted or event.type == "history_compacted" end
    for turn = 1, 30 do
      if not is_compacted then agent:chat(("Line %d of my poem. "):format(turn):rep(30), { on_event = note }) end
    end
    assert.is_true(is_compacted)
    wait_until(function() return facts_of(agent).city end)
    assert.matches("<profile>.*city: Graz", rig.text_of(select(2, rig.say(agent, "Go on"))))
  end)

  it("ties each fact to its turn, which a rewind takes back", function()
    local agent = open()
    answer = { fact("city", "Graz"), fact("pet", "newt") }
    local first = agent:chat("I live in Graz")
    agent:chat("I keep a newt")
    extract(agent)
    assert(agent:rewind("default", { turn = first.turn_id }))
    assert.same({ city = "Graz" }, facts_of(agent))
  end)

  it("neither sends nor stores what is erased meanwhile", function()
    local agent, go_on = open(), task.signal()
    agent:chat("I live in Graz")
    assert(agent:erase({ text = "Graz" }))
    assert.equal(0, extract(agent).calls)

    answer = function()
      go_on:wait()
      return { fact("pet", "newt") }
    end
    agent:chat("I keep a newt")
    local extracting = hippo.spawn(extract, agent)
    wait_until(function() return asked[1] end)
    assert(agent:erase({ all = true }))
    go_on:notify()
    assert.same({ 0, {} }, { extracting:wait().facts, facts_of(agent) })
  end)
end)
