---The shared rules. They live in the agent's fabric; a copy on a shelf keeps them in force while memory is down or off.
---Rules that the model has proposed are only on the shelf, so that no other user's recall can meet them.
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local records = lazy("hippodb_agent.features.rules.records")

---@class hippo.RuleState
---@field format? integer nil in format 1, where all the agents of a data folder shared one state
---@field agent? string
---@field stored table<string, hippo.RuleRecord> by key
---@field proposed table<string, hippo.RuleRecord>
---@field imported? table<string, true> the ids of the rules and proposals that were taken from an earlier shelf

---@class hippo.RuleStore
---@field stored table<string, hippo.RuleRecord>
---@field proposed table<string, hippo.RuleRecord>
---@field known boolean the stored rules have been read, now or in an earlier run
---@field text string the state, encoded: it changes when they do
---@field package agent string
---@field package shelf hippo.RuleShelf
---@field package earlier hippo.RuleShelf[]
---@field package is_imported? boolean
---@field package memory? hippo.Memory
---@field package hashes table<string, string>
local Store = {}
Store.__index = Store

local FORMAT = 2
local PAGE, PUSH_BATCH = 500, 100
local CONFLICT_PATIENCE_MS = 10000
local EMPTY = '{"proposed":{},"stored":{}}'

---Every RULE and SAFETY concept of a fabric.
---@param memory table a client
---@return hippo.RuleRecord[]? found, hippo.Error? err
local function list(memory)
  local found = {}
  repeat
    local reply, err = memory:list_concepts({ types = { "RULE", "SAFETY" }, limit = PAGE, offset = #found })
    if not reply then return nil, err end
    if type(reply.concepts) ~= "table" then return nil, errors.new("protocol", "memory gave no list of concepts") end
    for _, concept in ipairs(reply.concepts) do
      found[#found + 1] = records.from_concept(concept)
    end
  until #reply.concepts == 0 or #found >= (tonumber(reply.total) or 0)
  return found
end

---Raises for a text that is no state.
---@param shelf hippo.RuleShelf
---@param text string?
---@return hippo.RuleState
local function decode(shelf, text)
  local state = json.decode(text or EMPTY)
  if json.kind(state) ~= "object" or type(state.stored) ~= "table" or type(state.proposed) ~= "table" then
    errors.raise("config", "%s is damaged; restore it, or delete it to read the rules from memory", shelf.place)
  elseif state.format and state.format ~= FORMAT then
    errors.raise("unsupported", "%s has format %s; this release reads %d", shelf.place, state.format, FORMAT)
  end
  return state
end

---Changes what a shelf holds, again if another has written meanwhile. Raises.
---@param shelf hippo.RuleShelf
---@param edit fun(state: hippo.RuleState): boolean? gives whether it changed anything
---@return string? text what the shelf now holds
local function rewrite(shelf, edit)
  local deadline_ms = time.monotonic_ms() + CONFLICT_PATIENCE_MS
  while true do
    local loaded = assert(shelf.load())
    local state = decode(shelf, loaded.text)
    if not edit(state) then return loaded.text end
    local text = json.encode(state)
    local saved, err = shelf.save(text, loaded.revision)
    if saved then return text end
    if not err or err.code ~= "conflict" or time.monotonic_ms() > deadline_ms then error(err) end
    pcall(task.sleep, 1) -- which raises while the agent is being opened, and then we try again at once
  end
end

---@package
---@param text string?
function Store:adopt(text)
  if (text or EMPTY) ~= self.text then
    local state = decode(self.shelf, text)
    self.stored, self.proposed, self.text = state.stored, state.proposed, text or EMPTY
  end
  self.known = self.known or text ~= nil or not self.memory
end

---Raises, and then nothing has changed.
---@param edit fun(state: hippo.RuleState): boolean? gives whether it changed anything; may be called more than once
function Store:change(edit)
  self:adopt(rewrite(self.shelf, function(state)
    state.format, state.agent = FORMAT, self.agent
    return edit(state)
  end))
end

---Imports the rules from the places where they were kept before, unless a name is taken. Each version is imported only
---once, so a withdrawn proposal does not come back. Raises.
---@package
function Store:import()
  for _, shelf in ipairs(self.earlier) do
    local text = assert(shelf.load()).text
    local old = text and decode(shelf, text)
    if old and (old.agent or self.agent) == self.agent then
      self:change(function(state)
        local imported, changed = state.imported or {}, not self.known
        for _, set in ipairs({ "stored", "proposed" }) do
          for name, record in pairs(old[set]) do
            local id = crypto.hex(crypto.sha256(set .. name .. records.version(record)):sub(1, 8))
            if not imported[id] and not (old.imported or {})[id] then
              record.inherited = record.inherited or not old.agent and not record.unsynced or nil
              state[set][name], changed = state[set][name] or record, true
            end
            imported[id] = true
          end
        end
        state.imported = tables.with(imported, old.imported)
        return changed
      end)
    end
  end
  self.is_imported = true
end

---Takes in what other processes have written. Raises.
function Store:read()
  self:adopt(assert(self.shelf.load()).text)
  if not self.is_imported then self:import() end
end

---The rules in other agents' fabrics. A format 1 file did not say which agent a rule belonged to, so one that is in
---another's fabric and not in ours is taken to be theirs.
---@package
---@return table<string, string> states of the rules in other fabrics, by key
function Store:rules_of_others()
  local states, memory = {}, assert(self.memory)
  for _, fabric in ipairs(not memory:can_be_down() and assert(memory:call("list_fabrics")).fabrics or {}) do
    local is_an_agents = fabric.name ~= memory.name and not fabric.name:find("_u_%x+$")
    for _, record in ipairs(is_an_agents and assert(list(memory:fabric(fabric.name))) or {}) do
      states[records.key(record.label)] = records.state(record)
    end
  end
  return states
end

---A rule that enforces something and has vanished from memory stays in force: only retiring ends it.
---@package
---@param found hippo.RuleRecord[]
---@return table<string, hippo.RuleRecord>
function Store:merged_with(found)
  local merged, foreign = {}, nil
  for _, record in ipairs(found) do
    local key = record.properties.key
    if record.type == "SAFETY" and key ~= nil and key ~= "" then -- the Python SDK stores it in clear
      local hashing = require("hippodb_agent.features.rules.keys")
      key = tostring(key)
      self.hashes[key] = self.hashes[key] or hashing.is_hash(key) and key or hashing.hash(key, "00" .. #record.label)
      record.properties.key = self.hashes[key]
    end
    local name = records.key(record.label)
    if merged[name] then name = record.label .. "\n" end
    merged[name] = record
  end
  for name, record in pairs(self.stored) do
    if record.unsynced then
      merged[name] = record
    elseif not merged[name] and records.kind(record) ~= "soft" then
      foreign = foreign or record.inherited and self:rules_of_others()
      local is_foreign = record.inherited and foreign and foreign[name] == records.state(record)
      merged[name] = not is_foreign and records.from_concept(record) or nil
    end
  end
  return merged
end

---Tells memory of the rules that were changed here. Raises.
---@package
function Store:push()
  local stored = self.stored
  local names = tables.only(json.keys(stored), function(name) return stored[name].unsynced end)
  if not names[1] then return end
  for first = 1, #names, PUSH_BATCH do
    local batch = table.move(names, first, math.min(first + PUSH_BATCH - 1, #names), 1, {})
    local concepts = tables.map(batch, function(name) return records.to_concept(stored[name]) end)
    assert(self.memory:ingest({ concepts = concepts, skip_identity_check = true }))
  end
  self:change(function(state)
    for _, name in ipairs(names) do
      local now = state.stored[name]
      if now and json.encode(now) == json.encode(stored[name]) then now.unsynced = nil end
    end
    return true
  end)
end

---Brings the shelf and memory into step. Raises, and then the rules stay as they were.
function Store:sync()
  self:read()
  if not self.memory then return end
  self:push()
  local before = self.text
  local merged = self:merged_with(assert(list(self.memory)))
  -- An empty state is worth writing only to record that a memory which can be down has no rules.
  local is_news = json.encode(merged) ~= json.encode(self.stored) or self.memory:can_be_down() and not self.known
  if is_news then
    local expected = json.encode(decode(self.shelf, before).stored)
    self:change(function(state)
      if json.encode(state.stored) ~= expected then return false end -- changed meanwhile, so the list may be the older
      state.stored = merged
      return true
    end)
  end
  self.known = true
end

---Drops proposals, from the shelves that they came from too. Raises.
---@param is_doomed fun(proposal: hippo.RuleRecord): any
function Store:drop_proposals(is_doomed)
  local function drop(state)
    local changed = false
    for name, proposal in pairs(state.proposed) do
      if is_doomed(proposal) then
        state.proposed[name], changed = nil, true
      end
    end
    return changed
  end
  for _, shelf in ipairs(self.earlier) do
    rewrite(shelf, function(state) return (state.agent or self.agent) == self.agent and drop(state) end)
  end
  self:change(drop)
end

local M = { list = list }

---@param agent string
---@param memory? hippo.Memory the agent's fabric
---@param shelf hippo.RuleShelf
---@param earlier hippo.RuleShelf[]
---@return hippo.RuleStore store which has read nothing yet
function M.new(agent, memory, shelf, earlier)
  local store = { agent = agent, memory = memory, shelf = shelf, earlier = earlier, text = EMPTY, known = false }
  store.stored, store.proposed, store.hashes = {}, {}, {}
  return setmetatable(store, Store)
end

return M
