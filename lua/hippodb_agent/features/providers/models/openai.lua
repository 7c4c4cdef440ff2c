local always = { low = "low", medium = "medium", high = "high" }
local optional = { low = "low", medium = "medium", high = "high", off = "none" }

---@type hippo.ModelTable
return {
  default = "gpt-6-luna",
  families = {
    { match = "", max_id = 40 },
    {
      match = { "^gpt%-4o", "^gpt%-4%.1", "^gpt%-[5-9]", "^o%d" },
      output = "native",
      first_party = true,
      cache_key = "prompt_cache_key",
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
    { match = { "^gpt%-5%.[4-9]", "^gpt%-[6-9]" }, adds_tools = true },
    { match = "^gpt%-5%.4%-nano", adds_tools = false },
    -- Chat Completions refuses these models, or refuses their tools while they reason.
    {
      match = { "^gpt%-5%.[4-9]", "^gpt%-[6-9]", "^gpt%-5.*%-pro$", "^o%d%-pro$", "^gpt%-5.*%-codex" },
      dialect = "responses",
    },
    { match = "^gpt%-5.*%-chat", context = 128000, max_output = 16384, efforts = false, thinks = false },
  },
}
