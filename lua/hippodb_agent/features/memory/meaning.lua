---The agent's embedder: what it may be sent, and how automatic recall uses it without depending on it.
local gateway_feature = require("hippodb_agent.features.gateway.feature")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local PAUSE_MS = 5000

---An embedding provider is a provider too, so it gets masked text.
---@param runtime hippo.Runtime
---@return hippo.Embedder
function M.masked_embedder(runtime)
  local embed = runtime.model.embed --[[@as hippo.Embedder]]
  local gateway = gateway_feature.of(runtime)
  if not gateway then return embed end
  return function(texts, kind)
    local masked = {}
    for index, text in ipairs(texts) do
      local vault <close> = require("hippodb_agent.core.vault").new()
      if gateway.options.detect then gateway:run_host_detector(vault, text) end
      masked[index] = gateway.values:mask(vault, text, { known = gateway.known.all })
    end
    return embed(masked, kind)
  end
end

---@class hippo.Meaning
---@field private runtime hippo.Runtime
---@field private embeddings hippo.MemoryEmbeddings
---@field private catching_up table<string, true> by fabric
---@field private paused_until number
local Meaning = {}
Meaning.__index = Meaning

---@param runtime hippo.Runtime
---@param embeddings hippo.MemoryEmbeddings
---@return hippo.Meaning
function M.new(runtime, embeddings)
  return setmetatable({ runtime = runtime, embeddings = embeddings, catching_up = {}, paused_until = 0 }, Meaning)
end

---@private
---@param client hippo.Memory
function Meaning:catch_up(client)
  local _, err = self.embeddings:catch_up(client, math.huge)
  self.catching_up[client.name] = nil
  if err then self.runtime:warn("some of memory is not embedded: %s", err.message) end
end

---The query's vector, if it comes in time. What the fabrics have gained is embedded meanwhile; a backlog that outlasts
---the deadline goes on in the background, and no later turn waits for it.
---@param query string
---@param clients hippo.Memory[]
---@return number[]?
function Meaning:vector(query, clients)
  local runtime, now = self.runtime, time.monotonic_ms()
  if now < self.paused_until then return nil end
  local deadline, jobs = now + runtime.settings.memory_recall_timeout_ms, {}
  for _, client in ipairs(clients) do
    if not self.catching_up[client.name] then
      self.catching_up[client.name] = true
      jobs[#jobs + 1] = runtime:background({}, self.catch_up, self, client)
    end
  end
  local asking <close> = task.spawn(self.embeddings.vectors, self.embeddings, { query }, "query")
  local answered, vectors, err = asking:join(deadline - now)
  if not (answered and vectors) then
    self.paused_until = time.monotonic_ms() + PAUSE_MS
    runtime:warn("recall went by words alone: %s", err and err.message or "the embedder did not answer in time")
    return nil
  end
  for _, job in ipairs(jobs) do
    job:join(math.max(deadline - time.monotonic_ms(), 0))
  end
  return vectors[1]
end

return M
