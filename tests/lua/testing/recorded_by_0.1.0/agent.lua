local hippo = require("hippodb_agent")

return hippo.agent({
  name = "shop",
  backends = { shop = { url = "${SHOP_URL}" } },
  tools = {
    hippo.tool({
      name = "order_get",
      parameters = { id = "string" },
      effect = "read",
      run = function(args, ctx) return ctx.api:get("/orders/{id}", { path = args }) end,
    }),
    hippo.tool({
      name = "order_cancel",
      approval = true,
      run = function(_, ctx) return ctx.api:delete("/orders/7") end,
    }),
  },
})
