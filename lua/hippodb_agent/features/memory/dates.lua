-- Reads a calendar day as people write it, and gives it as YYYY-MM-DD.
local M = {}

local MONTHS = {
  "january",
  "february",
  "march",
  "april",
  "may",
  "june",
  "july",
  "august",
  "september",
  "october",
  "november",
  "december",
}
local DAYS_AHEAD = { today = 0, yesterday = -1, tomorrow = 1 }
local DAYS_IN = { day = 1, week = 7 }
local DAY_SECONDS = 86400

---@param name string
local function month_number(name)
  for number, month in ipairs(MONTHS) do
    if #name >= 3 and month:sub(1, #name) == name then return number end
  end
end

local function exists(year, month, day)
  local leap = year % 4 == 0 and (year % 100 ~= 0 or year % 400 == 0)
  local length = ({ 31, leap and 29 or 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 })[month]
  return length and day >= 1 and day <= length
end

---@param text string in lower case
---@return integer?
local function days_ahead(text)
  local count, unit = text:match("^(%d%d?%d?%d?) (%a-)s? ago$")
  return DAYS_AHEAD[text] or DAYS_IN[unit] and -tonumber(count) * DAYS_IN[unit]
end

---@param year string
---@param month string|integer
---@param day string
---@return string? date, string? problem
local function date_of(year, month, day)
  local y, m, d = tonumber(year), tonumber(month), tonumber(day)
  if not exists(y, m, d) then return nil, "is not a day of the calendar" end
  return ("%04d-%02d-%02d"):format(y, m, d)
end

---@param text string in lower case
---@return string? date, string? problem
local function written_date(text)
  local year, month, day, rest = text:match("^(%d%d%d%d)[-/.](%d%d?)[-/.](%d%d?)(.*)$")
  if year and (rest == "" or rest:find("^[t ]%d%d?:%d%d")) then return date_of(year, month, day) end

  day, month, year = text:match("^(%d%d?)[-/.](%d%d?)[-/.](%d%d%d%d)$")
  if year then
    if tonumber(month) > 12 then return date_of(year, day, month) end
    if tonumber(day) > 12 or tonumber(day) == tonumber(month) then return date_of(year, month, day) end
    return nil, "could be day first or month first: write it as YYYY-MM-DD"
  end

  day, month, year = text:match("^(%d%d?)%a?%a?%.?[ -](%a+)%.?,?[ -](%d%d%d%d)$")
  if not year then
    month, day, year = text:match("^(%a+)%.? (%d%d?)%a?%a?,? (%d%d%d%d)$")
  end
  local number = year and month_number(month)
  if number then return date_of(year, number, day) end
  return nil, "is not a date: write it as YYYY-MM-DD"
end

---@param text string
---@param local_seconds? integer The speaker's wall clock, as seconds since 1970. With it, "yesterday" and "3 days ago"
---are read too.
---@return string? date, string? problem
function M.read(text, local_seconds)
  local plain = text:lower():gsub("%s+", " "):match("^ ?(.-) ?$")
  local ahead = local_seconds and days_ahead(plain)
  if ahead then return tostring(os.date("!%Y-%m-%d", local_seconds + ahead * DAY_SECONDS)) end
  return written_date(plain)
end

return M
