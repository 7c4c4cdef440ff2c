---An agent's rules from every source, and the changes that can be made to them. Who may make one is for callers to say.
local book = require("hippodb_agent.features.rules.book")
local cache = require("hippodb_agent.lib.cache")
local check = require("hippodb_agent.lib.check")
local cluster_feature = require("hippodb_agent.features.network.cluster.feature")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local records = require("hippodb_agent.features.rules.records")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")
local shelves = require("hippodb_agent.features.rules.shelves")
local stores = require("hippodb_agent.features.rules.store")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

---@class hippo.Rules
---@field runtime hippo.Runtime
---@field store hippo.RuleStore
---@field book hippo.RuleBook
---@field failure? hippo.Error why the last sync failed
---@field on_change? fun()
---@field package shared? hippo.Shared
---@field package is_stale? boolean another worker has changed the shelf
---@field private written table<string, hippo.RuleRecord>
---@field private built_from? string
---@field private rereading? hippo.Task
---@field private syncing? hippo.Task
---@field private synced_ms? number
---@field private users hippo.Cache of `{ at_ms, found, job }`: each user's own rules
local Rules = {}
Rules.__index = Rules

local WAIT_MS, FIRST_WAIT_MS, USER_RULES_MS = 1000, 10000, 60000
local USERS_CACHED = 2048
local NONE = {}

---Raises if another has decided on the proposal, or replaced it, since it was read.
---@param state hippo.RuleState
---@param proposal hippo.RuleRecord
local function withdraw(state, proposal)
  local key = records.key(proposal.label)
  if not state.proposed[key] or records.version(state.proposed[key]) ~= records.version(proposal) then
    errors.raise("conflict", "the proposal %q has just been decided on", proposal.label)
  end
  state.proposed[key] = nil
end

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

---@private
function Rules:rebuild()
  if self.built_from == self.store.text then return end
  self.book, self.built_from = book.new(self:gather(), self.runtime.settings), self.store.text
  for _, problem in ipairs(self.book.problems) do
    self.runtime:warn("%s", problem)
  end
  if self.on_change then self.on_change() end
end

---Takes in another worker's change, for which a turn waits. Memory need not answer for that.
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
  if self.rereading and not self.rereading:done() then self.rereading:join(FIRST_WAIT_MS) end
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
  local patient = max_age_ms == 0 or not self.store.known and not self.failure
  if not self.syncing:done() then self.syncing:join(patient and FIRST_WAIT_MS or WAIT_MS) end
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

---Stores a rule in a user's own memory.
---@param user string?
---@param record hippo.RuleRecord
---@return table?, hippo.Error?
function Rules:put_own(user, record)
  local concepts = { records.to_concept(record) }
  local reply, err = assert(self:private_memory(user)):ingest({ concepts = concepts, skip_identity_check = true })
  self:forget_own()
  return reply, err
end

---Takes what is being erased out of the proposals. A user's own rules go with their memory.
---@param erasure hippo.Erasure
function Rules:erase(erasure)
  local function is_doomed(proposal)
    local by = proposal.by
    if erasure.all then return by and by.user == erasure.user end
    if by and by.turn and erasure.origins[by.turn] then return true end
    local is_in_reach = erasure.everyone or not by or by.user == erasure.user
    return is_in_reach and erasure:holds(proposal.label .. "\n" .. proposal.description)
  end
  self.store:read()
  local count =
    #tables.only(json.keys(self.store.proposed), function(key) return is_doomed(self.store.proposed[key]) end)
  if count > 0 then erasure:count("proposals", count) end
  if erasure.preview then return end
  self.store:drop_proposals(is_doomed)
  self:forget_own()
end

---@param label string
---@return hippo.RuleRecord? record in any state
---@return hippo.RuleRecord? proposal
function Rules:find(label)
  local key = records.key(label)
  return self.book.records[key], self.store.proposed[key]
end

---@param label string
---@return nil, hippo.Error
function Rules:not_found(label)
  local known = {}
  for _, list in ipairs({ self.book.records, self.store.proposed }) do
    for _, record in pairs(list) do
      known[record.label] = true
    end
  end
  return nil, errors.new("not_found", ("there is no rule named %q%s"):format(label, check.suggest(label, known)))
end

---Stores shared rules, all or none. They are in force on return, even if memory could not yet be told.
---@param list hippo.RuleRecord[]
---@param proposal? hippo.RuleRecord the one that this puts in force, which must still be waiting
---@return true?, hippo.Error?
function Rules:put(list, proposal)
  for _, record in ipairs(list) do
    local written = self.written[records.key(record.label)]
    if written then
      return nil,
        errors.new("invalid", ("the rule %q is part of the agent; edit %s"):format(written.label, written.place))
    end
  end
  local _, err = errors.catch(self.store.change, self.store, function(state)
    if proposal then withdraw(state, proposal) end
    for _, record in ipairs(list) do
      state.stored[records.key(record.label)] = tables.with(records.from_concept(record), { unsynced = true })
    end
    return true
  end)
  if err then return nil, err end
  for _, record in ipairs(list) do
    self.runtime.log:info("RULE kind=%s state=%s", records.kind(record), records.state(record))
  end
  self:rebuild()
  self:refresh(0)
  return true
end

---@param proposal hippo.RuleRecord
---@return true?, hippo.Error?
function Rules:propose(proposal)
  local key = records.key(proposal.label)
  local _, err = errors.catch(self.store.change, self.store, function(state)
    if state.proposed[key] then errors.raise("invalid", "%q already waits for approval", proposal.label) end
    state.proposed[key] = proposal
    return true
  end)
  return not err or nil, err
end

---The one version of a rule that a request means. A rule and a proposal can have the same label, and then a request
---that could change either must give `version`.
---@param label string
---@param version string?
---@param goal "active"|"retired" the state that the request is to bring about
---@return hippo.RuleRecord?, hippo.Error?
function Rules:choose(label, version, goal)
  local record, proposal = self:find(label)
  if not (record or proposal) then return self:not_found(label) end
  local all = { proposal or record, proposal and record }
  local meant = tables.only(all, function(each)
    if version then return records.version(each) == version end
    return not all[2] or records.state(each) ~= goal
  end)
  if #meant == 1 then return meant[1] end
  local known = tables.map(
    all,
    function(each) return ("%s (%s)"):format(records.version(each), records.state(each)) end
  )
  local problem = version and "%q no longer has that version; it has %s" or "%q has two versions, so name one: %s"
  return nil, errors.new("conflict", problem:format(label, table.concat(known, ", ")))
end

---Puts a proposed, pending or retired rule in force.
---@param label string
---@param version? string
---@return hippo.RuleRecord?, hippo.Error?
function Rules:approve(label, version)
  local chosen, err = self:choose(label, version, "active")
  if not chosen or records.state(chosen) == "active" then return chosen, err end
  local record = records.from_concept(chosen)
  record.properties._disabled = nil
  if records.kind(record) == "hard" then record.properties.active = "true" end
  local stored, failure = self:put({ record }, chosen.origin == "proposed" and chosen or nil)
  return stored and record, failure
end

---Ends a rule, or withdraws a proposal.
---@param label string
---@param version? string
---@return true?, hippo.Error?
function Rules:retire(label, version)
  local chosen, err = self:choose(label, version, "retired")
  if not chosen then return nil, err end
  if chosen.origin == "proposed" then return self:put({}, chosen) end
  local record = records.from_concept(chosen)
  record.properties._disabled = true
  if records.kind(record) == "hard" then record.properties.active = "false" end
  return self:put({ record })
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
  self:rebuild() ---@diagnostic disable-line: invisible
  return self
end

return M
