local agents = require("support.agents")
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local lookup =
  hippo.tool({ name = "lookup", effect = "read", run = function() return { mail = "bob@example.com" } end })
local pay = hippo.tool({ name = "pay", approval = true, run = function() error("the bank refused", 0) end })

local function ids_of(turns)
  return require("hippodb_agent.lib.tables").map(turns, function(turn) return turn.id end)
end

describe("a conversation as a person reads it", function()
  it("has each call with its result, and what the turn cost, masked and retried", function()
    local server <close> = provider.start({
      { status = 429, headers = { ["retry-after"] = "0" } },
      { call = "lookup", args = { id = 7 }, usage = { input = 100, output = 5, cached = 40 } },
      { text = "Write to <EMAIL_1>.", usage = { input = 120, output = 6 } },
    })
    local settings, retries = server:settings("openai/gpt-5-mini", { data_dir = ":memory:" }), {}
    local agent <close> = hippo.open(hippo.agent({ name = "desk", tools = { lookup } }), { settings = settings })
    agent:chat("Whom do I ask?", {
      on_event = function(event) retries[#retries + 1] = event.type == "model_retry" and event.status_code or nil end,
    })
    local read = assert(agent:request("turns"))
    local turn = read.turns[1]
    assert.same({ 429 }, retries)
    assert.same({ "Whom do I ask?", "completed", 1, 220 }, { read.title, turn.status, turn.retries, turn.usage.input })
    assert.same({ EMAIL = 1 }, turn.masks)
    local call = turn.steps[2].calls[1]
    assert.same({ "lookup", "done", { id = 7 } }, { call.name, call.state, call.args })
    assert.matches("<EMAIL_1>", call.result, 1, true)
    assert.equal("Write to b***@example.com.", turn.steps[3].text)
  end)

  it("leaves out the notes that are meant for the model", function()
    local agent <close> = agents.open(
      { tools = { lookup } },
      { { call = "lookup" } },
      { settings = { max_rounds = 1 } }
    )
    agent:chat("Go")
    local turn = assert(agent:request("turns")).turns[1]
    assert.equal("max_rounds", turn.status)
    assert.not_matches("cut short", hippo.json.encode(turn.steps))
  end)

  it("gives the latest turns, or all from one on, under the same title", function()
    local agent <close> = agents.open({}, function() return "Yes" end)
    for number = 1, 35 do
      agent:chat("Message " .. number)
    end
    local latest, all = assert(agent:request("turns")), assert(agent:request("turns", { from = 1 }))
    assert.same({ 6, true, "Message 1" }, { ids_of(latest.turns)[1], latest.has_earlier, latest.title })
    assert.same({ 35, false, "Message 1" }, { #all.turns, all.has_earlier, all.title })
  end)

  it("has what waits, and then who decided it and how the call went", function()
    local agent <close> = agents.open({ tools = { pay } }, { { call = "pay" }, "Sorry" })
    local id = agent:chat("Pay", { user = "ann" }).approvals[1].id
    assert.is_nil(assert(agent:request("turns", { user = "ann" })).waits[1].outcome)
    assert(agent:decide(id, { approve = true, by = "kim" }))
    local wait = assert(agent:request("turns", { user = "ann" })).waits[1]
    assert.same(
      { id, "approved", "kim", true },
      { wait.id, wait.outcome.status, wait.outcome.by, wait.outcome.call.is_error }
    )
    assert.same({ wait }, agent:request("outcomes", { everyone = true, limit = 5 }))
    assert.same({}, agent:request("outcomes", { limit = 5 }))
  end)

  it("is not rewound past a turn that the reader has not seen", function()
    local agent <close> = agents.open({}, { "One", "Two" })
    agent:chat("First")
    agent:chat("Second")
    assert.equal("conflict", select(2, agent:request("rewind", { turn = 0, last_turn = 1 })).code)
    assert.same({ 1, 2 }, ids_of(assert(agent:request("turns")).turns))
    assert(agent:request("rewind", { turn = 1, last_turn = 2 }))
    assert.same({ 1 }, ids_of(assert(agent:request("turns")).turns))
  end)
end)

describe("the list of users", function()
  it("counts each one's conversations, and only counts guests", function()
    local agent <close> = agents.open({}, function() return "Yes" end)
    local guest = require("hippodb_agent.agent.callers").guest("x")
    for number, user in ipairs({ "Ann", "Ann", "bob", guest }) do
      agent:chat("Write to ann@example.com", { user = user, conversation = "c" .. number })
    end
    local all, found = assert(agent:request("users")), assert(agent:request("users", { query = "an" }))
    assert.same({ 2, 1 }, { all.total, all.guests })
    assert.same({ 1, "Ann", 2 }, { found.total, found.users[1].user, found.users[1].conversations })
    assert.same({ all.users[2] }, assert(agent:request("users", { limit = 5, offset = 1 })).users)
    assert(agent:erase({ user = "bob", all = true }))
    assert.equal(1, assert(agent:request("users")).total)
  end)
end)
