local hippo = require("hippodb_agent")
local time = require("hippodb_agent.lib.time")

local function shown(instant, name) return time.format(time.parse(instant), assert(time.zone(name))) end

describe("time zones", function()
  it("shows an instant with its zone's offset", function()
    assert.equal("2026-03-11T08:30:00+09:00", shown("2026-03-10T23:30:00Z", "Asia/Tokyo"))
    assert.equal("2026-03-10T21:00:00-02:30", shown("2026-03-10T23:30:00Z", "America/St_Johns"))
    assert.equal("2026-03-11T05:00:00+05:30", shown("2026-03-10T23:30:00Z", "+05:30"))
    assert.equal("2026-03-10T23:30:00Z", time.format(time.parse("2026-03-11T08:30:00+09:00")))
  end)

  it("agrees with the C library, also past the last listed transition", function()
    local instants = {}
    for seconds = 0, 130 * 365 * 86400, 37 * 86400 + 3600 do
      instants[#instants + 1] = seconds
    end
    for seconds = time.parse("2041-03-08"), time.parse("2041-04-09"), 3600 do
      instants[#instants + 1] = math.floor(seconds)
    end
    local stdin, format = "@" .. table.concat(instants, "\n@") .. "\n", "%F %T %Z"
    for name in
      (
        "America/New_York Europe/Dublin Australia/Lord_Howe America/Nuuk Asia/Kathmandu Asia/Jerusalem "
        .. "America/Santiago Africa/Casablanca Etc/GMT+5"
      ):gmatch("%S+")
    do
      local lines = {}
      for index, seconds in ipairs(instants) do
        lines[index] = time.strftime(format, seconds, time.zone(name))
      end
      local expected = hippo.exec({ "date", "-f", "-", "+" .. format }, { env = { TZ = name }, stdin = stdin }).stdout
      assert.is_true(expected == table.concat(lines, "\n") .. "\n", name)
    end
  end)

  it("knows the host's own zone past 2038", function()
    local script = [[
      local time = require("hippodb_agent.lib.time")
      local own, named = time.zone(), time.zone("Europe/Paris")
      for seconds = 68 * 365 * 86400, 140 * 365 * 86400, 11 * 86400 + 3600 do
        assert(own:offset(seconds) == named:offset(seconds), time.format(seconds))
      end]]
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", "-" }, { stdin = script, env = { TZ = "Europe/Paris" } })
    assert.is_true(result.ok, result.stderr)
  end)

  it("reads local text in a zone, around the changes of the clocks", function()
    local function utc(text) return time.format(time.parse(text, time.zone("Europe/Paris"))) end
    assert.equal("2026-06-30T22:00:00Z", utc("2026-07-01"))
    assert.equal("2026-03-29T01:30:00Z", utc("2026-03-29T02:30"))
    assert.equal("2026-03-29T10:00:00Z", utc("2026-03-29T12:00"))
    assert.equal("2026-10-25T00:30:00Z", utc("2026-10-25T02:30"))
    assert.equal("2026-07-01T05:00:00Z", utc("2026-07-01T00:00-05:00"))
  end)

  it("refuses what is not a zone, a time or a format", function()
    for _, name in ipairs({ "Mars/Olympus", "../../../etc/localtime", "/etc/localtime", "Asia", "leapseconds", "" }) do
      assert.matches("unknown time zone", select(2, time.zone(name)).message)
    end
    assert.equal("invalid", select(2, time.parse("yesterday")).code)
    assert.matches("%Q", select(2, time.strftime("%Q", 0, time.zone("UTC"))).message, 1, true)
  end)

  it(
    "formats with the zone's own offset",
    function()
      assert.equal("1 Jan +0900 +09:00 0 100%", time.strftime("%-d %b %z %:z %s 100%%", 0, time.zone("Asia/Tokyo")))
    end
  )
end)
