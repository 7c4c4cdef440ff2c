---The host's `data` across a pause. It is never stored, so a waiting turn keeps only the names of its fields, and
---whether anything has read it. A turn must not go on as if it had never had any.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---@class hippo.DataNote
---@field fields string[]
---@field was_read? boolean

---What the entry that pauses a turn keeps.
---@param turn hippo.Turn
---@return hippo.DataNote?
function M.note(turn)
  if not next(turn.data) then return turn:state(M).note end
  return { fields = json.array(json.keys(turn.data)), was_read = turn.has_read_data }
end

---@param note hippo.DataNote
---@return hippo.Error
local function missing(note)
  local problem = "the turn had `data` (%s), which is never stored, so it must be given again"
  return errors.new("invalid", problem:format(table.concat(note.fields, ", ")))
end

---Gives an error if a turn that is about to resume has lost data that its hooks or tools have used. If none has used it
---yet, the turn may go on, and a call that reads a lost field waits again.
---@param turn hippo.Turn
---@param note hippo.DataNote?
---@return hippo.Error?
function M.check(turn, note)
  if not note then return nil end
  local lost = {}
  for _, name in ipairs(note.fields) do
    if turn.data[name] ~= nil then return nil end
    lost[name] = true
  end
  if note.was_read then return missing(note) end
  turn:state(M).note = note
  local function read(_, name)
    if not lost[name] then return nil end
    turn.lost_data = missing(note)
    error(turn.lost_data)
  end
  setmetatable(turn.data, { __index = read })
end

return M
