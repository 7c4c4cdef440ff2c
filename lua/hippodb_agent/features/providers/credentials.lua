-- A provider's key that is a function: asks it for a token, and keeps that until shortly before it expires.
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local M = {}

---May wait. Gives a token and the seconds for which it is good, or `nil, err`. Without seconds it is asked each time.
---@alias hippo.KeyFunction fun(): string?, any

local RENEW_EARLY_S = 300

---Shared by every model that has the same function. The wall clock, unlike the monotonic one, runs during a suspend.
---@type table<hippo.KeyFunction, { token: string?, until_s: number, fetching: hippo.Task? }>
local kept = setmetatable({}, { __mode = "k" })

---@return string? token, string? problem
local function fetch(get, state, settings)
  local call <close> = task.spawn(get):guard(settings.watchdog_ms)
  local ran, token, seconds = call:join(settings.llm_call_timeout_s * 1000)
  if ran == nil then return nil, "it did not return within LLM_CALL_TIMEOUT_S" end
  if not ran or not token then
    return nil, errors.from(not ran and token or seconds or "it returned nothing").message
  end
  token = type(token) == "string" and text.trim(token)
  if not token or not token:find("^%C+$") then return nil, "it must return one line of text" end
  seconds = tonumber(seconds) or 0
  state.token, state.until_s = token, os.time() + seconds - math.min(RENEW_EARLY_S, seconds / 2)
  return token
end

---Brings `model.key` up to date. Turns that need a token at the same moment share one call, which outlasts their stop.
---@param model hippo.ModelInfo
---@param settings hippo.Settings
---@return hippo.Error? err
function M.renew(model, settings)
  local get = model.get_key --[[@as hippo.KeyFunction]]
  local state = kept[get] or { until_s = 0 }
  kept[get] = state
  local token, problem = state.token, nil
  if os.time() >= state.until_s then
    if not state.fetching or state.fetching:done() then state.fetching = task.detach(fetch, get, state, settings) end
    token, problem = state.fetching:wait()
  end
  model.key = token or model.key
  if token then return nil end
  local message = ("%s: the function that gives its key failed: %s"):format(model.id, problem)
  return errors.new("auth", message, { model = model.id, provider = model.provider, retryable = false })
end

---Forgets a token that the provider refused, unless another turn has replaced it already.
---@param model hippo.ModelInfo
---@param token? string
function M.forget(model, token)
  local state = kept[model.get_key]
  if state and state.token == token then state.until_s = 0 end
end

return M
