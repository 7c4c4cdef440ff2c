-- The providers that ship with the engine. Their models are rows in providers/models/NAME.lua.

---@class hippo.Vendor
---@field name string
---@field base_url? string Up to and including the version segment. A cloud's table works its own out.
---@field dialect? string A module in providers/dialects; "chat" by default.
---@field keys? string[] The settings that may hold its key, in order of preference. By default, NAME_api_key.
---@field keyless? boolean
---@field api_key? string|hippo.KeyFunction For a provider from LLM_PROVIDERS.
---@field problem? string Why it cannot be used.
---@field headers? table<string, string>

---In the order in which keys are looked for.
---@type hippo.Vendor[]
local vendors = {
  { name = "anthropic", base_url = "https://api.anthropic.com/v1", dialect = "anthropic" },
  { name = "openai", base_url = "https://api.openai.com/v1" },
  {
    name = "gemini",
    base_url = "https://generativelanguage.googleapis.com/v1beta",
    dialect = "gemini",
    keys = { "gemini_api_key", "google_api_key" },
  },
  { name = "xai", base_url = "https://api.x.ai/v1" },
  {
    name = "cohere",
    base_url = "https://api.cohere.com/v2",
    dialect = "cohere",
    keys = { "cohere_api_key", "co_api_key" },
  },
  { name = "mistral", base_url = "https://api.mistral.ai/v1" },
  { name = "deepseek", base_url = "https://api.deepseek.com" },
  { name = "groq", base_url = "https://api.groq.com/openai/v1" },
  { name = "openrouter", base_url = "https://openrouter.ai/api/v1" },
  { name = "ollama", base_url = "http://localhost:11434", dialect = "ollama", keyless = true },
  { name = "azure", keys = { "azure_openai_api_key", "azure_api_key" } },
  { name = "foundry", keys = { "foundry_api_key", "anthropic_foundry_api_key" } },
  { name = "bedrock", keys = { "aws_bearer_token_bedrock" } },
  { name = "vertex", dialect = "gemini", keys = { "vertex_access_token" } },
}

for _, vendor in ipairs(vendors) do
  vendor.keys = vendor.keys or { vendor.name .. "_api_key" }
end

return vendors
