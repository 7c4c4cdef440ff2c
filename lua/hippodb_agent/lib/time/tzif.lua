---Reads the system's time zone files (RFC 8536).
local core = require("hippodb_agent.core.time")

local M = {}

---@class hippo.ZoneOffset
---@field seconds integer east of UTC
---@field label string

local DAY = 86400

---Days from 1970-01-01 to the first of a month, which may be 13.
local function month_start(year, month)
  if month <= 2 then
    year, month = year - 1, month + 12
  end
  return 365 * year + year // 4 - year // 100 + year // 400 + (153 * (month - 3) + 2) // 5 - 719468
end

---Reads `[+-]hh[:mm[:ss]]` as seconds.
local function duration(text)
  local sign, hours, minutes, seconds = text:match("^([+-]?)(%d+):?(%d*):?(%d*)$")
  local total = tonumber(hours) * 3600 + (tonumber(minutes) or 0) * 60 + (tonumber(seconds) or 0)
  return sign == "-" and -total or total
end

---The wall-clock time at which a POSIX rule (`M3.2.0/2`, `J60` or `59`) fires in a year.
local function change_time(rule, year)
  local date, at = rule:match("^([^/]+)/?(.*)$")
  local month, week, weekday = date:match("^M(%d+)%.(%d)%.(%d)$")
  local day
  if month then
    local first = month_start(year, tonumber(month))
    day = first + (tonumber(weekday) - first - 4) % 7 + (tonumber(week) - 1) * 7
    if day >= month_start(year, tonumber(month) + 1) then day = day - 7 end
  elseif date:find("^J") then -- never counts 29 February
    local number = tonumber(date:sub(2))
    day = number < 60 and month_start(year, 1) + number - 1 or month_start(year, 3) + number - 60
  else
    day = month_start(year, 1) + tonumber(date)
  end
  return day * DAY + (at == "" and 7200 or duration(at))
end

---Splits `CET-1...` or `<+09>-9...` into its abbreviation, its offset's text and the rest.
local function take_offset(text)
  local label, rest = text:match("^<(.-)>(.*)$")
  if not label then
    label, rest = text:match("^(%a+)(.*)$")
  end
  return label, rest:match("^([%d:+-]*)(.*)$")
end

---Compiles a file's footer, which covers every time after its last listed transition.
---@return fun(seconds: integer): hippo.ZoneOffset
local function compile_footer(footer)
  local label, west, rest = take_offset(footer)
  local standard = { seconds = -duration(west), label = label }
  if rest == "" then
    return function() return standard end
  end
  label, west, rest = take_offset(rest)
  local summer = { seconds = west == "" and standard.seconds + 3600 or -duration(west), label = label }
  local start_rule, end_rule = rest:match("^,([^,]+),([^,]+)$")
  return function(seconds)
    local year = core.date(seconds + standard.seconds)
    local starts = change_time(start_rule, year) - standard.seconds
    local ends = change_time(end_rule, year) - summer.seconds
    if starts < ends then return seconds >= starts and seconds < ends and summer or standard end
    return seconds >= ends and seconds < starts and standard or summer
  end
end

local HEADER = ">c4 c1 c15 I4 I4 I4 I4 I4 I4"

---Reads the 64-bit part of a TZif file. Raises if the data is anything else.
---@return fun(seconds: integer): hippo.ZoneOffset
local function compile(data)
  local magic, _, _, universal, standard, leaps, count, kinds, label_bytes, at = string.unpack(HEADER, data)
  assert(magic == "TZif")
  at = at + count * 5 + kinds * 6 + label_bytes + leaps * 8 + standard + universal
  _, _, _, universal, standard, leaps, count, kinds, label_bytes, at = string.unpack(HEADER, data, at)
  local times_at, kind_at, offsets_at = at, at + count * 8, at + count * 9
  local labels_at = offsets_at + kinds * 6
  local offsets = {}
  for kind = 0, kinds - 1 do
    local seconds, _, label = string.unpack(">i4 B B", data, offsets_at + kind * 6)
    offsets[kind] = { seconds = seconds, label = string.unpack("z", data, labels_at + label) }
  end
  local footer = data:match("^\n([^\n]+)\n", labels_at + label_bytes + leaps * 12 + standard + universal)
  local after_last = footer and compile_footer(footer)

  return function(seconds)
    local passed, high = 0, count
    while passed < high do
      local middle = (passed + high) // 2
      if string.unpack(">i8", data, times_at + middle * 8) <= seconds then
        passed = middle + 1
      else
        high = middle
      end
    end
    if passed == count and after_last then return after_last(seconds) end
    return offsets[passed == 0 and 0 or data:byte(kind_at + passed - 1)]
  end
end

---Gives the offsets of a zone that is named, or fixed.
---@param name string
---@return (fun(seconds: integer): hippo.ZoneOffset)?
function M.find(name)
  local fixed = name == "UTC" and "+00:00" or name:match("^[+-][01]%d:[0-5]%d$")
  if fixed then
    local offset = { seconds = duration(fixed), label = name }
    return function() return offset end
  end
  -- No dots and no leading slash, so a name cannot leave the zoneinfo folder.
  if #name > 64 or not name:find("^%a[%w_/+-]*$") then return nil end
  local file <close> = io.open((os.getenv("TZDIR") or "/usr/share/zoneinfo") .. "/" .. name, "rb")
  local ok, lookup = pcall(compile, file and file:read("a"))
  return ok and lookup or nil
end

return M
