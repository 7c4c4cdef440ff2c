local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local FORMAT_1 = assert(files.read(debug.getinfo(1, "S").source:match("^@(.*)/lua/rules/") .. "/fixtures/rules-1.json"))

local function cap(limit, id)
  local condition = { op = ">", field = "amount", value = limit }
  local action = { type = "reject", message = "Too much." }
  return { id = id or "cap", trigger = { tool = "pay", phase = "gate" }, condition = condition, action = action }
end

local function open(name, options)
  local pay = safety.tool("pay", { ok = true }, { parameters = { amount = "number" } })
  local agent = safety.open({ name = name, tools = { pay } }, options)
  function agent.blocks(_, amount) return agent:call("pay", { amount = amount or 900 }) == nil end
  function agent.propose(_, limit, user, when)
    local wish = { label = "cap", when = when or "a lot", ["then"] = "refuse", tools = { "pay" }, enforcement = "hard" }
    local cases = { { payload = { amount = 9000 }, expected_matched = true } }
    local compiled = hippo.json.encode({ rule = cap(limit), dry_run_cases = cases })
    local turn = agent:play({ { call = "memory_learn_rule", args = wish }, compiled }, { user = user })
    assert.is_true(hippo.json.decode(hippo.json.encode(turn.calls[1].result)).pending_approval)
  end
  return agent
end

describe("two agents in one data folder", function()
  it("each have their own stored rules", function()
    for _, memory in ipairs({ true, false }) do
      local folder = folders.with()
      local a <close> = open("a", { data_dir = folder, memory = memory })
      assert(a:request("rule_add", { rules = { cap(500) } }))
      local b <close> = open("b", { data_dir = folder, memory = memory })
      assert.same({ true, false }, { a:blocks(), b:blocks() })
    end
  end)

  it("both keep a rule of format 1, unless memory shows whose it is", function()
    local folder = folders.with({ ["rules.json"] = FORMAT_1 })
    for _, name in ipairs({ "a", "b" }) do
      local agent <close> = open(name, { data_dir = folder })
      assert.is_true(agent:blocks())
      assert(agent:request("rule_retire", { label = "cap1" }))
    end
    local again <close> = open("a", { data_dir = folder, memory = false })
    assert.is_false(again:blocks())

    folder = folders.with()
    local a <close> = open("a", { data_dir = folder })
    assert(a:request("rule_add", { rules = { cap(501, "cap1") } }))
    assert(fs.write_private(folder .. "/rules.json", FORMAT_1))
    local b <close> = open("b", { data_dir = folder })
    assert.same({ true, false }, { a:blocks(), b:blocks() })
  end)
end)

