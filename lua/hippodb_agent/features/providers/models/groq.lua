---@type hippo.ModelTable
return {
  default = "openai/gpt-oss-120b",
  families = {
    { match = "", output = "json" },
    -- It thinks unasked, but gets no room for that: a free plan refuses a prompt and limit of over 8,000 together.
    {
      match = "^openai/gpt%-oss",
      context = 131072,
      max_output = 65536,
      output = "alone",
      replay = "reasoning",
      efforts = { low = "low", medium = "medium", high = "high" },
    },
  },
}
