local folders = require("support.folders")
local safety = require("support.safety")

local tool, open = safety.tool, safety.open
local PHONE = "4155550107"

describe("a value that was masked once", function()
  it("is masked when a new conversation recalls it without its cue, also after a restart", function()
    local folder = folders.with()
    local first <close> = open({}, { data_dir = folder })
    local remember = {
      call = "memory_remember",
      args = { label = "landlord", facts = { { attribute = "rings", value = "<PHONE_1>" } } },
    }
    local turn = first:play({ remember, "Saved <PHONE_1>." }, { user = "ann" }, "Save this phone: " .. PHONE)
    assert.is_false(turn.calls[1].is_error)
    first:close()
    local agent <close> = open({}, { data_dir = folder })
    turn = agent:play({ "It is <PHONE_1>." }, { user = "ann", conversation = "new" }, "Who is my landlord?")
    assert.matches("<PHONE_1>", safety.sent(agent))
    assert.not_matches(PHONE, safety.sent(agent))
    assert.equal("It is " .. PHONE .. ".", turn.text)
  end)

  it("is masked in the user's other conversations, in any spelling, and in no other user's", function()
    local found = { note = "12 Elm Road, Tr0ub4dor-91, " .. PHONE }
    local agent <close> =
      open({ tools = { (tool("get", { street = "12 Elm Road", password = "Tr0ub4dor-91" })), (tool("find", found)) } })
    agent:play({ { call = "get" } }, { user = "ann" }, "Ring (415) 555-0107")
    local note = agent:try("find", {}, { user = "ann", conversation = "other" }).note
    assert.matches("^<ADDRESS_1>, <SECRET_1>, <PHONE_%d>$", note)
    assert.same(found, (agent:try("find", {}, { user = "bob" })))
    assert(agent:erase({ user = "ann", all = true }))
    assert.same(found, (agent:try("find", {}, { user = "ann" })))
  end)

  it("is masked in another case, unless it is a plain word", function()
    local note, put, saved = "12 ELM ROAD, TR0UB4DOR-91, tr0ub4dor-91, the main road", tool("find_put", "ok")
    local record = { street = "12 Elm Road", password = "Tr0ub4dor-91", passcode = "MAIN" }
    local agent <close> = open({ tools = { (tool("get", record)), (tool("find", note)), put } })
    agent:try("get")
    local seen = agent:try("find")
    assert.matches("^<ADDRESS_2>, <SECRET_%d>, <SECRET_%d>, the main road$", seen)
    agent:try("find_put", { text = seen })
    assert.same({ { text = note } }, saved)
  end)

  it("leaves alone nearly all ids of a password's length and kinds of characters, after a restart", function()
    local folder, ids = folders.with(), {}
    for i = 1, 640 do
      ids[i] = ("ord%06d"):format(i * 37)
    end
    local role = { tools = { (tool("get", { password = "sunshine1" })), (tool("find", table.concat(ids, " "))) } }
    local first <close> = open(role, { data_dir = folder })
    first:try("get")
    first:close()
    local agent <close> = open(role, { data_dir = folder })
    assert.is_true(select(2, agent:try("find"):gsub("ord%d+", "")) >= 620)
  end)

  it("is masked with a prefix added or its punctuation changed, if it is a number", function()
    local note = "ids 14155550107, 001-415-555-0107, x 447700900123, 078051120, but 4155550108"
    for _, conversation in ipairs({ "default", "other" }) do
      local agent <close> = open({ tools = { (tool("find", note)) } })
      agent:play({}, nil, "Save this phone: " .. PHONE .. ", my mobile 07700 900123 and 078-05-1120")
      local seen = agent:try("find", {}, { conversation = conversation })
      assert.matches("^ids <PHONE_%d>, [01-]*<PHONE_%d>, x <PHONE_%d>, <SSN_%d>, but 4155550108$", seen)
    end
  end)

  it("is masked after a restart if it is a card or a password, of which only an outline is stored", function()
    local folder, password, card = folders.with(), "Tr0ub4dor-91", "4111111111111112"
    local note = ("Tried %s. Then %s, 4111 1111 1111 1112 and Ticket-12601"):format(password, card)
    local put, saved = tool("put", "ok")
    local role = { tools = { (tool("get", { password = password, card_number = card })), (tool("find", note)), put } }
    local first <close> = open(role, { data_dir = folder })
    first:try("get")
    assert.matches("and Ticket%-12601$", first:try("find", {}, { conversation = "before" }))
    first:close()
    local agent <close> = open(role, { data_dir = folder })
    local where = { conversation = "after" }
    assert.equal("Tried <VALUE_1>. Then <CARD_1>, <CARD_2> and <VALUE_2>", agent:try("find", {}, where))
    -- A word that only shares the password's outline is not lost to tools or to the user.
    local turn = agent:play({ { call = "put", args = { id = "<VALUE_2>" } }, "See <VALUE_2>" }, where)
    assert.same({ { { id = "Ticket-12601" } }, "See Ticket-12601" }, { saved, turn.text })
    agent:try("get", {}, where)
    assert.matches("may not be passed", agent:try("put", { id = "<VALUE_1>" }, where).error)
    agent:close()
    for _, value in ipairs({ password, card }) do
      assert.is_nil((safety.sent(agent) .. safety.stored(folder)):find(value, 1, true))
    end
  end)

  for _, kind in ipairs({ "subagent", "handoff" }) do
    for _, user in ipairs({ "ann", "anonymous:a" }) do
      it(("is masked on both sides of a %s, for %s"):format(kind, user), function()
        local role = [[return hippo.agent({ name = %q, tools = { { name = "get", run = function() return %s end },
          { name = "find", run = function() return "12 Elm Road, Tr0ub4dor-91, 1990-01-02" end }, %s } })]]
        local helper = ('hippo.%s({ name = "ask", description = "A", path = "helper" })'):format(kind)
        local agent <close> = open(folders.with({
          ["agent.lua"] = role:format("boss", '{ street = "12 Elm Road", password = "Tr0ub4dor-91" }', helper),
          ["helper/agent.lua"] = role:format("helper", '{ dob = "1990-01-02" }', ""),
        }))
        local back = kind == "handoff" and { call = "hand_back", args = { summary = "Over" } } or "Over"
        local ask = { call = "ask", args = { message = kind == "subagent" and "Look" or nil } }
        local get, find = { call = "get" }, { call = "find" }
        local turn = agent:play({ get, ask, get, find, back, find }, { user = user })
        assert.equal("<ADDRESS_1>, <SECRET_1>, <BIRTH_DATE_1>", turn.calls[#turn.calls].result)
        for _, value in ipairs({ "Elm", "Tr0ub4dor", "1990" }) do
          assert.not_matches(value, safety.sent(agent))
        end
      end)
    end
  end

  it("is masked for the embedder, without its cue too", function()
    local hippo, embedded = require("hippodb_agent"), {}
    hippo.add_model({ name = "repeater", complete = function() return "Saved <PHONE_1> for the walrus." end })
    hippo.add_model({
      name = "lengths",
      embed = function(texts)
        local vectors = {}
        for i, text in ipairs(texts) do
          embedded[#embedded + 1], vectors[i] = text, { 1, #text }
        end
        return vectors
      end,
    })
    local settings = { model = "host/repeater", embedding_model = "host/lengths", data_dir = folders.with() }
    local agent <close> = assert(hippo.open({ name = "desk" }, { settings = settings }))
    agent:chat("Save this phone: " .. PHONE)
    agent:chat("Whose is " .. PHONE .. "?", { conversation = "new" })
    require("support.processes").wait_until(function() return table.concat(embedded):find("walrus") end)
    assert.not_matches(PHONE, table.concat(embedded))
  end)

  it("is still the user's own in a reply from an earlier conversation", function()
    local mail, mailed = tool("mail", { ok = true })
    local agent <close> = open({ tools = { mail } }, { session_context_preload = 1 })
    agent:play({ "Noted." }, { user = "ann" }, "I am ann@example.com")
    agent:play({ "You are <EMAIL_1>." }, { user = "ann" }, "Who am I?")
    agent:try("mail", { to = "<EMAIL_1>" }, { user = "ann", conversation = "new" })
    assert.same({ { to = "ann@example.com" } }, mailed)
  end)
end)
