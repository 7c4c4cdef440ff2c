-- The one place where a request to a provider is repeated.
local task = require("hippodb_agent.core.task")

local M = {}

local MAX_WAIT_S = 20

---Waits before another attempt, if one is allowed and may help. A timeout has already cost its whole wait.
---@param err hippo.ModelError
---@param retries integer Those made so far.
---@param settings hippo.Settings
---@return boolean again
function M.wait(err, retries, settings)
  if not err.retryable or err.code == "timeout" or retries >= settings.llm_max_retries then return false end
  local backoff_s = math.min(settings.llm_retry_delay_s * 2 ^ retries, MAX_WAIT_S) * (0.5 + math.random() / 2)
  task.sleep(math.ceil(math.min(err.retry_after or backoff_s, MAX_WAIT_S) * 1000))
  return true
end

return M
