---memory.log: a line for each call, with counts and timings. It holds content only under MEMORY_LOG_PAYLOADS.
local json = require("hippodb_agent.core.json")

local M = {}

---The lists and numbers of a reply that are worth a field.
local COUNTED = { "paths", "results", "conversations", "factsSet", "factsSuperseded", "total", "deletedCount" }

---@class hippo.MemoryLog
---@field private file hippo.Log
---@field private settings hippo.Settings
local Log = {}
Log.__index = Log

---@param settings hippo.Settings
---@return hippo.MemoryLog
function M.open(settings)
  return setmetatable({ file = require("hippodb_agent.lib.log").open(settings, "memory"), settings = settings }, Log)
end

function Log:close() self.file:close() end

---@param reply table
---@return string
local function counts(reply)
  local fields = ""
  for _, name in ipairs(COUNTED) do
    local value = reply[name]
    if value then fields = ("%s %s=%s"):format(fields, name, type(value) == "table" and #value or tonumber(value)) end
  end
  return fields
end

---One line for all that a turn reads before it asks the model.
---@param turn hippo.Turn
---@param fabric string
---@param reads hippo.TurnReads
---@param problem? string
---@param ms number
function Log:reads(turn, fabric, reads, problem, ms)
  if not self.file.is_heard then return end
  local found = 0
  for _, list in ipairs(reads.found or {}) do
    found = found + #list
  end
  local outcome = problem and "error=" .. problem or ("found=%d preloaded=%d"):format(found, #(reads.recent or ""))
  self.file:write(problem and "WARN" or "INFO", "PREPARE turn=%s fabric=%s ms=%.1f %s", turn:tag(), fabric, ms, outcome)
end

---Gives the function that logs each call. Payloads are logged only within a turn, whose gateway can mask them. An
---error's message counts as a payload, since it may quote a label.
---@param turn? hippo.Turn
---@return function? observe for a memory client
function Log:observer(turn)
  if not self.file.is_heard then return nil end
  return function(op, fabric, args, reply, err, ms)
    local outcome = reply and counts(reply) or " error=" .. err.code
    if turn and self.settings.memory_log_payloads then
      local mask = require("hippodb_agent.features.memory.presentation").mask_fields
      local response = reply or { error = err.message }
      outcome = ("%s request=%s response=%s"):format(
        outcome,
        json.encode(mask(turn, args)),
        json.encode(mask(turn, response))
      )
    end
    local level = (reply or err.code == "not_found") and "INFO" or "WARN"
    self.file:write(
      level,
      "%s turn=%s fabric=%s ms=%.1f%s",
      op:upper(),
      turn and turn:tag() or "-",
      fabric,
      ms,
      outcome
    )
  end
end

return M
