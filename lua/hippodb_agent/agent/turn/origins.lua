---An origin is a turn's unique name, and marks what the turn writes. It is the turn's id, the second in which it began
---and a random part. A sub-agent's origin starts with its caller's, so that erasing the caller's turn finds the
---sub-agent's too.
local crypto = require("hippodb_agent.core.crypto")

local M = {}

---@param id integer
---@param time number in seconds
---@param caller? string the origin of the turn that this one works for
---@return string
function M.new(id, time, caller)
  return ("%s%d-%x-%s"):format(caller and caller .. "/" or "", id, math.floor(time), crypto.hex(crypto.random(5)))
end

---@param origin? string
---@return integer seconds 0 for a turn that has no origin
function M.time_of(origin) return tonumber((origin or ""):match("%-(%x+)%-%x+$") or "0", 16) end

return M
