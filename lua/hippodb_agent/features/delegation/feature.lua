---Sub-agents and specialists. It is on in an agent that has them, or is one.

---@type hippo.Feature
return {
  name = "delegation",
  after = { "gateway", "providers", "hooks" },
  when = function(runtime)
    for _, tool in pairs(runtime.tools) do
      if tool.subagent then return true end
    end
    return runtime.options.subagent_depth
  end,
  setup = function(runtime) require("hippodb_agent.features.delegation.subagent").setup(runtime) end,
}
