---The clock: the time rides with each user message, and `os_datetime` tells it in any zone or format.
local clock = require("hippodb_agent.core.time")
local time = require("hippodb_agent.lib.time")

local M = { name = "clock", after = { "gateway", "memory" } }

local function datetime(args, ctx)
  local zone, err = time.zone(args.timezone or ctx.timezone)
  if not zone then return nil, err end
  local now = math.floor(clock.now())
  if args.format then
    local formatted, bad = time.strftime(args.format, now, zone)
    return formatted and { formatted = formatted }, bad
  end
  return {
    date = time.strftime("%F", now, zone),
    time = time.strftime("%T", now, zone),
    day_of_week = time.strftime("%A", now, zone),
    timezone = args.timezone or ctx.timezone or time.strftime("%Z", now, zone),
    utc_offset = time.strftime("%:z", now, zone),
    utc = time.format(now),
    unix_timestamp = now,
    iso = time.format(now, zone),
  }
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.role.builtins.clock end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:add_tool({
    name = "os_datetime",
    description = "What time and date it is now in any time zone, or in a given format",
    parameters = {
      type = "object",
      properties = {
        timezone = { type = "string", description = "An IANA name such as Asia/Tokyo" },
        format = { type = "string", maxLength = 200, description = "A strftime format" },
      },
    },
    effect = "read",
    builtin = true,
    domain = "time",
    keywords = { "clock", "time", "timezone", "utc", "timestamp" },
    run = datetime,
  })

  local minute, lines = nil, {} -- this minute's line, by zone
  runtime:on("prepare", function(turn)
    if minute ~= turn.time // 60 then
      minute, lines = turn.time // 60, {}
    end
    local name = turn.timezone
    local line = lines[name or ""]
    if not line then
      line = time.strftime("%A %F %H:%M %:z", turn.time, assert(time.zone(name)))
      -- Without the tag, a small model takes the line for the user's words and answers it.
      line = ("<now>%s%s</now>"):format(line, name and (" (%s)"):format(name) or "")
      lines[name or ""] = line
    end
    turn:add_context(line)
  end)
end

return M
