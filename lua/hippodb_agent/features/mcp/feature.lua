---The tools of MCP servers.

---@type hippo.Feature
return {
  name = "mcp",
  after = { "memory", "clock", "calculators", "os" },
  when = function(runtime) return runtime.role.mcp end,
  setup = function(runtime) require("hippodb_agent.features.mcp.setup").setup(runtime) end,
}
