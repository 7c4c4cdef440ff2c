local hippo = require("hippodb_agent")

return hippo.agent({
  name = "billing",
  system_prompt = "You refund orders for other agents, and say in one sentence what you did.",
  builtins = {},
  network = { accept = { "acme.support.*" }, capabilities = { "refunds" } },
  settings = { network_hostname = "acme.billing.refunds", network_secret = "${BILLING_SECRET}" },
})
