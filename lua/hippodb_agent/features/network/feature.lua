---Membership of an agent network.

---@type hippo.Feature
return {
  name = "network",
  after = { "gateway", "memory", "providers", "mcp", "openapi" },
  when = function(runtime) return runtime.settings.network_nats_url end,
  setup = function(runtime) require("hippodb_agent.features.network.setup").setup(runtime) end,
}
