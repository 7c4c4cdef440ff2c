-- The providers that ship with the engine. Their models are rows in providers/models/NAME.lua.

---@class hippo.Vendor
---@field name string
---@field base_url string Up to and including the version segment.
---@field dialect? string A module in providers/dialects; "chat" by default.
---@field keys? string[] The settings that may hold its key, in order of preference.
---@field keyless? boolean
---@field default? string The model used when MODEL is unset and this vendor's key is present.
---@field api_key? string For a provider from LLM_PROVIDERS.
---@field problem? string Why it cannot be used.
---@field headers? table<string, string>

---In the order in which keys are looked for.
---@type hippo.Vendor[]
return {
  {
    name = "anthropic",
    base_url = "https://api.anthropic.com/v1",
    dialect = "anthropic",
    keys = { "anthropic_api_key" },
    default = "claude-haiku-4-5-20251001",
  },
  { name = "openai", base_url = "https://api.openai.com/v1", keys = { "openai_api_key" }, default = "gpt-4o-mini" },
  {
    name = "gemini",
    base_url = "https://generativelanguage.googleapis.com/v1beta",
    dialect = "gemini",
    keys = { "gemini_api_key", "google_api_key" },
    default = "gemini-2.5-flash",
  },
  { name = "xai", base_url = "https://api.x.ai/v1", keys = { "xai_api_key" }, default = "grok-4.3" },
  {
    name = "cohere",
    base_url = "https://api.cohere.com/v2",
    dialect = "cohere",
    keys = { "cohere_api_key", "co_api_key" },
    default = "command-a-03-2025",
  },
  {
    name = "mistral",
    base_url = "https://api.mistral.ai/v1",
    keys = { "mistral_api_key" },
    default = "mistral-small-latest",
  },
  {
    name = "deepseek",
    base_url = "https://api.deepseek.com",
    keys = { "deepseek_api_key" },
    default = "deepseek-v4-flash",
  },
  {
    name = "groq",
    base_url = "https://api.groq.com/openai/v1",
    keys = { "groq_api_key" },
    default = "openai/gpt-oss-120b",
  },
  {
    name = "openrouter",
    base_url = "https://openrouter.ai/api/v1",
    keys = { "openrouter_api_key" },
    default = "anthropic/claude-haiku-4.5",
  },
  {
    name = "ollama",
    base_url = "http://localhost:11434",
    dialect = "ollama",
    keys = { "ollama_api_key" },
    keyless = true,
  },
}
