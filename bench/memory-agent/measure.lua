-- Times are CPU time on all threads, the best of three runs, with default settings and a model that answers at once.
-- usage: measure.lua [turn|talk|crowd|open|seed|remote]...
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local USERS, RUNS = 20, 3
local NO_USAGE = { input = 0, output = 0, cached = 0, cache_write = 0 }

-- Words of a made-up language, the common ones far more likely than the rare.
local function sentence(length)
  local words = {}
  for index = 1, length do
    words[index] = ("w%xo"):format(math.floor(5000 ^ math.random()))
  end
  return table.concat(words, " ")
end

local function open(settings, role, before_reply)
  local model = {
    describe = function() return { model = "none" } end,
    complete = function()
      if before_reply then before_reply() end
      return { text = sentence(60), calls = {}, finish = "stop", usage = NO_USAGE }
    end,
  }
  settings.data_dir = assert(fs.mkdtemp())
  role = role or {}
  role.name, role.system_prompt = "bench", "Be brief.\n\n{manifest}"
  return testing.open(hippo.agent(role), { model = model, settings = settings })
end

local function chat(agent, n, conversation)
  local turn = agent:chat(sentence(12), { user = "user" .. n % USERS, conversation = conversation or "c" .. n })
  assert(turn.status == "completed", turn.error)
end

-- `prepare` gives the work to time, which may give a second figure.
local function best_ms(count, prepare, ...)
  local best, extra = math.huge, nil
  for _ = 1, RUNS do
    math.randomseed(1)
    local work = prepare(...)
    collectgarbage()
    local start = os.clock()
    extra = work()
    best = math.min(best, (os.clock() - start) * 1000 / count)
  end
  return best, extra
end

local function compare(title, count, prepare)
  local off, kib_off = best_ms(count, prepare, false)
  local on, kib_on = best_ms(count, prepare, true)
  print(("%-52s %.3f ms with memory, %.3f without: +%.3f"):format(title, on, off, on - off))
  if kib_on then
    print(("%-52s %.1f KiB with memory, %.1f without"):format("  Lua heap of each waiting turn", kib_on, kib_off))
  end
end

local function in_sequence(count, conversation)
  return function(memory)
    local agent = open({ memory = memory })
    for n = 1, USERS do
      chat(agent, -n, conversation)
    end
    return function()
      for n = 1, count do
        chat(agent, n, conversation)
      end
      agent:close()
    end
  end
end

local MEASURES = {}

function MEASURES.turn() compare("first turn of a conversation, 20 users", 600, in_sequence(600)) end

function MEASURES.talk() compare("later turn of a conversation, 20 users", 600, in_sequence(600, "main")) end

function MEASURES.crowd()
  local size = 1000
  compare("1,000 turns at once, each", size, function(memory)
    local gate, waiting, kib = require("hippodb_agent.core.task").signal(), nil, nil
    local agent = open({ memory = memory }, nil, function()
      if not waiting then return end
      waiting = waiting + 1
      if waiting < size then return gate:wait() end
      collectgarbage()
      kib = (collectgarbage("count") - kib) / size
      gate:notify()
    end)
    for n = 1, 5 * USERS do
      chat(agent, -n)
    end
    return function()
      local turns = {}
      waiting, kib = 0, collectgarbage("count")
      for n = 1, size do
        turns[n] = hippo.spawn(chat, agent, n)
      end
      for _, turn in ipairs(turns) do
        turn:wait()
      end
      agent:close()
      return kib
    end
  end)
end

function MEASURES.open()
  compare("open, one turn and close, in a new folder", 1, function(memory)
    return function()
      local agent = open({ memory = memory })
      chat(agent, 1)
      agent:close()
    end
  end)
end

function MEASURES.seed()
  local size = 2000
  compare("first load of a seed of 2,000 concepts, each", size, function(memory)
    local concepts = {}
    for index = 1, size do
      concepts[index] =
        { label = "item " .. index, description = sentence(20), facts = { { attribute = "code", value = index } } }
    end
    return function() open({ memory = memory }, { seed = { concepts = concepts } }):close() end
  end)
end

function MEASURES.remote()
  local count = 2000
  local store <close> = assert(hippo.memory({ data = assert(fs.mkdtemp()) }))
  local server <close> = assert(require("hippodb_agent.hosts.memory_server").listen({ store = store }))
  local remote <close> = assert(hippo.memory({ url = server.url }))
  assert(store:learn("kiln", { facts = { state = "cooling" } }))
  local function thinking(client)
    return function()
      for _ = 1, count do
        assert(client:think("kiln"))
      end
    end
  end
  local title = "think through our server, both ends"
  print(
    ("%-52s %.3f ms, against %.3f embedded"):format(
      title,
      best_ms(count, thinking, remote),
      (best_ms(count, thinking, store))
    )
  )
end

for _, name in ipairs(arg[1] and arg or { "turn", "talk", "crowd", "open", "seed", "remote" }) do
  assert(MEASURES[name], "no such measure")()
end
