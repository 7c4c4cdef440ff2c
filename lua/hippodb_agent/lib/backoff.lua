---The pauses between attempts: each is twice the last, up to a ceiling. Up to half of a pause is taken off at random,
---so that clients which failed together do not return together.
local task = require("hippodb_agent.core.task")

local M = {}

---@param failures integer how many attempts have failed in a row, from 1
---@param first_ms number
---@param max_ms number
---@return integer ms
function M.delay(failures, first_ms, max_ms)
  return math.ceil(math.min(first_ms * 2 ^ math.min(failures - 1, 32), max_ms) * (0.5 + math.random() / 2))
end

---Gives a function that sleeps for the next pause. Told that the last attempt worked for a while, it starts over.
---@param first_ms number
---@param max_ms number
---@return fun(worked?: boolean)
function M.pauses(first_ms, max_ms)
  local failures = 0
  return function(worked)
    failures = worked and 1 or failures + 1
    task.sleep(M.delay(failures, first_ms, max_ms))
  end
end

return M
