local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local time = require("hippodb_agent.lib.time")
local wait_until = require("support.processes").wait_until

local function last_text(ask) return ask.messages[#ask.messages].text end

-- An agent, and the list of the turns that it has finished unasked.
local function open(role, model, options)
  local finished = {}
  local function on_event(event) finished[#finished + 1] = event.type == "turn_finished" and event or nil end
  local agent =
    agents.open(role, model or function() return "Noted." end, agents.merge({ on_event = on_event }, options))
  return agent, finished
end

describe("a schedule", function()
  it("starts a turn in its conversation, tells the host, and is then gone", function()
    local agent <close>, finished = open()
    local schedule = assert(agent:schedule({ text = "Check the stock", user = "ann", conversation = "c", after_s = 0 }))
    local event = wait_until(function() return finished[1] end)
    assert.same(
      { "ann", "c", "schedule", schedule.id, "completed", "Noted." },
      { event.user, event.conversation, event.cause, event.schedule, event.status, event.text }
    )
    local message = agent:history({ user = "ann", conversation = "c" })[1]
    assert.equal("Check the stock", message.text)
    assert.matches("scheduled earlier", message.context)
    wait_until(function() return #agent:schedules({ user = "ann" }) == 0 end)
    agent:chat("Hello")
    assert.equal(1, #finished)
  end)

  it("is listed soonest first for its user alone, replaced by its id, and removed", function()
    local agent <close> = open()
    assert(agent:schedule({ text = "b", user = "ann", at = "2090-01-02T09:00", timezone = "Asia/Tokyo", id = "b" }))
    assert(agent:schedule({ text = "old", user = "ann", at = "2091-01-01", id = "a" }))
    assert(agent:schedule({ text = "a", user = "ann", at = "2090-01-01T09:00Z", id = "a" }))
    local listed = agent:schedules({ user = "ann" })
    assert.same({ "a", "b" }, agents.pluck(listed, "text"))
    assert.equal("2090-01-02T09:00:00+09:00", listed[2].at)
    assert.equal(0, #agent:schedules())
    assert.equal("not_found", select(2, agent:request("unschedule", { id = "a", user = "bob" })).code)
    assert.is_true(agent:unschedule("a"))
    assert.equal("not_found", select(2, agent:unschedule("a")).code)
    assert.same({ "b" }, agents.pluck(agent:schedules({ user = "ann" }), "id"))
  end)

  it("names what is wrong with it", function()
    local agent <close> = open()
    for cause, options in pairs({
      ["one of at"] = {},
      ["give one of"] = { after_s = 1, cron = "@daily" },
      ["ISO 8601"] = { at = "tomorrow" },
      ["not milliseconds"] = { at = os.time() * 1000 },
      ["no date ever"] = { cron = "0 0 31 4 *" },
      ["unknown time zone"] = { cron = "@daily", timezone = "Paris" },
      ["after_s"] = { after = 5 },
    }) do
      assert.matches(cause, select(2, agent:schedule(agents.merge({ text = "x" }, options))).message)
    end
  end)

  it("that repeats makes up for missed times with one turn, and then waits for its next", function()
    local runtime
    local agent <close>, finished = open({}, nil, { extend = function(given) runtime = given end })
    assert(agent:schedule({ text = "Report", cron = "0 0 1 1 *", timezone = "UTC", id = "r" }))
    local timers = require("hippodb_agent.agent.timers")
    local timer = timers.get(runtime, "schedule r")
    local planned = timer.at
    assert(timers.set(runtime, agents.merge(timer, { at = time.parse("2020-01-01") })))
    wait_until(function() return finished[1] and timers.get(runtime, "schedule r").at == planned end)
    assert.equal(1, #agent.asks)
    assert.matches("It is late", agent:history()[1].context)
  end)

  it("is tried again if the model could not be reached", function()
    local agent <close>, finished = open({}, { { error = "unavailable" }, "Here it is." })
    assert(agent:schedule({ text = "Report", after_s = 0 }))
    wait_until(function() return finished[2] end)
    assert.same({ "failed", "completed" }, agents.pluck(finished, "status"))
    assert.equal(2, #agent:history())
  end)

  it("is stored masked, keeps a card off the disk, and runs after a restart", function()
    local settings = { data_dir = folders.with(), run_schedules = false }
    local first = open({}, nil, { settings = settings })
    assert(first:schedule({ text = "Write to ann@example.com about 4111 1111 1111 1111", after_s = 0 }))
    assert.matches("ann@example.com", first:schedules()[1].text, 1, true)
    first:close()
    assert.is_nil(memory.files_holding(settings.data_dir, "4111 1111")[1])
    assert.is_nil(memory.files_holding(settings.data_dir, "Write to ann@")[1])
    local second <close>, finished = open({}, nil, { settings = { data_dir = settings.data_dir } })
    wait_until(function() return finished[1] end)
    assert.matches("^Write to <EMAIL_1> about", last_text(second.asks[1]))
  end)

  it("from a tool takes the turn's user, conversation, zone and scopes", function()
    local function later(_, ctx) return ctx.schedule({ text = "Follow up", cron = "0 9 * * *" }) end
    local tool = hippo.tool({ name = "later", run = later })
    local agent <close> = open({ tools = { tool } }, { { call = "later" }, "Set." })
    agent:chat("Later", { user = "ann", conversation = "c", timezone = "Asia/Tokyo" })
    local schedule = agent:schedules({ user = "ann", conversation = "c" })[1]
    assert.matches("T09:00:00+09:00", schedule.at, 1, true)
  end)
end)

describe("erasing", function()
  local SET = { call = "reminder_set", args = { text = "Feed the axolotl", after_s = 9000 } }

  for name, erase in pairs({
    ["the user"] = function(agent) return agent:erase({ user = "ann", all = true }) end,
    ["the conversation"] = function(agent) return agent:delete({ user = "ann", conversation = "c" }) end,
    ["the turn"] = function(agent) return agent:rewind({ user = "ann", conversation = "c" }, { turn = 0 }) end,
    ["its text"] = function(agent) return agent:erase({ user = "ann", text = "axolotl" }) end,
  }) do
    it(name .. " removes a schedule from the files, and leaves the others", function()
      local folder = folders.with()
      local agent <close> = open({ builtins = { "reminders" } }, { SET, "Set." }, { settings = { data_dir = folder } })
      agent:chat("Remind me", { user = "ann", conversation = "c" })
      assert(agent:schedule({ text = "Other", user = "ann", conversation = "d", after_s = 9000 }))
      assert(agent:schedule({ text = "Bob's", user = "bob", conversation = "c", after_s = 9000 }))
      local all = name == "the user"
      assert.equal(all and 2 or 1, assert(erase(agent)).erased.schedules)
      assert.same(all and {} or { "Other" }, agents.pluck(agent:schedules({ user = "ann" }), "text"))
      assert.equal(1, #agent:schedules({ user = "bob" }))
      assert.is_nil(memory.files_holding(folder, "axolotl")[1])
    end)
  end
end)

describe("the reminders", function()
  local ROLE = { builtins = { "reminders" } }

  it("are off by default", function()
    local agent <close> = open()
    assert.equal("unknown_tool", select(2, agent:call("reminder_list")).code)
  end)

  it("come back to the model, which cannot chain another to them", function()
    local set = { call = "reminder_set", args = { text = "Call ann@example.com", after_s = 0, at = "" } }
    local agent <close>, finished = open(ROLE, { set, "Will do.", set, "Time to call <EMAIL_1>." })
    agent:chat("Remind me to call ann@example.com", { user = "ann" })
    local event = wait_until(function() return finished[1] end)
    assert.same({ "reminder", "Time to call ann@example.com." }, { event.cause, event.text })
    assert.equal("Call <EMAIL_1>", last_text(agent.asks[3]))
    assert.matches("cannot set another", last_text(agent.asks[4]))
  end)

  it("are bounded, and out of other users' reach", function()
    local agent <close> = open(ROLE, nil, { settings = { max_reminders = 2 } })
    local function set(args, user)
      return agent:call("reminder_set", agents.merge({ text = "x" }, args), { user = user })
    end
    local first = assert(set({ after_s = 9000 }, "ann"))
    assert.matches("once an hour", select(2, set({ cron = "*/5 * * * *" }, "ann")).message)
    assert.matches("has passed", select(2, set({ at = "2001-01-01T09:00" }, "ann")).message)
    assert(set({ cron = "0 9 * * *" }, "ann"))
    assert.matches("limit", select(2, set({ after_s = 9000 }, "ann")).message)
    assert(set({ after_s = 9000 }, "bob"))
    for _, other in ipairs({ { user = "bob" }, {} }) do
      assert.equal("not_found", select(2, agent:call("reminder_cancel", { id = first.id }, other)).code)
    end
    assert(agent:call("reminder_cancel", { id = first.id }, { user = "ann" }))
    assert.equal(1, #agent:call("reminder_list", {}, { user = "ann" }).reminders)
  end)
end)
