-- Times an agent that corpus.lua wrote, through its requests. "index" builds the index, and "search" finds it there.
local files = require("hippodb_agent.lib.files")
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")

local folder, job = arg[1], arg[2]

local function report(what, work)
  local wall_ms, cpu_s = time.monotonic_ms(), os.clock()
  local result = work()
  print(("%-40s %8.1f ms, %8.1f ms of CPU"):format(what, time.monotonic_ms() - wall_ms, (os.clock() - cpu_s) * 1000))
  return result
end

local function open()
  local agent = hippo.open(folder, { offline = true })
  assert(not assert(agent:request("knowledge_status", { wait = true })).problems[1])
  return agent
end

local agent <close> = report(job == "index" and "indexing" or "opening, with no file changed", open)
if job == "search" then
  local wall, cpu = {}, {}
  for query in io.lines(folder .. "/questions") do
    local wall_ms, cpu_s = time.monotonic_ms(), os.clock()
    assert(assert(agent:request("knowledge_search", { query = query })).results[1])
    wall[#wall + 1], cpu[#cpu + 1] = time.monotonic_ms() - wall_ms, (os.clock() - cpu_s) * 1000
  end
  table.sort(wall)
  table.sort(cpu)
  for _, percent in ipairs({ 50, 95 }) do
    local at = #wall * percent // 100
    print(("%-40s %8.1f ms, %8.1f ms of CPU"):format("a search, p" .. percent, wall[at], cpu[at]))
  end
  assert(assert(io.open(folder .. "/docs/0/1.md", "a")):write("One more line.")):close()
  report("opening, with one file changed", function() open():close() end)
end
print(("%-40s %8.1f MB"):format("peak memory", files.read("/proc/self/status"):match("VmHWM:%s*(%d+)") / 1000))
