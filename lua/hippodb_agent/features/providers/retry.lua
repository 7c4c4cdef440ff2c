-- The one place where a request to a provider is repeated.
local backoff = require("hippodb_agent.lib.backoff")
local task = require("hippodb_agent.core.task")

local M = {}

local MAX_WAIT_MS = 20000

---Waits before another attempt, if one is allowed and may help. A timeout has already cost its whole wait.
---@param err hippo.ModelError
---@param retries integer Those made so far.
---@param settings hippo.Settings
---@param turn? hippo.Turn is told
---@return boolean again
function M.wait(err, retries, settings, turn)
  if not err.retryable or err.code == "timeout" or retries >= settings.llm_max_retries then return false end
  if turn then
    turn:emit({ type = "model_retry", round = turn.round, code = err.code, status_code = err.status_code })
  end
  -- Most often the server closed a kept connection just as the request went out, and a new one works at once.
  if err.code == "connection" and retries == 0 then return true end
  local delay_ms = backoff.delay(retries + 1, settings.llm_retry_delay_s * 1000, MAX_WAIT_MS)
  task.sleep(err.retry_after and math.ceil(math.min(err.retry_after * 1000, MAX_WAIT_MS)) or delay_ms)
  return true
end

return M
