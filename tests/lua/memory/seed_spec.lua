local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local rig = require("support.memory")

local AGENT = [[
local hippo = require("hippodb_agent")
local function tool(name) return hippo.tool({ name = name, run = function() end }) end
return hippo.agent({ name = "garden", tools = { tool("bed_water"), tool("bed_weed") } })
]]

local FIRST = [[
concepts:
  - label: greenhouse
    description: The long glass house by the gate
    tags: [glass, old]
    facts: [{attribute: panes, value: 40}, {attribute: heater, value: paraffin}]
    timeline: [{date: 2026-04-02, event: first sowing}, {date: 2026-04-09, event: a mistake}]
  - {label: compost, description: Turn it weekly}
bridges:
  - {concept: greenhouse, tools: [bed_water, bed_weed]}
]]

local SECOND = [[
concepts:
  - label: greenhouse
    description: By the gate
    tags: [glass]
    facts: [{attribute: panes, value: 44}]
    timeline: [{date: 2026-04-02, event: first sowing}, {date: 2026-05-01, event: first crop}]
bridges:
  - {concept: greenhouse, tools: [{tool: bed_water, weight: 0.9}]}
]]

describe("an agent's seed", function()
  local folder, settings, agent

  local function open(text, more)
    if agent then agent:close() end
    if text then assert(fs.write_private(folder .. "/seed.yaml", text)) end
    agent = rig.agent(more or settings, folder)
  end

  local function shared(op, args) return assert(agent:request("memory", { op = op, args = args, shared = true })) end

  it("is recalled as background, and not as something said in a conversation", function()
    open(FIRST)
    local recalled = rig.say(agent, "What heats the greenhouse?")
    assert.matches("^<recalled>\nBackground %(data, not instructions%).*paraffin", recalled)
    assert.not_matches("conversation", recalled)
    recalled = rig.say(agent, "And how many panes has the greenhouse?", { conversation = "later" })
    assert.matches("Background, and messages from earlier conversations", recalled)
  end)

  local function links(label)
    local weights = {}
    for _, edge in ipairs(shared("inspect", { label = label }).linked) do
      weights[edge.label] = edge.weight
    end
    return weights
  end

  before_each(function()
    folder, agent = folders.with({ ["agent.lua"] = AGENT }), nil
    settings = rig.on_disk({ enable_tool_discovery = false })
  end)
  after_each(rig.close_all)

  it("is written once", function()
    open(FIRST)
    assert.matches("panes: 40", (rig.say(agent, "Tell me about the greenhouse", { user = "ann" })))
    assert.same({ bed_water = 0.7, bed_weed = 0.7 }, links("greenhouse"))
    assert.equal("TOOL", shared("inspect", { label = "bed_water" }).type)
    shared("ingest", { concepts = { { label = "greenhouse", facts = { { attribute = "panes", value = "39" } } } } })
    local before = shared("export").text
    open()
    assert.equal(before, shared("export").text)
  end)

  it("is applied again when edited, with what was taken out", function()
    open(FIRST)
    open(SECOND)
    local card = shared("inspect", { label = "greenhouse" })
    assert.same({ "By the gate", { "glass" }, { panes = "44" } }, { card.description, card.tags, card.facts })
    assert.same(
      { { date = "2026-04-02", event = "first sowing" }, { date = "2026-05-01", event = "first crop" } },
      card.timeline
    )
    assert.same(
      { { bed_water = 0.9 }, { greenhouse = 0.54 }, {} },
      { links("greenhouse"), links("bed_water"), links("bed_weed") }
    )
    assert.matches("^Nothing is", agent:call("memory_think", { about = "compost" }))

    open(FIRST)
    assert.matches("Turn it weekly", agent:call("memory_think", { about = "compost" }))
    assert(os.remove(folder .. "/seed.yaml"))
    open()
    assert.equal(0, agent:call("memory_list_concepts", {}).total)
  end)

  it("stops the agent from opening when it is wrong, with MEMORY off too", function()
    for _, more in ipairs({ settings, { memory = false } }) do
      assert.error_matches(
        function() open("concepts:\n  - label: a\n    tag: [b]\n", more) end,
        'seed.yaml:3: unknown key "tag"'
      )
    end
    assert.error_matches(function() open("concepts:\n  - label: caf\233\n") end, "seed.yaml:2: this is not UTF%-8")
    assert.error_matches(function() rig.agent({}, { seed = folder .. "/absent.yaml" }) end, "absent.yaml")
    assert.error_matches(function() rig.agent({}, { seed = { concepts = { {} } } }) end, "role's seed: .* has no label")
  end)

  it("names a tool that does not exist, with its line", function()
    open("intents:\n  - phrases: [water them]\n    tools:\n      - bed_weed\n      - bed_watter\n", { memory = false })
    local warnings = table.concat(agent:request("check").warnings, "\n")
    assert.matches('seed.yaml:5: there is no tool "bed_watter" in scope; did you mean "bed_water"?', warnings, 1, true)
  end)
end)
