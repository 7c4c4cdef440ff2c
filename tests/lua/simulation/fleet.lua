-- The world with three workers, a front and a memory server, on a NATS cluster of three. A kill strikes one worker or
-- all of them, and perhaps the front and a member of the cluster. The people wait for /health, as a load balancer does.
local Random = require("simulation.random")
local World = require("simulation.world")
local hippo = require("hippodb_agent")
local time = require("hippodb_agent.core.time")
local wait_until = require("support.processes").wait_until

local Fleet = setmetatable({ __close = World.__close }, { __index = World })
Fleet.__index = Fleet

local WORKERS, PATIENCE_MS = 3, 90000
-- For so long, /health may still give what it found before a kill.
local VERDICT_LASTS_MS = 500

local function stop(process)
  process:kill("KILL")
  process:wait()
  process:close()
end

function Fleet:start()
  for i = 1, WORKERS do
    self.workers[i] = self.workers[i] or self:launch("worker")
  end
  if not self.process then World.start(self, "front") end
end

function Fleet:kill_member()
  local member = self.chance:int(#self.cluster)
  self:note("  NATS server %d is killed", member)
  self.cluster.kills = self.cluster.kills + 1
  self.cluster[member]:kill()
  self.cluster[member]:launch()
end

-- The workers start again at once, since a front that lives waits for them.
function Fleet:kill()
  if not self.process then return end
  self.is_settled, self.is_killing = false, true
  local only = self.chance:one_in(2) and self.chance:int(WORKERS)
  self:note("  %s killed", only and "worker " .. only .. " is" or "all workers are")
  for i = only or 1, only or WORKERS do
    stop(self.workers[i])
  end
  if self.chance:one_in(3) then self:kill_member() end
  if self.chance:one_in(3) then
    self:note("  the front is killed")
    World.kill(self)
  else
    self.kills = (self.kills or 0) + 1
  end
  for i = only or 1, only or WORKERS do
    self.workers[i] = self:launch("worker")
  end
  self.is_killing = false
end

-- Waits until the front is healthy, and the turns that outlived a kill have ended.
function Fleet:settle()
  local deadline = time.monotonic_ms() + PATIENCE_MS
  local health, metrics
  repeat
    wait_until(function() return not self.is_killing end)
    self:start()
    if not self.is_settled then hippo.sleep(VERDICT_LASTS_MS) end
    self.is_settled = true
    health = hippo.http({ url = self.urls.http .. "/health" })
    metrics =
      hippo.http({ url = self.urls.http .. "/metrics", headers = { authorization = "Bearer " .. World.APP_KEY } })
    local is_idle = metrics and metrics.body:find('queue_depth{agent="desk"} 0\n', 1, true)
    if health and health.status == 200 and is_idle and self.is_settled then return end
    hippo.sleep(50)
  until time.monotonic_ms() > deadline
  local said = {}
  for i, worker in ipairs(self.workers) do
    said[i] = worker:stderr()
  end
  said[#said + 1] = self.cluster:describe(self.queue)
  local depth = metrics and metrics.body:match("\nhippo_queue_depth[^\n]*")
  self:expect(false, "the fleet recovers", "%s %s\n%s", health and health.body, depth, table.concat(said))
  error("the fleet did not recover")
end

function Fleet:reach(...)
  local was_within = self.is_within_turn
  self.is_within_turn = true
  World.reach(self, ...)
  self.is_within_turn = was_within and self.is_within_turn
end

-- A request from within a turn, such as a stop, goes at once: the queue cannot drain while that turn waits for it.
function Fleet:send(...)
  if self.is_sending or self.is_within_turn and not self.is_killing then return World.send(self, ...) end
  if self.process and self.chance:one_in(60) then
    self:kill_member()
    self.is_settled = false
  end
  if not self.is_settled then self:settle() end
  self.is_sending = true
  local answer = World.send(self, ...)
  local err = type(answer) == "table" and (answer.error or type(answer.result) == "table" and answer.result.error)
  if err then self:note("  %s gave %s", select(2, ...), hippo.json.encode(err)) end
  if not self.is_settled then self:settle() end
  self.is_sending = false
  return answer
end

-- Also the streams' files on every member, once the last request has left the queue.
function Fleet:each_file(fn, since, folder)
  World.each_file(self, fn, since, folder)
  if folder then return end
  if self.process then self:settle() end
  for _, member in ipairs(self.cluster) do
    for _, kind in ipairs({ "queue", "results", "journal" }) do
      World.each_file(self, fn, since, ("%s/jetstream/$G/streams/hippo_%s_%s"):format(member.folder, self.queue, kind))
    end
  end
end

function Fleet:close_processes()
  World.kill(self)
  for _, worker in ipairs(self.workers) do
    stop(worker)
  end
  stop(self.memory)
  self.cluster.forget()
end

-- `cluster` serves one seed after another, each with a queue of its own.
return function(cluster)
  local nats = require("support.nats")
  cluster.kills = 0
  function cluster.forget()
    local connected, client = pcall(nats.client, cluster.url)
    local listed = connected and hippo.json.decode(client:request("$JS.API.STREAM.NAMES", "", 5000) or "{}")
    for _, name in ipairs(listed and listed.streams ~= hippo.json.null and listed.streams or {}) do
      client:request("$JS.API.STREAM.DELETE." .. name, "", 5000) -- also those of sub-agents, and any left over
    end
    if connected then client:close() end
  end
  -- What JetStream says of the queue, and the end of each server's log.
  function cluster.describe(_, queue)
    local client, stream, said = nats.client(cluster.url), ("hippo_%s_queue"):format(queue), {}
    for operation, body in pairs({
      ["STREAM.INFO." .. stream] = '{"subjects_filter":">"}',
      ["STREAM.MSG.GET." .. stream] = ('{"seq":1,"next_by_subj":"hippo.%s.queue.*.*"}'):format(queue),
      ["CONSUMER.INFO." .. stream .. ".workers"] = "",
    }) do
      said[#said + 1] = operation .. ": " .. tostring((client:request("$JS.API." .. operation, body, 5000)))
    end
    client:close()
    for i, member in ipairs(cluster) do
      said[#said + 1] = ("server %d: %s"):format(
        i,
        (require("hippodb_agent.lib.files").read(member.log) or ""):sub(-1200)
      )
    end
    return table.concat(said, "\n")
  end
  return {
    open = function(subjects, random, seed)
      local self = setmetatable(World.open(subjects, random), Fleet)
      local argv = { os.getenv("HIPPO"), "memory", "serve", "--data", self.data_dir, "--listen", "0" }
      self.memory = assert(hippo.exec(argv, { stream = true }))
      self.cluster, self.workers, self.chance = cluster, {}, Random.new(seed)
      self.patience_ms = PATIENCE_MS
      self.queue = "q" .. require("hippodb_agent.core.crypto").hex(require("hippodb_agent.core.crypto").random(6))
      local settings = self.settings
      settings.hippodb_url = self.memory:read_line(PATIENCE_MS):match("http://%S+")
      settings.worker_nats_url, settings.worker_queue, settings.worker_lease_s = cluster.url, self.queue, 3
      return self
    end,
  }
end
