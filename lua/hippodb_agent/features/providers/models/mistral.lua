---@type hippo.ModelTable
return {
  default = "mistral-small-latest",
  families = {
    { match = "", short_ids = true, stream_usage = false, replay = "content" },
    {
      match = { "^mistral%-small%-latest", "^mistral%-medium%-latest" },
      context = 262144,
      efforts = { low = "high", medium = "high", high = "high", off = "none" },
    },
    { match = "^magistral%-", thinks = true },
  },
  prices = {
    ["mistral-small-latest"] = { 0.15, 0.6, 0.015 },
    ["mistral-medium-latest"] = { 1.5, 7.5, 0.15 },
    ["mistral-large-latest"] = { 0.7, 2.1, 0.07 },
    ["magistral-medium-latest"] = { 1.5, 7.5, 0.15 },
  },
}
