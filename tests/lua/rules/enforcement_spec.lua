local hippo = require("hippodb_agent")
local safety = require("support.safety")

local tool = safety.tool
local OVER = { op = ">", field = "amount", value = 500 }
local ALWAYS = { op = "is_null", field = "absent" }

local function hard(id, phase, condition, action, priority)
  return {
    id = id,
    trigger = { tool = "pay", phase = phase },
    condition = condition,
    action = action,
    priority = priority,
  }
end

local function coded(phase, code) return { id = "coded", trigger = { tool = "pay", phase = phase }, code = code } end

local CAP = hard("cap", "gate", OVER, { type = "reject", message = "Too much." })

local function open(rules, result, options, role)
  local pay, paid = tool("pay", result or { ok = true })
  role = role or {}
  role.rules, role.tools = rules, { pay }
  return safety.open(role, options), paid
end

describe("a gate", function()
  it("stops a call, in the SDK's words, for the model and the host alike", function()
    local agent <close>, paid = open({ CAP }, nil, { memory = false })
    for _, amount in ipairs({ 900, "900", "900 USD", { 900 } }) do
      local result = agent:try("pay", { amount = amount })
      assert.same(
        { true, "cap", "reject", "Too much." },
        { result._hard_rule_blocked, result.rule_id, result.action, result.reason }
      )
    end
    assert.equal("rule_blocked", select(2, agent:call("pay", { amount = 900 })).code)
    agent:try("pay", { amount = 500 })
    assert.same({ { amount = 500 } }, paid)
  end)

  it("judges the arguments as rules and hooks have left them", function()
    local double = hard(
      "double",
      "pre",
      ALWAYS,
      { type = "set_field", field = "amount", value = { op = "mul", args = { { field = "amount" }, 2 } } }
    )
    local hook = hippo.hook({
      name = "tip",
      on = "before_tool",
      run = function(call) return call.args.tip and { args = { amount = 400 } } or nil end,
    })
    local agent <close>, paid = open({ CAP, double }, nil, nil, { hooks = { hook } })
    assert.is_true(agent:try("pay", { amount = 300 })._hard_rule_blocked)
    assert.is_true(agent:try("pay", { amount = 1, tip = true })._hard_rule_blocked)
    assert.matches("the rule double failed", agent:try("pay", { amount = "much" }).error)
    agent:try("pay", { amount = "50" })
    assert.same({ { amount = 100 } }, paid)
  end)

  it("can ask a person, whose yes does not outrank a rejection", function()
    local ask = hard(
      "ask",
      "gate",
      { op = ">", field = "amount", value = 200 },
      { type = "require_approval", message = "Large." },
      200
    )
    local agent <close>, paid = open({ CAP, ask })
    assert.is_true(agent:try("pay", { amount = 900 })._hard_rule_blocked)
    local _, turn = agent:try("pay", { amount = 300 })
    assert.same({ "waiting", "Large.", 0 }, { turn.status, turn.approvals[1].reason, #paid })
    assert.equal("completed", agent:decide(turn.approvals[1].id, { approve = true }).status)
    assert.equal(1, #paid)
  end)

  it("is run again when an approved call resumes", function()
    local agent <close>, paid = open({ hard("ask", "gate", ALWAYS, { type = "require_approval", message = "Sure?" }) })
    local _, turn = agent:try("pay", { amount = 900 })
    assert(agent:request("rule_add", { rules = { CAP } }))
    assert.is_true(agent:decide(turn.approvals[1].id, { approve = true }).calls[1].result._hard_rule_blocked)
    assert.same({}, paid)
  end)
end)

describe("a rule on the result", function()
  it("changes every row and adds its note, without touching the tool's own table", function()
    local rows = { { code = "123456" }, { code = "654321" } }
    local agent <close> = open({
      hard("hide", "post", ALWAYS, { type = "mask_field", field = "code", strategy = "keep_last_4" }),
      hard("note", "post", ALWAYS, { type = "annotate", note = "Provisional." }),
    }, rows)
    assert.same(
      { result = { { code = "**3456" }, { code = "**4321" } }, _notes = { "Provisional." } },
      (agent:try("pay"))
    )
    assert.equal("123456", rows[1].code)
  end)

  it("can be a data policy", function()
    local agent <close> = open(
      { { label = "pay", tools = { "pay" }, mask_fields = { badge = "redact" } } },
      { badge = 7 }
    )
    assert.same({ badge = "***" }, (agent:try("pay")))
  end)
end)

describe("a code rule", function()
  it("rejects and transforms", function()
    local agent <close>, paid = open({
      coded(
        "pre",
        [[function rule(args, context)
      if args.amount > 500 then return { action = "reject", reason = context.tool } end
      return { action = "transform", payload = { amount = args.amount + 1 } } end]]
      ),
    })
    assert.equal("pay", agent:try("pay", { amount = 900 }).reason)
    agent:try("pay", { amount = 1 })
    assert.same({ { amount = 2 } }, paid)
  end)

  it("fails closed", function()
    for _, body in ipairs({
      "error('x')",
      "while true do end",
      "return nil",
      "return { action = 'pass' }",
      "io.open('x')",
    }) do
      local agent <close>, paid = open(
        { coded("gate", ("function rule() %s end"):format(body)) },
        nil,
        { sandbox_cpu_ms = 20 }
      )
      assert.matches("the rule coded failed", agent:try("pay", { amount = 1 }).error)
      assert.same({}, paid)
    end
    local agent <close> = open({ coded("post", "function rule() error('x') end") }, { value = "private" })
    assert.matches("withheld", agent:try("pay").error)
    assert.not_matches("private", safety.sent(agent))
  end)
end)

describe("a soft rule", function()
  local POLITE = { label = "receipts", when = "paying", ["then"] = "offer a receipt", tools = { "pay" } }

  it("is shown in every turn that offers its tool, and holds nothing back", function()
    local agent <close>, paid = open({ POLITE })
    for i = 1, 5 do
      agent:try("pay", {}, { user = "u" .. i })
      assert.matches(
        "receipts %(pay%): WHEN: paying THEN: offer a receipt",
        agent.asks[#agent.asks].messages[1].context
      )
    end
    assert.equal(5, #paid)
    agent:play({}, { tool_scopes = { "other" } })
    assert.not_matches("receipt", agent.asks[#agent.asks].messages[1].context or "")
  end)

  it("is repeated after its tool's first result in a turn", function()
    local agent <close> = open({ POLITE })
    agent:play({ { call = "pay" }, { call = "pay", args = { amount = 2 } } })
    local messages = agent.asks[#agent.asks].messages
    assert.matches("Check this result.*offer a receipt", messages[3].notes)
    assert.same({ "tool" }, { messages[5].role, messages[5].notes })
  end)

  it("holds back a round's calls once if the model has not seen it", function()
    local agent, paid
    local function add_rule_then_pay()
      assert(agent:request("rule_add", { rules = { POLITE } }))
      return { calls = { { call = "pay" }, { call = "pay" } } }
    end
    agent, paid = open({})
    local turn = agent:play({ add_rule_then_pay, { call = "pay" } })
    agent:close()
    assert.same({ true, true }, { turn.calls[1].result._recall, turn.calls[2].result._recall })
    assert.equal("receipts", turn.calls[1].result.rules[1].label)
    assert.equal(1, #paid)
  end)

  it("does not hold back a call that was approved", function()
    local agent <close>, paid =
      open({ POLITE, hard("ask", "gate", ALWAYS, { type = "require_approval", message = "?" }) })
    local _, turn = agent:try("pay")
    agent:decide(turn.approvals[1].id, { approve = true })
    assert.equal(1, #paid)
  end)
end)

describe("a key", function()
  local NEEDS_KEY = hard("big", "gate", OVER, { type = "require_key", key_concept = "manager" })
  local KEY = { label = "manager", key = "${MANAGER_KEY}" }
  local function with_key() return { variables = { MANAGER_KEY = "open sesame" }, safety_max_attempts = 2 } end

  it("satisfies require_key in one conversation, and never reaches the model when typed as a command", function()
    local agent <close>, paid = open({ NEEDS_KEY, KEY }, nil, with_key())
    assert.equal("manager", agent:try("pay", { amount = 900 }).key_concept)
    agent:play({}, nil, "/unlock open sesame")
    agent:try("pay", { amount = 901 })
    assert.is_true(agent:try("pay", { amount = 902 }, { conversation = "other" })._hard_rule_blocked)
    assert.same({ { amount = 901 } }, paid)
    assert.not_matches("sesame", safety.sent(agent))
  end)

  it("is taken from ordinary chat before the model or the disk has it", function()
    local folder = require("support.folders").with()
    local options = { variables = { MANAGER_KEY = "4155550132" }, data_dir = folder, log_content = true }
    local agent <close>, paid = open({ NEEDS_KEY, KEY }, nil, options)
    local messages = {
      "4155550132",
      "Call me. The key is 4155550132, so go on.",
      'manager key: "4155550132" go on',
      "please /UNLOCK 4155550132 go on\nand thanks",
      "/unlock\n4155550132",
    }
    for i, message in ipairs(messages) do
      local where = { conversation = "c" .. i }
      agent:try("pay", { amount = 900 }, where)
      agent:play({ { call = "pay", args = { amount = 900 } } }, where, message)
      assert.equal(i, #paid, message)
    end
    local history = { { role = "user", content = "/unlock 4155550132" }, { role = "assistant", content = "Open." } }
    agent:play({}, { conversation = "stateless", history = history })
    local sent = safety.sent(agent)
    agent:close()
    assert.matches("conversation.] so go on.", sent, 1, true)
    assert.not_matches("4155550132", sent .. safety.stored(folder))
  end)

  it("is taken from a message that steers a turn, before it is masked", function()
    local folder = require("support.folders").with()
    local options = { variables = { MANAGER_KEY = "415-555-0132" }, data_dir = folder }
    local agent, paid = open({ NEEDS_KEY, KEY }, nil, options)
    local function steer()
      assert(agent:request("steer", { text = "Hurry" }).steered)
      assert(agent:request("steer", { text = "/unlock 415-555-0132" }).steered)
      return "Wait."
    end
    agent:play({ steer, { call = "pay", args = { amount = 900 } } })
    local sent = safety.sent(agent)
    agent:close()
    assert.equal(1, #paid)
    assert.not_matches("555%-0132", sent .. safety.stored(folder))
  end)

  it("is told by its place and not its value, so that no guess goes uncounted", function()
    local agent <close> = open({ NEEDS_KEY, KEY }, nil, with_key())
    for _, message in ipairs({ "One of abracadabra, open sesame, hunter2?", "The key is to wait.", "ORD-1042" }) do
      agent:play({}, nil, message)
      assert.matches(message, safety.sent(agent), 1, true)
    end
    agent:try("pay", { amount = 900 })
    agent:play({}, nil, "abracadabra")
    agent:play({}, nil, "/unlock x\n/unlock open sesame")
    assert.matches("Too many", agent:request("unlock", { key = "open sesame" }).message)
  end)

  it("is struck out after an `unlock` that lacks its slash", function()
    local options = with_key()
    options.data_dir = require("support.folders").with()
    local agent <close> = open({ NEEDS_KEY, KEY }, nil, options)
    agent:try("pay", { amount = 900 })
    agent:play({}, nil, "Unlock the door, then /unlock")
    assert.matches("Unlock the door", safety.sent(agent), 1, true)
    agent:try("pay", { amount = 900 })
    agent:play({}, nil, "unlock open sesame")
    assert.matches("is accepted", safety.sent(agent), 1, true)
    agent:close()
    assert.not_matches("sesame", safety.sent(agent) .. safety.stored(options.data_dir))
  end)

  it("that only the model noticed is struck out before it is stored", function()
    local options = with_key()
    options.data_dir, options.log_content = require("support.folders").with(), true
    local agent <close> = open({ NEEDS_KEY, KEY }, nil, options)
    local script = { { call = "safety_unlock", args = { key = "open sesame" } } }
    assert.is_true(agent:play(script, { timezone = "UTC" }, "Try open sesame then").calls[1].result.verified)
    assert.matches("Try *** then", hippo.json.encode(agent:history()), 1, true)
    agent:close()
    assert.not_matches("sesame", safety.stored(options.data_dir))
  end)

  it("is not guessed at afresh in new conversations after a restart", function()
    local options = with_key()
    options.data_dir = require("support.folders").with()
    local function unlock(user, conversation, key)
      local agent <close> = open({ NEEDS_KEY, KEY }, nil, options)
      return agent:request("unlock", { user = user, conversation = conversation, key = key })
    end
    unlock("guesser", "c1", "a")
    unlock("guesser", "c2", "b")
    assert.matches("Too many", unlock("guesser", "c3", "open sesame").message)
    assert.is_true(unlock("other", "c1", "open sesame").verified)
  end)

  it("is stood in for by a person when none is set", function()
    local agent <close> = open({ NEEDS_KEY })
    assert.equal("waiting", select(2, agent:try("pay", { amount = 900 })).status)
  end)

  it("fits nothing when its variable is unset", function()
    local agent <close> = open({ NEEDS_KEY, KEY })
    assert.is_false(agent:request("unlock", { key = "${MANAGER_KEY}" }).verified)
    assert.is_true(agent:try("pay", { amount = 900 })._hard_rule_blocked)
  end)

  it("can lock the whole agent, and limits each user's guesses", function()
    local lock = { label = "night", key = "${MANAGER_KEY}", lock = true, description = "Closed at night." }
    local agent <close>, paid = open({ lock }, nil, with_key())
    assert.matches("locked", agent:try("pay").error)
    assert.matches("night: Closed at night.", agent.asks[1].system)
    for i, key in ipairs({ "a", "b", "open sesame" }) do
      assert.is_false(agent:try("safety_unlock", { key = key }, { user = "guesser", conversation = "c" .. i }).verified)
    end
    assert.is_true(agent:try("safety_unlock", { key = "open sesame" }).verified)
    agent:try("pay")
    assert.matches("locked", agent:try("pay", {}, { user = "guesser" }).error)
    assert.equal(1, #paid)
    assert.not_matches("sesame", safety.sent(agent))
  end)
end)
