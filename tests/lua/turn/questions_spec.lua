local agents = require("support.agents")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

local CARD = "4111 1111 1111 1111"
local BOOK = { call = "book" }

-- An agent with one tool, `book`, whose backend notes each request in `sent`.
local function open(run, script, options, fields)
  local sent = {}
  local function handler(request)
    table.insert(sent, request.method .. " " .. request.path)
    return { id = #sent, card = request.path == "/cards" and CARD or nil }
  end
  local tool = hippo.tool(agents.merge({ name = "book", run = run }, fields))
  return agents.open({ tools = { tool }, backends = { shop = { handler = handler } } }, script, options), sent
end

local function hold_and_book(_, ctx)
  local hold = ctx.api:post("/holds")
  local seats = ctx.ask("How many seats?", { type = "integer", minimum = 1 })
  ctx.api:post("/holds")
  local is_sure = ctx.ask(("Book %d?"):format(seats), "boolean")
  return { hold = hold.id, seats = seats, booked = is_sure and ctx.api:post("/bookings").id }
end

local function on_disk(dir, text)
  for _, name in ipairs({ "test.db", "test.db-wal" }) do
    if (files.read(dir .. "/journal/" .. name) or ""):find(text, 1, true) then return true end
  end
  return false
end

describe("a tool's question", function()
  it("ends the turn, and the tool goes on from the answer without writing twice", function()
    local agent <close>, sent = open(hold_and_book, { BOOK, "Booked" })
    local seen, on_event = agents.events()
    local turn = agent:chat("Book", { user = "ann", on_event = on_event })
    local question = turn.questions[1]
    assert.same({ "waiting", "How many seats?", "integer" }, { turn.status, question.text, question.schema.type })
    assert.same({ question.id, question.id, 0 }, { seen.question.id, agent:waiting()[1].id, #agent:approvals() })

    assert.matches("still waits", select(2, agent:answer(question.id, 0)).message)
    assert.equal("invalid", select(2, agent:decide(question.id, { approve = true })).code)
    turn = agent:answer(question.id, 2, { by = "ann" })
    assert.equal("Book 2?", turn.questions[1].text)
    assert.equal("not_found", select(2, agent:answer(question.id, 3)).code)
    turn = agent:answer(turn.questions[1].id, true)
    assert.same({ "Booked", 1, { hold = 1, seats = 2, booked = 3 } }, { turn.text, turn.turn_id, turn.calls[1].result })
    assert.same({ "POST /holds", "POST /holds", "POST /bookings" }, sent)
    local outcome = agent:request("outcome", { id = question.id })
    assert.same({ "answered", "ann", 3 }, { outcome.status, outcome.by, outcome.call.result.booked })
  end)

  it("replays steps after a restart, with their bytes and errors, and cannot be caught", function()
    local options, runs = { data_dir = folders.with() }, 0
    local function run(_, ctx)
      local png = ctx.step("draw", function()
        runs = runs + 1
        return { bytes = "\137PNG\0", made = ctx.api:post("/charts").id }
      end)
      local _, err = ctx.step("try", function() return nil, "no ink" end)
      local _, answer = pcall(ctx.ask, "Send it?", "boolean")
      return { #png.bytes, png.made, err, answer }
    end
    do
      local first <close> = open(run, { BOOK }, options)
      assert.equal("waiting", first:chat("Draw").status)
    end
    local agent <close>, sent = open(run, { "Sent" }, options)
    assert.same({ 5, 1, "no ink", false }, agent:answer(agent:waiting()[1].id, false).calls[1].result)
    assert.same({ 1, {} }, { runs, sent })
  end)

  it("does not repeat a write to SQLite", function()
    local dir = folders.with({ ["shop.db"] = "" })
    local function run(_, ctx)
      assert(ctx.api:query("create table if not exists holds(id integer primary key)"))
      local hold = assert(ctx.api:query("insert into holds default values"))
      ctx.ask("Sure?")
      return { hold.last_id, ctx.api:query("select count(*) n from holds")[1].n }
    end
    local backends = { db = { sqlite = dir .. "/shop.db", write = true } }
    local agent <close> = agents.open({ tools = { { name = "book", run = run } }, backends = backends }, { BOOK, "Ok" })
    assert.same({ 1, 1 }, agent:answer(agent:chat("Go").questions[1].id, "yes").calls[1].result)
  end)

  it("fails a tool that would make its earlier write to another address", function()
    local count = 0
    local agent <close>, sent = open(function(_, ctx)
      count = count + 1
      ctx.api:put("/holds/" .. count)
      return ctx.ask("Sure?")
    end, { BOOK, "Sorry" })
    assert.matches("ctx.step", agent:answer(agent:chat("Go").questions[1].id, "yes").calls[1].result.error)
    assert.same({ "PUT /holds/1" }, sent)
  end)

  it("takes the user's next message if that fits, and no later one", function()
    local agent <close>, sent = open(hold_and_book, { BOOK, "At eight.", "Yes what?", BOOK, "Booked" })
    agent:chat("Book")
    local id = agent:chat(" 2 ").questions[1].id
    assert.equal("At eight.", agent:chat("When does it start?").text)
    assert.same({ "Yes what?", id }, { agent:chat("yes").text, agent:waiting()[1].id })
    assert.equal(id, agent:chat("Ask me again").questions[1].id)
    local turn = agent:chat("Yes!")
    assert.same({ "Booked", 3, "answered" }, { turn.text, turn.calls[1].result.booked, turn.decided.status })
    assert.same({ 3, {} }, { #sent, agent:waiting() })
    assert.equal("How many seats?", agent:history()[4].text)
  end)

  it("is not preceded by a second approval", function()
    local agent <close> = open(function(_, ctx) return ctx.ask("Name?") end, { BOOK, "Ok" }, nil, { approval = true })
    local id = agent:chat("Go").approvals[1].id
    local turn = agent:answer(agent:decide(id, { approve = true }).questions[1].id, "Ann")
    assert.same({ "Ann", "Ann" }, { turn.calls[1].result, agent:request("outcome", { id = id }).call.result })
  end)

  it("keeps cards and passwords off the disk, and fails the call if a restart has lost them", function()
    local dir = folders.with()
    local function run(_, ctx)
      local card = ctx.api:post("/cards").card
      local password = ctx.ask("The password for " .. card .. "?", { type = "string", format = "password" })
      ctx.ask("Sure?")
      return #card + #password
    end
    do
      local first <close> = open(run, { BOOK, "Ok", BOOK }, { data_dir = dir })
      local question = first:chat("Go").questions[1]
      assert.equal("The password for ***1111?", question.text)
      local id = first:answer(question.id, "tulip bulb").questions[1].id
      assert.same({ true, false, false }, { on_disk(dir, "Sure?"), on_disk(dir, CARD), on_disk(dir, "tulip") })
      assert.equal(29, first:answer(id, "yes").calls[1].result)
      first:chat("Again")
    end
    local agent <close>, sent = open(run, { "Sorry" }, { data_dir = dir })
    assert.matches("lost in a restart", agent:answer(agent:waiting()[1].id, "x").calls[1].result.error)
    assert.same({}, sent)
  end)

  it("keeps a password that is typed as a message from the model", function()
    local dir = folders.with()
    local function run(_, ctx) return #ctx.ask("Your password?", { type = "string", format = "password" }) end
    local agent <close> = open(run, { BOOK, "Ok" }, { data_dir = dir })
    agent:chat("Go")
    assert.equal(10, agent:chat("tulip bulb").calls[1].result)
    assert.not_matches("tulip", hippo.json.encode(agent.asks[2].messages))
    assert.equal(1, hippo.exec({ "grep", "-rq", "tulip", dir }).code)
  end)

  it("is an error for a caller that cannot wait", function()
    local agent <close> = open(hold_and_book, {})
    assert.equal("input_required", select(2, agent:call("book", {})).code)
  end)

  it("goes when its turn is rewound or erased, and is not in a fork", function()
    local agent <close> = open(hold_and_book, { "Hi", BOOK, "Forked", "Later", BOOK })
    agent:chat("Hello")
    local id = agent:chat("Book").questions[1].id
    assert(agent:fork("default", { to = "copy" }))
    assert.equal("Forked", agent:chat("2", { conversation = "copy" }).text)
    assert.matches("has not been undone", agent:history("copy")[5].text)
    agent:chat("One moment")
    assert(agent:rewind("default", { turn = 2 }))
    assert.same({ id }, agents.pluck(agent:waiting(), "id"))
    assert(agent:rewind("default", { turn = 1 }))
    assert.same({ {}, "not_found" }, { agent:waiting(), select(2, agent:answer(id, 2)).code })
    agent:chat("Book for Zebulon")
    assert(agent:erase({ text = "Zebulon" }))
    assert.same({}, agent:waiting())
  end)
end)
