local Mock = require("support.mcp_mock")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local now = require("hippodb_agent.core.time").monotonic_ms

local COUNT = tonumber(arg[1]) or 5000
local QUIET = { memory = false, journal = false, logs = false }

local function report(what, figure, target)
  print(("%-52s %-48s %s"):format(what, figure, target and "target: " .. target or ""))
end

local function timed(count, fn)
  local times, cpu = {}, os.clock()
  for index = 1, count do
    local began = now()
    fn(index)
    times[index] = now() - began
  end
  cpu = (os.clock() - cpu) * 1000 / count
  table.sort(times)
  return ("median %.2f ms, p95 %.2f ms, CPU %.2f ms"):format(times[count // 2], times[count * 95 // 100], cpu)
end

-- Words of Zipf-like frequency: English ones from discovery's topics, then 20,000 made up.
math.randomseed(1)
local vocabulary = {}
for word in require("hippodb_agent.core.assets").get("features/discovery/topics.txt"):gmatch("%l+") do
  table.insert(vocabulary, math.random(#vocabulary + 1), word)
end
for _ = 1, 20000 do
  vocabulary[#vocabulary + 1] = ("x"):rep(math.random(3, 5)):gsub(
    ".",
    function() return string.char(("bdfgklmnprstvz"):byte(math.random(14)), ("aeiou"):byte(math.random(5))) end
  )
end
local function words(count, separator)
  local list = {}
  for index = 1, count do
    list[index] = vocabulary[math.floor((#vocabulary / 10) ^ math.random() * 10) - 9]
  end
  return table.concat(list, separator or " ")
end

local function discovery()
  local contents = { ["agent.lua"] = 'return hippo.agent({ name = "large" })' }
  for first = 1, COUNT, 50 do
    local lines = {}
    for number = first, math.min(first + 49, COUNT) do
      local properties = {}
      for index = 1, 4 do
        properties[index] = ('p_%s = { type = "string", description = %q }'):format(words(2, "_"), words(10))
      end
      lines[#lines + 1] = ([[hippo.tool({ name = "%s_%d", description = %q, run = function() end,
        parameters = { type = "object", properties = { %s } } }),]]):format(
        words(3, "_"),
        number,
        words(18),
        table.concat(properties, ", ")
      )
    end
    contents[("tools/%d.lua"):format(first)] = "return {\n" .. table.concat(lines, "\n") .. "\n}"
  end
  local folder = folders.with(contents)

  local began, cpu = now(), os.clock()
  local function elapsed() return ("%.0f ms, CPU %.0f ms"):format(now() - began, (os.clock() - cpu) * 1000) end
  local agent <close> = hippo.open(folder, { use_environment = false })
  assert(agent:request("find_tools", { query = words(10) })[1])
  report(("load %d tools, index them and look up"):format(COUNT), elapsed(), "1000 ms for 5000")
  assert(#agent:request("tool_index").learned == COUNT)
  report("  until they are in a new fabric, in the background", elapsed())
  for _, length in ipairs({ 12, 60, 5000 }) do
    local queries = {}
    for index = 1, length < 100 and 500 or 50 do
      queries[index] = words(length):gsub(("%S+ "):rep(15), "%0. ")
    end
    local figure = timed(#queries, function(index) assert(agent:request("find_tools", { query = queries[index] })) end)
    report(("look up a message of %d words"):format(length), figure, length == 12 and "2 ms" or nil)
  end
end

local function resident_mib() return tonumber(files.read("/proc/self/status"):match("VmRSS:%s*(%d+)")) / 1024 end

local function reload()
  local function source(number)
    return ('return { name = "small", tools = { { name = "version", run = function() return %d end } } }'):format(
      number
    )
  end
  local folder = folders.with({ ["agent.lua"] = source(0) })
  local agent <close> = hippo.open(folder, { use_environment = false, watch = true })
  report(
    "from saving an edit to calling the new code",
    timed(40, function(number)
      fs.write_private(folder .. "/agent.lua", source(number))
      while agent:call("version") ~= number do
        hippo.sleep(1)
      end
    end),
    "300 ms"
  )
  timed(100, function() assert(agent:reload()) end)
  collectgarbage()
  local before = resident_mib()
  report("reload", timed(1000, function() assert(agent:reload()) end))
  collectgarbage()
  report("  resident memory before and after those 1000", ("%.1f MiB, %.1f MiB"):format(before, resident_mib()), "flat")
end

local function mcp()
  local agent <close> = hippo.open({ name = "client", mcp = { m = Mock.child() } }, { settings = QUIET })
  for _, size in ipairs({ 100, 1000000 }) do
    local args = { text = ("some words "):rep(size // 11) }
    local figure = timed(size == 100 and 2000 or 20, function() assert(agent:call("m_echo", args)) end)
    report(("call an MCP tool over stdio, %d bytes each way"):format(size), figure)
  end
end

reload()
mcp()
discovery()
