local hippo = require("hippodb_agent")

return hippo.agent({
  name = "concierge",
  system_prompt = "You are the concierge.",
  backends = { hotel = "${WORLD_URL}/hotel" },
  tools = { (dofile("tests/lua/simulation/agent/tools/hotel.lua")) },
})
