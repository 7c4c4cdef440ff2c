-- The agent under simulation. It keeps the default settings, and adds files, a sub-agent and a specialist.
local hippo = require("hippodb_agent")

return hippo.agent({
  name = "desk",
  system_prompt = "You help our customers.\n\n{manifest}",
  builtins = { "memory", "calculators", "clock", files = { root = "${FILES}" } },
  backends = {
    crm = "${WORLD_URL}/crm",
    bank = "${WORLD_URL}/bank",
    mail = "${WORLD_URL}/mail",
    hotel = "${WORLD_URL}/hotel",
  },
  tools = {
    hippo.subagent({ name = "helper", description = "Looks into a matter", path = "helper" }),
    hippo.handoff({ name = "to_concierge", description = "Rooms", path = "concierge" }),
  },
})
