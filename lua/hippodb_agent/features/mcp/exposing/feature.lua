---The tools that an agent offers to MCP clients.

---@type hippo.Feature
return {
  name = "exposing",
  after = { "cluster", "hooks", "rules" },
  when = function(runtime) return runtime.role.expose end,
  setup = function(runtime) require("hippodb_agent.features.mcp.exposing").setup(runtime) end,
}
