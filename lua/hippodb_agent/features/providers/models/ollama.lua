local on = { think = true }

---@type hippo.ModelTable
return {
  advice = "ollama/NAME, with a name that `ollama list` shows, or fetch the model with `ollama pull`",
  families = {
    { match = "", context = 32768, replay = "reasoning" },
    {
      match = { "^qwen3:", "^qwen3$", "^qwen3%.", "^deepseek%-r1", "^magistral" },
      thinks = true,
      efforts = { low = on, medium = on, high = on, off = { think = false } },
    },
    { match = "^gpt%-oss", thinks = true, efforts = { low = "low", medium = "medium", high = "high" } },
  },
}
