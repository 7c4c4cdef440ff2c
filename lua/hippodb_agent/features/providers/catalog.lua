-- Turns "provider/model" and the settings into everything that a request needs.
local errors = require("hippodb_agent.lib.errors")
local host_models = require("hippodb_agent.core.models")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local text = require("hippodb_agent.core.text")

local facts = lazy("hippodb_agent.features.providers.facts", "transient")
local vendors = lazy("hippodb_agent.agent.settings.vendors", "transient")

local M = {}

---Dollars for a million tokens: input, output, then cached and cache-write input (by default the input price).
---@class hippo.Price: { [integer]: number }
---@field long? number[] Above [1] input tokens, input prices are multiplied by [2] and the output price by [3].

---What is known of a model. Every matching row applies, later ones over earlier ones; `false` takes a fact back.
---@class hippo.ModelRow
---@field match? string|string[] Lua patterns for the name, less any date at its end.
---@field dialect? string
---@field context? integer The context window, in tokens.
---@field max_output? integer
---@field efforts? table<string, string|table>|false By effort: the dialect's own word, or fields for the body.
---@field thinks? boolean It reasons unasked, so the output limit always needs room.
---@field output? "native"|"alone"|"json"|false Takes a schema with tools; only without tools; only a JSON mode.
---@field price? hippo.Price
---@field states_cost? boolean Its replies say what they cost.
---@field body? table Further fields for every request, such as `temperature`.
---@field headers? table<string, string>
---@field limit_field? string The name of the output limit in Chat Completions.
---@field stream_usage? boolean False if `stream_options` is refused.
---@field replay? string The Chat Completions field that carries thinking back.
---@field replay_required? boolean That field must be on every message of the assistant's.
---@field reasoning_uncounted? boolean `completion_tokens` leaves reasoning out.
---@field cache_marks? boolean Takes Anthropic's cache marks through Chat Completions.
---@field signed_calls? boolean Refuses a call that has no signature.
---@field max_id? integer The longest call id.
---@field short_ids? boolean Call ids are exactly nine letters or digits.
---@field plain_names? boolean Tool names may not hold a dash.
---@field call_ids? boolean False if Gemini's calls may not carry an id.
---@field first_party? boolean Only its maker and the clouds serve it, so its text is never searched for tags and calls.
---@field retires? string|false The day on which its provider stops serving it, as YYYY-MM-DD.

---@class hippo.ModelTable
---@field default? string The model used when MODEL is unset and this provider's key is present.
---@field families hippo.ModelRow[]
---@field advice? string What to set in place of a model that it does not have.
---@field maker? fun(name: string): string, string For a cloud: whose rules a model follows, and its name there.
---@field address? fun(model: hippo.ModelInfo, settings: hippo.Settings): string?, string? Or the setting that it needs.
---@field adapt? fun(model: hippo.ModelInfo, dialect: hippo.Dialect): table What differs from the dialect.
---@field sign? fun(model: hippo.ModelInfo, settings: hippo.Settings): string? In place of a key. Gives what is lacking.

---@class hippo.ModelInfo: hippo.ModelRow
---@field id string "provider/name"
---@field provider string
---@field name string
---@field base_url string
---@field query? string What followed "?" in the address that was given.
---@field source string The setting that named it.
---@field key? string
---@field get_key? hippo.KeyFunction Where `key` comes from, if it expires.
---@field aws_scope? string With `aws_keys`, what its requests are signed with in place of a key.
---@field aws_keys? string
---@field default? string Its provider's default model.
---@field advice? string
---@field adapt? fun(model: hippo.ModelInfo, dialect: hippo.Dialect): table
---@field openai_path? boolean Bedrock serves it under /openai.
---@field dialect string
---@field context integer
---@field headers table<string, string>

local function unusable(format, ...) return nil, errors.new("config", format:format(...)) end

local function present(value) return value ~= "" and value or nil end

local function vendor_key(vendor, settings)
  for _, name in ipairs(vendor.keys or {}) do
    if present(settings[name]) then return settings[name], name:upper() end
  end
  return present(vendor.api_key), "LLM_PROVIDERS"
end

local function find_vendor(name, settings)
  local custom = settings.llm_providers and settings.llm_providers[name]
  if custom then return custom end
  for _, vendor in ipairs(vendors) do
    if vendor.name == name then return vendor end
  end
end

