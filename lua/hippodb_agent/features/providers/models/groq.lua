---@type hippo.ModelTable
return {
  default = "openai/gpt-oss-120b",
  families = {
    { match = "", output = "json" },
    {
      match = "^openai/gpt%-oss",
      context = 131072,
      max_output = 65536,
      output = "alone",
      thinks = true,
      replay = "reasoning",
      efforts = { low = "low", medium = "medium", high = "high" },
    },
  },
  prices = {
    ["openai/gpt-oss-120b"] = { 0.33, 0.71, 0.165 },
    ["openai/gpt-oss-20b"] = { 0.17, 0.36, 0.09 },
  },
}
