-- Default settings and a model that answers at once. CPU time is that of all threads; written bytes are the process's.
-- usage: measure.lua [SCALE], where 1 is a journal of about 92 MB, of which 1% is the erased user's
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")
local time = require("hippodb_agent.core.time")

local SCALE = tonumber(arg[1] or 1)
local NO_USAGE = { input = 0, output = 0, cached = 0, cache_write = 0 }

local function sentence(length)
  local words = {}
  for index = 1, length do
    words[index] = ("w%xo"):format(math.floor(5000 ^ math.random()))
  end
  return table.concat(words, " ")
end

local next_call
local model = {
  describe = function() return { model = "none" } end,
  complete = function()
    local calls = { next_call }
    next_call = nil
    return { text = sentence(60), calls = calls, finish = calls[1] and "tool_calls" or "stop", usage = NO_USAGE }
  end,
}
local dir = assert(fs.mkdtemp())
local agent <close> = testing.open(hippo.agent({ name = "bench" }), { model = model, settings = { data_dir = dir } })

local function chat(user, conversation, call)
  next_call = call
  local turn = agent:chat(sentence(12), { user = user, conversation = conversation })
  assert(turn.status == "completed", turn.error)
  return turn
end

local function written_mb()
  local file <close> = assert(io.open("/proc/self/io"))
  return tonumber(file:read("a"):match("wchar: (%d+)")) / 1e6
end

local function report(name, work)
  local longest_ms = 0
  local _ <close> = hippo.spawn(function()
    while true do
      local before = time.monotonic_ms()
      hippo.sleep(1)
      longest_ms = math.max(longest_ms, time.monotonic_ms() - before - 1)
    end
  end)
  collectgarbage()
  local cpu, wall, written = os.clock(), time.monotonic_ms(), written_mb()
  assert(work())
  cpu, wall, written = (os.clock() - cpu) * 1000, time.monotonic_ms() - wall, written_mb() - written
  print(
    ("%-46s %7.1f ms CPU %7.1f ms %6.2f MB written, loop held %.1f ms"):format(name, cpu, wall, written, longest_ms)
  )
end

math.randomseed(1)
local facts = {}
for n = 1, 10 do
  facts[n] = { attribute = "detail" .. n, value = "value-" .. n * 1111 }
end
chat(
  "ann",
  "c0",
  { id = "1", name = "memory_remember", arguments = hippo.json.encode({ label = "locker", facts = facts }) }
)
for n = 1, 300 * SCALE do
  chat("ann", "c" .. n // 10)
end

-- The others' conversations are copies of one of hers, written straight to the journal.
local journal <close> = require("hippodb_agent.core.journal").open(dir .. "/journal/bench.db")
local entries, path, copies = journal:load("ann", "c2", -1).entries, dir .. "/journal/bench.db", 0
while copies < 1000 or fs.stat(path).size < 92e6 * SCALE do
  copies = copies + 1
  assert(journal:append(copies <= 1000 and "bob" or "user" .. copies // 30, "c" .. copies, 0, { entries = entries }))
end
assert(journal:scrub())
print(("journal: %.0f MB, %d conversations"):format(fs.stat(path).size / 1e6, copies))

agent:erase({ user = "nobody", all = true }) -- loads the code
report("list 1,000 conversations", function() return agent:request("conversations", { user = "bob" }) end)
report("list the first 50 of them", function() return agent:request("conversations", { user = "bob", limit = 50 }) end)
report("search them all", function() return agent:request("conversations", { user = "bob", query = "zebra" }) end)
local last = chat("ann", "c1").turn_id
report("rewind one turn", function() return agent:rewind("c1", { user = "ann", turn = last - 1 }) end)
report("fork 10 turns", function() return agent:fork("c2", { user = "ann", to = "copy" }) end)
report("delete a conversation", function() return agent:delete("c3", { user = "ann" }) end)
report("erase a concept of 10 facts", function() return agent:erase({ user = "ann", concept = "locker" }) end)
report("erase a text from 1,000 conversations", function() return agent:erase({ user = "bob", text = "zebra" }) end)
report("erase a user of 1,000 conversations", function() return agent:erase({ user = "bob", all = true }) end)