local function vendor_names(settings)
  local names = json.keys(settings.llm_providers or {})
  for _, vendor in ipairs(vendors) do
    names[#names + 1] = vendor.name
  end
  table.sort(names)
  return table.concat(names, ", ")
end

local function matches(name, patterns)
  if type(patterns) == "string" then return name:find(patterns) end
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then return true end
  end
end

local function apply(model, row)
  for field, value in pairs(row) do
    model[field] = value
  end
  return model
end

---@return hippo.ModelTable
local function table_of(provider) return lazy("hippodb_agent.features.providers.models." .. provider, "transient") end

local function apply_families(model, known, name)
  local family = facts.family(name)
  for _, row in ipairs(known.families) do
    if matches(family, row.match) then apply(model, row) end
  end
end

---A cloud's model follows its maker's rules and then the cloud's own. The source's facts come last.
---@param known hippo.ModelTable
local function apply_table(model, known)
  local ids = { model.id }
  if known.maker then
    local maker, name = known.maker(model.name)
    apply_families(model, table_of(maker), name)
    ids[2] = maker .. "/" .. name
  end
  apply_families(model, known, model.name)
  facts.apply(model, ids)
  model.default, model.advice, model.adapt = known.default, known.advice, known.adapt
end

---A key of LLM_MODELS is a model's id, or a prefix and a star. Longer keys win.
local function apply_overrides(model, overrides)
  local keys = {}
  for key in pairs(overrides) do
    local prefix = key:match("^(.*)%*$")
    if prefix and model.id:sub(1, #prefix) == prefix then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b) return #a < #b end)
  keys[#keys + 1] = overrides[model.id] and model.id
  for _, key in ipairs(keys) do
    apply(model, overrides[key])
  end
end

---The model that MODEL names or, with MODEL unset, the default of the first provider whose key is present.
---@param settings hippo.Settings
---@return string? id, hippo.Error? err
function M.default_id(settings)
  if present(settings.model) then return settings.model end
  local hosted = host_models.list()[1] and require("hippodb_agent.features.providers.hosted").ids(false)[1]
  if hosted then return hosted end
  if present(settings.llm_base_url) then
    return unusable("LLM_BASE_URL is set but MODEL is not: set MODEL=openai/NAME for an OpenAI-compatible server")
  end
  for _, vendor in ipairs(vendors) do
    local default = vendor_key(vendor, settings) and table_of(vendor.name).default
    if default then return vendor.name .. "/" .. default end
  end
  for _, vendor in ipairs(vendors) do
    local key, name = vendor_key(vendor, settings)
    if key then return unusable("%s is set but MODEL is not: set MODEL to %s", name, table_of(vendor.name).advice) end
  end
  if present(settings.llm_api_key) then
    return unusable("LLM_API_KEY is set but MODEL is not: set MODEL=provider/model to say whose key it is")
  end
  return unusable(
    "no model is configured: set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY, "
      .. "or MODEL=provider/model (MODEL=ollama/qwen3 needs no key)"
  )
end

---@param id string
---@param settings hippo.Settings
---@param source string The setting that named the model, for errors.
---@param address? string In place of the provider's base URL. LLM_API_KEY is not sent there.
---@return hippo.ModelInfo? model, hippo.Error? err
function M.resolve(id, settings, source, address)
  local provider, name = id:match("^([^/%s]+)/(%S+)$")
  if not provider then return unusable("%s: expected provider/model, such as openai/gpt-6-luna, got %q", source, id) end
  local vendor = find_vendor(provider, settings)
  if not vendor and provider == "host" then
    local model, err = require("hippodb_agent.features.providers.hosted").resolve(id, source)
    if not model then return nil, err end
    if id == settings.model then model.context = settings.llm_context_tokens or model.context end
    apply_overrides(model, settings.llm_models or {})
    return model
  elseif not vendor then
    return unusable("%s: unknown provider %q (known: %s)", source, provider, vendor_names(settings))
  end
  if vendor.problem then return unusable("LLM_PROVIDERS[%q]: %s", provider, vendor.problem) end

  -- LLM_API_KEY, LLM_BASE_URL and LLM_DIALECT belong to MODEL's provider alone.
  local own = not address and (settings.model or ""):match("^[^/]+") == provider
  local url = address
    or own and present(settings.llm_base_url)
    or vendor.keys and present(settings[provider .. "_base_url"])
  local key, key_source = vendor_key(vendor, settings)
  if own and present(settings.llm_api_key) then
    key, key_source = settings.llm_api_key, "LLM_API_KEY"
  end
  local get_key = type(key) == "function" and key or nil
  key = type(key) == "string" and text.trim(key) or nil
  if key and key:find("%c") then return unusable("%s holds a line break or control character", key_source) end
  local lacks_key = not key and not get_key and vendor.keys and not vendor.keyless
  local sign = lacks_key and table_of(provider).sign
  if lacks_key and not sign and not url then
    return unusable("%s is %s, but %s is not set", source, id, vendor.keys[1]:upper())
  end

  local model = {
    id = id,
    provider = provider,
    name = name,
    source = source,
    key = key,
    get_key = get_key,
    dialect = vendor.dialect or "chat",
    context = 128000,
    output = "alone",
  }
  if vendor.keys then apply_table(model, table_of(provider)) end
  if own then model.dialect = present(settings.llm_dialect) or model.dialect end
  -- Local servers are often given a famous model's name.
  if url and model.dialect == "chat" then model.first_party = false end
  if id == settings.model then model.context = settings.llm_context_tokens or model.context end
  apply_overrides(model, settings.llm_models or {})

  local missing
  url = url or vendor.base_url
  if not url then
    url, missing = table_of(provider).address(model, settings)
    if not url then return unusable("%s is %s, but %s is not set, or is not just a name", source, id, missing) end
  end
  model.base_url, model.query = url:match("^[^?#]*"):gsub("/+$", ""), url:match("^[^#]-%?([^#]+)")
  model.headers = apply(apply({}, vendor.headers or {}), model.headers or {})
  local problem = sign and sign(model, settings)
  if problem then return unusable("%s is %s, but %s", source, id, problem) end
  return model
end

---Adds the query of the model's base URL, such as Azure's `api-version`, to one of its routes.
---@param model hippo.ModelInfo
---@param url string
---@return string
function M.with_query(model, url)
  return model.query and url .. (url:find("?", 1, true) and "&" or "?") .. model.query or url
end

return M
