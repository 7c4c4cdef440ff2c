-- Default agents with their journals on disk, and a provider on loopback that runs in this process.
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local now_ms = require("hippodb_agent.core.time").monotonic_ms
local provider = require("support.provider")

local APPROVALS = tonumber(arg[1]) or 10000

local FILES = {
  ["agent.lua"] = [[return hippo.agent({ name = "boss", tools = {
    hippo.subagent({ name = "ask", description = "Asks the helper", path = "helper" }),
    { name = "pay", approval = true, run = function() end },
    { name = "book", run = function(_, ctx) return ctx.ask("How many?", "integer") end },
  } })]],
  ["helper/agent.lua"] = [[return hippo.agent({ name = "helper" })]],
}

local served = 0
local mock <close> = provider.start(function(request)
  local last = request.messages[#request.messages]
  local verb, count = last.text:match("(%a+) (%d+)%s*$")
  served = served + 1
  if last.role == "tool" then return "Done" end
  if verb == "task" then
    hippo.sleep(100)
    return "Done"
  end
  local calls = {}
  for i = 1, tonumber(count) or 0 do
    calls[i] = { name = verb, args = { message = "task " .. i } }
  end
  return calls[1] and { calls = calls } or "Done"
end)

local function open(folder, settings) return hippo.open(folder, { settings = mock:settings(nil, settings) }) end

local function time_subagents(count)
  local agent <close> = open(folders.with(FILES))
  local started_ms = now_ms()
  local turn = agent:chat("ask " .. count)
  local ms = now_ms() - started_ms
  assert(#turn.calls == count, turn.error)
  for _, call in ipairs(turn.calls) do
    assert(call.result == "Done", hippo.json.encode(call.result))
  end
  print(("%d sub-agent calls of 100 ms: %.0f ms"):format(count, ms))
  return ms
end

local function time_answers(count)
  local agent <close> = open(folders.with(FILES))
  local started = os.clock()
  for i = 1, count do
    local question = agent:chat("book 1", { conversation = "c" .. i }).questions[1]
    assert(agent:answer(question.id, 2).status == "completed")
  end
  print(("a turn with a question and its answer: %.2f ms of CPU"):format((os.clock() - started) * 1000 / count))
end

-- The approvals are filed with a deadline that has long passed, as if the agent had been down since.
local function time_sweep(count)
  local folder = folders.with(FILES)
  local settings = { data_dir = folder .. "/data" }
  local first = open(folder, settings)
  local kept = { first:chat("pay 1", { user = "ann" }).approvals[1] }
  first:close()
  local journal = require("hippodb_agent.core.journal").open(folder .. "/data/journal/boss.db")
  local copy = assert(journal:load("ann", "default", -1))
  local body = assert(copy.slots["approval:" .. kept[1].id]):gsub('"expires_at":"%d+', '"expires_at":"2020')
  for i = 1, count do
    local id, name = ("apr_%024x"):format(i), "c" .. i
    local slot = body:gsub(kept[1].id, id):gsub('"conversation":"default"', ('"conversation":%q'):format(name))
    assert(journal:append("ann", name, 0, { entries = copy.entries, slots = { ["approval:" .. id] = slot } }))
  end
  local started_ms, asked = now_ms(), served
  local _ <close> = open(folder, settings)
  repeat
    hippo.sleep(500)
  until #journal:find("approval:") == 1
  assert(served == asked, "a model was asked")
  print(("%d expired approvals: swept %.1f s after opening"):format(count, (now_ms() - started_ms) / 1000))
  journal:close()
end

local ms = time_subagents(50)
time_subagents(500)
time_answers(200)
time_sweep(APPROVALS)
os.exit(ms <= 1000)
