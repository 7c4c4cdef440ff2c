local function thinking(word) return { thinking = { type = "enabled" }, reasoning_effort = word } end

local efforts = {
  low = thinking("low"),
  medium = thinking("medium"),
  high = thinking("high"),
  off = { thinking = { type = "disabled" } },
}

---@type hippo.ModelTable
return {
  default = "deepseek-flash",
  families = {
    {
      match = "",
      output = "json",
      replay = "reasoning_content",
      replay_required = true,
      thinks = true,
      efforts = efforts,
    },
    { match = { "^deepseek%-v4", "^deepseek%-flash" }, context = 1000000 },
    { match = "^deepseek%-chat", max_output = 8192, thinks = false },
  },
}
