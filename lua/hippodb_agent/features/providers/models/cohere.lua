local function budget(tokens) return { thinking = { type = "enabled", token_budget = tokens } } end

local efforts = {
  low = budget(1024),
  medium = budget(2048),
  high = budget(4096),
  off = { thinking = { type = "disabled" } },
}

---@type hippo.ModelTable
return {
  default = "command-a-03-2025",
  families = {
    { match = "", plain_names = true },
    { match = "^command%-r", max_output = 4096 },
    { match = "^command%-a%-03", context = 256000, max_output = 8000 },
    { match = { "^command%-a%-reasoning", "^command%-a%-plus" }, max_output = 32000, efforts = efforts, thinks = true },
  },
}
