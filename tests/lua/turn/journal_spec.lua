local agents = require("support.agents")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

-- Runs a turn that prints each event and effect as it happens, and hangs in the tool that arg[2] names.
local VICTIM = [[
  local function say(line) print(line) io.stdout:flush() end
  local tools = {}
  for i, name in ipairs({ "invoice_create", "stock_get", "mail_send" }) do
    tools[i] = hippo.tool({ name = name, effect = name == "stock_get" and "read" or "write", run = function()
      say("ran " .. name)
      if name == arg[2] then hippo.sleep(60000) end
      return name .. " done"
    end })
  end
  local calls = { { call = "invoice_create" }, { call = "stock_get" }, { call = "mail_send" } }
  local agent = require("hippodb_agent.testing").open({ name = "test", tools = tools },
    { data_dir = arg[1], model = { { calls = calls }, "Sent" } })
  local function on_event(event) say(event.type .. " " .. (event.tool or "")) end
  agent:chat("Bill and mail", { request_id = "r1", on_event = on_event })
  hippo.sleep(60000)]]

-- Returns the set of lines that the victim printed.
local function kill_after(dir, hang_in, should_kill)
  local script = folders.with({ ["victim.lua"] = VICTIM }) .. "/victim.lua"
  local victim <close> = assert(hippo.exec({ os.getenv("HIPPO"), "lua", script, dir, hang_in }, { stream = true }))
  local said, count = {}, 0
  for line in function() return victim:read_line(20000) end do
    said[line], count = true, count + 1
    if should_kill(line, count) then victim:kill("KILL") end
  end
  return said
end

local function reopen(dir, ran, script)
  local tools =
    { agents.recorder("invoice_create", ran), agents.recorder("stock_get", ran), agents.recorder("mail_send", ran) }
  return agents.open({ tools = tools }, script, { data_dir = dir })
end

