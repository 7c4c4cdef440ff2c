---Time zones: IANA's, fixed offsets and the host's own. The process's own TZ is never touched.
local core = require("hippodb_agent.core.time")
local errors = require("hippodb_agent.lib.errors")
local lazy = require("hippodb_agent.lib.lazy")

local tzif = lazy("hippodb_agent.lib.time.tzif")

local M = {}

---@class hippo.Zone
---@field name string
---@field offset fun(self: hippo.Zone, seconds: integer): integer, string Seconds east of UTC, and the abbreviation.

local WEEK, YEAR = 7 * 86400, 31556952
---The C library of a 32-bit system knows no instant from this one on.
local END_OF_TIME = pcall(os.date, "", 1 << 31) and math.maxinteger or 1 << 31

---The latest instant that the C library knows with the same day, month, weekday and time, and so the same rules.
---@param seconds integer
---@return integer
local function within_reach(seconds)
  if seconds < END_OF_TIME then return seconds end
  local _, month, day = core.date(seconds)
  for years = (seconds - END_OF_TIME) // YEAR + 1, seconds // YEAR do
    local earlier = seconds - (years * YEAR + WEEK // 2) // WEEK * WEEK
    local _, its_month, its_day = core.date(earlier)
    if earlier < END_OF_TIME and its_month == month and its_day == day then return earlier end
  end
  return seconds
end

---@type hippo.Zone
local HOST = {
  name = "local",
  offset = function(_, seconds)
    local sign, hours, minutes, label = tostring(os.date("%z %Z", within_reach(seconds))):match("^(.)(..)(..) (.*)$")
    return (sign == "-" and -1 or 1) * (tonumber(hours) * 3600 + tonumber(minutes) * 60), label
  end,
}

local loaded = setmetatable({}, { __mode = "v" })

---Finds a zone by its IANA name, or `UTC`, or a fixed offset such as `+05:30`. With no name, it is the host's zone.
---@param name? string
---@return hippo.Zone? zone, hippo.Error? err
function M.get(name)
  if name == nil then return HOST end
  local zone = loaded[name]
  if zone then return zone end
  local lookup = type(name) == "string" and tzif.find(name)
  if not lookup then
    local message = ("unknown time zone %q: use an IANA name such as Europe/Paris"):format(tostring(name):sub(1, 64))
    return nil, errors.new("invalid", message)
  end
  zone = {
    name = name,
    offset = function(_, seconds)
      local offset = lookup(seconds)
      return offset.seconds, offset.label
    end,
  }
  loaded[name] = zone
  return zone
end

return M
