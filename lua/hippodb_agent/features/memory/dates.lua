---Reads a calendar day as people write it, and gives it as YYYY-MM-DD.
local retrieval = require("hippodb_agent.core.retrieval")
local time = require("hippodb_agent.core.time")

local M = {}

local DAYS_AHEAD = { today = 0, yesterday = -1, tomorrow = 1 }
local DAYS_IN = { day = 1, week = 7 }
local DAY_SECONDS = 86400

---@param text string
---@param local_seconds? integer The speaker's wall clock, as seconds since 1970. With it, "yesterday" and "3 days ago"
---are read too.
---@return string? date, string? problem
function M.read(text, local_seconds)
  local plain = text:lower():gsub("%s+", " "):match("^ ?(.-) ?$")
  local first, second = plain:match("^(%d%d?)[-/.](%d%d?)[-/.]%d%d%d%d$")
  first, second = tonumber(first), tonumber(second)
  if first and second and first <= 12 and second <= 12 and first ~= second then
    return nil, "could be day first or month first: write it as YYYY-MM-DD"
  end
  local count, unit = plain:match("^(%d%d?%d?%d?) (%a-)s? ago$")
  local ahead = local_seconds and (DAYS_AHEAD[plain] or DAYS_IN[unit] and -tonumber(count) * DAYS_IN[unit])
  local day = ahead and local_seconds // DAY_SECONDS + ahead or retrieval.day(first and plain:gsub("%.", "/") or plain)
  if day then return ("%04d-%02d-%02d"):format(time.date(day * DAY_SECONDS)) end
  return nil, "is not a day of the calendar: write it as YYYY-MM-DD"
end

return M
