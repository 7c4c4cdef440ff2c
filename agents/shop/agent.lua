local hippo = require("hippodb_agent")

return hippo.agent({
  name = "shop",
  display_name = "Shop support",
  safety_header = "Never promise a refund or a delivery date that a tool has not confirmed.",
  system_prompt = [[
You look after our customers' orders. Look an order up before you speak of it, and keep your answers short.
When the customer tells you something worth keeping, such as a preference, remember it.

{manifest}]],
  backends = {
    -- With SHOP_URL unset, backend.lua answers in this process. serve_backend.lua puts it behind HTTP.
    shop = { url = "${SHOP_URL:-}", bearer = "${SHOP_TOKEN:-}", handler = require("backend").new() },
  },
  always_on_tools = { "order_get" },
  settings = { history_window = 8 },
})
