local hippo = require("hippodb_agent")

return hippo.agent({
  name = "desk",
  system_prompt = "You answer customers. You cannot refund: find an agent with the capability `refunds`, delegate to "
    .. "it, wait for its reply, and tell the customer what it said.",
  builtins = {},
  settings = { network_hostname = "acme.support.desk", network_secret = "${DESK_SECRET}" },
})
