local hippo = require("hippodb_agent")

return hippo.tool({
  name = "pay",
  backend = "bank",
  parameters = { reference = "string", amount = "number" },
  approval = function(args) return args.amount > 200 end,
  run = function(args, ctx) return ctx.api:post("/payments", { json = args }) end,
})
