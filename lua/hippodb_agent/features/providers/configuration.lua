-- Checks the settings that hold tables, so that a mistake stops start-up and names itself.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local DIALECTS = { anthropic = true, chat = true, cohere = true, gemini = true, ollama = true, responses = true }
local OUTPUTS = { native = true, alone = true, json = true, [false] = true }
local EFFORTS = { off = "any?", low = "any?", medium = "any?", high = "any?", default = "any?" }
local PROVIDER = { base_url = "string", api_key = "string|function?", dialect = "string?", headers = "table?" }
local ROW = {
  dialect = "string?",
  context = "integer?",
  max_output = "integer?",
  efforts = "any?",
  thinks = "boolean?",
  output = "any?",
  price = "any?",
  body = "table?",
  headers = "table?",
  limit_field = "string?",
  stream_usage = "boolean?",
  replay = "string?",
  replay_required = "boolean?",
  reasoning_uncounted = "boolean?",
  cache_marks = "boolean?",
  cache_key = "string|boolean?",
  cache_minimum = "integer?",
  adds_tools = "boolean?",
  signed_calls = "boolean?",
  max_id = "integer?",
  short_ids = "boolean?",
  plain_names = "boolean?",
  states_cost = "boolean?",
  first_party = "boolean?",
  call_ids = "boolean?",
  retires = "string|boolean?",
}

local function need(condition, where, expected)
  if not condition then errors.raise("config", "%s: expected %s", where, expected) end
end

local function fields(where, value, declared)
  need(json.kind(value) == "object", where, "an object")
  local problem = check.fields_problem(value, declared)
  if problem then errors.raise("config", "%s: %s", where, problem) end
  need(
    value.dialect == nil or DIALECTS[value.dialect],
    where .. ".dialect",
    "anthropic, chat, cohere, gemini, ollama or responses"
  )
  for name, header in pairs(value.headers or {}) do
    need(type(name) == "string" and type(header) == "string", where .. ".headers", "names with text values")
  end
end

local function is_price(price)
  if json.kind(price) ~= "array" or #price < 2 or #price > 4 then return false end
  for _, dollars in ipairs(price) do
    if type(dollars) ~= "number" or dollars < 0 then return false end
  end
  return true
end

---@param rows any
function M.models(rows)
  need(json.kind(rows) == "object", "LLM_MODELS", "an object of model ids")
  for id, row in pairs(rows) do
    local where = ("LLM_MODELS[%q]"):format(id)
    need(id:find("^[^/]+/.") or id:find("%*$"), where, "provider/model as its key")
    fields(where, row, ROW)
    need(
      not row.price or is_price(row.price),
      where .. ".price",
      "dollars for a million tokens, as [input, output, cached, cache_write]"
    )
    need(row.output == nil or OUTPUTS[row.output], where .. ".output", "native, alone, json or false")
    need((row.context or 1) > 0 and (row.max_output or 1) > 0, where, "a positive context and max_output")
    if row.efforts then fields(where .. ".efforts", row.efforts, EFFORTS) end
    for effort, value in pairs(row.efforts or {}) do
      need(type(value) == "string" or json.kind(value) == "object", where .. ".efforts." .. effort, "a word or fields")
    end
  end
end

---A variable that is not set is reported only when its provider is used.
local function expanded(provider, expand)
  local vendor = { dialect = provider.dialect, headers = {} }
  local function fill(template)
    if type(template) ~= "string" then return template end
    local value, err = expand(template)
    vendor.problem = vendor.problem or err and err.message
    return value
  end
  vendor.base_url, vendor.api_key = fill(provider.base_url), fill(provider.api_key)
  for name, value in pairs(provider.headers or {}) do
    vendor.headers[name] = fill(value)
  end
  return vendor
end

---@param providers any
---@param expand hippo.Expand
---@return table<string, hippo.Vendor>
function M.providers(providers, expand)
  need(json.kind(providers) == "object", "LLM_PROVIDERS", "an object of provider names")
  local vendors = {}
  for name, provider in pairs(providers) do
    local where = ("LLM_PROVIDERS[%q]"):format(name)
    fields(where, provider, PROVIDER)
    vendors[name] = expanded(provider, expand)
    need(vendors[name].problem or vendors[name].base_url:find("^https?://"), where .. ".base_url", "a URL")
  end
  return vendors
end

---@param purposes any
---@return string[] ids In the order written; a table written in Lua has none, so its keys are sorted.
function M.routes(purposes)
  local expected = 'an object such as {"openai/gpt-6-luna": "small talk"}, since LLM_ROUTER_MODEL is set'
  need(json.kind(purposes) == "object" and next(purposes), "LLM_ROUTING_MODELS", expected)
  for id, purpose in pairs(purposes) do
    need(type(id) == "string" and id:find("^[^/]+/.") and type(purpose) == "string", "LLM_ROUTING_MODELS", expected)
  end
  return json.keys(purposes)
end

return M
