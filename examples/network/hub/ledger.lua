local hippo = require("hippodb_agent")

local refunds = 0

return hippo.tool({
  name = "ledger_refund",
  description = "Refund an order in full",
  parameters = { type = "object", required = { "order" }, properties = { order = { type = "string" } } },
  run = function(args, ctx)
    refunds = refunds + 1
    return { refund = "R-" .. refunds, order = args.order, asked_by = ctx.user }
  end,
})
