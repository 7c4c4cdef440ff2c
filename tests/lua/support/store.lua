-- What the specs of the embedded store share.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")

local M = {}

-- The reply, or a raised message.
function M.ok(reply, err)
  if not reply then error(tostring(err), 2) end
  return reply
end

function M.failure(reply, err)
  if reply then error("expected a failure, got " .. hippo.json.encode(reply), 2) end
  return err
end

M.pluck = require("support.agents").pluck

function M.sorted(list)
  table.sort(list)
  return list
end

-- The label at the end of each path, strongest first.
function M.reached(memory, args)
  local labels = {}
  for index, path in ipairs(M.ok(memory:think(args)).paths) do
    labels[index] = path.concepts[#path.concepts]
  end
  return labels
end

-- An instant after all earlier writes and before all later ones.
function M.instant()
  hippo.sleep(2)
  local now = time.format(time.now(), 3)
  hippo.sleep(2)
  return now
end

-- The bytes of every file of the store in `data`.
function M.raw_files(data)
  local contents = {}
  for index, name in ipairs(assert(fs.list(data .. "/memory"))) do
    contents[index] = assert(hippo.exec({ "cat", data .. "/memory/" .. name })).stdout -- our own open would drop locks
  end
  return table.concat(contents):lower()
end

-- Starts `hippo lua` on a script that has `memory` open on `data`, after the shell commands in `prelude`.
function M.start(data, script, prelude)
  local path = assert(fs.mkdtemp()) .. "/script.lua"
  local head = 'local hippo = require("hippodb_agent") io.stdout:setvbuf("line") '
    .. "local memory = hippo.memory({ data = %q }) "
  assert(fs.write_private(path, head:format(data) .. script))
  return assert(
    hippo.exec({ "sh", "-c", (prelude or "") .. '\nexec "$0" lua "$1"', os.getenv("HIPPO"), path }, { stream = true })
  )
end

-- A copy of a file, as the fabric `default` of a new data folder. Returns the folder and the file.
function M.with_file(source)
  local data = assert(fs.mkdtemp())
  local path = data .. "/memory/default.fabric"
  assert(fs.write_private(path, assert(files.read(source))))
  return data, path
end

-- Fills a fabric with one of everything that the format holds.
function M.furnish(memory)
  local ok = M.ok
  ok(memory:learn("Blue kiln", {
    type = "DEVICE",
    description = "Fires stoneware",
    tags = { "gear" },
    aliases = { "old blue" },
    properties = { _importance = 0.9, nested = { list = { 1, 2 } } },
    facts = { state = "firing", litres = "60", fuels = { "gas", "wood" } },
    timeline = { { date = "2026-05-04", event = "Kiln relined", detail = "new bricks", tags = { "repair" } } },
    clusters = { { id = "studio", weight = 0.8, context = "gear" } },
    links = { { to = "Oven", edge_type = "IS_A" }, { to = "Glaze", weight = 0.1 + 0.2 }, "Shed" },
  }))
  ok(
    memory:learn("Blue kiln", { facts = { { attribute = "state", value = "cooling", time = "2026-05-05T10:00:00Z" } } })
  )
  ok(memory:delete_edges({ from = "Blue kiln", to = "Shed" }))
  ok(memory:learn("Big blue kiln", { facts = { litres = "80", maker = "Acme" }, links = { "Chimney" } }))
  local conflict = ok(memory:conflicts()).entries[1]
  ok(memory:resolve_conflict({
    id = conflict.id,
    action = "merged",
    kept_id = conflict.concept_a_id,
    reason = "one kiln",
  }))
  ok(memory:learn("倉庫", { description = "倉庫は月曜に閉まる" }))
  local turns = {}
  for id = 1, 70 do
    turns[id] = { id = id, text = "Glazing batch b" .. id, speaker = "Ines", session = id // 10, time = "2026-04-01" }
  end
  ok(memory:import({ turns = turns }))
  ok(memory:log_conversation({
    request = "Is the pyrometer in?",
    reply = "Yes",
    sessionId = "c1",
    toolsUsed = { "stock" },
    metadata = { a = 1 },
  }))
  ok(memory:log_conversation({ request = "And the cones?", llmReplied = false, score = 0 }))
end

return M
