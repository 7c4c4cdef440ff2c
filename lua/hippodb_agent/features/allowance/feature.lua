---Limits on what each user may send and spend. A sub-agent has none, since its spending is added to its caller's turn.

---@type hippo.Feature
return {
  name = "allowance",
  when = function(runtime)
    local settings = runtime.settings
    local limit = settings.user_daily_tokens or settings.user_daily_cost or settings.user_turns_per_minute
    return limit and not runtime.options.subagent_depth
  end,
  setup = function(runtime) require("hippodb_agent.features.allowance").setup(runtime) end,
}
