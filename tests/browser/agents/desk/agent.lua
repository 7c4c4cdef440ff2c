local hippo = require("hippodb_agent")

local ID = { type = "string" }

return hippo.agent({
  name = "desk",
  display_name = "Shop support",
  system_prompt = "You look after our customers' orders. Keep your answers short.",
  backends = { bank = { url = "${BANK_URL}" } },
  knowledge = { handbook = { path = "docs/" } },
  tools = {
    hippo.tool({
      name = "order_get",
      description = "Look up one order",
      parameters = { type = "object", properties = { id = ID } },
      effect = "read",
      run = function(args)
        return { id = args.id, item = "Espresso machine", status = "late", due = "Friday", contact = "ann@example.com" }
      end,
    }),
    hippo.tool({
      name = "order_refund",
      description = "Refund an order",
      parameters = { type = "object", properties = { id = ID, amount = { type = "number" } } },
      approval = function() return "Refunds over 200 need a person." end,
      run = function(args, ctx) return ctx.api:post("/refunds", { json = args }) end,
    }),
    hippo.tool({
      name = "delivery_book",
      description = "Book a delivery",
      run = function(_, ctx) return { day = ctx.ask("Which day suits you?", { enum = { "Monday", "Friday" } }) } end,
    }),
  },
})
