-- hippodb_agent with a host in Lua: `hippo lua driver.lua BASE_URL WORKLOAD`. The contract is in ../README.md.
local hippo = require("hippodb_agent")
local monotonic_ms = require("hippodb_agent.core.time").monotonic_ms

local USERS = 20

local next_line = io.lines(os.getenv("BENCH_WORKLOAD_FILE"))
local turns, at_once = next_line():match("(%d+) (%d)")
local _, warm_up, prompt = next_line(), next_line(), next_line()
turns = tonumber(os.getenv("BENCH_TURNS") or turns)

local agent <close> = hippo.open(os.getenv("BENCH_AGENT"), { settings = { llm_base_url = arg[1] } })
local is_full, run_id = os.getenv("BENCH_MODE") == "full", require("hippodb_agent.core.fs").pid()
local deltas, tool_calls = 0, 0

local function on_event(event)
  if event.type == "text_delta" then
    deltas = deltas + 1
  elseif event.type == "tool_result" and not event.is_error then
    tool_calls = tool_calls + 1
  end
end

local function start(text, n)
  local user = is_full and "user" .. n % USERS or nil
  return agent:start(text, { user = user, conversation = run_id .. "-" .. n, on_event = on_event })
end

local function finish(running)
  local turn = running:wait()
  assert(turn.status == "completed", turn.error or turn.status)
end

local function status_kb(key)
  local file <close> = assert(io.open("/proc/self/status"))
  return tonumber(file:read("a"):match(key .. ":%s*(%d+)"))
end

if warm_up ~= "" then finish(start(warm_up, 0)) end
deltas, tool_calls = 0, 0
local rss_before_kb, cpu_before, wall_before = status_kb("VmRSS"), os.clock(), monotonic_ms()
local running = {}
for n = 1, turns do
  running[#running + 1] = start(prompt, n)
  if at_once == "0" then finish(table.remove(running)) end
end
for _, turn in ipairs(running) do
  finish(turn)
end
agent:close() -- so that writes in the background are counted

print(hippo.json.encode({
  turns = turns,
  deltas = deltas,
  tool_calls = tool_calls,
  user_ms = (os.clock() - cpu_before) * 1000, -- with the system's share
  sys_ms = 0,
  wall_ms = monotonic_ms() - wall_before,
  rss_before_kb = rss_before_kb,
  rss_peak_kb = status_kb("VmHWM"),
}))
