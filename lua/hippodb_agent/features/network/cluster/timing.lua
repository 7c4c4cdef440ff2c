---Timers among workers: each hears when another sets one, and a due request takes its place in the shared queue.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")
local timers = require("hippodb_agent.agent.timers")
local vigils = require("hippodb_agent.features.network.cluster.vigil")

local M = {}

local TOPIC, LOOK_MS = "timer", 1000

---Adds a job, and waits for its stored outcome. The job goes on without this process. Raises.
---@param runtime hippo.Runtime
---@param queue hippo.Queue
---@param method string
---@param args table
---@param where hippo.Where
---@param timer? hippo.TimerName
---@return any result, hippo.Error? err
local function submit(runtime, queue, method, args, where, timer)
  local id, told = crypto.hex(crypto.random(16)), task.signal()
  local job = { id = id, front = id, method = method, args = args, user = where.user, timer = timer }
  job.conversation = where.conversation or "default"
  local _ <close> = queue.js.client:subscribe(queue:subject("front", id), function() told:notify() end)
  local vigil = vigils.new(queue, job, assert(queue:add(job)), runtime.settings.worker_lease_s * 1000)
  while true do
    local outcome = vigil:look()
    if outcome then return outcome.result, outcome.error and errors.from(outcome.error) end
    if runtime.retired then errors.raise("cancelled", "the agent was closed") end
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
