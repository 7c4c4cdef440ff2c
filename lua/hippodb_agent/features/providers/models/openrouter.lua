local function effort(word) return { reasoning = { effort = word } } end

-- No prices: each reply states its own cost.
---@type hippo.ModelTable
return {
  default = "anthropic/claude-haiku-4.5",
  families = {
    {
      match = "",
      states_cost = true,
      cache_key = "session_id",
      efforts = { low = effort("low"), medium = effort("medium"), high = effort("high"), off = effort("none") },
    },
    { match = "^anthropic/", context = 200000, cache_marks = true },
    { match = "^openai/", max_id = 40 },
    { match = "^mistralai/", short_ids = true },
  },
}