describe("processes that add rules at once", function()
  it("lose none", function()
    local tree, jobs = { [".env"] = "MEMORY=false", ["agent.lua"] = 'return hippo.agent({ name = "a" })' }, {}
    for i = 1, 8 do
      tree[i .. ".json"] = { label = "rule " .. i, when = "always", ["then"] = "be brief" }
    end
    local folder = folders.with(tree)
    for i = 1, 8 do
      jobs[i] =
        hippo.spawn(hippo.exec, { os.getenv("HIPPO"), "rules", folder, "add", ("%s/%d.json"):format(folder, i) })
    end
    for _, job in ipairs(jobs) do
      assert.is_true(job:wait().ok)
    end
    local agent <close> = hippo.open(folder, { use_environment = false })
    assert.equal(8, #agent:request("rules"))
  end)
end)

describe("a request about a rule", function()
  it("must name a version where a rule and a proposal share a label", function()
    local agent <close> = open("a")
    assert(agent:request("rule_add", { rules = { cap(500) } }))
    assert(agent:request("rule_retire", { label = "cap" }))
    agent:propose(10)
    local retired, proposal = table.unpack(assert(agent:request("rules")))
    local _, err = agent:request("rule_approve", { label = "cap" })
    assert.matches(("%s %%(pending%%), %s %%(retired%%)"):format(proposal.version, retired.version), err.message)
    assert(agent:request("rule_approve", { label = "cap", version = retired.version }))
    assert.same({ true, false }, { agent:blocks(900), agent:blocks(100) })
    assert.equal("conflict", select(2, agent:request("rule_retire", { label = "cap" })).code)
    assert(agent:request("rule_retire", { label = "cap", version = proposal.version }))
    assert(agent:request("rule_retire", { label = "cap" }))
    agent:propose(20)
    assert.equal(
      "conflict",
      select(2, agent:request("rule_approve", { label = "cap", version = proposal.version })).code
    )
    assert.is_false(agent:blocks())
  end)

  it("by the model waits again if the proposal changes before a person approves it", function()
    local agent <close> = open("a")
    agent:propose(500, "ann")
    local _, turn = agent:try("memory_approve_rule", { label = "cap" })
    assert(agent:request("rule_retire", { label = "cap" }))
    agent:propose(10, "bob")
    turn = assert(agent:decide(turn.approvals[1].id, { approve = true }))
    assert.same({ "waiting", false }, { turn.status, agent:blocks() })
    assert(agent:decide(turn.approvals[1].id, { approve = true }))
    assert.is_true(agent:blocks(100))
  end)
end)

describe("erasing", function()
  it("takes a user's proposal, by their name or its words, and nobody else's", function()
    for _, what in ipairs({ { all = true }, { text = "quince" } }) do
      local folder = folders.with()
      local agent <close> = open("a", { data_dir = folder })
      agent:propose(500, "ann", "paying for quince")
      assert(agent:erase({ user = "bob", all = what.all, text = what.text }))
      assert.equal("ann", agent:request("rules")[1].proposed_by)
      assert(agent:erase({ user = "ann", all = what.all, text = what.text }))
      assert.equal(0, #agent:request("rules"))
      assert.no.matches("quince", assert(files.read(folder .. "/rules.a.json")))
    end
  end)

  it("takes a user's own rule from another process at once", function()
    local folder = folders.with()
    local first <close>, second = open("a", { data_dir = folder }), open("a", { data_dir = folder })
    local _ <close> = second
    first:try("memory_learn_rule", { label = "fruit", when = "always", ["then"] = "offer quince" }, { user = "ann" })
    second:play({}, { user = "ann", conversation = "one" })
    assert.matches("offer quince", hippo.json.encode(second.asks[1].messages))
    assert(first:erase({ user = "ann", all = true }))
    second:play({}, { user = "ann", conversation = "two" })
    assert.no.matches("quince", hippo.json.encode(second.asks[2].messages))
  end)
end)

describe("a file that looks like a guard", function()
  it("is named if it is not loaded", function()
    local strays = { "rules/money/cap.yaml", "rules/cap.yaml.txt", "rules/cap.toml", "rules.yaml", "rule/cap.yaml" }
    table.move(
      { "seed.yml", "hooks/money/cap.lua", "hooks/cap.lua.txt", "tools/pay.lua.txt", "seeds/a.yaml" },
      1,
      5,
      6,
      strays
    )
    local tree = { ["agent.lua"] = 'require("hooks.lib.shared") return hippo.agent({ name = "a" })' }
    local innocent = { "rules/README.md", "rules/.keep", "rules/cap.yaml~", "rules/none.yaml", "hooks/lib/shared.lua" }
    table.move({ "hooks/words.json", "tools/lib/later.lua", "seedlings.yaml" }, 1, 3, 6, innocent)
    for _, list in ipairs({ strays, innocent }) do
      for _, path in ipairs(list) do
        tree[path] = ""
      end
    end
    local folder = folders.with(tree)
    local agent <close> = safety.open(folder)
    local named = {}
    for i, warning in ipairs(agent:request("describe").warnings) do
      named[i] = warning:sub(#folder + 2):match("^(%S+) is not loaded")
    end
    table.sort(named)
    table.sort(strays)
    assert.same(strays, named)
  end)
end)
