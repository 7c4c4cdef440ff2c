---An agent's rules from every source. changes.lua changes them.
local book = require("hippodb_agent.features.rules.book")
local cache = require("hippodb_agent.lib.cache")
local cluster_feature = require("hippodb_agent.features.network.cluster.feature")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local lazy = require("hippodb_agent.lib.lazy")
local memory_feature = require("hippodb_agent.features.memory.feature")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")
local shelves = require("hippodb_agent.features.rules.shelves")
local stores = require("hippodb_agent.features.rules.store")
local time = require("hippodb_agent.core.time")

local records = lazy("hippodb_agent.features.rules.records")

---@class hippo.Rules
---@field runtime hippo.Runtime
---@field store hippo.RuleStore
---@field book hippo.RuleBook
---@field failure? hippo.Error why the last sync failed
---@field on_change? fun()
---@field package shared? hippo.Shared
---@field package is_stale? boolean another worker has changed the shelf
---@field written table<string, hippo.RuleRecord>
---@field private built_from? string
---@field private rereading? hippo.Task
---@field private syncing? hippo.Task
---@field private synced_ms? number
---@field private users hippo.Cache of `{ at_ms, found, job }`: each user's own rules
local Rules = {}
Rules.__index = Rules

local WAIT_MS, FIRST_WAIT_MS, USER_RULES_MS = 1000, 10000, 60000
---Longer than a request to JetStream may take, since a worker's turn could not go on without JetStream anyway.
local SHARED_WAIT_MS = 40000
local USERS_CACHED = 2048
local NONE = {}

---The folder beats the seed, which beats what is stored, except that a seed's rule can be retired or made hard.
---@private
---@return table<string, hippo.RuleRecord>
function Rules:gather()
  local all, runtime = {}, self.runtime
  for key, stored in pairs(self.store.stored) do
    if memory_feature.of(runtime) or stored.unsynced or records.kind(stored) ~= "soft" then
      all[key] = records.from_concept(stored)
      all[key].origin = "stored"
    end
  end
  for _, entry in ipairs(seed_feature.of(runtime) and seed_feature.of(runtime).rules or NONE) do
    local record =
      records.from_concept(records.new(entry.label, entry.when, entry["then"], entry.tools, entry.properties))
    local key = records.key(entry.label)
    local stored = all[key]
    record.origin, record.properties._disabled = "seed", stored and stored.properties._disabled
    all[key] = stored and stored.properties.promoted_from and stored or record
  end
  for key, record in pairs(self.written) do
    all[key] = record
  end
  return all
end

---Brings the book in line with the store.
function Rules:rebuild()
  if self.built_from == self.store.text then return end
  self.book, self.built_from = book.new(self:gather(), self.runtime.settings), self.store.text
  for _, problem in ipairs(self.book.problems) do
    self.runtime:warn("%s", problem)
  end
  if self.on_change then self.on_change() end
end

---Reads the stored copy again after another worker has changed it. Turns wait for this, so it does not ask memory.
---@private
function Rules:reread()
  self.is_stale, self.rereading =
    false, self.runtime:background({}, function()
      local _, err = errors.catch(self.store.read, self.store)
      self.is_stale = self.is_stale or err ~= nil
      self:rebuild()
    end)
end

---Reads the stored rules if they are older than `max_age_ms`. It does not wait long for a memory that is slow or down.
---@param max_age_ms number
function Rules:refresh(max_age_ms)
  if self.is_stale then self:reread() end
  if self.rereading and not self.rereading:done() then self.rereading:join(SHARED_WAIT_MS) end
  if self.synced_ms and time.monotonic_ms() - self.synced_ms < max_age_ms then return end
  if max_age_ms == 0 and self.syncing then self.syncing:join(FIRST_WAIT_MS) end -- it may have read too early
  if not self.syncing or self.syncing:done() then
    self.syncing = self.runtime:background({ finish = true }, function()
      local _, err = errors.catch(self.store.sync, self.store)
      if err and not self.failure then self.runtime.log:warn("the stored rules could not be read: %s", err.message) end
      self.failure, self.synced_ms = err, time.monotonic_ms()
      self:rebuild()
    end)
  end
  local wait_ms = max_age_ms == 0 and FIRST_WAIT_MS or WAIT_MS
  if not self.store.known and not self.failure then wait_ms = self.shared and SHARED_WAIT_MS or FIRST_WAIT_MS end
  if not self.syncing:done() then self.syncing:join(wait_ms) end
  if self.syncing:done() then return end
  self.failure, self.synced_ms = errors.new("timeout", "memory does not answer"), time.monotonic_ms()
