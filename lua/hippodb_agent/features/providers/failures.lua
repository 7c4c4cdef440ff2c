-- Gives a failed exchange its type, and finds the provider's own words in it.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")

local M = {}

---How an exchange failed, before it is classified.
---@class hippo.ModelFailure
---@field kind string "http", "stream" (an error inside a 200 reply), "protocol", or the code of a broken transfer.
---@field text string What the provider sent, for the first two; else our own message.
---@field code? string With the kind "host": what a model of the host's failed with.
---@field retryable? boolean Likewise.
---@field status? integer
---@field headers? table<string, string>

---@class hippo.ModelError: hippo.Error
---@field model string
---@field provider string
---@field status_code? integer
---@field retry_after? number Seconds.
---@field retryable boolean
---@field refused_call? string A tool call that the provider checked and kept back, as the model wrote it.

local MAX_MESSAGE_BYTES = 1000

local RATE_LIMIT = { "rate_limit", "insufficient_quota", "resource_exhausted" }
local AUTH = { "api_key_invalid", "incorrect api key", "authentication_error" }
local CONTEXT = {
  "prompt is too long",
  "prompt too long",
  "context_length_exceeded",
  "maximum context length",
  "too many tokens",
  "maximum prompt length",
  "input token count",
  "exceed_context_size",
  "exceeds the context",
  "exceed context limit",
  "request_too_large",
}
local REFUSED = { "invalid_request", "invalid_prompt", "not_found_error" }
-- Waiting does not refill an account or shrink a request.
local LASTING = { "insufficient_quota", "request too large for" }

local NO_MODEL = {
  "model_not_found",
  "model_decommissioned",
  "deploymentnotfound",
  "no such model",
  "unknown model",
  "invalid model",
  "invalid_model",
  "model not exist",
  "not a valid model",
  "model identifier is invalid",
}
local ABSENT = { "not found", "not_found", "does not exist", "no longer available", "no endpoints found" }

local function mentions(body, phrases)
  for _, phrase in ipairs(phrases) do
    if body:find(phrase, 1, true) then return true end
  end
  return false
end

local function as_table(value) return type(value) == "table" and value or nil end

local function as_integer(value) return type(value) == "number" and math.tointeger(value) or nil end

local function as_text(value) return type(value) == "string" and value ~= "" and value or nil end

---@return table detail The object that describes the error, wherever the provider put it.
local function detail_of(body)
  local value = as_table(json.decode(body)) or {}
  value = as_table(value[1]) or value
  return as_table(value.error) or value
end

local function words_of(detail, body)
  local words = as_text(detail.message) or as_text(detail.error) or as_text(detail.detail) or body
  local upstream = as_text((as_table(detail.metadata) or {}).raw)
  return upstream and words .. ": " .. upstream or words
end

local function code_of(status, body)
  if status == 429 or status == 402 or not status and mentions(body, RATE_LIMIT) then return "rate_limit" end
  if status == 413 and mentions(body, RATE_LIMIT) then return "rate_limit" end
  if status == 401 or status == 403 or mentions(body, AUTH) then return "auth" end
  if status == 408 or status == 504 then return "timeout" end
  if status and status >= 500 then return "overloaded" end
  if status == 413 or mentions(body, CONTEXT) then return "context_window" end
  -- The server had accepted the request, so an error that it does not explain is its own.
  return (status or mentions(body, REFUSED)) and "bad_request" or "overloaded"
end

local function delay_of(headers, detail)
  local ms, after = tonumber(headers["retry-after-ms"] or ""), headers["retry-after"]
  local seconds = ms and ms / 1000 or after and tonumber(after)
  if after and not seconds then
    local date = require("hippodb_agent.core.llm").http_date(after)
    seconds = date and date - os.time()
  end
  for _, item in ipairs(as_table(detail.details) or {}) do
    seconds = seconds or tonumber((as_text((as_table(item) or {}).retryDelay) or ""):match("^([%d.]+)s$") or "")
  end
  return seconds and math.max(seconds, 0)
end

local function lacks_model(status, body, model)
  return mentions(body, NO_MODEL)
    or (status == 404 or status == 400) and mentions(body, ABSENT) and body:find("model", 1, true) and body:find(
      model.name:lower(),
      1,
      true
    )
    or status == 404 and body:find('"model: ', 1, true)
end

---@return string words, string? advice
local function from_reply(failure, err, model)
  local body, headers = failure.text, failure.headers or {}
  local detail, lower = detail_of(body), body:lower()
  local status = failure.status
  if failure.kind == "stream" then
    status = as_integer(detail.status_code) or as_integer(detail.code)
    if status and (status < 400 or status > 599) then status = nil end
  end
  err.code = code_of(status, lower)
  err.status_code = status or failure.status
  err.retry_after = failure.kind == "http" and delay_of(headers, detail) or nil
  err.retryable = (err.code == "rate_limit" or err.code == "overloaded" or err.code == "timeout")
    and status ~= 402
    and status ~= 413
    and headers["x-should-retry"] ~= "false"
    and not mentions(lower, LASTING)
  local words = words_of(detail, body)
  if detail.code == "tool_use_failed" then err.refused_call = as_text(detail.failed_generation) or "" end
  local advice
  if err.code == "bad_request" and lacks_model(status, lower, model) then
    local facts = require("hippodb_agent.features.providers.facts")
    local retirement = facts.retirement(model)
    advice = (" (%s%s)"):format(retirement and retirement .. "; " or "", facts.advice(model))
  elseif err.code == "rate_limit" and status == 413 then
    advice = " (lower LLM_MAX_OUTPUT_TOKENS or HISTORY_MAX_TOKENS, or raise the plan's limit)"
  end
  if not status then return words, advice end
  if status == 404 and not advice and not detail.message and not detail.error then
    words = "no such route; does the base URL end in its version, such as /v1? " .. words
  end
  return ("HTTP %d%s%s"):format(status, words == "" and "" or ": ", words), advice
end

---@param failure hippo.ModelFailure
---@param model hippo.ModelInfo
---@return hippo.ModelError
function M.classify(failure, model)
  local err = errors.new("connection", "", { model = model.id, provider = model.provider }) --[[@as hippo.ModelError]]
  local words, advice
  if failure.kind == "http" or failure.kind == "stream" then
    words, advice = from_reply(failure, err, model)
  elseif failure.kind == "host" then
    err.code, err.retryable, words = failure.code, failure.retryable == true, failure.text
  else
    err.code = failure.kind == "timeout" and "timeout" or "connection"
    err.retryable = failure.kind == "timeout" or failure.kind == "connection"
    words = failure.text
  end
  -- Some servers quote the key that they refuse. A key of a few letters is a stand-in, and would match plain words.
  local key = model.key or model.headers["x-amz-security-token"]
  if key and #key >= 8 then words = words:gsub(key:gsub("%p", "%%%0"), "[key]") end
  words = words:gsub("[%c ]+", " ")
  err.message = ("%s: %s"):format(model.id, text.cut(text.repair(text.trim(words)), MAX_MESSAGE_BYTES))
    .. (advice or "")
  return err
end

return M
