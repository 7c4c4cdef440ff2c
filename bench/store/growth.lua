-- What must not slow as a fabric grows: rewriting one fact, and searching by meaning. Times are the process's CPU.
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local retrieval = require("hippodb_agent.core.retrieval")

local TEXTS, DIMENSIONS = math.tointeger(tonumber(arg[1] or "100000")), math.tointeger(tonumber(arg[2] or "384"))
local QUERIES, BATCH = 100, 200

local folder = assert(fs.mkdtemp())

local function cpu_ms(work, ...)
  local started = os.clock()
  local result = assert(work(...))
  return (os.clock() - started) * 1000, result
end

local function measure_rewrites()
  local memory <close> = assert(hippo.memory({ data = folder, fabric = "rewrites" }))
  local sum = 0
  for number = 1, 20000 do
    sum = sum + cpu_ms(memory.learn, memory, "boiler", { facts = { pressure = "reading " .. number } })
    if number == BATCH or number == 2000 or number == 20000 then
      print(("%-44s %6.2f ms"):format(("rewriting one fact, up to the %dth time"):format(number), sum / BATCH))
    end
    if number % BATCH == 0 then sum = 0 end
  end
end

local function random_vectors(count, spread)
  local vectors = {}
  for index = 1, count do
    vectors[index] = {}
    for at = 1, DIMENSIONS do
      vectors[index][at] = math.random(-spread, spread)
    end
  end
  return vectors
end

-- A text is three numbers, each naming a subject, and its vector is their sum and a part that all share, as with real
-- models. A query has two of a text's subjects.
local function measure_meaning()
  local shared, subjects, exact = random_vectors(1, 30)[1], random_vectors(3000, 30), retrieval.vectors()
  local function vector_of(text)
    local a, b, c = text:match("(%d+)%a(%d+)%a(%d+)")
    local vector = {}
    a, b, c = subjects[tonumber(a) or 1], subjects[tonumber(b) or 1], subjects[tonumber(c) or 1]
    for at = 1, DIMENSIONS do
      vector[at] = shared[at] + a[at] + b[at] + c[at]
    end
    return vector
  end
  local function embed(texts)
    local vectors = {}
    for index, text in ipairs(texts) do
      vectors[index] = vector_of(text)
    end
    return vectors
  end
  local function pick() return math.random(#subjects) end

  local turns = {}
  for id = 1, TEXTS do
    turns[id] = { id = id, session = id, text = ("%dx%dx%d"):format(pick(), pick(), pick()) }
    exact:add(vector_of(turns[id].text))
  end
  local memory <close> = assert(hippo.memory({ data = folder, fabric = "meaning", embed = embed }))
  assert(memory:import({ turns = turns }))
  assert(memory:semantic_index())

  local times, agreed = {}, 0
  for index = 0, QUERIES do
    local query = turns[math.random(TEXTS)].text:gsub("x%d+$", "y" .. pick())
    local ms, reply = cpu_ms(memory.recall, memory, { query = query, limit = 10 })
    if index == 0 then print(("%-44s %6.2f ms"):format("the first search after opening", ms)) end
    times[index] = ms
    local best = require("hippodb_agent.lib.tables").by_key(exact:search(vector_of(query), 10), nil)
    for _, result in ipairs(index > 0 and reply.results or {}) do
      agreed = agreed + (best[result.id] and 1 or 0)
    end
  end
  table.sort(times)
  print(
    ("%-44s %6.2f ms"):format(
      ("searching %d texts of %d dimensions, p95"):format(TEXTS, DIMENSIONS),
      times[QUERIES * 95 // 100]
    )
  )
  print(("%-44s %6.3f"):format("its share of the ten that are truly nearest", agreed / QUERIES / 10))
end

math.randomseed(7)
measure_rewrites()
measure_meaning()
hippo.exec({ "rm", "-rf", folder })
