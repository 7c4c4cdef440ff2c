local function effort(word) return { reasoning = { effort = word } } end

-- No prices: each reply states its own cost.
---@type hippo.ModelTable
return {
  families = {
    {
      match = "",
      states_cost = true,
      efforts = { low = effort("low"), medium = effort("medium"), high = effort("high") },
    },
    { match = "^anthropic/", context = 200000, cache_marks = true },
    { match = "^openai/", max_id = 40 },
    { match = "^mistralai/", short_ids = true },
  },
}
