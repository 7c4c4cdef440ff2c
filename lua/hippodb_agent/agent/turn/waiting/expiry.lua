---Closes the waits that have expired. One task sleeps until the first deadline that this process knows of.
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

---Sweeps are at least this far apart, so that one search serves many waits.
local GRACE_S = 1
local RETRY_S, LONGEST_SLEEP_S = 60, 3600
local AT_ONCE = 8

---@param runtime hippo.Runtime
---@return number deadline of the next that will expire
local function sweep(runtime)
  local due, deadline, pace = {}, math.huge, slices.pacer()
  for _, slot in ipairs(assert(runtime.journal:find(waiting.PREFIX))) do
    local paused = waiting.upgrade(json.decode(slot.body))
    if waiting.has_expired(paused) then
      due[#due + 1] = { id = paused.waits[1].id, user = slot.user, conversation = slot.conversation }
    else
      deadline = math.min(deadline, waiting.deadline(paused))
    end
    pace()
  end
  -- A sub-agent submits to its own process, since it runs inside its caller's worker and has no queue.
  local function submit(_, method, args) return runtime.host:submit(method, args):wait() end
  if not runtime.options.subagent_depth then submit = require("hippodb_agent.agent.timers").submit end
  local function expire_some()
    while due[1] and not runtime.retired do
      local wait = table.remove(due)
      local _, err = submit(runtime, "expire", wait, wait)
      if err and err.code ~= "not_found" and err.code ~= "expired" then
        runtime.log:warn("a wait that has expired could not be closed: %s", err.message)
        deadline = math.min(deadline, time.now() + RETRY_S)
      end
    end
  end
  local jobs = {}
  for i = 1, math.min(#due, AT_ONCE) do
    jobs[i] = task.spawn(expire_some)
  end
  for _, job in ipairs(jobs) do
    job:wait()
  end
  return deadline
end

---@param runtime hippo.Runtime
local function keep_watch(runtime)
  local state = runtime:state(M)
  while state.deadline < math.huge and not runtime.retired do
    local left_s = state.deadline + GRACE_S - time.now()
    if left_s > 0 then
      state.moved:wait(math.min(left_s, LONGEST_SLEEP_S) * 1000)
    else
      state.deadline = math.huge
      local swept, deadline = pcall(sweep, runtime)
      if not swept then runtime.log:warn("the waits that have expired could not be found: %s", deadline) end
      state.deadline = math.min(state.deadline, swept and deadline or time.now() + RETRY_S)
    end
  end
  state.moved = nil
end

---@param runtime hippo.Runtime
---@param open { expires_at: string }[]
function M.watch(runtime, open)
  local state = runtime:state(M)
  for _, wait in ipairs(open) do
    state.deadline = math.min(state.deadline or math.huge, math.max(time.parse(wait.expires_at) or 0, time.now()))
  end
  if state.moved then return state.moved:notify() end
  if not state.deadline then return end
  state.moved = task.signal()
  runtime:background({}, keep_watch, runtime)
end

return M
