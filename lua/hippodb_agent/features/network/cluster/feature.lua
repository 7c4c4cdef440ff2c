---The journal that workers share.

---@type hippo.Feature
return {
  name = "cluster",
  when = function(runtime) return runtime.settings.worker_nats_url and runtime.mode.is_live end,
  setup = function(runtime) require("hippodb_agent.features.network.cluster.setup").setup(runtime) end,
}
