local hippo = require("hippodb_agent")

return hippo.agent({
  name = "handbook",
  display_name = "The hippodb_agent handbook",
  system_prompt = "You answer questions about hippodb_agent, an LLM agent engine for C and Lua. Be brief.",
  knowledge = { manual = { path = "../../docs", description = "the manual of hippodb_agent" } },
  builtins = {},
  settings = { memory = false },
})
