---A tool in which the model writes Lua that calls the other tools.

---@type hippo.Feature
return {
  name = "code_mode",
  when = function(runtime) return runtime.settings.code_mode end,
  setup = function(runtime) require("hippodb_agent.features.rules.code_mode").setup(runtime) end,
}
