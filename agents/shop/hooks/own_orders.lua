local hippo = require("hippodb_agent")

-- A host that serves many customers passes each one's orders as `data = { orders = { ["1042"] = true } }`.
return hippo.hook({
  name = "own_orders",
  on = "before_tool",
  tools = { "order_get", "order_refund" },
  run = function(call, ctx)
    if ctx.data.orders and not ctx.data.orders[call.args.id] then
      return { reject = "That is not this customer's order." }
    end
  end,
})
