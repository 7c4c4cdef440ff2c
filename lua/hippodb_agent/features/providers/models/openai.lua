local always = { low = "low", medium = "medium", high = "high" }
local optional = { low = "low", medium = "medium", high = "high", off = "none" }
local long = { 272000, 2, 1.5 }

---@type hippo.ModelTable
return {
  default = "gpt-4o-mini",
  families = {
    { match = "", max_id = 40 },
    {
      match = { "^gpt%-4o", "^gpt%-4%.1", "^gpt%-[5-9]", "^o%d" },
      output = "native",
      limit_field = "max_completion_tokens",
    },
    { match = "^gpt%-3%.5", context = 16385, max_output = 4096, output = false },
    { match = { "^gpt%-4$", "^gpt%-4%-" }, context = 8192, max_output = 4096, output = false },
    { match = { "^gpt%-4o", "^gpt%-4%-turbo" }, context = 128000 },
    { match = "^gpt%-4o", max_output = 16384 },
    { match = "^gpt%-4%.1", context = 1047576, max_output = 32768 },
    { match = "^o%d", context = 200000, max_output = 100000, efforts = always, thinks = true },
    { match = "^gpt%-[5-9]", context = 272000, max_output = 128000, efforts = always, thinks = true },
    { match = "^gpt%-5%.[1-4]", efforts = optional, thinks = false },
    { match = { "^gpt%-5%.[5-9]", "^gpt%-6%-sol", "^gpt%-6%-luna" }, efforts = optional },
    { match = { "^gpt%-5%.[5-9]", "^gpt%-[6-9]" }, context = 922000 },
    -- Chat Completions refuses these models, or refuses their tools while they reason.
    {
      match = { "^gpt%-5%.[4-9]", "^gpt%-[6-9]", "^gpt%-5.*%-pro$", "^o%d%-pro$", "^gpt%-5.*%-codex" },
      dialect = "responses",
    },
    { match = "^gpt%-5.*%-chat", context = 128000, max_output = 16384, efforts = false, thinks = false },
  },
  prices = {
    ["gpt-4o"] = { 2.5, 10, 1.25 },
    ["gpt-4o-mini"] = { 0.15, 0.6, 0.075 },
    ["gpt-4.1"] = { 2, 8, 0.5 },
    ["gpt-4.1-mini"] = { 0.4, 1.6, 0.1 },
    ["gpt-4.1-nano"] = { 0.1, 0.4, 0.025 },
    ["o3"] = { 2, 8, 0.5 },
    ["o4-mini"] = { 1.1, 4.4, 0.275 },
    ["gpt-5"] = { 1.25, 10, 0.125 },
    ["gpt-5-mini"] = { 0.25, 2, 0.025 },
    ["gpt-5-nano"] = { 0.05, 0.4, 0.005 },
    ["gpt-5.1"] = { 1.25, 10, 0.125 },
    ["gpt-5.2"] = { 1.75, 14, 0.175 },
    ["gpt-5.4"] = { 2.5, 15, 0.25, long = long },
    ["gpt-5.4-mini"] = { 0.75, 4.5, 0.075 },
    ["gpt-5.4-nano"] = { 0.2, 1.25, 0.02 },
    ["gpt-5.5"] = { 5, 30, 0.5, long = long },
    ["gpt-5.6-sol"] = { 5, 30, 0.5, 6.25, long = long },
    ["gpt-5.6-terra"] = { 2, 12, 0.2, 2.5, long = long },
    ["gpt-5.6-luna"] = { 0.2, 1.2, 0.02, 0.25, long = long },
    ["gpt-6-astra"] = { 10, 50, 1, 12.5, long = long },
    ["gpt-6-sol"] = { 2, 10, 0.2, 2.5, long = long },
    ["gpt-6-luna"] = { 0.1, 0.5, 0.01, 0.125, long = long },
    ["gpt-6.1-sol"] = { 2, 10, 0.1, 2.5, long = long },
  },
}