end

---@param name string
---@return hippo.ToolRules?
function Rules:for_tool(name)
  local tools = self.book.tools
  return next(tools) and tools[name:lower()]
end

---The user's own memory, unless there is none or all users share one.
---@param user string?
---@return table? client
function Rules:private_memory(user)
  local memory = memory_feature.of(self.runtime)
  return memory and self.runtime.settings.memory_scope ~= "agent" and memory:of(user) or nil
end

---A user's own rules. Whatever their memory holds, these are only ever soft.
---@param user string?
---@return hippo.RuleRecord[]? found, hippo.Error? err
function Rules:read_own(user)
  local memory, own = self:private_memory(user), {}
  if not memory then return own end
  local found, err = stores.list(memory)
  for _, record in ipairs(found or NONE) do
    record.origin = "user"
    if records.kind(record) == "soft" then own[#own + 1] = record end
  end
  return found and own, err
end

---Starts to read a user's own rules, so that it overlaps the turn's other reads. Only the news that they have none is
---kept from turn to turn: a rule may have been erased by another process.
---@param user string?
function Rules:prefetch_own(user)
  if not memory_feature.of(self.runtime) or self.failure then return end
  local key, now = user or "", time.monotonic_ms()
  local cached = self.users:get(key)
  if cached and (cached.job or not cached.found[1] and now - cached.at_ms < USER_RULES_MS) then return end
  local entry = { at_ms = now, found = cached and cached.found or NONE }
  self.users:set(key, entry)
  entry.job = self.runtime:background({}, function()
    local found = self:read_own(user)
    entry.found, entry.job, entry.at_ms = found or entry.found, nil, found and now or -math.huge
  end)
end

---A user's own rules; while memory is down, those last seen.
---@param turn hippo.Turn
---@return hippo.RuleRecord[]
function Rules:own(turn)
  if not turn.has_memory then return NONE end
  local key = turn.user or ""
  if not self.users:get(key) then self:prefetch_own(turn.user) end
  local entry = self.users:get(key)
  if entry and entry.job then
    entry.job:join(memory_feature.of(self.runtime).shared:can_be_down() and WAIT_MS or FIRST_WAIT_MS)
  end
  return entry and entry.found or NONE
end

---Drops the cached rules of all users, in every worker.
function Rules:forget_own()
  self.users = cache.new(USERS_CACHED)
  if self.shared then self.shared:announce("own rules") end
end

---@param label string
---@return hippo.RuleRecord? record in any state
---@return hippo.RuleRecord? proposal
function Rules:find(label)
  local key = records.key(label)
  return self.book.records[key], self.store.proposed[key]
end

local M = {}

---Raises for a fault in a rule that is written in the agent.
---@param runtime hippo.Runtime
---@return hippo.Rules
function M.new(runtime)
  local folder, names, written = files.join(runtime.dir, "rules"), nil, {}
  if runtime.is_folder then
    local err
    names, err = require("hippodb_agent.core.fs").list(folder)
    if err and err.code ~= "not_found" then error(err) end
  end
  if names or runtime.role.rules then
    written = require("hippodb_agent.features.rules.written").load(runtime, folder, names or NONE)
  end
  if runtime.options.path then require("hippodb_agent.features.rules.strays").warn(runtime) end
  local memory, shared = memory_feature.of(runtime), cluster_feature.of(runtime)
  local store = stores.new(runtime.role.name, memory and memory.shared, shelves.choose(runtime, shared))
  local self = { runtime = runtime, written = written, store = store, shared = shared, users = cache.new(USERS_CACHED) }
  setmetatable(self, Rules)
  if shared then
    self.is_stale = true
    shared:listen("rules", function() self.is_stale = true end)
    shared:listen("own rules", function() self.users = cache.new(USERS_CACHED) end)
  else
    store:read()
  end
  self:rebuild()
  return self
end

return M
