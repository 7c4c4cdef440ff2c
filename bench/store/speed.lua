-- Times are the process's CPU on all its threads, with the wall clock beside them, and include the trip from Lua.
local corpus = require("corpus")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")

local CONCEPTS = math.tointeger(tonumber(arg[1] or "100000"))
local TURNS, USERS, QUERIES, FTS_QUERIES = 100000, 10000, 200, 20

local folder = assert(fs.mkdtemp())
local memory = assert(hippo.memory({ data = folder }))

local function timed(work, ...)
  local cpu, wall = os.clock(), time.monotonic_ms()
  assert(work(...))
  return (os.clock() - cpu) * 1000, time.monotonic_ms() - wall
end

local function p95(list)
  table.sort(list)
  return list[math.ceil(#list * 0.95)]
end

-- The CPU milliseconds of each line of SQL.
local function sqlite(lines)
  local script = ".output /dev/null\n.timer on\n" .. table.concat(lines, "\n") .. "\n"
  local result =
    assert(hippo.exec({ "sqlite3", "-bail", folder .. "/fts.db" }, { stdin = script, timeout_ms = 3600000 }))
  assert(result.code == 0, result.stderr)
  local times = {}
  for user, system in result.stdout:gmatch("user (%S+) sys (%S+)") do
    times[#times + 1] = (user + system) * 1000
  end
  return times
end

local function fts_insert(name, texts)
  assert(fs.write_private(folder .. "/rows", table.concat(texts, "\n") .. "\n"))
  local times = sqlite({
    ("CREATE VIRTUAL TABLE %s USING fts5(text, tokenize = 'porter unicode61'); CREATE TEMP TABLE rows(text);"):format(
      name
    ),
    (".import %s/rows rows"):format(folder),
    ("INSERT INTO %s SELECT text FROM rows;"):format(name),
  })
  return #texts / times[#times] * 1000
end

local function report_rate(what, records, baseline, cpu, wall)
  print(("%-34s %9.0f %9.0f %9.0f"):format(what, records / cpu * 1000, records / wall * 1000, baseline))
end

local function report_latency(what, fts_table, queries, ask)
  local cpu, wall, statements = {}, {}, {}
  for index, query in ipairs(queries) do
    cpu[index], wall[index] = timed(ask, query)
    if index <= FTS_QUERIES then
      statements[index] = ("SELECT rowid FROM %s('%s') ORDER BY rank LIMIT 10;"):format(
        fts_table,
        query:gsub(" ", " OR ")
      )
    end
  end
  print(("%-34s %9.2f %9.2f %9.2f"):format(what, p95(cpu), p95(wall), p95(sqlite(statements))))
end

local function heading(title, ...) print(("\n%-34s %9s %9s %9s"):format(title, ...)) end

local function measure_scale()
  local concepts, texts = {}, {}
  for number = 1, CONCEPTS do
    local concept = corpus.concept(number)
    concepts[number], texts[number] =
      concept, ("%s %s kind %s"):format(concept.label, concept.description, concept.value)
  end
  heading("records a second", "CPU", "wall", "FTS5")
  local baseline = fts_insert("concepts", texts)
  local export, records = corpus.export(concepts)
  report_rate(
    ("import %d concepts, with edges"):format(CONCEPTS),
    records,
    baseline,
    timed(memory.import, memory, export)
  )

  local lines, said, talk = {}, {}, memory:fabric("talk")
  for id = 1, TURNS do
    said[id] = corpus.text(20)
    lines[id] = hippo.json.encode({
      id = id,
      text = said[id],
      speaker = "S" .. id % 2,
      session = id // 30,
      time = 1.7e9 + id * 60,
    })
  end
  report_rate(
    ("import %d turns"):format(TURNS),
    TURNS,
    fts_insert("turns", said),
    timed(talk.import, talk, table.concat(lines, "\n"))
  )

  local batch, ingested = {}, memory:fabric("ingested")
  for number = 1, math.min(CONCEPTS, 20000) do
    local concept = concepts[number]
    batch[number] = {
      label = concept.label,
      description = concept.description,
      facts = { { attribute = "kind", value = concept.value }, { attribute = "shop", value = concepts[1].label } },
    }
  end
  report_rate(
    "ingest, with likeness and links",
    #batch,
    baseline,
    timed(ingested.ingest, ingested, { concepts = batch })
  )

  local queries = corpus.queries(concepts, QUERIES)
  collectgarbage()
  heading("p95 in ms", "CPU", "wall", "FTS5")
  for _, list in ipairs(queries) do
    report_latency("think about " .. list.kind, "concepts", list, function(query) return memory:think(query) end)
  end
  for _, list in ipairs({ table.unpack(queries, 3) }) do
    report_latency("recall turns by " .. list.kind, "turns", list, function(query) return talk:recall(query) end)
  end
end

-- What an agent does for one message.
local function take_turn(shared, user, number)
  local message = corpus.text(12)
  assert(shared:recall({ query = message, limit = 5 }))
  assert(user:recall({ query = message, limit = 5 }))
  return user:log_conversation({ request = message, reply = corpus.text(30), sessionId = "c" .. number })
end

local function measure_users()
  local shared, most_open = memory:fabric("shared"), 0
  local function report(what, turns, users)
    local cpu, wall = timed(function()
      for number = 1, turns do
        assert(take_turn(shared, memory:fabric(users .. "-" .. number % users), number))
        if number % 100 == 0 then most_open = math.max(most_open, #assert(fs.list("/proc/self/fd"))) end
      end
      return true
    end)
    print(("%-34s %9.2f %9.2f %9d"):format(what, cpu / turns, wall / turns, most_open))
  end
  heading("two recalls and a log entry, ms", "CPU", "wall", "files")
  report("2,000 turns of 20 users", 2000, 20)
  report(("the first turn of %d users"):format(USERS), USERS, USERS)
end

measure_scale()
collectgarbage()
measure_users()
memory:close()
hippo.exec({ "rm", "-rf", folder })
