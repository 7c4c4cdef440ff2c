---Long work on the loop, cut into slices so that other tasks run between them.
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local SLICE_MS = 0.5 -- well within the budget of a frame

---@return fun() pace to call between steps of the work; it yields when the slice is used up
function M.pacer()
  local ends_ms = time.monotonic_ms() + SLICE_MS
  return function()
    if time.monotonic_ms() < ends_ms then return end
    task.sleep(0)
    ends_ms = time.monotonic_ms() + SLICE_MS
  end
end

return M