describe("the journal", function()
  it("keeps finished calls through a kill, and does not run the one in flight again", function()
    local dir, ran = folders.with({}), {}
    kill_after(dir, "mail_send", function(line) return line == "ran mail_send" end)
    local agent <close> = reopen(dir, ran, { "Ok" })
    agent:chat("Did it go?")
    local messages = agent.asks[1].messages
    assert.same({ "invoice_create done", "stock_get done" }, { messages[3].text, messages[4].text })
    assert.matches("Outcome unknown", messages[5].text)
    assert.same({}, ran)
  end)

  it("loses nothing that it reported, wherever the kill lands", function()
    for lines = 1, 16 do
      local dir = folders.with({})
      local said = kill_after(dir, "none", function(_, count) return count == lines end)
      local agent <close> = reopen(dir, {}, { "Ok" })
      agent:chat("And?")
      local stored = {}
      for _, message in ipairs(agent.asks[1].messages) do
        stored[message.name or message.text] = message.text
      end
      for _, name in ipairs({ "invoice_create", "stock_get", "mail_send" }) do
        if said["tool_result " .. name] then assert.equal(name .. " done", stored[name]) end
        if said["ran " .. name] and name ~= "stock_get" then assert.not_matches("did not run", stored[name]) end
      end
      if said["turn_end "] then assert.equal("Sent", stored.Sent) end
    end
  end)

  it("carries a killed turn on when its request is repeated", function()
    local dir, ran = folders.with({}), {}
    kill_after(dir, "invoice_create", function(line) return line == "ran invoice_create" end)
    local agent <close> = reopen(dir, ran, { "Finished" })
    local turn = agent:chat("Bill and mail", { request_id = "r1" })
    assert.same({ "Finished", 1 }, { turn.text, turn.turn_id })
    assert.same({ "stock_get", "mail_send" }, { table.unpack(ran) })
  end)

  it("answers a repeated request from storage, also beyond the history window", function()
    local ran = {}
    local agent <close> = reopen(
      folders.with({}),
      ran,
      function(_, n) return n == 1 and { call = "mail_send" } or "Reply " .. n end
    )
    agent:chat("Mail", { request_id = "r1" })
    for _ = 1, 8 do
      agent:chat("More")
    end
    local turn = agent:chat("Mail", { request_id = "r1" })
    assert.same({ "completed", "Reply 2", 1, true }, { turn.status, turn.text, turn.turn_id, turn.repeated })
    assert.same({ 1, 10 }, { #ran, #agent.asks })
  end)

  it("sends the same earlier messages from a fresh process", function()
    local dir, sent = folders.with({}), {}
    for run = 1, 2 do
      local agent <close> =
        reopen(dir, {}, run == 1 and { { call = "stock_get", args = '{"b":1, "a":2}' }, "One", "Two" } or { "Three" })
      if run == 1 then agent:chat("First") end
      agent:chat("Next")
      sent[run] = hippo.json.encode({ table.unpack(agent.asks[#agent.asks].messages, 1, 5) })
    end
    assert.equal(sent[1], sent[2])
  end)

  it("fences off a second writer before its tool runs", function()
    local dir, ran = folders.with({}), {}
    local other <close> = reopen(dir, {}, { "From the other" })
    local agent <close> = reopen(dir, ran, {
      function()
        other:chat("Meanwhile")
        return { call = "mail_send" }
      end,
      "Ok",
    })
    assert.equal("conflict", agent:chat("Mail").error.code)
    assert.same({}, ran)
    agent:chat("Again")
    assert.equal("From the other", agent.asks[2].messages[2].text)
  end)

  it("runs no write when it cannot be written", function()
    local ran = {}
    local agent <close> = reopen(folders.with({ journal = "a file in the way" }), ran, { { call = "mail_send" } })
    local turn = agent:chat("Mail")
    assert.same({ "failed", "io" }, { turn.status, turn.error.code })
    assert.matches("/journal", turn.error.message)
    assert.same({}, ran)
  end)

  it("erases a text or a user from its files, and nothing else", function()
    local dir = folders.with({})
    local agent <close> = reopen(dir, {}, function() return "Ok" end)
    local function on_disk(word) return hippo.exec({ "grep", "-rqi", word, dir }).ok end
    agent:chat("My code is\nPlum-41.", { user = "a" })
    agent:chat("I also like plum-412 and quince", { user = "a" })
    agent:chat("Damson for me", { user = "b" })
    assert(agent:erase({ user = "a", text = "plum-41" }))
    assert.is_false(on_disk("My code"))
    assert.same({ "I also like plum-412 and quince", "Ok" }, agents.pluck(agent:history({ user = "a" }), "text"))
    assert(agent:erase({ user = "a", all = true }))
    assert.same({ false, true }, { on_disk("quince"), on_disk("Damson") })
    agent:chat("Hello", { user = "a" })
    assert.equal(1, #agent.asks[#agent.asks].messages)
  end)

  it("opens a file of the first format whole", function()
    local ran = {}
    local dir = folders.with({ ["journal/test.db"] = assert(files.read("tests/fixtures/journal-1.db")) })
    local agent <close> = reopen(dir, ran, { "Mailed" })
    local where = { user = "u7", conversation = "c1" }
    assert.same(
      { "Grüße", "", "stock_get done", "In stock", "Mail it", "" },
      agents.pluck(agent:history(where), "text")
    )
    assert.equal("In stock", agent:chat("Grüße", agents.merge(where, { request_id = "r1" })).text)
    assert.equal("Mailed", agent:decide(agent:approvals()[1].id, { approve = true }).text)
    assert.same({ copies = 2 }, ran.mail_send)
  end)

  it("refuses a newer format, and leaves it untouched", function()
    local bytes = assert(files.read("tests/fixtures/journal-1.db"))
    bytes = bytes:sub(1, 60) .. string.pack(">I4", 99) .. bytes:sub(65) -- SQLite's user_version
    local dir = folders.with({ ["journal/test.db"] = bytes })
    local agent <close> = reopen(dir, {}, { "Ok" })
    assert.matches("format 99, from a newer release", agent:chat("Hi").error.message)
    assert.is_true(bytes == files.read(dir .. "/journal/test.db"))
  end)
end)
