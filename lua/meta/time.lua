---@meta hippodb_agent.core.time

local time = {}

---@return number seconds since 1970 UTC, to the microsecond
function time.now() end

---@return number
function time.monotonic_ms() end

---Reads an ISO 8601 date, or date and time. No offset means UTC.
---@param text string
---@return number? seconds
function time.parse(text) end

---Writes `2026-03-10T23:30:00Z`.
---@param seconds? number by default now
---@param digits? integer of fraction, 0 to 6
---@return string
function time.format(seconds, digits) end

---The day of an instant, in UTC. Unlike `os.date`, these two go past 2038 on a 32-bit system.
---@param seconds integer
---@return integer year, integer month, integer day, integer weekday 0 is Sunday
function time.date(seconds) end

---One conversion of C's strftime, in UTC; nil for an unknown one.
---@param letter string
---@param seconds integer
---@return string?
function time.field(letter, seconds) end

return time
