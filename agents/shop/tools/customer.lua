local hippo = require("hippodb_agent")

return {
  hippo.tool({
    name = "customer_get",
    description = "The customer's account: their e-mail address, card and tier",
    effect = "read",
    related = { "customer_email" },
    run = function(_, ctx) return ctx.api:get("/customer") end,
  }),
  hippo.tool({
    name = "customer_email",
    description = "Send the customer an e-mail, at the address that customer_get gives",
    parameters = { to = "string", subject = "string", body = "string" },
    -- The model only ever sees a placeholder for the address. Here, and nowhere else, it turns back.
    reveal = { "to" },
    keywords = { "mail", "write", "confirmation", "receipt" },
    run = function(args, ctx) return ctx.api:post("/mail", { json = args }) end,
  }),
}
