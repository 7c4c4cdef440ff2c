local hippo = require("hippodb_agent")
local rig = require("support.memory")
local time = require("hippodb_agent.core.time")

local say = rig.say

describe("erasing through an agent", function()
  local agent, settings

  local function tell(user, label, value)
    local args = { label = label, facts = { { attribute = "code", value = value } } }
    args.timeline = { { date = "2026-03-01", event = "code set to " .. value } }
    agent.steps[1] = { call = "memory_remember", args = args }
    say(agent, ("My %s code is %s"):format(label, value), { user = user })
  end

  -- All that can be read of a user, by the host or by the model.
  local function visible(user, as_of)
    local where, parts = { user = user }, {}
    for index, request in ipairs({
      { "memory_graph", {} },
      { "memory_graph", { as_of = as_of } },
      { "memory_search", { query = "locker code" } },
      { "memory_think", { about = "locker", as_of = as_of } },
      { "memory_export", {} },
      { "memory", { op = "timeline" } },
      { "history", {} },
    }) do
      request[2].user = user
      parts[index] = hippo.json.encode((assert(agent:request(request[1], request[2]))))
    end
    parts[#parts + 1] = rig.text_of(select(2, say(agent, "What is my locker code?", where)))
    where.conversation = "fresh " .. #agent.asks
    parts[#parts + 1] = rig.text_of(select(2, say(agent, "Hello", where)))
    return table.concat(parts, "\n")
  end

  after_each(rig.close_all)

  for _, back_end in ipairs({ "embedded", "remote" }) do
    it("removes a fact, then a user, from every read path and file, " .. back_end, function()
      settings = rig.on_disk({ memory_recall_timeout_ms = 60000 })
      if back_end == "remote" then
        settings.hippodb_url = rig.serve({ store = rig.own(assert(hippo.memory({ data = settings.data_dir }))) }).url
      end
      agent = rig.agent(settings)
      tell("ann", "locker", "plum-41")
      tell("ann", "bicycle", "quince-7")
      tell("bob", "locker", "damson-9")
      hippo.sleep(2)
      local before = time.format(nil, 3)
      assert.matches("plum%-41", visible("ann", before))

      assert.equal(1, assert(agent:erase({ user = "ann", concept = "locker", attribute = "code" })).erased.facts)
      local left = visible("ann", before)
      assert.not_matches("plum", left)
      assert.matches("quince%-7", left)
      assert.same({}, rig.files_holding(settings.data_dir, "plum"))

      assert(agent:erase({ user = "ann", all = true }))
      assert.same({}, rig.files_holding(settings.data_dir, "quince"))
      assert.not_matches("bicycle", visible("ann", before))
      assert.matches("code: damson%-9", visible("bob", before))
    end)
  end

  it("reaches the turns that held a short value or a masked one", function()
    settings = rig.on_disk()
    agent = rig.agent(settings)
    tell("ann", "door", "42")
    say(agent, "Write to pat@example.com", { user = "ann", conversation = "mail" })
    assert(agent:erase({ user = "ann", concept = "door", attribute = "code" }))
    assert.not_matches("is 42", visible("ann"))
    assert(agent:erase({ user = "ann", text = "pat@example.com" }))
    assert.same({}, rig.files_holding(settings.data_dir, "pat@example"))
  end)

  it("does not let a turn that was under way log the text again", function()
    settings = rig.on_disk()
    agent = rig.agent(settings)
    agent.steps[1] = function()
      assert(agent:erase({ user = "ann", all = true }))
      return "Noted, plum-41."
    end
    agent:chat("My code is plum-41", { user = "ann" })
    assert.equal("", agent:request("memory_export", { user = "ann" }).text:match("plum") or "")
  end)

  it("reaches every user's turns when the fabric is shared", function()
    settings = rig.on_disk({ memory_scope = "agent" })
    agent = rig.agent(settings)
    tell("ann", "locker", "plum-41")
    assert.matches("plum%-41", (say(agent, "What is the locker code?", { user = "bob" })))
    assert(agent:erase({ user = "ann", concept = "locker" }))
    assert.same({}, rig.files_holding(settings.data_dir, "plum"))
  end)

  for _, back_end in ipairs({ "embedded", "remote" }) do
    it("takes a user's own concepts out of a shared fabric, and nothing of another's, " .. back_end, function()
      settings = rig.on_disk({ memory_scope = "agent", memory_recall_timeout_ms = 60000 })
      if back_end == "remote" then
        settings.hippodb_url = rig.serve({ store = rig.own(assert(hippo.memory({ data = settings.data_dir }))) }).url
      end
      agent = rig.agent(settings, { seed = { concepts = { { label = "gate" } } } })
      tell("ann", "locker", "plum-40")
      tell("ann", "locker", "plum-41")
      tell("ann", "printer", "quince-7")
      tell("ann", "gate", "sloe-3")
      tell("bob", "printer", "damson-9")
      say(agent, "I keep ferrets", { user = "ann" })
      say(agent, "I keep geese in a locker", { user = "bob", conversation = "birds" })
      assert(agent:reset({ user = "bob" })) -- his turn about the printer may have recalled her concepts
      assert(agent:reset({ user = "bob", conversation = "birds" }))

      local reply = assert(agent:erase({ user = "ann", all = true }))
      table.sort(reply.kept)
      assert.same({ 1, { "gate", "printer" } }, { reply.erased.concepts, reply.kept })
      assert.same({}, rig.files_holding(settings.data_dir .. "/memory", "plum"))
      assert.same({}, rig.files_holding(settings.data_dir, "ferrets"))
      local left = agent:request("memory_export", { user = "bob" }).text
      assert.matches("geese in a locker", left)
      assert.matches('"value":"damson%-9"', left)
    end)
  end

  it("finds a user where an earlier MEMORY_SCOPE put them", function()
    for before, after in pairs({ agent = "user", user = "agent" }) do
      settings = rig.on_disk({ memory_scope = before })
      agent = rig.agent(settings)
      tell("ann", "locker", "plum-41")
      rig.close_all()
      settings.memory_scope = after
      assert(rig.agent(settings):erase({ user = "ann", all = true }))
      assert.same({}, rig.files_holding(settings.data_dir, "plum"))
    end
  end)

  it("spares the rules in a shared fabric unless that fabric is named", function()
    local rule = { label = "frost", when = "it freezes", ["then"] = "do not water" }
    agent = rig.agent({ memory_scope = "agent" }, { seed = { rules = { rule } } })
    local function stored() return agent:request("memory_export", { shared = true }).text end
    local label = agent:request("memory", { op = "list_concepts", args = { types = { "RULE" } } }).concepts[1].label
    local before = stored()
    assert.matches("protected type", select(2, agent:erase({ user = "ann", concept = label })).message)
    assert(agent:erase({ user = "ann", text = label }))
    assert(agent:erase({ user = "ann", text = "water" }))
    assert.equal(before, stored())
    assert.equal(1, agent:erase({ shared = true, concept = label }).erased.concepts)
  end)

  it("refuses a request that does not say exactly what to erase", function()
    agent = rig.agent()
    tell(nil, "locker", "plum-41")
    local unclear = {
      {},
      { all = false },
      { text = " " },
      { attribute = "code", all = true },
      { concept = "locker", all = true },
      { concept = "locker", atribute = "code" },
      { all = true, shared = true },
    }
    for _, what in ipairs(unclear) do
      assert.equal("invalid", select(2, agent:erase(what)).code)
    end
    assert.equal("not_found", select(2, agent:erase({ concept = "lock" })).code)
    assert.equal("invalid", select(2, agent:request("memory", { op = "delete_fabric" })).code)
    assert.matches("code: plum%-41", visible(nil))
  end)
end)
