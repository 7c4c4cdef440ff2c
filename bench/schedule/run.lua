-- What waiting schedules cost, and how soon a due one starts.
-- usage: build/hippo lua bench/schedule/run.lua [COUNT]
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")

local COUNT, WRITERS, IDLE_S, SAMPLES = math.tointeger(arg[1] or 100000), 200, 5, 40
local folder = assert(require("hippodb_agent.core.fs").mkdtemp())

local asked_at
local function open()
  local function model()
    asked_at = time.now()
    return "Done."
  end
  return require("hippodb_agent.testing").open({ name = "bench" }, { model = model, data_dir = folder })
end

local function cpu_ms(fn)
  local before = os.clock()
  fn()
  return (os.clock() - before) * 1000
end

local function idle_ms()
  collectgarbage()
  return cpu_ms(function() hippo.sleep(IDLE_S * 1000) end)
end

local agent = open()
hippo.sleep(100)
print(("idle for %d s with none: %.2f ms of CPU"):format(IDLE_S, idle_ms()))
local setting_ms = cpu_ms(function()
  local writers = {}
  for first = 1, WRITERS do
    writers[first] = hippo.spawn(function()
      for i = first, COUNT, WRITERS do
        assert(agent:schedule({ text = "Send report " .. i, user = "user" .. i % 10000, after_s = 86400 + i }))
      end
    end)
  end
  for _, writer in ipairs(writers) do
    writer:wait()
  end
end)
print(("setting %d: %.3f ms of CPU each"):format(COUNT, setting_ms / COUNT))
agent:close()

print(("opening with them: %.1f ms of CPU"):format(cpu_ms(function() agent = open() end)))
hippo.sleep(100)
print(("idle for %d s with them: %.2f ms of CPU"):format(IDLE_S, idle_ms()))

local late_ms = {}
for i = 1, SAMPLES do
  local at = time.now() + 0.1
  asked_at = nil
  assert(agent:schedule({ text = "Now", user = "ann", conversation = "c" .. i, at = at }))
  repeat
    hippo.sleep(20)
  until asked_at
  late_ms[i] = (asked_at - at) * 1000
end
table.sort(late_ms)
print(
  ("from due to the model's request: median %.1f ms, worst %.1f ms"):format(late_ms[SAMPLES // 2], late_ms[SAMPLES])
)
agent:close()
hippo.exec({ "rm", "-rf", folder })
