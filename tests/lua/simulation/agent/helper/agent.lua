local hippo = require("hippodb_agent")

return hippo.agent({ name = "helper", system_prompt = "You look into what you are given." })
