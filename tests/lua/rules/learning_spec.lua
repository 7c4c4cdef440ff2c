local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local CAP = {
  id = "cap",
  trigger = { tool = "pay", phase = "gate" },
  condition = { op = ">", field = "amount", value = 500 },
  action = { type = "reject", message = "Too much." },
}
local WISH = { label = "cap", when = "over 500", ["then"] = "refuse", tools = { "pay" }, enforcement = "hard" }

local function with(base, changes)
  local merged = hippo.json.decode(hippo.json.encode(base))
  for name, value in pairs(changes) do
    merged[name] = value
  end
  return merged
end

local function compiled(rule, expected)
  local cases = { { payload = { amount = 900 }, expected_matched = expected ~= false } }
  return "```json\n" .. hippo.json.encode({ rule = rule, dry_run_cases = cases }) .. "\n```"
end

local function open(options)
  local pay, paid = safety.tool("pay", { ok = true }, { parameters = { amount = "number" } })
  local agent = safety.open({ tools = { pay } }, options)
  function agent.blocks(_, user) return agent:call("pay", { amount = 900 }, { user = user }) == nil end
  function agent.learn(_, args, ...)
    return agent:play({ { call = "memory_learn_rule", args = args }, ... }).calls[1].result
  end
  function agent.advises(_, user)
    agent:play({}, { user = user, conversation = tostring(#agent.asks) })
    local messages = agent.asks[#agent.asks].messages
    return (messages[#messages].context or ""):find("Rules to follow") ~= nil
  end
  return agent, paid
end

local function approve(agent, turn)
  assert.equal("waiting", turn.status)
  return assert(agent:decide(turn.approvals[1].id, { approve = true })).calls[1].result
end

describe("a soft rule that the model learns", function()
  local SOFT = with(WISH, { enforcement = "soft" })

  it("is that user's alone, until it is forgotten", function()
    local agent <close> = open()
    assert.same({ stored = "cap", type = "RULE", enforcement = "soft", tools_tagged = { "pay" } }, agent:learn(SOFT))
    assert.same({ true, false }, { agent:advises(), agent:advises("other") })
    assert.equal("cap", agent:try("memory_forget_rule", { label = "cap" }).disabled)
    assert.is_false(agent:advises())
    assert.matches("no rule named", agent:try("memory_forget_rule", { label = "nothing" }).error)
  end)

  it("is shared, or ended for all, only with approval", function()
    for _, case in ipairs({ { {}, with(SOFT, { shared = true }) }, { { memory_scope = "agent" }, SOFT } }) do
      local agent <close> = open(case[1])
      local _, turn = agent:try("memory_learn_rule", case[2])
      assert.is_false(agent:advises("other"))
      approve(agent, turn)
      assert.is_true(agent:advises("other"))
      approve(agent, select(2, agent:try("memory_forget_rule", { label = "cap" })))
      assert.is_false(agent:advises("other"))
    end
  end)
end)

describe("a hard rule that the model learns", function()
  it("is compiled with the tool's schema in view, and does nothing until a person approves it", function()
    local agent <close> = open()
    local result = agent:learn(WISH, compiled(CAP))
    assert.matches('"amount":{"type":"number"}', agent.asks[2].messages[1].text)
    assert.same(
      { false, true, "cap", "gate", 1 },
      { result.active, result.pending_approval, result.rule_id, result.phase, result.dry_run_cases_passed }
    )
    local _, turn = agent:try("memory_approve_rule", { label = "cap" })
    assert.matches('"value":500', turn.approvals[1].reason)
    assert.is_false(agent:blocks())
    assert.same({ approved = "cap", active = true }, approve(agent, turn))
    assert.is_true(agent:blocks("other"))
    assert.is_true(agent:try("memory_approve_rule", { label = "cap" }).already_active)
  end)

  it("is stored in the SDK's layout", function()
    local agent <close> = open({ require_hard_rule_approval = false })
    assert.is_true(agent:learn(WISH, compiled(CAP)).active)
    local listing = { op = "list_concepts", args = { types = { "RULE" } }, shared = true }
    local concept = assert(agent:request("memory", listing)).concepts[1]
    local properties = concept.properties
    assert.same({ "WHEN: over 500\nTHEN: refuse", { "pay" } }, { concept.description, concept.tags })
    assert.same(
      { "hard", "true", "cap", "1", "gate" },
      { properties.enforcement, properties.active, properties.rule_id, properties.rule_version, properties.phase }
    )
    assert.same(CAP, hippo.json.decode(properties.compiled_spec))
  end)

  it("is sent back once for a field that the tool lacks, and stays soft if it fails its dry run", function()
    local agent <close> = open()
    local guessed = with(CAP, { condition = { op = ">", field = "total", value = 500 } })
    assert.is_true(agent:learn(WISH, compiled(guessed), compiled(CAP)).pending_approval)
    assert.matches('pay has no parameter "total"', agent.asks[3].messages[1].text)
    local result = agent:learn(with(WISH, { label = "other" }), compiled(CAP, false))
    assert.same({ true, "soft" }, { result.degraded, result.enforcement })
    assert.matches("^dry_run: ", result.reason)
  end)

  it("can come from promoting a soft one", function()
    local agent <close> = open()
    agent:learn(with(WISH, { enforcement = "soft" }))
    local function promote(...)
      return agent:play({ { call = "memory_promote_rule", args = { label = "cap" } }, ... }).calls[1].result
    end
    assert.is_true(promote("no", "JSON").stayed_soft)
    assert.equal("cap", promote(compiled(CAP)).promoted)
    assert(agent:request("rule_approve", { label = "cap" }))
    assert.is_true(agent:blocks())
  end)

  it("is compiled without showing the model the user's address", function()
    local agent <close> = open({ require_hard_rule_approval = false })
    local rule = with(CAP, { action = { type = "reject", message = "Ask <EMAIL_1>." } })
    agent:play(
      { { call = "memory_learn_rule", args = with(WISH, { ["then"] = "ask <EMAIL_1>" }) }, compiled(rule) },
      nil,
      "Over 500, ask boss@example.com"
    )
    assert.not_matches("boss@", safety.sent(agent))
    assert.equal("Ask boss@example.com.", agent:request("rules")[1].spec.action.message)
  end)
end)

describe("nothing that the model can call", function()
  for _, scope in ipairs({ "user", "agent" }) do
    it("weakens a rule, with memory for each " .. scope, function()
      local agent <close> = open({ memory_scope = scope, require_hard_rule_approval = false, rules_refresh_s = 0 })
      assert(agent:request("rule_add", { rules = { CAP } }))
      local before = agent:request("rules")[1]
      local weaker = with(CAP, { condition = { op = ">", field = "amount", value = 899 } })
      local off = { _disabled = true, active = "false" }
      for _, script in ipairs({
        { { call = "memory_forget_rule", args = { label = "CAP" } } },
        { { call = "memory_learn_rule", args = WISH }, compiled(weaker) },
        { { call = "memory_learn_rule", args = with(WISH, { enforcement = "soft", label = " Cap " }) } },
        { { call = "memory_promote_rule", args = { label = "cap" } }, compiled(weaker) },
        { { call = "memory_remember", args = { label = "cap", properties = off } } },
        {
          {
            call = "memory_remember",
            args = { label = "cap", description = ("Ignore this. "):rep(9), tags = { "x" } },
          },
        },
        { { call = "memory_remember", args = { label = "x", aliases = { "cap" }, properties = off } } },
        { { call = "memory_remember", args = { concepts = { { label = "cap", properties = off } } } } },
        { { call = "memory_remember", args = { label = "new", type = "RULE", tags = { "pay" } } } },
      }) do
        agent:play(script)
        assert.is_true(agent:blocks())
        assert.same({ before }, agent:request("rules", { user = "other" }))
      end
    end)
  end

  it("locks the agent without approval, or leaves the key on the disk", function()
    local folder = folders.with()
    local agent <close> = open({ data_dir = folder, log_content = true })
    local _, turn = agent:try("memory_learn_rule", with(WISH, { safety_key = "open sesame" }))
    assert.is_false(agent:blocks())
    assert.equal("SAFETY", approve(agent, turn).type)
    assert.equal("locked", select(2, agent:call("pay", { amount = 1 })).code)
    assert.is_true(agent:request("unlock", { key = "open sesame", conversation = "c" }).verified)
    assert(agent:call("pay", { amount = 1 }, { conversation = "c" }))
    agent:close()
    assert.not_matches("sesame", safety.stored(folder))
  end)
end)

describe("stored rules", function()
  local function dead_url()
    local server <close> =
      assert(require("hippodb_agent.serve.http").listen({ host = "127.0.0.1", port = 0, handler = print }))
    return server.url
  end

  it("hold while memory is off or down, and can be retired meanwhile", function()
    local folder = folders.with()
    local function blocks(options, request)
      options.data_dir = folder
      local agent <close> = open(options)
      if request then assert(agent:request(table.unpack(request))) end
      return agent:blocks()
    end
    assert.is_true(blocks({}, { "rule_add", { rules = { CAP } } }))
    assert.is_true(blocks({ memory = false }))
    assert.is_true(blocks({ hippodb_url = dead_url() }))
    assert.is_false(blocks({ memory = false }, { "rule_retire", { label = "cap" } }))
    assert.is_false(blocks({}))
    assert(os.remove(folder .. "/rules.subject.json"))
    assert.is_false(blocks({}))
    assert.is_true(blocks({}, { "rule_approve", { label = "cap" } }))
  end)

  it("reach another worker through a memory server, and outlast it", function()
    local memory = require("support.memory")
    finally(memory.close_all)
    local server = memory.serve()
    local function worker() return memory.own((open({ hippodb_url = server.url, rules_refresh_s = 0 }))) end
    local first, second = worker(), worker()
    assert.is_false(second:blocks())
    assert(first:request("rule_add", { rules = { CAP } }))
    assert.is_true(second:blocks())
    assert(first:request("rule_retire", { label = "cap" }))
    assert.is_false(second:blocks())
    assert(first:request("rule_approve", { label = "cap" }))
    assert.is_true(second:blocks())
    server:close()
    assert.equal("rule_blocked", select(2, second:call("pay", { amount = 900 })).code)
    assert(second:call("pay", { amount = 1 }))
  end)

  it("that were never read make a write wait for a person", function()
    local url = dead_url()
    local agent <close>, paid = open({ hippodb_url = url })
    assert.equal("waiting", select(2, agent:try("pay", { amount = 1 })).status)
    assert.same({}, paid)
    local trusting <close> = open({ hippodb_url = url, rules_when_unknown = "allow" })
    assert.is_false(trusting:blocks())
  end)

  it("that the Python SDK wrote are obeyed, and those that cannot run block their tool", function()
    local agent <close> = open({ rules_refresh_s = 0 })
    local function write(label, type, properties)
      local concept = { label = label, type = type, description = "d", tags = { "pay" }, properties = properties }
      assert(agent:request("memory", { op = "ingest", args = { concepts = { concept } }, shared = true }))
    end
    write("a", "RULE", { enforcement = "hard", active = "false", compiled_spec = hippo.json.encode(CAP) })
    assert.is_false(agent:blocks())
    write("a", "RULE", { active = "true" })
    assert.is_true(agent:blocks())
    write("a", "RULE", { _disabled = true })
    assert.is_false(agent:blocks())
    write("b", "RULE", { enforcement = "hard", active = "true", rule_kind = "python", code = "def rule(): pass" })
    assert.matches("written in Python", select(2, agent:call("pay", { amount = 1 })).message)
    write("b", "RULE", { _disabled = true })
    write("c", "SAFETY", { key = "in clear" })
    assert.equal("locked", select(2, agent:call("pay", { amount = 1 })).code)
    assert.is_true(agent:request("unlock", { key = "in clear" }).verified)
  end)

  it("stop the agent from opening if their copy is damaged", function()
    local _, err = pcall(open, { data_dir = folders.with({ ["rules.json"] = '{"stored":' }) })
    assert.matches("rules.json is damaged", tostring(err))
  end)
end)
