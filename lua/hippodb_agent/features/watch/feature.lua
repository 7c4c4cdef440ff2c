---Reloading an agent when its files change.

---@type hippo.Feature
return {
  name = "watch",
  when = function(runtime) return runtime.options.watch and runtime.options.path end,
  setup = function(runtime) require("hippodb_agent.features.watch").setup(runtime) end,
}
