---Timers among workers: each hears when another sets one, and a due request takes its place in the shared queue.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")
local timers = require("hippodb_agent.agent.timers")

local M = {}

local TOPIC, LOOK_MS = "timer", 1000

---Adds a job, and waits for its stored outcome. The job goes on without this process. Raises.
---@param runtime hippo.Runtime
---@param queue hippo.Queue
---@param method string
---@param args table
---@param where hippo.Where
---@return any result, hippo.Error? err
local function submit(runtime, queue, method, args, where)
  local id, told = crypto.hex(crypto.random(16)), task.signal()
  local job = { id = id, front = id, method = method, args = args, user = where.user }
  job.conversation = where.conversation or "default"
  local _ <close> = queue.js.client:subscribe(queue:subject("front", id), function() told:notify() end)
  assert(queue:add(job))
  while true do
    local outcome, err = queue:outcome(job)
    if outcome then return outcome.result, outcome.error and errors.from(outcome.error) end
    if err or runtime.retired then error(err or errors.new("cancelled", "the agent was closed"), 0) end
    told:wait(LOOK_MS)
  end
end

---@param runtime hippo.Runtime
---@param queue hippo.Queue
---@param shared hippo.Shared
function M.setup(runtime, queue, shared)
  shared:listen(TOPIC, function(at) timers.wake(runtime, at) end)
  timers.of(runtime).peers = {
    announce = function(at) shared:announce(TOPIC, at) end,
    submit = function(...) return submit(runtime, queue, ...) end,
  }
end

return M
