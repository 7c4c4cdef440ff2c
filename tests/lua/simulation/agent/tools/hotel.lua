local hippo = require("hippodb_agent")

return hippo.tool({
  name = "book",
  backend = "hotel",
  parameters = { reference = "string" },
  run = function(args, ctx)
    assert(ctx.api:post("/holds", { json = args }))
    local nights = ctx.ask("How many nights?", "integer")
    ctx.step("quote", function() return assert(ctx.api:post("/quotes", { json = args })) end)
    local rooms = ctx.ask("How many rooms?", "integer")
    return ctx.api:post("/bookings", { json = { reference = args.reference, nights = nights, rooms = rooms } })
  end,
})
