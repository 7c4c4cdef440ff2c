local clock = require("hippodb_agent.core.time")
local testing = require("hippodb_agent.testing")

describe("the clock", function()
  local now = clock.now
  before_each(function()
    clock.now = function() return clock.parse("2026-03-10T23:30:00Z") end
  end)
  after_each(function() clock.now = now end)

  it("rides with each message in the user's zone, and stays out of the system prompt", function()
    local agent <close> = testing.open({ name = "clock", system_prompt = "Help." }, { model = { "ok", "ok" } })
    agent:chat("it broke yesterday", { timezone = "Asia/Tokyo", user = "a" })
    agent:chat("it broke yesterday", { timezone = "America/Los_Angeles", user = "b" })
    assert.equal("<now>Wednesday 2026-03-11 08:30 +09:00 (Asia/Tokyo)</now>", agent.asks[1].messages[1].context)
    assert.equal("<now>Tuesday 2026-03-10 16:30 -07:00 (America/Los_Angeles)</now>", agent.asks[2].messages[1].context)
    assert.not_matches("2026", agent.asks[1].system)
  end)

  it("is absent when the role leaves it out", function()
    local agent <close> = testing.open({ name = "clock", builtins = {} }, { model = { "ok" } })
    agent:chat("hello")
    assert.is_nil(agent.asks[1].messages[1].context)
    assert.equal("unknown_tool", select(2, agent:call("os_datetime")).code)
  end)

  it("answers os_datetime", function()
    local agent <close> = testing.open({ name = "clock" })
    assert.same({
      date = "2026-03-11",
      time = "08:30:00",
      day_of_week = "Wednesday",
      timezone = "Asia/Tokyo",
      utc_offset = "+09:00",
      utc = "2026-03-10T23:30:00Z",
      unix_timestamp = 1773185400,
      iso = "2026-03-11T08:30:00+09:00",
    }, agent:call("os_datetime", {}, { timezone = "Asia/Tokyo" }))
    assert.same({ formatted = "11 March" }, agent:call("os_datetime", { format = "%d %B", timezone = "Europe/Paris" }))
    assert.matches("unknown time zone", select(2, agent:call("os_datetime", { timezone = "Paris" })).message)
  end)
end)
