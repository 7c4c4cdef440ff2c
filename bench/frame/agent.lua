local hippo = require("hippodb_agent")

return hippo.agent({
  name = "villager",
  system_prompt = "You live in a village. Answer in one sentence.",
  tools = {
    hippo.tool({
      name = "tool_00",
      description = "Looks around",
      parameters = { query = "string" },
      effect = "read",
      run = function() return { sees = "a well, and two hens" } end,
    }),
  },
})
