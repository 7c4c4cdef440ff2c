---Timers in the journal. Each is a conversation of the reserved user KEEPER, with two slots by which it can be found:
---"timer:due:TIME" and "timer:uUSER:KIND:TIME", which holds the timer. TIME is in milliseconds, and USER is a digest.
local callers = require("hippodb_agent.agent.callers")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local KEEPER, DUE = "\1timers", "timer:due:"

---@param seconds number
---@return string text that sorts as the times do
local function stamp(seconds) return ("%015d"):format(math.ceil(math.max(seconds, 0) * 1000)) end

---@param user string?
---@return string prefix
local function prefix_of(user) return ("timer:u%s:"):format(callers.digest(user)) end

---@param name string of a slot
---@return number? seconds nil unless it is the slot that says when a timer needs attention
function M.due_of(name)
  local ms = name:match("^" .. DUE .. "(%d+)$")
  return ms and tonumber(ms) / 1000
end

---@param journal hippo.Journal
---@param id string
---@return hippo.Timer? timer, hippo.Error? err, integer revision, number due
function M.read(journal, id)
  local loaded, err = journal:load(KEEPER, id, 0)
  local timer, due = nil, math.huge
  for name, body in pairs(loaded and loaded.slots or {}) do
    due = M.due_of(name) or due
    timer = not M.due_of(name) and json.decode(body) or timer
  end
  return timer, err, loaded and loaded.revision or 0, due
end

---@param journal hippo.Journal
---@param timer hippo.Timer
---@param due number when a process is next to take it up: `at`, or the end of a lease or of a pause
---@param revision integer as it was read; if another process has written since, the code is "conflict"
---@param sync? boolean
---@return integer? revision, hippo.Error? err
function M.write(journal, timer, due, revision, sync)
  local listed = ("%s%s:%s"):format(prefix_of(timer.user), timer.kind, stamp(timer.at))
  local slots = { [DUE .. stamp(due)] = "true", [listed] = json.encode(timer) }
  return journal:append(KEEPER, timer.id, revision, { clear = revision > 0, slots = slots, sync = sync })
end

---@param journal hippo.Journal
---@param timer hippo.Timer
---@return integer? revision, hippo.Error? err
function M.put(journal, timer)
  return errors.catch(errors.past_conflicts, function()
    local _, failure, revision = M.read(journal, timer.id)
    if failure then error(failure, 0) end
    return assert(M.write(journal, timer, timer.at, revision, true))
  end)
end

---@param journal hippo.Journal
---@param id string
---@param revision? integer leave it, with the code "conflict", if it has been written since this
---@return true?, hippo.Error?
function M.remove(journal, id, revision) return journal:remove(KEEPER, id, revision) end

---@param journal hippo.Journal
---@param user string?
---@param kind? string
---@param limit? integer
---@return hippo.Timer[]?, hippo.Error?
function M.list(journal, user, kind, limit)
  local found, err = journal:find(prefix_of(user) .. (kind and kind .. ":" or ""), limit or math.maxinteger)
  if not found then return nil, err end
  local pace = require("hippodb_agent.lib.slices").pacer()
  return tables.map(found, function(slot)
    pace()
    return (json.decode(slot.body))
  end)
end

return M
