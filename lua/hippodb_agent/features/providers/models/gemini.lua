local function budget(tokens)
  return { generationConfig = { thinkingConfig = { thinkingBudget = tokens, includeThoughts = tokens > 0 } } }
end

local long = { 200000, 2, 1.5 }

---@type hippo.ModelTable
return {
  default = "gemini-2.5-flash",
  families = {
    {
      match = "^gemini%-",
      context = 1048576,
      max_output = 65536,
      output = "native",
      thinks = true,
      signed_calls = true,
      efforts = { low = "low", medium = "medium", high = "high", off = "low" },
    },
    { match = "^gemini%-3%-pro", efforts = { low = "low", medium = "high", high = "high", off = "low" } },
    {
      match = "^gemini%-[12]%.",
      max_output = 8192,
      output = "alone",
      thinks = false,
      signed_calls = false,
      efforts = false,
    },
    {
      match = "^gemini%-2%.5",
      max_output = 65536,
      thinks = true,
      efforts = { low = budget(1024), medium = budget(2048), high = budget(4096), off = budget(0) },
    },
    { match = "^gemini%-2%.5%-pro", efforts = { low = budget(1024), medium = budget(2048), high = budget(4096) } },
  },
  prices = {
    ["gemini-2.5-flash"] = { 0.3, 2.5, 0.03 },
    ["gemini-2.5-flash-lite"] = { 0.1, 0.4, 0.01 },
    ["gemini-2.5-pro"] = { 1.25, 10, 0.125, long = long },
    ["gemini-3-flash-preview"] = { 0.5, 3, 0.05 },
    ["gemini-3.1-pro-preview"] = { 2, 12, 0.2, long = long },
    ["gemini-3.5-flash"] = { 1.5, 9, 0.15 },
    ["gemini-3.8-flash"] = { 0.75, 3.75, 0.075 },
    ["gemini-4-argon"] = { 4, 20, 0.2 },
  },
}
