local testing = require("hippodb_agent.testing")

local AGENT = debug.getinfo(1, "S").source:match("^@(.*)spec/") .. "."

describe("the shop agent", function()
  it("looks an order up", function()
    local agent <close> =
      testing.open(AGENT, { model = { { call = "order_get", args = { id = "1042" } }, "It is late." } })
    local turn = agent:chat("Where is order 1042?")
    assert.equal("completed", turn.status)
    assert.equal("late", turn.calls[1].result.status)
  end)

  it("tells the model why the backend refused", function()
    local agent <close> =
      testing.open(AGENT, { model = { { call = "order_get", args = { id = "7" } }, "No such order." } })
    assert.matches("there is no order 7", agent:chat("Where is order 7?").calls[1].result.error)
  end)

  it("pays a large refund only after a person approves it", function()
    local paid = {}
    local agent <close> = testing.open(AGENT, {
      model = { { call = "order_refund", args = { id = "1042", amount = 900 } }, "Done." },
      backends = {
        shop = function(request)
          paid[#paid + 1] = request.json.amount
          return { ok = true }
        end,
      },
    })
    local turn = agent:chat("Refund it all")
    assert.equal("waiting", turn.status)
    assert.same({}, paid)
    assert.equal("completed", agent:decide(turn.approvals[1].id, { approve = true }).status)
    assert.same({ 900 }, paid)
  end)

  it("keeps a customer to their own orders", function()
    local agent <close> = testing.open(AGENT)
    local _, err = agent:call("order_get", { id = "1003" }, { data = { orders = { ["1042"] = true } } })
    assert.equal("That is not this customer's order.", err.message)
  end)
end)
