-- usage: hippo lua measure.lua MOCK TURNS
-- A turn is two rounds, a write tool and 20 streamed deltas, in conversations of five turns. Memory is off.
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local monotonic_ms = require("hippodb_agent.core.time").monotonic_ms
local nats = require("support.nats")

local TURNS, TURNS_PER_CONVERSATION, AT_ONCE = tonumber(arg[2]), 5, 64
local MS_PER_TICK = 10

local AGENT = [[
return hippo.agent({ name = "bench", builtins = {}, tools = { hippo.tool({ name = "tool_00", run = function()
  local stop = os.clock() + TOOL_MS / 1000
  repeat until os.clock() >= stop
  return "done"
end }) } })
]]

local mock <close> = assert(hippo.exec({ arg[1] }, { stream = true }))
local model_url = ("http://127.0.0.1:%s/v1"):format(mock:read_line())

local function cpu_ms(processes)
  local total = 0
  for _, process in ipairs(processes) do
    local file <close> = assert(io.open("/proc/" .. process.pid .. "/stat"))
    local user, system = file:read("a"):match("%)" .. (" %S+"):rep(11) .. " (%d+) (%d+)")
    total = total + (user + system) * MS_PER_TICK
  end
  return total
end

local function converse(agent, name, turns, at_once)
  local started, talkers = 0, {}
  for i = 1, at_once do
    talkers[i] = hippo.spawn(function()
      while started < turns do
        started = started + TURNS_PER_CONVERSATION
        local conversation = name .. started
        for _ = 1, TURNS_PER_CONVERSATION do
          local text = {}
          local turn = agent:chat("rounds=2 deltas=20", {
            conversation = conversation,
            on_event = function(event) text[#text + 1] = event.delta end,
          })
          assert(turn.status == "completed", turn.error)
          assert(#turn.calls == 1 and not turn.calls[1].is_error, "the tool did not run")
          assert(table.concat(text):match("%S.*") == turn.text, "the stream differs from the reply")
        end
      end
    end)
  end
  for _, talker in ipairs(talkers) do
    talker:wait()
  end
end

local function measure(label, worker_count, server_count, tool_ms)
  local cluster <close> = server_count > 1 and nats.cluster(server_count) or nil
  local single <close> = server_count == 1 and nats.start({ jetstream = true }) or nil
  local env = "MEMORY=false\nMODEL=openai/gpt-4o-mini\nLLM_API_KEY=none\nLLM_BASE_URL=%s\nWORKER_NATS_URL=%s\n"
  local folder = folders.with({
    ["agent.lua"] = AGENT:gsub("TOOL_MS", tool_ms),
    [".env"] = env:format(model_url, (cluster or single or { url = "" }).url),
  })
  local groups = { { { pid = fs.pid() } }, {}, {}, { mock } }
  for i = 1, worker_count do
    groups[2][i] = assert(hippo.exec({ os.getenv("HIPPO"), "worker", folder }, { stream = true }))
    assert(groups[2][i]:read_line(60000), groups[2][i]:stderr())
  end
  for i, server in ipairs(cluster or { single }) do
    groups[3][i] = server.process
  end
  local agent = assert((worker_count > 0 and require("hippodb_agent.network.front") or hippo).open(folder))

  local began_ms = monotonic_ms()
  converse(agent, "alone", 50, 1)
  local alone_ms, before, turns = (monotonic_ms() - began_ms) / 50, {}, tool_ms > 0 and TURNS // 20 * 5 or TURNS
  for i, group in ipairs(groups) do
    before[i] = cpu_ms(group)
  end
  began_ms = monotonic_ms()
  converse(agent, "crowd", turns, AT_ONCE)
  local row = { label, turns / (monotonic_ms() - began_ms) * 1000, alone_ms }
  for i, group in ipairs(groups) do
    row[#row + 1] = (cpu_ms(group) - before[i]) / turns
  end
  print(("| %-28s | %7.0f | %10.1f | %5.2f | %7.2f | %5.2f | %5.2f |"):format(table.unpack(row)))

  agent:close()
  for _, worker in ipairs(groups[2]) do
    worker:kill("TERM")
    worker:wait()
  end
  hippo.exec({ "rm", "-r", folder })
end

for _, tool_ms in ipairs({ 0, 10 }) do
  print(
    ("\nA tool that computes for %d ms; %d turns at once. The last four columns are CPU ms a turn.\n"):format(
      tool_ms,
      AT_ONCE
    )
  )
  print("|                              | turns/s | ms, singly |  host | workers |  NATS |  mock |")
  print("|---|--:|--:|--:|--:|--:|--:|")
  measure("one engine, SQLite journal", 0, 0, tool_ms)
  measure("one worker, one server", 1, 1, tool_ms)
  measure("two workers, one server", 2, 1, tool_ms)
  measure("two workers, three servers", 2, 3, tool_ms)
end
