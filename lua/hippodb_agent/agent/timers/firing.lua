---Runs the timers that are due. A process takes one by moving its due time a lease ahead, which the journal lets only
---one of them do, and renews the lease while the handler runs. If the process dies, the timer falls due again.
local backoff = require("hippodb_agent.lib.backoff")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local store = require("hippodb_agent.agent.timers.store")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")
local timers = require("hippodb_agent.agent.timers")

local M = {}

local RENEWALS_PER_LEASE, OVERDUE_RENEWAL_MS = 3, 10
local FIRST_RETRY_MS, LAST_RETRY_MS = 2000, 600000
local MAX_RUNNING, BATCH = 256, 32

---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@return number? again
local function call_handler(runtime, timer)
  local handler = timers.of(runtime).handlers[timer.kind]
  return (handler or errors.raise("not_found", "this agent has no handler for it"))(timer)
end

---Runs a timer that this process has taken. A write that conflicts means that it was cancelled, replaced or taken over.
---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@param revision integer
local function see_through(runtime, timer, revision)
  local state, journal = timers.of(runtime), runtime.journal
  local _ <close> = defer(function()
    if state.running >= MAX_RUNNING then timers.wake(runtime) end
    state.running, state.leases[timer.id] = state.running - 1, nil
  end)
  local job <close> = task.spawn(call_handler, runtime, timer)
  local lease_s = runtime.settings.schedule_lease_s
  local ran, outcome = job:join(lease_s * 1000 / RENEWALS_PER_LEASE)
  while ran == nil do
    revision = store.write(journal, timer, time.now() + lease_s, revision) or revision
    state.leases[timer.id] = revision
    ran, outcome = job:join(lease_s * 1000 / RENEWALS_PER_LEASE)
  end
  if ran and type(outcome) ~= "number" then return store.remove(journal, timer.id, revision) end
  local due = time.now() -- if the agent is closing, for whichever process comes next
  if ran then
    timer.at, timer.failures, due = outcome, nil, outcome
  elseif not runtime.retired then
    timer.failures = (timer.failures or 0) + 1
    due = due + backoff.delay(timer.failures, FIRST_RETRY_MS, LAST_RETRY_MS) / 1000
    runtime.log:warn(
      "a timer of the kind %q failed, and will be tried again: %s",
      timer.kind,
      errors.from(outcome).code
    )
  end
  store.write(journal, timer, due, revision)
  timers.wake(runtime, due)
end

---@param runtime hippo.Runtime
---@param id string
---@return hippo.Error? err
local function take(runtime, id)
  local timer, err, revision, due = store.read(runtime.journal, id)
  if not timer or due > time.now() then return err end
  local state = timers.of(runtime)
  -- This process holds the lease already, and was too slow to renew it, as when its host paused the loop. Let the
  -- renewal run, and do not start the handler twice.
  if state.leases[id] == revision then return task.sleep(OVERDUE_RENEWAL_MS) end
  local taken, failure = store.write(runtime.journal, timer, time.now() + runtime.settings.schedule_lease_s, revision)
  if not taken then return failure and failure.code ~= "conflict" and failure or nil end
  state.running, state.leases[id] = state.running + 1, taken
  runtime:background({ finish = true }, see_through, runtime, timer, taken)
end

---Starts a batch of those that are due, and says when to look again. Raises.
---@param runtime hippo.Runtime
---@param first { name: string } the slot of the earliest
function M.start_due(runtime, first)
  local due, room = store.due_of(first.name), MAX_RUNNING - timers.of(runtime).running
  if due > time.now() then return timers.wake(runtime, due) end
  if room <= 0 then return end
  local taking = {}
  for _, slot in ipairs(assert(runtime.journal:find(timers.DUE, math.min(room, BATCH)))) do
    if store.due_of(slot.name) <= time.now() then table.insert(taking, task.spawn(take, runtime, slot.conversation)) end
  end
  for _, job in ipairs(taking) do
    local err = job:wait()
    if err then error(err, 0) end
  end
  timers.wake(runtime)
end

return M
