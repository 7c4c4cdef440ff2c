local function budget(tokens) return { thinking = { type = "enabled", budget_tokens = tokens } } end

---Efforts of a model that sizes its own thinking. Without `display` the newer ones return no readable thinking.
local function adaptive(options)
  local thinking = { type = "adaptive", display = options.display, block_binding = options.binding }
  local efforts = { default = options.binding and { thinking = thinking } }
  for _, word in ipairs({ "low", "medium", "high" }) do
    efforts[word] = { thinking = thinking, output_config = { effort = word } }
  end
  efforts.off = options.off == "low" and efforts.low or options.off and { thinking = { type = options.off } }
  return efforts
end

-- From the 5.5 models on, a signature also covers the tools and earlier messages. Those may change within a turn, so
-- the server is asked to drop a block that no longer matches in place of refusing the request.
local function bound(pattern, off)
  return {
    match = pattern,
    thinks = true,
    efforts = adaptive({ display = "summarized", off = off, binding = { prefix_mismatch_behavior = "drop_block" } }),
    headers = { ["anthropic-beta"] = "thinking-binding-controls-2026-08-01" },
  }
end

local budgets = { low = budget(1024), medium = budget(2048), high = budget(4096) }

---@type hippo.ModelTable
return {
  default = "claude-haiku-4-5-20251001",
  families = {
    {
      match = "^claude%-",
      context = 1000000,
      max_output = 128000,
      output = "native",
      first_party = true,
      efforts = adaptive({ display = "summarized" }),
    },
    { match = "^claude%-%a+%-4%-6", efforts = adaptive({}) },
    {
      match = { "^claude%-%a+%-4$", "^claude%-%a+%-4%-[015]$", "^claude%-3" },
      context = 200000,
      max_output = 32000,
      efforts = budgets,
      output = false,
    },
    { match = "^claude%-%a+%-4%-5$", max_output = 64000, output = "native" },
    { match = { "^claude%-haiku%-4%-5", "^claude%-opus%-4%-[56]" }, cache_minimum = 4096 },
    { match = { "^claude%-3%-5", "^claude%-3%-%a" }, max_output = 4096, efforts = false },
    {
      match = { "^claude%-opus%-5$", "^claude%-sonnet%-5$" },
      thinks = true,
      efforts = adaptive({ display = "summarized", off = "disabled" }),
    },
    {
      match = {
        "^claude%-opus%-4%-[89]",
        "^claude%-opus%-5",
        "^claude%-fable%-",
        "^claude%-%a+%-5%-%d",
        "^claude%-%a+%-[6-9]",
      },
      adds_tools = true,
    },
    bound({ "^claude%-fable%-", "^claude%-%a+%-5%-%d", "^claude%-%a+%-[6-9]" }, "low"),
    bound("^claude%-sonnet%-5%-5$", "between_tools"),
    bound("^claude%-haiku%-5%-5$", "disabled"),
  },
}
