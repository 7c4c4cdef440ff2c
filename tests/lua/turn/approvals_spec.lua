local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")

local function refund(amount) return { call = "refund", args = { amount = amount } } end

local function open(ran, script, options, hook)
  return agents.open({
    tools = {
      hippo.tool({ name = "look", effect = "read", run = function() table.insert(ran, "look") end }),
      hippo.tool({ name = "note", run = function() table.insert(ran, "note") end }),
      hippo.tool({ name = "refund", approval = true, run = function(args) table.insert(ran, args.amount) end }),
    },
    hooks = { hook and hippo.hook({ name = "h", on = "before_tool", run = hook }) },
  }, script, options)
end

describe("an approval", function()
  it("holds for one call, once", function()
    local ran = {}
    local agent <close> =
      open(ran, { { calls = { { call = "look" }, refund(5), refund(900), { call = "note" } } }, "Done" })
    local turn = agent:chat("Go")
    assert.equal("waiting", turn.status)
    assert.same({ { amount = 5 }, { amount = 900 } }, agents.pluck(turn.approvals, "args"))
    assert.same({ "look" }, ran)

    local once = hippo.spawn(agent.decide, agent, turn.approvals[1].id, { approve = true })
    local twice = hippo.spawn(agent.decide, agent, turn.approvals[1].id, { approve = true })
    assert.same({ turn.approvals[2].id }, agents.pluck(once:wait().approvals, "id"))
    assert.equal("not_found", select(2, twice:wait()).code)

    turn = agent:decide(turn.approvals[2].id, { approve = false, by = "ops", reason = "Too much" })
    assert.same({ "completed", "Done", 1, 2 }, { turn.status, turn.text, turn.turn_id, turn.rounds })
    assert.same({ "look", 5, "note" }, ran)
    assert.matches("nothing was done.*Too much", turn.calls[3].result.error)
    assert.same({}, agent:approvals())
  end)

  it("keeps the order of the calls when it is decided out of order", function()
    local ran = {}
    local agent <close> = open(ran, { { calls = { refund(1), refund(2) } }, "Done" })
    local approvals = agent:chat("Go").approvals
    assert.equal("waiting", agent:decide(approvals[2].id, { approve = true }).status)
    assert.same({}, ran)
    assert.equal("completed", agent:decide(approvals[1].id, { approve = true }).status)
    assert.same({ 1, 2 }, ran)
  end)

  it("does not pass to a later call with the same id", function()
    local ran, same = {}, agents.merge(refund(5), { id = "c0" })
    local agent <close> = open(ran, { same, same })
    local turn = agent:decide(agent:chat("Go").approvals[1].id, { approve = true })
    assert.equal("waiting", turn.status)
    assert.same({ 5 }, ran)
  end)

  it("survives a restart, and a stop does not answer it", function()
    local ran, options = {}, { data_dir = folders.with({}) }
    do
      local agent <close> = open(ran, { refund(900) }, options)
      agent:chat("Go", { user = "u7", conversation = "c", tool_scopes = { "refund" } })
      assert.is_false(agent:stop("c", { user = "u7" }))
    end
    local agent <close> = open(ran, { "Paid" }, options)
    assert.same({}, agent:approvals({ user = "other" }))
    local approval = agent:approvals()[1]
    assert.same({ "u7", "c", "refund" }, { approval.user, approval.conversation, approval.tool })
    assert.equal("Paid", agent:decide(approval.id, { approve = true }).text)
    assert.same({ 900 }, ran)
    assert.same({ "refund" }, agents.own_tools(agent.asks[1]))
  end)

  it("stays open while the user talks, and its outcome comes back as a turn", function()
    local ran, options = {}, { data_dir = folders.with({}) }
    local id
    do
      local first <close> = open(ran, { { calls = { refund(900), { call = "note" } } }, "Of course." }, options)
      id = first:chat("Go", { tool_scopes = { "refund", "note" } }).approvals[1].id
      assert.equal("completed", first:chat("Thanks, I'll wait").status)
      local messages = first.asks[2].messages
      assert.matches(id .. ": refund waits", messages[#messages].context)
      assert.matches("did not run", messages[4].text)
    end
    local agent <close> = open(ran, { "It is paid.", "Bye" }, options)
    assert.same({ "Thanks, I'll wait", "Of course." }, agents.pluck(agent:approvals()[1].since, "text"))
    local turn = agent:decide(id, { approve = true, by = "kim" })
    assert.same({ "It is paid.", 3, { "refund" }, { 900 } }, { turn.text, turn.turn_id, turn.tools_used, ran })
    assert.same({ "note", "refund" }, agents.own_tools(agent.asks[1]))
    assert.same({ "approved", "kim", false }, { turn.decided.status, turn.decided.by, turn.decided.call.is_error })
    assert.equal("not_found", select(2, agent:decide(id, { approve = true })).code)
  end)

  it("can be withdrawn by the model, and is not doubled if the model repeats the call", function()
    local ran, withdraw = {}, { call = "withdraw_call", args = {} }
    local agent <close> = open(ran, { refund(900), refund(900), function() return withdraw end, "Withdrawn" })
    local id = agent:chat("Go").approvals[1].id
    assert.equal(id, agent:chat("Please!").approvals[1].id)
    assert.equal(1, #agent:approvals())
    withdraw.args.id = id
    assert.equal("refund", agent:chat("Never mind").calls[1].result.withdrawn)
    assert.matches("withdrawn", select(2, agent:decide(id, { approve = true })).message)
    assert.same({}, ran)
  end)

  it("tells the call's own outcome from that of the rest of its turn", function()
    local agent <close> = open({}, { refund(5), function() error("the provider is down") end })
    local id = agent:chat("Go").approvals[1].id
    assert.equal("waiting", agent:request("outcome", { id = id }).status)
    local turn = agent:decide(id, { approve = true })
    assert.same({ "failed", { result = { ok = true }, is_error = false } }, { turn.status, turn.decided.call })
    assert.same(turn.decided, agent:request("outcome", { id = id }))
  end)

  it("is swept when it expires, with a turn that tells the user", function()
    local ran = {}
    local agent <close> = open(ran, { refund(900), "Nobody approved it." }, { approval_ttl_s = 0 })
    local id = agent:chat("Go").approvals[1].id
    local history
    for _ = 1, 600 do
      history = agent:history()
      if history[4] then break end
      hippo.sleep(50)
    end
    assert.matches("in time", history[3].text)
    assert.same({ "Nobody approved it.", {} }, { history[4].text, ran })
    assert.equal("expired", select(2, agent:decide(id, { approve = true })).code)
  end)

  it("closes as not run when it expires", function()
    local ran = {}
    local agent <close> = open(ran, { refund(900), "Ok" }, { approval_ttl_s = 0 })
    local id = agent:chat("Go").approvals[1].id
    assert.same({}, agent:approvals())
    assert.equal("expired", select(2, agent:decide(id, { approve = true })).code)
    assert.equal("completed", agent:chat("Well?").status)
    assert.same({}, ran)
  end)

  it("is followed by the gates again, and is asked anew for other arguments", function()
    local ran = {}
    local agent <close> = open(ran, { refund(5), "Ok" }, nil, function(_, ctx) return ctx.data.verdict end)
    local turn =
      agent:decide(agent:chat("Go").approvals[1].id, { approve = true, data = { verdict = { args = { amount = 6 } } } })
    assert.same({ "waiting", 6 }, { turn.status, turn.approvals[1].args.amount })
    turn = agent:decide(turn.approvals[1].id, { approve = true, data = { verdict = { reject = "Closed." } } })
    assert.equal("Closed.", turn.calls[1].result.error)
    assert.same({}, ran)
  end)

  it("is an error for a caller that cannot wait, and needs a plain yes or no", function()
    local ran = {}
    local agent <close> = open(ran, { refund(5) })
    assert.equal("approval_required", select(2, agent:call("refund", { amount = 5 })).code)
    assert.equal("invalid", select(2, agent:decide(agent:chat("Go").approvals[1].id, { approve = "no" })).code)
    assert.same({}, ran)
  end)
end)
