local cron = require("hippodb_agent.lib.time.cron")
local time = require("hippodb_agent.lib.time")

local function times(text, zone_name, from, count)
  local zone, parsed, found = assert(time.zone(zone_name)), assert(cron.parse(text)), {}
  local at = assert(time.parse(from, zone))
  for i = 1, count do
    at = cron.next(parsed, at, zone)
    found[i] = time.format(at, zone):gsub(":00([+-])", "%1")
  end
  return found
end

describe("cron", function()
  it(
    "keeps the time of day across a change of the clocks",
    function()
      assert.same(
        { "2027-03-27T09:00+01:00", "2027-03-28T09:00+02:00" },
        times("0 9 * * *", "Europe/Paris", "2027-03-26T09:00", 2)
      )
    end
  )

  it("moves a time that the clocks skip forward, and runs one that they repeat once", function()
    assert.same(
      { "2027-03-14T03:30-04:00", "2027-03-15T02:30-04:00" },
      times("30 2 * * *", "America/New_York", "2027-03-13T12:00", 2)
    )
    assert.same(
      { "2027-11-07T01:30-04:00", "2027-11-08T01:30-05:00" },
      times("30 1 * * *", "America/New_York", "2027-11-06T12:00", 2)
    )
    assert.same({ "2027-09-05T01:00-03:00" }, times("@daily", "America/Santiago", "2027-09-04T12:00", 1))
  end)

  it("follows the clock when every hour is meant", function()
    assert.same(
      { "2027-11-07T01:15-04:00", "2027-11-07T01:15-05:00", "2027-11-07T02:15-05:00" },
      times("15 * * * *", "America/New_York", "2027-11-07T00:30", 3)
    )
    assert.same(
      { "2027-03-14T01:15-05:00", "2027-03-14T03:15-04:00" },
      times("15 * * * *", "America/New_York", "2027-03-14T00:30", 2)
    )
  end)

  it("reads names, ranges, steps and lists, and takes either of a day and a weekday", function()
    assert.same(
      { "2027-01-02T08:00+00:00", "2027-01-02T08:20+00:00", "2027-01-02T08:40+00:00", "2027-01-03T08:00+00:00" },
      times(" */20  8 * Jan,FEB sat-sun ", "UTC", "2027-01-01T00:00", 4)
    )
    assert.same(
      { "2027-01-08T00:00+00:00", "2027-01-13T00:00+00:00" },
      times("0 0 13 * friday", "UTC", "2027-01-02T00:00", 2)
    )
    assert.same({ "2028-02-29T00:00+00:00" }, times("0 0 29 2 *", "UTC", "2027-01-01T00:00", 1))
  end)

  it("names the field that is wrong", function()
    for text, cause in pairs({
      ["0 9 * *"] = "five fields",
      ["60 9 * * *"] = "minute",
      ["0 9-5 * * *"] = "hour",
      ["0 9 0 * *"] = "day",
      ["0 9 * foo *"] = "month",
      ["0 9 * * 1,"] = "weekday",
      ["*/0 9 * * *"] = "minute",
    }) do
      assert.matches(cause, select(2, cron.parse(text)).message)
    end
    assert.is_nil(cron.next(cron.parse("0 0 30 2 *"), 0, time.zone("UTC")))
  end)
end)
