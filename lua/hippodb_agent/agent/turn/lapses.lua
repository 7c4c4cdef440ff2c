---Journal records that are removed once they have not been used for a while. Each has a slot whose name holds its
---kind and the day of its last use, so the oldest are found without reading the rest.
local time = require("hippodb_agent.core.time")

local M = {}

M.DAY_S = 86400

local BATCH = 100

---@alias hippo.LapseKind "guest"|"request"|"thread"|"usage"

---The start of these slots' names. It begins with "timer:" because JetStream's journal stores each such group apart,
---where it does not slow the search for other slots.
---@param kind hippo.LapseKind
---@return string
function M.prefix(kind) return ("timer:%s:"):format(kind) end

---@param kind hippo.LapseKind
---@return string name of the slot that says that a record was used today
function M.slot(kind) return ("%s%06d"):format(M.prefix(kind), time.now() // M.DAY_S) end

---Removes a record, unless it has been used since its slot was found. Raises.
---@param runtime hippo.Runtime
---@param slot { user: string?, conversation: string, name: string }
---@return boolean removed
local function remove(runtime, slot)
  local journal, user, id = runtime.journal, slot.user, slot.conversation
  local loaded = assert(journal:load(user, id, 0))
  if not loaded.slots[slot.name] then return false end
  -- Keep the slot until the record itself is removed, so that after a crash the next sweep finds it again.
  local cleared, err = journal:append(user, id, loaded.revision, { clear = true, slots = { [slot.name] = "true" } })
  require("hippodb_agent.agent.turn.conversation").forget(runtime, user, id)
  if cleared then err = select(2, journal:remove(user, id, cleared)) end
  if err and err.code ~= "conflict" then error(err, 0) end
  return not err
end

---Removes the records of a kind that were last used before a time. Raises.
---@param runtime hippo.Runtime
---@param kind hippo.LapseKind
---@param before number
---@return integer removed
function M.sweep(runtime, kind, before)
  local total = 0
  repeat
    local earlier = total
    for _, slot in ipairs(assert(runtime.journal:find(M.prefix(kind), BATCH))) do
      local day_ended = (tonumber(slot.name:match("%d+$")) + 1) * M.DAY_S
      if day_ended <= before and remove(runtime, slot) then total = total + 1 end
    end
  until total == earlier
  return total
end

return M
