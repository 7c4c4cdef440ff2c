---@type hippo.ModelTable
return {
  default = "mistral-small-latest",
  families = {
    { match = "", short_ids = true, stream_usage = false, replay = "content", cache_key = "prompt_cache_key" },
    {
      match = { "^mistral%-small%-latest", "^mistral%-medium%-latest" },
      context = 262144,
      efforts = { low = "high", medium = "high", high = "high", off = "none" },
    },
    { match = "^magistral%-", thinks = true },
  },
}
