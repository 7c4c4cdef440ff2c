local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local wait_until = require("support.processes").wait_until

local function schedule_writes(agent, count)
  for i = 1, count do
    assert(agent:schedule({ text = "write " .. i, user = "u" .. i % 3, conversation = "c" .. i % 2, after_s = 0 }))
  end
end

local function wait_until_done(agent)
  wait_until(function()
    for _, user in ipairs({ "u0", "u1", "u2" }) do
      if assert(agent:schedules({ user = user }))[1] then return false end
    end
    return true
  end)
end

local function assert_each_ran_once(fleet, count)
  for i = 1, count do
    assert.equal(1, fleet.runs[tostring(i)], "write " .. i)
  end
end

describe("schedules in processes that share a data folder", function()
  local function serve(fleet)
    local command = { os.getenv("HIPPO"), "serve", fleet.folder, "--listen", "0" }
    local process = assert(hippo.exec(command, { stream = true }))
    fleet.workers[process.pid] = process
    assert(process:read_line(60000), process:stderr())
    return process
  end

  it("run once, in whichever was running before they were set", function()
    local fleet <close> = fleets.start("")
    serve(fleet)
    serve(fleet)
    local setter <close> = hippo.open(fleet.folder, { use_environment = false, run_schedules = false })
    for i = 1, 12 do
      assert(setter:schedule({ text = "write " .. i, user = "u" .. i % 3, conversation = "c" .. i, after_s = 0 }))
    end
    wait_until_done(setter)
    assert_each_ran_once(fleet, 12)
    assert.equal(24, #fleet.provider.requests)
  end)

  it("are carried on after kill -9, without repeating the call that had begun", function()
    local fleet <close> = fleets.start("", { schedule_lease_s = 0.3 })
    local first = serve(fleet)
    local setter <close> = hippo.open(fleet.folder, { use_environment = false, run_schedules = false })
    assert(setter:schedule({ text = "hang 1", user = "u0", after_s = 0 }))
    wait_until(function() return fleet.runs["1"] end)
    fleet:kill(first)
    serve(fleet)
    wait_until_done(setter)
    local history = setter:history({ user = "u0" })
    assert.matches("Outcome unknown", history[#history].text)
    assert.same({ 4, 1 }, { #history, fleet.runs["1"] })
  end)
end)

describe("schedules with workers", function()
  it("run on one worker each, reach the front as events, and go with their user", function()
    local server = nats.start({ jetstream = true })
    local fleet <close>, finished = fleets.start(server.url), {}
    local _ <close> = require("hippodb_agent.lib.defer")(function() server:close() end)
    fleet:add_worker()
    fleet:add_worker()
    local front = assert(require("hippodb_agent.network.front").open(fleet.folder, {
      use_environment = false,
      on_event = function(event) finished[#finished + 1] = event.type == "turn_finished" and event.text or nil end,
    }))
    table.insert(fleet.fronts, front)
    assert.equal("completed", front:chat("Hello").status)
    schedule_writes(front, 9)
    wait_until_done(front)
    assert_each_ran_once(fleet, 9)
    wait_until(function() return #finished >= 9 end)
    assert.equal(9, #finished)

    assert(front:schedule({ text = "Feed the axolotl", user = "ann", cron = "@daily" }))
    assert.equal(1, front:erase({ user = "ann", all = true }).erased.schedules)
    assert.is_nil(require("support.memory").files_holding(server.folder, "axolotl")[1])
  end)
end)
