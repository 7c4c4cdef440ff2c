local hippo = require("hippodb_agent")
local rig = require("support.memory")
local script = require("hippodb_agent.hosts.testing.script")

describe("an agent with an embedder", function()
  local sent, hangs, size

  local function open(settings)
    local model, asks = script.new(function() return "Noted." end)
    function model.embed(texts)
      if hangs then hippo.sleep(600000) end
      local vectors = {}
      for index, text in ipairs(texts) do
        sent[#sent + 1] = text
        local is_dog = text:find("greyhound") or text:find("puppy")
        vectors[index] = table.move({ is_dog and 1 or 0, is_dog and 0 or 1, 0 }, 1, size, 1, {})
      end
      return vectors
    end
    settings.session_context_preload, settings.enable_tool_discovery = 0, false
    settings.memory_recall_timeout_ms = settings.memory_recall_timeout_ms or 60000
    local agent =
      require("hippodb_agent.testing").open(hippo.agent({ name = "shop" }), { model = model, settings = settings })
    agent.asks = asks
    return rig.own(agent)
  end

  before_each(function()
    sent, hangs, size = {}, false, 2
  end)
  after_each(rig.close_all)

  it("recalls by meaning, and sends each text once and masked", function()
    local agent = open({})
    rig.say(agent, "My greyhound is insured under pat@example.com")
    assert.matches("My greyhound", (rig.say(agent, "Any puppy?", { conversation = "other" })))
    table.sort(sent)
    local masked = "My greyhound is insured under <EMAIL_1>"
    assert.same({ "Any puppy?", masked, masked, "Noted." }, sent) -- as a query, then as a stored turn
  end)

  it("recalls by words while the embedder hangs", function()
    local agent = open({ memory_recall_timeout_ms = 30 })
    hangs = true
    rig.say(agent, "My greyhound is called Bolt")
    assert.matches("called Bolt", (rig.say(agent, "My greyhound's name?", { conversation = "other" })))
    assert.matches("words alone", agent:request("describe").warnings[1])
  end)

  it("does not open on vectors of another size", function()
    local folder = rig.on_disk().data_dir
    local agent = open({ data_dir = folder })
    rig.say(agent, "One")
    rig.say(agent, "Two")
    agent:close()
    size = 3
    assert.error_matches(function() open({ data_dir = folder }) end, "reindex")
  end)
end)
