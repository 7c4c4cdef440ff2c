local function budget(tokens)
  return { generationConfig = { thinkingConfig = { thinkingBudget = tokens, includeThoughts = tokens > 0 } } }
end

---@type hippo.ModelTable
return {
  default = "gemini-3.8-flash",
  families = {
    {
      match = "^gemini%-",
      context = 1048576,
      max_output = 65536,
      output = "native",
      thinks = true,
      signed_calls = true,
      first_party = true,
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
}
