local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local SCRIPT = { { text = "First the zebra.", call = "pay" }, "Then the okapi." }

describe("a reply under a turn_end hook", function()
  local function run(verdict)
    local folder, streamed, streamed_early = folders.with(), {}, nil
    local function judge()
      streamed_early = #streamed
      return verdict
    end
    local role =
      { tools = { (safety.tool("pay", 1)) }, hooks = { hippo.hook({ name = "judge", on = "turn_end", run = judge }) } }
    local agent <close> = safety.open(role, { data_dir = folder })
    local function on_event(event) streamed[#streamed + 1] = event.delta end
    local played = pcall(agent.play, agent, { table.unpack(SCRIPT) }, { on_event = on_event })
    assert.equal(not (verdict and verdict.reject), played)
    assert.equal(0, streamed_early)
    agent:close()
    return table.concat(streamed), folder
  end

  it("is neither streamed nor stored if the hook withholds or replaces it", function()
    for expected, verdict in pairs({ [""] = { reject = "No." }, Sorry = { text = "Sorry" } }) do
      local streamed, folder = run(verdict)
      assert.equal(expected, streamed)
      local stored = safety.stored(folder)
      assert.is_nil(stored:find("zebra") or stored:find("okapi"))
    end
  end)

  for kind, verdict in pairs({ withheld = '{ reject = "No." }', replaced = '{ text = "Sorry" }' }) do
    it(("is not stored or sent again if it is a specialist's, and is %s"):format(kind), function()
      local folder = folders.with({
        ["agent.lua"] = ([[return hippo.agent({ name = "boss",
          tools = { hippo.handoff({ name = "ask", description = "A", path = "helper" }) },
          hooks = { hippo.hook({ name = "judge", on = "turn_end", run = function(turn)
            return turn.text:find("zebra") and %s or nil end }) } })]]):format(verdict),
        ["helper/agent.lua"] = 'return hippo.agent({ name = "helper" })',
      })
      local data, steps = folders.with(), { { call = "ask" }, "The okapi.", "The zebra." }
      steps[4], steps[5] = { call = "hand_back", args = { summary = "Over" } }, "Bye"
      local agent <close> = require("hippodb_agent.testing").open(folder, { model = steps, data_dir = data })
      assert.equal("The okapi.", agent:chat("One").text)
      assert.not_matches("zebra", hippo.json.encode(agent:chat("Two").calls))
      assert.equal("Bye", agent:chat("Three").text)
      local function sent(at) return hippo.json.encode(agent.asks[at].messages) end
      assert.matches("okapi", sent(4))
      assert.matches("okapi", sent(5))
      assert.not_matches("zebra", sent(5) .. sent(4))
      assert.equal(kind == "replaced", sent(4):find("Two.*Sorry.*Three") ~= nil)
      agent:close()
      assert.is_nil(safety.stored(data):find("zebra"))
    end)
  end

  it("is streamed and stored whole once the hook has passed it", function()
    local streamed, folder = run(nil)
    assert.equal("First the zebra.\n\nThen the okapi.", streamed)
    local agent <close> = safety.open({ tools = { (safety.tool("pay", 1)) } }, { data_dir = folder })
    agent:play({})
    local messages = agent.asks[1].messages
    assert.same(
      { "First the zebra.", "pay", "Then the okapi." },
      { messages[2].text, messages[2].calls[1].name, messages[4].text }
    )
  end)
end)

describe("placeholders", function()
  it("are explained once, when the first appears, and no earlier message changes", function()
    local agent <close> = safety.open({ tools = { (safety.tool("find", { email = "pat@example.com" })) } })
    local function notes(ask) return select(2, hippo.json.encode(ask.messages):gsub("is a placeholder", "")) end
    agent:play({})
    agent:try("find")
    agent:play({}, nil, "I am me@example.com")
    assert.same(
      { 0, 0, 1, 1 },
      { notes(agent.asks[1]), notes(agent.asks[2]), notes(agent.asks[3]), notes(agent.asks[4]) }
    )
    assert.same(agent.asks[3].messages, table.move(agent.asks[4].messages, 1, #agent.asks[3].messages, 1, {}))
  end)
end)
