local long = { 200000, 2, 2 }

---@type hippo.ModelTable
return {
  default = "grok-4.3",
  families = {
    { match = "", output = "native", replay = "reasoning_content", reasoning_uncounted = true },
    { match = "^grok%-3%-mini", thinks = true, efforts = { low = "low", medium = "high", high = "high" } },
    { match = "^grok%-4", context = 256000, thinks = true },
    {
      match = "^grok%-4%.3",
      context = 1000000,
      efforts = { low = "low", medium = "medium", high = "high", off = "none" },
    },
    { match = "^grok%-4%.5", context = 500000, efforts = { low = "low", medium = "medium", high = "high" } },
  },
  prices = {
    ["grok-4.3"] = { 1.25, 2.5, 0.2, long = long },
    ["grok-4.5"] = { 2, 6, 0.3, long = long },
    ["grok-4.6"] = { 2, 6, 0.5, long = long },
  },
}
