local dates = require("hippodb_agent.features.memory.dates")
local json = require("hippodb_agent.core.json")
local plans = require("hippodb_agent.features.memory.seed.plan")
local seeds = require("hippodb_agent.features.memory.seed")

local WHOLE = [[
concepts:
  - label: greenhouse
    description: The glass house by the gate
    tags: [garden, 2026]
    aliases: [glass house]
    facts:
      - {attribute: panes, value: 010}
      - {attribute: price, value: 1.50}
      - {attribute: heated, value: true}
    timeline: [{date: 2 April 2026, event: first sowing}]
    properties: {_owner: club}
intents:
  - {phrases: [give them a drink], tools: [bed_water]}
bridges:
  - concept: greenhouse
    edge_type: is_a
    tools:
      - bed_water
      - {tool: bed_weed, weight: 0.9, edge_type: RELATED_TO}
workflows:
  - chain: [bed_weed, bed_water]
rules:
  - {label: frost, when: it freezes, then: do not water, tools: [bed_water]}
]]

local function problem(text)
  local seed, err = seeds.parse(text, "seed.yaml")
  assert.is_nil(seed)
  return err.message
end

describe("a seed file", function()
  it("fills in the defaults and keeps scalars as they were typed", function()
    local seed = assert(seeds.parse(WHOLE, "seed.yaml"))
    local concept = seed.concepts[1]
    assert.same({ "DOMAIN", { "garden", "2026" }, 2 }, { concept.type, concept.tags, concept.line })
    assert.same({ "010", "1.50", "true" }, { concept.facts[1].value, concept.facts[2].value, concept.facts[3].value })
    assert.equal("2026-04-02", concept.timeline[1].date)
    assert.same({ tool = "bed_water", weight = 0.7, edge_type = "IS_A", line = 18 }, seed.bridges[1].tools[1])
    assert.equal("RELATED_TO", seed.bridges[1].tools[2].edge_type)
    local workflow = seed.workflows[1]
    assert.same({ "workflow", 0.6, "PRECEDES" }, { workflow.name, workflow.weight, workflow.edge_type })
    assert.equal("do not water", seed.rules[1]["then"])
  end)

  it("is laid out with the edges and weights that other agents expect", function()
    local edges = {}
    for _, edge in ipairs(plans.of(assert(seeds.parse(WHOLE, "seed.yaml"))).edges) do
      edges[#edges + 1] = ("%s>%s %s %s"):format(edge.from, edge.to, edge.edge_type, edge.weight)
    end
    assert.same({
      "frost>bed_water RELATED_TO 0.8",
      "bed_water>frost RELATED_TO 0.6",
      "give them a drink>bed_water RELATED_TO 0.7",
      "bed_water>give them a drink RELATED_TO 0.4",
      "greenhouse>bed_water IS_A 0.7",
      "bed_water>greenhouse IS_A 0.42",
      "greenhouse>bed_weed RELATED_TO 0.9",
      "bed_weed>greenhouse RELATED_TO 0.54",
      "workflow>bed_weed RELATED_TO 0.5",
      "workflow>bed_water RELATED_TO 0.5",
      "bed_weed>bed_water PRECEDES 0.6",
    }, edges)
  end)

  it("reads the same with a BOM, CRLF, blank lines, trailing spaces and document markers", function()
    local function layout(text) return json.encode(plans.of(assert(seeds.parse(text, "seed.yaml")))) end
    local saved = "\239\187\191---\r\n" .. WHOLE:gsub("\n", "  \r\n\r\n") .. "..."
    assert.equal(layout(WHOLE), layout(saved))
  end)

  it("may be empty, or have empty sections", function()
    for _, text in ipairs({ "", "# nothing yet\n", "concepts:\nrules: []\n" }) do
      local seed = assert(seeds.parse(text, "seed.yaml"))
      assert.same({ {}, {}, {} }, { seed.concepts, seed.rules, seed.mentions })
    end
  end)

  local FAULTS = {
    { "concept:\n  - label: a\n", 'seed.yaml:1: unknown key "concept"; did you mean "concepts"?' },
    { "concepts:\n  - label: a\n  - lable: b\n", 'seed.yaml:3: unknown key "lable"; did you mean "label"?' },
    { "concepts:\n  - type: X\n", "seed.yaml:2: an item of concepts has no label" },
    { "concepts:\n  - beehive\n", "seed.yaml:2: an item of concepts must be a mapping" },
    { "concepts:\n  -\n", "seed.yaml:2: an item of concepts is empty" },
    { "concepts:\n  - label: ' '\n", "seed.yaml:2: label is empty" },
    { "concepts:\n  - label: a\n    description: {b: c}\n", "seed.yaml:3: description must be text" },
    { "concepts:\n  - label: a\n  - label: A\n", 'seed.yaml:3: the label "A" is already used on line 2' },
    { "intents:\n  - tools: [t]\n    phrases: hello\n", "seed.yaml:3: phrases must be a list" },
    { "workflows:\n  - chain: [t]\n", "seed.yaml:2: chain needs at least 2 items" },
    { "workflows:\n  - chain: [t, u]\n    weight: 7\n", "seed.yaml:3: weight must be a number from 0 to 1" },
    { "bridges:\n  - {concept: a, tools: [t], edge_type: CONTRADICTS}\n", "seed.yaml:2: edge_type must be one of" },
    { "rules:\n  - {label: a, when: b}\n", "seed.yaml:2: an item of rules has no then" },
    { "- label: a\n", "seed.yaml:1: a seed must be a mapping" },
    { "concepts:\n  - label: a\n   type: b\n", "seed.yaml:3: " },
    {
      "concepts:\n  - label: a\n    timeline:\n      - {date: 04/02/2026, event: e}\n",
      'seed.yaml:4: "04/02/2026" could be',
    },
    {
      "concepts:\n  - label: a\n    facts:\n      - {attribute: k, value: 1}\n      - {attribute: k, value: 2}\n",
      'seed.yaml:5: "k" already has a value on line 4',
    },
  }
  for _, fault in ipairs(FAULTS) do
    it("is refused with " .. fault[2], function() assert.equal(fault[2], problem(fault[1]):sub(1, #fault[2])) end)
  end

  it("has all its problems listed in order, up to a limit", function()
    local message = problem("rules:\n  - {label: a}\nconcepts:\n" .. ("  - {type: b}\n"):rep(30))
    assert.matches("^seed.yaml:2: [^\n]*when\nseed.yaml:2: [^\n]*then\nseed.yaml:4: ", message)
    assert.matches("%.%.%. and 12 more$", message)
  end)

  it("is refused past its size limit", function() assert.matches("at most 16 MiB", problem(("#"):rep(17 << 20))) end)
end)

describe("a date", function()
  it("is read in its common spellings", function()
    local spellings = {
      "2026-04-22",
      "2026/4/22",
      "2026.04.22",
      "2026-04-22T09:00:00+02:00",
      "2026-04-22 9:00",
      "22 April 2026",
      "22nd Apr. 2026",
      "22-Apr-2026",
      "April 22, 2026",
      " apr 22nd 2026 ",
      "22/04/2026",
      "4/22/2026",
    }
    for _, text in ipairs(spellings) do
      assert.equal("2026-04-22", dates.read(text), text)
    end
  end)

  it("is refused when it does not exist, is incomplete, or could be read two ways", function()
    local texts = { "2026-02-29", "2026-13-01", "13/14/2026", "2026-04", "3/4/2026", "soon", "yesterday", "" }
    for _, text in ipairs(texts) do
      assert.is_nil((dates.read(text)), text)
    end
  end)

  it("counts from the speaker's own day", function()
    local first_of_march = 1772323200
    assert.equal("2026-02-28", dates.read("Yesterday", first_of_march))
    assert.equal("2026-02-15", dates.read("2 weeks ago", first_of_march))
    assert.equal("2026-03-01", dates.read("today", first_of_march + 86399))
  end)
end)
