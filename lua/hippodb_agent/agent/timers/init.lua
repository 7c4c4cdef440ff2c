---Timers that outlast the process. When one is due, one of the processes that share the journal calls the handler of
---its kind. A crash can make that happen again, so a handler must be safe to repeat.
local files = require("hippodb_agent.lib.files")
local lazy = require("hippodb_agent.lib.lazy")
local task = require("hippodb_agent.core.task")

local store = lazy("hippodb_agent.agent.timers.store")

local M = {}

---@class hippo.Timer
---@field kind string
---@field id string unique among all kinds
---@field at number when it is due, in seconds since 1970
---@field user? string erasing this user, this conversation or the turn `origin` removes it
---@field conversation? string
---@field origin? string
---@field value? table JSON values for its handler
---@field failures? integer how often its handler has raised for this `at`

---@alias hippo.TimerName { id: string, at: number } a timer that replaces it has another `at`

---It may wait. If it raises, it is called again after a pause.
---@alias hippo.TimerHandler fun(timer: hippo.Timer): number? the time at which the timer is due again

---With workers, these replace the watched file and the process's own queue.
---@class hippo.TimerPeers
---@field announce fun(at: number) tells the others that a timer was set; they call `wake`
---@field submit fun(method: string, args: table, where: hippo.Where, timer: hippo.TimerName?): any, hippo.Error?

---@class hippo.Timers
---@field handlers table<string, hippo.TimerHandler>
---@field peers? hippo.TimerPeers
---@field changed hippo.Signal
---@field look_at number the time at which to look for due timers
---@field running integer
---@field leases table<string, integer> the revision of each timer whose handler runs here

---The slot "timer:due:TIME" orders all timers by when they need attention.
M.DUE = "timer:due:"

---Sleep is measured on a clock that ignores changes of the date and a suspended machine, so it is taken in pieces.
local LONGEST_SLEEP_MS = 15000
local RETRY_S = 5

---@param runtime hippo.Runtime
---@return hippo.Timers
function M.of(runtime)
  local state = runtime:state(M)
  if not state.handlers then
    state.handlers, state.leases, state.changed, state.look_at, state.running = {}, {}, task.signal(), 0, 0
  end
  return state
end

---@param runtime hippo.Runtime
---@param kind string
---@param handler hippo.TimerHandler
function M.handle(runtime, kind, handler) M.of(runtime).handlers[kind] = handler end

---Has this process look for due timers no later than `at`.
---@param runtime hippo.Runtime
---@param at? number by default now
function M.wake(runtime, at)
  local state = M.of(runtime)
  if (at or 0) >= state.look_at then return end
  state.look_at = at or 0
  state.changed:notify()
end

---The file whose changes tell the other processes on this data folder that a timer was set.
---@param runtime hippo.Runtime
---@return string? path
local function bell_of(runtime)
  if M.of(runtime).peers or not runtime.settings.journal then return nil end
  return files.join(runtime.settings.data_dir, "timers/" .. runtime.role.name)
end

---@param path string
local function ring(path)
  local file <close> = io.open(path, "r+")
  if not (file and file:write("\n")) then require("hippodb_agent.core.fs").write_private(path, "\n") end
end

---Stores a timer, synced, in place of any with the same id.
---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@return hippo.Timer? timer, hippo.Error? err
function M.set(runtime, timer)
  local stored, err = store.put(runtime.journal, timer)
  if not stored then return nil, err end
  local peers, bell = M.of(runtime).peers, bell_of(runtime)
  if peers then peers.announce(timer.at) end
  if bell then ring(bell) end
  M.wake(runtime, timer.at)
  return timer
end

---@param runtime hippo.Runtime
---@param id string
---@return hippo.Timer? timer, hippo.Error? err
function M.get(runtime, id)
  local timer, err = store.read(runtime.journal, id)
  return timer, err
end

---Puts a timer off. Unlike `set`, it cannot bring back one that is cancelled meanwhile.
---@param runtime hippo.Runtime
---@param id string
---@param due number
---@return true?, hippo.Error?
function M.put_off(runtime, id, due)
  local timer, err, revision = store.read(runtime.journal, id)
  if timer then err = select(2, store.write(runtime.journal, timer, due, revision)) end
  if err and err.code ~= "conflict" then return nil, err end
  return true
end

---A handler that has begun goes on.
---@param runtime hippo.Runtime
---@param id string
---@return true?, hippo.Error?
function M.cancel(runtime, id) return store.remove(runtime.journal, id) end

---A user's timers; those of one kind come soonest first.
---@param runtime hippo.Runtime
---@param user string?
---@param kind? string
---@param limit? integer
---@return hippo.Timer[]?, hippo.Error?
function M.list(runtime, user, kind, limit) return store.list(runtime.journal, user, kind, limit) end

---Makes a request in the order of its conversation, which with workers is kept by their queue.
---@param runtime hippo.Runtime
---@param method string
---@param args table
---@param where hippo.Where
---@param timer? hippo.TimerName of the one from which a worker is to read the message
---@return any result, hippo.Error? err
function M.submit(runtime, method, args, where, timer)
  local peers = M.of(runtime).peers
  if peers then return peers.submit(method, args, where, timer) end
  local result, err = runtime.host:submit(method, args, nil, where.user, where.conversation):wait()
  return result, err
end

---Until the bell's file exists, the nearest folder above it is watched.
---@param runtime hippo.Runtime
---@param bell string
local function listen(runtime, bell)
  while true do
    local opened, watcher = pcall(require("hippodb_agent.core.watch").new) -- a sandbox has none
    if not (opened and watcher) then return end
    local _ <close> = watcher
    local path = bell
    while not watcher:add(path) do
      if files.parent(path) == path then return runtime.log:warn("timers that other processes set may run late") end
      path = files.parent(path)
    end
    local below = bell:match("^/?[^/]+", #path + 1) -- which may have been made meanwhile
    if not below then M.wake(runtime) end
    if not (below and require("hippodb_agent.core.fs").stat(path .. below)) then watcher:wait() end
  end
end

---@param runtime hippo.Runtime
local function look(runtime)
  local first = assert(runtime.journal:find(M.DUE, 1))[1]
  if first then require("hippodb_agent.agent.timers.firing").start_due(runtime, first) end
end

---@param runtime hippo.Runtime
local function run(runtime)
  local state, now = M.of(runtime), require("hippodb_agent.core.time").now
  while true do
    local left_ms = (state.look_at - now()) * 1000
    if left_ms > 0 then
      state.changed:wait(left_ms < math.huge and math.min(math.ceil(left_ms), LONGEST_SLEEP_MS) or nil)
    else
      state.look_at = math.huge
      local looked, problem = pcall(look, runtime)
      if not looked then
        runtime.log:warn("the timers could not be read: %s", tostring(problem))
        M.wake(runtime, now() + RETRY_S)
      end
    end
  end
end

---Makes this process one of those that run due timers.
---@param runtime hippo.Runtime
function M.setup(runtime)
  local jobs = {}
  runtime:on("ready", function()
    local bell = bell_of(runtime)
    jobs = { runtime:background({}, run, runtime), bell and runtime:background({}, listen, runtime, bell) }
  end)
  runtime:on("retire", function()
    for _, job in ipairs(jobs) do
      job:cancel()
    end
  end)
end

return M
