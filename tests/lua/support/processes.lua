-- Waiting on conditions and on processes.
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")

local M = {}

-- Returns the condition's first true value; fails after 20 s.
function M.wait_until(condition, patience_ms)
  local deadline = time.monotonic_ms() + (patience_ms or 20000)
  repeat
    local value = condition()
    if value then return value end
    hippo.sleep(2)
  until time.monotonic_ms() > deadline
  error("the condition never held", 2)
end

-- A zombie counts as gone only if it is not ours to reap.
local function is_gone(pid)
  local file <close> = io.open("/proc/" .. pid .. "/stat")
  local state, parent = (file and file:read("a") or ""):match("%) (%a) (%d+)")
  return not state or state == "Z" and tonumber(parent) ~= require("hippodb_agent.core.fs").pid()
end

-- Waits for each process id in a text.
function M.wait_until_gone(pids)
  assert(pids:find("%d"), "no process id")
  for pid in pids:gmatch("%d+") do
    M.wait_until(function() return is_gone(pid) end)
  end
end

return M
