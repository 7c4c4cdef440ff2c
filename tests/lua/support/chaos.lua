-- Runs turns on three workers and three JetStream servers, while workers and servers are killed or paused at random.
-- The seed fixes the faults and their order, but not where in a turn each one lands.
local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local layout = require("hippodb_agent.features.network.cluster.layout")
local monotonic_ms = require("hippodb_agent.core.time").monotonic_ms
local nats = require("support.nats")

local M = {}

local WORKERS, TURNS_PER_CONVERSATION, LEASE_MS = 3, 10, 1000

local function random_source(seed)
  return function(low, high)
    seed = seed * 6364136223846793005 + 1442695040888963407
    return low + (seed >> 33) % (high - low + 1)
  end
end

local function trouble_workers(fleet, slots, random, count)
  while true do
    hippo.sleep(random(100, 600))
    local slot = random(1, WORKERS)
    if random(1, 2) == 1 then
      count("workers killed")
      fleet:kill(slots[slot])
      slots[slot] = fleet:launch()
    else
      count("workers paused")
      slots[slot]:kill("STOP")
      hippo.sleep(random(LEASE_MS // 2, 2 * LEASE_MS))
      slots[slot]:kill("CONT")
    end
  end
end

-- One server at a time, so that a majority is always up.
local function trouble_servers(cluster, random, count)
  while true do
    hippo.sleep(random(200, 1000))
    local server = cluster[random(1, #cluster)]
    if random(1, 2) == 1 then
      count("servers killed")
      server:kill()
      hippo.sleep(random(500, 5000))
      server:start()
    else
      count("servers paused")
      server.process:kill("STOP")
      local _ <close> = setmetatable({}, { __close = function() server.process:kill("CONT") end })
      hippo.sleep(random(500, 10000))
    end
    hippo.sleep(12000) -- for it to catch up
  end
end

-- Each turn must stand whole and in its place: the message, the call, its result, the reply.
local function check_history(front, where, turns, fleet, fault)
  local history = assert(front:history(where))
  if #history ~= 4 * #turns then
    return fault("%s has %d messages for %d turns", where.conversation, #history, #turns)
  end
  local unknown = 0
  for n, turn in ipairs(turns) do
    local asked, called, result, reply = table.unpack(history, 4 * n - 3, 4 * n)
    local is_unknown = result.text:find("Outcome unknown", 1, true)
    local is_whole = asked.text == "write " .. turn.id
      and asked.turn == n
      and reply.turn == n
      and called.calls
      and called.calls[1].arguments:find(turn.id, 1, true)
      and (is_unknown or result.text:find(turn.id, 1, true))
    if not is_whole then
      fault("%s is not in its place: %s", turn.id, hippo.json.encode({ asked, called, result, reply }))
    end
    if reply.text ~= turn.result.text then
      fault("%s: the sender got %q, not %q", turn.id, turn.result.text, reply.text)
    end
    local runs = fleet.runs[turn.id] or 0
    if runs > 1 or runs == 0 and not is_unknown then fault("the write of %s ran %d times", turn.id, runs) end
    unknown = unknown + (is_unknown and 1 or 0)
  end
  return unknown
end

-- What JetStream and the workers hold for a turn that has not ended, a line for each thing.
function M.whereabouts(front, where, request_text)
  local queue, lane, lines = front.handle.queue, layout.lane(where.user, where.conversation), {}
  local function note(name, look)
    local _, value, err = pcall(look)
    local is_shown, text = pcall(hippo.json.encode, value)
    lines[#lines + 1] = ("%s: %s %s"):format(name, is_shown and text or tostring(value), err or "")
  end
  for _, ticket in pairs(front.handle.tickets) do
    local job = ticket.job
    if job.args.text == request_text then
      note("ticket", function() return { id = job.id, seq = ticket.seq, attempt = ticket.attempt } end)
      note("outcome", function() return queue:outcome(job) end)
      note("held by a worker", function() return queue:signal(lane, "ask", job.id) end)
    end
  end
  note("lane", function()
    local jobs = hippo.array()
    for stored in queue.js:each(queue.requests, queue:subject("queue", lane), 1) do
      local job = stored.value
      jobs[#jobs + 1] = { seq = stored.seq, text = job.args.text, is_held = queue:signal(lane, "ask", job.id) }
    end
    return jobs
  end)
  note("stream", function()
    local info = assert(queue.js:api("STREAM.INFO." .. queue.requests, {}))
    return { state = info.state, cluster = info.cluster }
  end)
  note("consumer", function() return queue.js:api(("CONSUMER.INFO.%s.workers"):format(queue.requests), {}) end)
  note("journal", function()
    local records = hippo.array()
    for stored in queue.js:each(layout.stream(queue.name, "journal"), queue:subject("journal", "log", lane), 1) do
      local record = stored.value
      records[#records + 1] =
        { seq = stored.seq, follows = record.follows, turn = record.last_turn, by = record.queued }
    end
    return records
  end)
  return table.concat(lines, "\n")
end

-- `options` has turns, seed, conversations (at once) and model_ms (the most that the model takes for a round).
-- Gives the list of what went wrong, and counts of what happened.
function M.run(options)
  local faults, counts = {}, { completed = 0, ["outcomes unknown"] = 0 }
  local function count(what) counts[what] = (counts[what] or 0) + 1 end
  local function fault(format, ...) table.insert(faults, format:format(...)) end

  local cluster <close> = nats.cluster(3)
  local fleet <close> = fleets.start(cluster.url, { worker_lease_s = LEASE_MS / 1000 })
  local delay = random_source(options.seed + 2)
  function fleet.before_answer()
    fleet.provider.requests = {}
    hippo.sleep(delay(0, options.model_ms))
  end
  local front, slots = fleet:front(), {}
  for slot = 1, WORKERS do
    slots[slot] = fleet:add_worker()
  end

  local conversations, next_one, began_ms = {}, 0, monotonic_ms()
  local function converse()
    while next_one * TURNS_PER_CONVERSATION < options.turns do
      next_one = next_one + 1
      local where, turns = { user = "user" .. next_one % 7, conversation = "c" .. next_one }, {}
      conversations[where] = turns
      for n = 1, TURNS_PER_CONVERSATION do -- all at once, so that only the queue keeps their order
        local turn = { id = ("%s-%02d"):format(where.conversation, n), endings = 0 }
        turn.running = front:start("write " .. turn.id, {
          user = where.user,
          conversation = where.conversation,
          on_event = function(event) turn.endings = turn.endings + (event.type == "turn_end" and 1 or 0) end,
        })
        turns[n] = turn
      end
      for _, turn in ipairs(turns) do
        turn.result = turn.running:wait(180000)
        if not turn.result then
          local found = M.whereabouts(front, where, "write " .. turn.id)
          for _, worker in ipairs(slots) do
            found = ("%s\nworker %d: %s"):format(found, worker.pid, worker:stderr():sub(-2000))
          end
          error(("%s never ended\n%s"):format(turn.id, found), 0)
        end
        count(turn.result.status)
        if turn.result.status ~= "completed" then fault("%s %s: %s", turn.id, turn.result.status, turn.result.error) end
        if turn.endings ~= 1 then fault("%s ended %d times", turn.id, turn.endings) end
      end
    end
  end
  do
    local _ <close> = hippo.spawn(trouble_workers, fleet, slots, random_source(options.seed), count)
    local _ <close> = hippo.spawn(trouble_servers, cluster, random_source(options.seed + 1), count)
    local talkers = {}
    for i = 1, options.conversations do
      talkers[i] = hippo.spawn(converse)
    end
    for _, talker in ipairs(talkers) do
      talker:wait()
    end
  end
  counts.seconds = (monotonic_ms() - began_ms) // 1000

  -- A worker that was paused gets its chance to do harm.
  for _, worker in ipairs(slots) do
    worker:kill("CONT")
    worker:kill("TERM")
  end
  for _, worker in ipairs(slots) do
    worker:wait(60000)
  end
  fleet:add_worker()
  require("support.processes").wait_until(function() return front:request("describe") end)
  for where, turns in pairs(conversations) do
    counts["outcomes unknown"] = counts["outcomes unknown"] + (check_history(front, where, turns, fleet, fault) or 0)
  end
  return faults, counts
end

return M
