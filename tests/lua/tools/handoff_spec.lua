local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local FOLDER = {
  ["agent.lua"] = [[return hippo.agent({ name = "desk", system_prompt = "You triage.", tools = {
    hippo.handoff({ name = "to_billing", description = "Invoices and refunds", path = "billing" }) } })]],
  ["billing/agent.lua"] = [[return hippo.agent({ name = "billing", system_prompt = "You bill.", tools = {
    { name = "refund", approval = true, run = function(args) return { refunded = args.amount } end },
    { name = "invoice", run = function(_, ctx) return "invoice " .. ctx.ask("Which month?") end },
  } })]],
}
local TO_BILLING, BACK = { call = "to_billing" }, { call = "hand_back", args = { summary = "They want the hours." } }

local function refund(amount) return { call = "refund", args = { amount = amount } } end

local function open(model, folder, data_dir)
  return testing.open(folder or folders.with(FOLDER), { model = model, data_dir = data_dir })
end

local function speakers(agent)
  local names = {}
  for i, ask in ipairs(agent.asks) do
    agents.assert_valid(ask.messages)
    names[i] = ask.system:match("You (%a+)%.")
  end
  return table.concat(names, " ")
end

describe("a handoff", function()
  it("gives a specialist the conversation until it hands back, also across a restart", function()
    local folder, data_dir = folders.with(FOLDER), folders.with()
    do
      local first <close> = open({ "Hello", TO_BILLING, "Billing here." }, folder, data_dir)
      first:chat("I am ann@example.com")
      local turn = first:chat("My bill is wrong")
      assert.same({ "Billing here.", "to_billing" }, { turn.text, turn.handed_to })
      assert.same({ "I am <EMAIL_1>", "Hello", "My bill is wrong" }, agents.pluck(first.asks[3].messages, "text"))
    end
    local agent <close> = open({ "It was March.", BACK, "Nine to five.", "Bye" }, folder, data_dir)
    assert.equal("It was March.", agent:chat("Which one?").text)
    local turn = agent:chat("When are you open?")
    assert.same({ "Nine to five." }, { turn.text, turn.handed_to })
    agent:chat("Thanks")
    assert.equal("bill bill triage triage", speakers(agent))
  end)

  it("lists and settles the specialist's approvals and questions at the agent that was opened", function()
    local agent <close> = open({ TO_BILLING, { call = "invoice" }, refund(5), "Refunded." })
    local question = agent:chat("Refund me", { user = "ann" }).questions[1]
    assert.same({ "Which month?", "billing" }, { question.text, question.agent })
    agent:chat("May", { user = "ann" })
    local approval = agent:approvals()[1]
    assert.same(
      { "refund", 5, "ann", "default" },
      { approval.tool, approval.args.amount, approval.user, approval.conversation }
    )
    local turn = agent:decide(approval.id, { approve = true, by = "kim" })
    assert.same({ "Refunded.", "kim", { refunded = 5 } }, { turn.text, turn.decided.by, turn.decided.call.result })
    assert.same({ "invoice", "refund", "to_billing" }, turn.tools_used)
    assert.equal("triage bill bill bill", speakers(agent))
  end)

  it("keeps the specialist's reminders, which fall due in the user's own conversation", function()
    local wait_until = require("support.processes").wait_until
    local folder = folders.with({
      ["agent.lua"] = FOLDER["agent.lua"],
      ["billing/agent.lua"] = 'return hippo.agent({ name = "billing", builtins = { "reminders" } })',
    })
    local function set(text, after_s) return { call = "reminder_set", args = { text = text, after_s = after_s } } end
    local provider <close> = require("support.provider").start({
      TO_BILLING,
      set("Write to ann@example.com", 3600),
      "Set.",
      { call = "reminder_list" },
      function(request) return { call = "reminder_cancel", args = { id = request.raw:match('.*id\\":\\"(%x+)') } } end,
      set("Pay the bill", 0),
      "Set again.",
      set("Once more", 60),
      "Time to pay.",
    })
    local finished = nil
    local agent <close> = hippo.open(folder, {
      settings = provider:settings(),
      on_event = function(event) finished = event.text == "Time to pay." and event or finished end,
    })
    local where = { user = "ann", conversation = "c1" }
    agent:chat("Remind me to write to ann@example.com", where)
    assert.same({ "Write to ann@example.com" }, agents.pluck(agent:schedules(where), "text"))
    agent:chat("Remind me to pay instead", where)
    assert.same({ "ann", "c1" }, { wait_until(function() return finished end).user, finished.conversation })
    assert.matches("This is a reminder that you set", provider.requests[8].raw)
    assert.matches("cannot set another", provider.requests[9].raw)
    wait_until(function() return not agent:schedules(where)[1] end)
  end)

  it("keeps approvals open while the user talks to the specialist, which can withdraw one", function()
    local function withdraw(ask)
      local notes = hippo.json.encode(ask.messages)
      return { call = "withdraw_call", args = { id = notes:match(".*(apr_%x+)") } }
    end
    local calls = { calls = { refund(1), refund(2), refund(3) } }
    local agent <close> = open({ TO_BILLING, calls, "Soon.", "One is paid.", withdraw, "Withdrawn.", "Two is denied." })
    local ids = agents.pluck(agent:chat("Refund all").approvals, "id")
    assert.equal("Soon.", agent:chat("How long?").text)
    assert.equal("How long?", agent:approvals()[3].since[1].text)
    assert.equal("One is paid.", agent:decide(ids[1], { approve = true }).text)
    assert.equal("Withdrawn.", agent:chat("Forget the last").text)
    assert.same({ ids[2] }, agents.pluck(agent:approvals(), "id"))
    assert.equal("Two is denied.", agent:decide(ids[2], { approve = false }).text)
    assert.same({}, agent:waiting())
    assert.equal("triage bill bill bill bill bill bill", speakers(agent))
  end)

  it("stays handed back when the specialist's approval comes later", function()
    local agent <close> = open({ TO_BILLING, refund(5), BACK, "Nine to five.", "Refunded.", "Your refund is paid." })
    local id = agent:chat("Refund me").approvals[1].id
    agent:chat("When are you open?")
    local turn = agent:decide(id, { approve = true })
    assert.same({ "Your refund is paid.", nil, 5 }, { turn.text, turn.handed_to, turn.decided.call.result.refunded })
    assert.equal("triage bill bill triage bill triage", speakers(agent))
  end)

  it("leaves nothing with the specialist once the conversation is deleted", function()
    local data_dir = folders.with()
    local agent <close> = open({ "Hello", TO_BILLING, "Billing." }, nil, data_dir)
    agent:chat("I keep axolotls")
    agent:chat("My bill")
    local function is_kept() return hippo.exec({ "grep", "-rq", "axolotls", data_dir }).code == 0 end
    assert.is_true(is_kept())
    assert(agent:delete())
    assert.is_false(is_kept())
  end)

  it("is shown from start to end by the help desk example", function()
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", "agents/helpdesk/demo.lua" }, { timeout_ms = 60000 })
    assert.matches(
      "waits for approval.*Where should it go.*billing: The second.*desk: This is your reminder",
      result.stdout
    )
  end)

  it("follows a rewind and a fork", function()
    local agent <close> =
      open({ "Hello", TO_BILLING, "Billing.", BACK, "Desk.", "Copy.", "Billing again.", "Desk again." })
    for _, text in ipairs({ "Hi", "My bill", "Hours?" }) do
      agent:chat(text)
    end
    assert(agent:fork("default", { to = "copy", turn = 2 }))
    agent:chat("In the copy", { conversation = "copy" })
    assert(agent:rewind("default", { turn = 2 }))
    agent:chat("More")
    assert.not_matches("copy", table.concat(agents.pluck(agent.asks[7].messages, "text")))
    assert(agent:rewind("default", { turn = 1 }))
    agent:chat("Anew")
    assert.equal("triage triage bill bill triage bill bill triage", speakers(agent))
  end)
end)
