---Looks after what an agent stores: says whether it can still be written, warns of files that were emptied, and sweeps
---away the records that nobody will come back for.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local lazy = require("hippodb_agent.lib.lazy")
local task = require("hippodb_agent.core.task")

local lapses = lazy("hippodb_agent.agent.turn.lapses")

local M = { name = "upkeep" }

---With less than this, a turn could pay for its model calls and then fail to store them.
local MIN_FREE_BYTES = 1 << 20
local FIRST_SWEEP_MS, SWEEP_MS = 60000, 3600000
local REQUEST_DAYS, USAGE_DAYS = 7, 1
local THREAD_DAYS = 30
local NONE = {}
local EMPTIED = "%s is empty, so it starts afresh. If it was cut short, stop the agent and restore a backup."

---@param runtime hippo.Runtime
---@return boolean
local function has_journal_file(runtime) return runtime.settings.journal and not runtime.settings.worker_nats_url end

---@param runtime hippo.Runtime
---@return hippo.Error? err if the data folder's disk is full
function M.full_disk(runtime)
  local free = has_journal_file(runtime) and fs.free_bytes(runtime.settings.data_dir)
  if not free or free >= MIN_FREE_BYTES then return nil end
  return errors.new("unavailable", "the disk that holds DATA_DIR is full", { cause = "disk_full" })
end

---SQLite takes an empty file for a new database, but we never leave one empty.
---@param runtime hippo.Runtime
---@param path string
local function warn_if_empty(runtime, path)
  if (fs.stat(path) or {}).size == 0 then runtime:warn(EMPTIED, path) end
end

---@param runtime hippo.Runtime
local function check_fabrics(runtime)
  local folder, pace = files.join(runtime.settings.data_dir, "memory"), require("hippodb_agent.lib.slices").pacer()
  for _, name in ipairs(fs.list(folder) or {}) do
    if name:find("%.fabric$") then warn_if_empty(runtime, folder .. "/" .. name) end
    pace()
  end
end

---Raises.
---@param runtime hippo.Runtime
---@param now number
---@return { guests: integer, requests: integer, usage: integer } removed
local function sweep(runtime, now)
  local function older(kind, days) return lapses.sweep(runtime, kind, now - days * lapses.DAY_S) end
  return {
    guests = older("guest", runtime.settings.guest_retention_days),
    requests = older("request", REQUEST_DAYS) + older("thread", THREAD_DAYS),
    usage = older("usage", USAGE_DAYS),
  }
end

---@param runtime hippo.Runtime
local function keep_sweeping(runtime)
  task.sleep(FIRST_SWEEP_MS)
  while true do
    local swept, problem = pcall(sweep, runtime, os.time())
    if not swept then runtime.log:warn("old records could not be swept: %s", errors.from(problem).message) end
    task.sleep(SWEEP_MS)
  end
end

---Turns a turn's "io" error into the full disk's own, when that is the cause, so that the host knows to try again
---later.
---@param turn hippo.Turn
---@param event hippo.Event
local function blame_full_disk(turn, event)
  local err = event.type == "turn_end" and turn.error
  for name, value in pairs(err and err.code == "io" and M.full_disk(turn.runtime) or NONE) do
    err[name] = value
  end
end

---@param turn hippo.Turn
local function date_guest(turn)
  if not turn.is_guest or turn.is_transient or turn.repeated then return end
  local today = lapses.slot("guest")
  for _, name in ipairs(turn.conversation:slots(lapses.prefix("guest"))) do
    if name ~= today then turn.conversation:set(name, nil) end
  end
  turn.conversation:set(today, true)
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local data_dir = runtime.settings.data_dir
  runtime:slot("timer", { holds = "nothing" })
  runtime:on("open", date_guest)
  runtime:on("event", blame_full_disk)
  runtime:on("admit", function(turn)
    local err = M.full_disk(runtime)
    if err then turn:halt("failed", err) end
  end)
  runtime:method("health", function()
    local problem = M.full_disk(runtime)
    if problem then return nil, problem end
    return require("hippodb_agent.features.upkeep.probe")(runtime)
  end)
  runtime:method("sweep", function(args) return sweep(runtime, args.as_of or os.time()) end)
  if runtime.options.subagent_depth or runtime.options.ephemeral or data_dir == ":memory:" then return end
  warn_if_empty(runtime, files.join(data_dir, "journal/" .. runtime.role.name .. ".db"))
  runtime:on("check", check_fabrics)
  if not runtime.mode.runs_turns then return end
  runtime:on("ready", function()
    runtime:background({}, check_fabrics, runtime)
    runtime:background({}, keep_sweeping, runtime)
  end)
end

return M
