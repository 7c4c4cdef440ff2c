local hippo = require("hippodb_agent")

local ORDER_ID = { type = "string", description = "The order's number, such as 1042" }

return {
  hippo.tool({
    name = "order_get",
    description = "Look up one order: its item, total, status and due date",
    parameters = { type = "object", required = { "id" }, properties = { id = ORDER_ID } },
    effect = "read",
    keywords = { "where", "track", "delivery", "parcel" },
    run = function(args, ctx) return ctx.api:get("/orders/{id}", { path = { id = args.id } }) end,
  }),
  hippo.tool({
    name = "order_list",
    description = "List the customer's orders: all of them, or those with one status",
    parameters = { type = "object", properties = { status = { enum = { "all", "shipped", "late", "delivered" } } } },
    effect = "read",
    keywords = { "purchases", "history", "delayed" },
    run = function(args, ctx)
      return ctx.api:get("/orders", { query = { status = args.status ~= "all" and args.status or nil } })
    end,
  }),
  hippo.tool({
    name = "order_refund",
    description = "Refund part or all of an order",
    parameters = {
      type = "object",
      required = { "id", "amount" },
      properties = { id = ORDER_ID, amount = { type = "number", exclusiveMinimum = 0 } },
    },
    effect = "write",
    atomic = true,
    approval = function(args) return args.amount > 200 and "Refunds over 200 need a person." end,
    keywords = { "money back", "return", "repay" },
    run = function(args, ctx)
      return ctx.api:post("/orders/{id}/refunds", { path = { id = args.id }, json = { amount = args.amount } })
    end,
  }),
}
