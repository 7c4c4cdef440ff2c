---What a turn reads before it asks the model: the manifest, the last exchanges and recall. All are sent at once, so
---that the turn waits for one round trip.
local exchanges = require("hippodb_agent.features.memory.exchanges")
local memory_feature = require("hippodb_agent.features.memory.feature")
local recall = require("hippodb_agent.features.memory.recall")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---@class hippo.TurnReads
---@field failed? boolean memory could not be read, so nothing else is set
---@field manifest? string[]
---@field recent? table[] logged exchanges, oldest first
---@field found? hippo.Finding[][] from each search
---@field profile? table the reply that has it

---@param jobs (fun(): any, hippo.Error?)[]
---@return true?, hippo.Error? err a lost fabric before any other
local function run_together(jobs)
  local tasks = {}
  for index = 2, #jobs do
    tasks[index - 1] = task.spawn(jobs[index])
  end
  local _, failure = jobs[1]()
  for _, running in ipairs(tasks) do
    local _, err = running:wait()
    if err and (not failure or err.code == "fabric_not_found") then failure = err end
  end
  return not failure or nil, failure
end

---@param turn hippo.Turn
---@param with_manifest boolean
---@return hippo.TurnReads
local function read(turn, with_manifest)
  local memory, settings, reads, jobs = memory_feature.of(turn.runtime), turn.settings, {}, {}
  local own, shared = nil, memory.shared ---@type hippo.Memory?, hippo.Memory?
  if turn.has_memory then
    own, shared = table.unpack(memory:read_by(turn, not settings.memory_log_payloads))
  end
  if own and with_manifest then
    jobs[1] = function() return require("hippodb_agent.features.memory.manifest").read(turn, own, reads) end
  end
  if own and exchanges.wants_preload(turn) then
    jobs[#jobs + 1] = function() return exchanges.read_recent(turn, own, reads) end
  end
  recall.plan(turn, own, shared, reads, jobs)
  if not jobs[1] then return reads end

  local started_ms = time.monotonic_ms()
  local done, problem = memory:try(function()
    if own then memory:catch_up(turn.user, true) end
    return run_together(jobs)
  end, turn.user)
  memory.log:reads(turn, (own or memory.shared).name, reads, problem, time.monotonic_ms() - started_ms)
  return done and reads or { failed = true }
end

---The core asks for the manifest, if it needs one, just before the `prepare` phase.
---@param turn hippo.Turn
---@return string
function M.manifest(turn)
  turn:state(M).reads = read(turn, true)
  return require("hippodb_agent.features.memory.manifest").write(turn, turn:state(M).reads)
end

---@param turn hippo.Turn
function M.prepare(turn)
  -- A guest may be given what the agent knows, unless users' own words are kept beside it.
  if turn.is_transient or not (turn.has_memory or memory_feature.of(turn.runtime).is_private) then return end
  local reads = turn:state(M).reads or read(turn, false)
  turn:state(M).reads = nil
  recall.add_to(turn, reads)
end

return M
