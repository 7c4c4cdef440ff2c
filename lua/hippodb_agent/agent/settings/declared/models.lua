local function timeout(name, default, help)
  return { name = name, type = "number", default = default, min = 0.001, max = 86400, help = help }
end

local function budget(name, help)
  local is_cost = name:find("_COST$")
  return {
    name = name,
    type = is_cost and "number" or "integer",
    min = is_cost and 0 or 1,
    per_turn = true,
    help = help,
  }
end

local declared = {
  {
    name = "MODEL",
    type = "string",
    per_turn = true,
    help = "The model, as provider/model. Unset, the first provider whose key is present is used.",
  },
  {
    name = "LLM_API_KEY",
    type = "string",
    secret = true,
    callable = true,
    help = "The key for MODEL's provider, and for no other.",
  },
  {
    name = "LLM_BASE_URL",
    type = "url",
    help = "The address of MODEL's provider, up to and including the version segment.",
  },
  {
    name = "LLM_DIALECT",
    type = "string",
    choices = { "chat", "responses", "anthropic", "gemini", "cohere", "ollama" },
    help = "The wire format for MODEL's provider, in place of the one in the model table.",
  },
  {
    name = "LLM_MODELS",
    type = "json",
    help = "Rows that extend or override the model table, by model id or prefix*.",
  },
  {
    name = "LLM_PROVIDERS",
    type = "json",
    secret = true,
    help = "Further providers, by name: base_url, api_key, dialect and headers.",
  },
  { name = "LLM_FALLBACK_MODELS", type = "list", help = "Models to try, in order, when a request fails." },
  {
    name = "LLM_ROUTING_MODELS",
    type = "json",
    help = "The models that a router chooses among, each with its purpose.",
  },
  {
    name = "LLM_ROUTER_MODEL",
    type = "string",
    help = "The model that picks one of LLM_ROUTING_MODELS for each turn.",
  },

  {
    name = "ENABLE_STREAMING",
    type = "boolean",
    default = true,
    per_turn = true,
    help = "Whether replies arrive as text_delta events.",
  },
  {
    name = "LLM_PROMPT_CACHING",
    type = "boolean",
    default = true,
    help = "Whether requests carry the provider's cache marks and routing key.",
  },
  {
    name = "LLM_REASONING_EFFORT",
    type = "string",
    choices = { "off", "low", "medium", "high" },
    help = "How hard the model thinks. Unset, it follows its own default.",
  },
  {
    name = "LLM_MAX_OUTPUT_TOKENS",
    type = "integer",
    default = 4096,
    min = 1,
    per_turn = true,
    help = "The longest reply. Room for reasoning is added to it.",
  },
  {
    name = "LLM_CONTEXT_TOKENS",
    type = "integer",
    min = 512,
    help = "MODEL's context window, in place of the one in the model table.",
  },
  {
    name = "LLM_OUTPUT_RETRIES",
    type = "integer",
    default = 2,
    min = 0,
    help = "Extra attempts when an answer does not match the turn's output schema.",
  },

  { name = "LLM_MAX_RETRIES", type = "integer", default = 2, min = 0, help = "Extra attempts at a failed request." },
  {
    name = "LLM_RETRY_DELAY_S",
    type = "number",
    default = 1,
    min = 0,
    help = "The longest wait before the first retry. It doubles each time, up to 20.",
  },
  timeout("LLM_CALL_TIMEOUT_S", 600, "The limit on one whole request."),
  timeout("LLM_FIRST_BYTE_TIMEOUT_S", 300, "The limit on the wait for a stream to begin."),
  timeout("LLM_IDLE_TIMEOUT_S", 300, "The limit on silence within a stream."),

  {
    name = "HISTORY_MAX_TOKENS",
    type = "integer",
    min = 256,
    help = "The most history in a request, within the model's window. Unset: 20,000 between turns, 100,000 within one.",
  },
  {
    name = "HISTORY_SUMMARY",
    type = "boolean",
    default = true,
    help = "Whether turns that exceed HISTORY_MAX_TOKENS are summarised, or only dropped.",
  },
  {
    name = "TOOL_RESULT_MAX_TOKENS",
    type = "integer",
    default = 20000,
    min = 64,
    help = "The most of one tool result that the model is shown.",
  },
  budget("MAX_TURN_TOKENS", "A turn's budget of input and output tokens."),
  budget("MAX_TURN_COST", "A turn's budget in US dollars."),
  budget("MAX_CONVERSATION_TOKENS", "A conversation's budget of tokens."),
  budget("MAX_CONVERSATION_COST", "A conversation's budget in US dollars."),
  { name = "USER_DAILY_TOKENS", type = "integer", min = 1, help = "Each user's budget of tokens for a day, in UTC." },
  { name = "USER_DAILY_COST", type = "number", min = 0, help = "The same in US dollars." },
  { name = "USER_TURNS_PER_MINUTE", type = "integer", min = 1, help = "Messages that each user may send in a minute." },

  {
    name = "EMBEDDING_MODEL",
    type = "string",
    help = "The model that embeds text for memory and discovery, as provider/model. Unset, search is by words alone.",
  },
  {
    name = "EMBEDDING_BASE_URL",
    type = "url",
    help = "The address for EMBEDDING_MODEL, if it has a server of its own.",
  },
  timeout("EMBEDDING_TIMEOUT_S", 60, "The limit on one request for embeddings."),

  { name = "AZURE_OPENAI_ENDPOINT", type = "url", help = "For azure: https://RESOURCE.openai.azure.com." },
  { name = "FOUNDRY_RESOURCE", type = "string", help = "For foundry: the name of the resource." },
  { name = "AWS_REGION", type = "string", help = "For bedrock: the region, such as us-east-1." },
  { name = "AWS_DEFAULT_REGION", type = "string", help = "For bedrock, when AWS_REGION is unset." },
  { name = "AWS_ACCESS_KEY_ID", type = "string", help = "For bedrock without an API key: an IAM key, to sign with." },
  { name = "AWS_SECRET_ACCESS_KEY", type = "string", secret = true, help = "That key's secret." },
  { name = "AWS_SESSION_TOKEN", type = "string", secret = true, help = "That key's token, if it is temporary." },
  { name = "GOOGLE_CLOUD_PROJECT", type = "string", help = "For vertex: the project's id." },
  { name = "GOOGLE_CLOUD_LOCATION", type = "string", default = "global", help = "For vertex: the location." },
}

for _, vendor in ipairs(require("hippodb_agent.agent.settings.vendors")) do
  for _, key in ipairs(vendor.keys or {}) do
    declared[#declared + 1] = {
      name = key:upper(),
      type = "string",
      secret = true,
      callable = true,
      help = "The key for " .. vendor.name .. ".",
    }
  end
  declared[#declared + 1] = {
    name = vendor.name:upper() .. "_BASE_URL",
    type = "url",
    help = ("In place of %s."):format(vendor.base_url or ("the address that is worked out for " .. vendor.name)),
  }
end

return declared
