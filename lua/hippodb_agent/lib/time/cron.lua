---Cron expressions, and when they next fall due in a time zone.
local core = require("hippodb_agent.core.time")
local errors = require("hippodb_agent.lib.errors")

local M = {}

local DAY = 86400
---The longest gap is that between two 29ths of February, around a year such as 2100.
local SEARCHED_DAYS = 8 * 366

local FIELDS = {
  { name = "minute", min = 0, max = 59 },
  { name = "hour", min = 0, max = 23 },
  { name = "day", min = 1, max = 31 },
  {
    name = "month",
    min = 1,
    max = 12,
    words = "january february march april may june july august september " .. "october november december",
  },
  { name = "weekday", min = 0, max = 7, words = "sunday monday tuesday wednesday thursday friday saturday" },
}
local SHORTHANDS = {
  ["@hourly"] = "0 * * * *",
  ["@daily"] = "0 0 * * *",
  ["@midnight"] = "0 0 * * *",
  ["@weekly"] = "0 0 * * 0",
  ["@monthly"] = "0 0 1 * *",
  ["@yearly"] = "0 0 1 1 *",
  ["@annually"] = "0 0 1 1 *",
}

---@class hippo.Cron
---@field minute table<integer, true>
---@field hour table<integer, true>
---@field day table<integer, true>
---@field month table<integer, true>
---@field weekday table<integer, true> Sunday is 0
---@field starred table<string, boolean> by field, whether it begins with `*`

---@param field table
---@param text string a number, or a name whole or in three letters
---@return integer?
local function value_of(field, text)
  local number = field.min
  for word in (field.words or ""):gmatch("%a+") do
    if text == word or text == word:sub(1, 3) then return number end
    number = number + 1
  end
  number = text:find("^%d%d?$") and tonumber(text) or -1
  return number >= field.min and number <= field.max and number or nil
end

---@param field table
---@param text string
---@return table<integer, true>? values
local function read_field(field, text)
  local values = {}
  for item in (text .. ","):gmatch("(.-),") do
    local range, step = item:match("^(.-)/(%d%d?)$")
    local from, to = (range or item):match("^(%w+)%-(%w+)$")
    local first = (range or item) == "*" and field.min or value_of(field, from or range or item)
    local last = to and value_of(field, to) or not to and ((step or item == "*") and field.max or first)
    if field.name == "weekday" and last == 0 and first ~= 0 then last = 7 end -- as in "fri-sun"
    if not (first and last) or first > last or tonumber(step) == 0 then return nil end
    for value = first, last, tonumber(step) or 1 do
      values[field.name == "weekday" and value % 7 or value] = true
    end
  end
  return values
end

---@param text string "minute hour day month weekday", or a shorthand such as "@daily"
---@return hippo.Cron? cron, hippo.Error? err
function M.parse(text)
  local words, cron = {}, { starred = {} }
  text = text:lower()
  for word in (SHORTHANDS[text:match("^%s*(@%a+)%s*$")] or text):gmatch("%S+") do
    words[#words + 1] = word == "?" and "*" or word
  end
  if #words ~= #FIELDS then
    local problem = 'cron: expected five fields (minute hour day month weekday) such as "30 9 * * mon-fri", got %d'
    return nil, errors.new("invalid", problem:format(#words))
  end
  for i, field in ipairs(FIELDS) do
    cron[field.name], cron.starred[field.name] = read_field(field, words[i]), words[i]:find("^%*") ~= nil
    if not cron[field.name] then
      local problem = "cron: %s: expected *, or numbers, ranges and steps within %d-%d, got %q"
      return nil, errors.new("invalid", problem:format(field.name, field.min, field.max, words[i]:sub(1, 40)))
    end
  end
  return cron
end

---As in crontab(5), a day that matches either of two restricted fields counts.
---@param cron hippo.Cron
---@param midnight integer on the wall clock
---@return boolean
local function is_day(cron, midnight)
  local _, month, day, weekday = core.date(midnight)
  local by_date, by_weekday = cron.day[day], cron.weekday[weekday]
  if not cron.month[month] then return false end
  if cron.starred.day or cron.starred.weekday then return by_date and by_weekday end
  return by_date or by_weekday
end

---@param cron hippo.Cron
---@param zone hippo.Zone
---@param midnight integer on the wall clock
---@param after number
---@return integer? seconds the first of that day's times that follows `after`
local function first_of_day(cron, zone, midnight, after)
  local before, later = zone:offset(midnight - DAY), (zone:offset(midnight + 2 * DAY))
  local first
  local function consider(seconds)
    if seconds > after and seconds < (first or math.huge) then first = seconds end
  end
  for hour in pairs(cron.hour) do
    for minute in pairs(cron.minute) do
      local wall = midnight + hour * 3600 + minute * 60
      local is_before = before == later or zone:offset(wall - before) == before
      local is_later = before ~= later and zone:offset(wall - later) == later
      if is_before or not (is_later or cron.starred.hour) then consider(wall - before) end
      if is_later and (cron.starred.hour or not is_before) then consider(wall - later) end
    end
  end
  return first
end

---The first time after `after`. When the clocks change, a time of day that they pass twice counts once, and one that
---they skip moves forward by the change. With `*` for the hour, the times simply follow the clock.
---@param cron hippo.Cron
---@param after number in seconds since 1970
---@param zone hippo.Zone
---@return integer? seconds nil if there is none, as for 30 February
function M.next(cron, after, zone)
  local now = math.floor(after)
  local today = (now + zone:offset(now)) // DAY * DAY
  for midnight = today - DAY, today + SEARCHED_DAYS * DAY, DAY do -- a time of yesterday may have moved into today
    local first = is_day(cron, midnight) and first_of_day(cron, zone, midnight, after)
    if first then return first end
  end
end

return M
