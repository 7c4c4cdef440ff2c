---Instants, as seconds since 1970 UTC, and how they read in a time zone.
local core = require("hippodb_agent.core.time")
local errors = require("hippodb_agent.lib.errors")
local zones = require("hippodb_agent.lib.time.zone")

local M = { now = core.now, zone = zones.get }

local DAY = 86400

---Reads an ISO 8601 date, or date and time. Text with no offset is read in `zone`, by default UTC. A time that the
---clocks pass twice is the first; one that they skip moves forward.
---@param text string
---@param zone? hippo.Zone
---@return number? seconds, hippo.Error? err
function M.parse(text, zone)
  local seconds = core.parse(text)
  if not seconds then
    return nil, errors.new("invalid", ("%q is not an ISO 8601 date or time"):format(text:sub(1, 64)))
  end
  if not zone or text:find("[Zz+-]", 11) then return seconds end
  local wall = math.floor(seconds)
  local before, after = zone:offset(wall - DAY), zone:offset(wall + DAY)
  local is_after = zone:offset(wall - before) ~= before and zone:offset(wall - after) == after
  return seconds - (is_after and after or before)
end

local function offset_text(offset, separator)
  local minutes = math.abs(offset) // 60
  return ("%s%02d%s%02d"):format(offset < 0 and "-" or "+", minutes // 60, separator, minutes % 60)
end

---Formats as C's strftime does, with `%s` for seconds since 1970, `%:z` for `+09:00`, and `%-d` for no padding.
---@param format string
---@param seconds number
---@param zone hippo.Zone
---@return string? text, hippo.Error? err
function M.strftime(format, seconds, zone)
  seconds = math.floor(seconds)
  local offset, label = zone:offset(seconds)
  local unknown
  local text = format:gsub("%%([-:]?)(.?)", function(flag, letter)
    if letter == "z" then return offset_text(offset, flag == ":" and ":" or "") end
    if letter == "Z" then return label end
    if letter == "s" then return seconds end
    local field = core.field(letter, seconds + offset)
    if not field then unknown = unknown or letter end
    return flag == "-" and tostring(field):match("^[0 ]*(.+)$") or field
  end)
  if unknown then return nil, errors.new("invalid", ("the format has an unknown conversion %%%s"):format(unknown)) end
  return text
end

---Writes `2026-03-11T08:30:00+09:00`, or with no zone `2026-03-10T23:30:00Z`.
---@param seconds number
---@param zone? hippo.Zone
---@return string
function M.format(seconds, zone)
  if not zone then return core.format(seconds) end
  seconds = math.floor(seconds)
  local offset = zone:offset(seconds)
  offset = offset - math.fmod(offset, 60) -- ISO 8601 has no seconds in an offset, which old local times had
  return core.format(seconds + offset):sub(1, -2) .. offset_text(offset, ":")
end

return M
