---The shared rules. They live in the agent's fabric; a copy in DATA_DIR keeps them in force while memory is down or
---off. Rules that the model has proposed are only in that file, so that no other user's recall can meet them.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")

---@class hippo.RuleStore
---@field stored table<string, hippo.RuleRecord> by key
---@field proposed table<string, hippo.RuleRecord>
---@field known boolean the stored rules have been read, now or in an earlier run
---@field text string the state, encoded: it changes when they do
---@field private path? string
---@field private memory? table
---@field private hashes table<string, string>
local Store = {}
Store.__index = Store

local PAGE = 500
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

---Takes in what other processes have written.
---@private
---@return true?, hippo.Error?
function Store:read()
  if not self.path then return true end
  local text, err = files.read(self.path)
  if not text then return err and err.code == "not_found" or nil, err end
  if text ~= self.text then
    local state = json.decode(text)
    if json.kind(state) ~= "object" or type(state.stored) ~= "table" or type(state.proposed) ~= "table" then
      return nil,
        errors.new("config", self.path .. " is damaged; restore it, or delete it to read the rules from memory")
    end
    self.stored, self.proposed, self.text = state.stored, state.proposed, text
  end
  self.known = true
  return true
end

---An empty file is worth writing only to record that a remote memory has no rules.
---@private
---@param even_empty? boolean
---@return true?, hippo.Error?
function Store:write(even_empty)
  local text = json.encode({ stored = self.stored, proposed = self.proposed })
  if text == self.text and not even_empty then return true end
  self.text = text
  if not self.path then return true end
  return require("hippodb_agent.core.fs").write_private(self.path, text)
end

---A rule that enforces something and has vanished from memory stays in force: only retiring ends it.
---@private
---@param found hippo.RuleRecord[]
function Store:merge(found)
  local merged = {}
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
    if record.unsynced or not merged[name] and records.kind(record) ~= "soft" then merged[name] = record end
  end
  self.stored = merged
end

---@private
---@return true?, hippo.Error?
function Store:push()
  local waiting = {}
  for name, record in pairs(self.stored) do
    waiting[name] = record.unsynced and record or nil
  end
  for name, record in pairs(waiting) do
    local sent = json.encode(record)
    local reply, err = self.memory:ingest({ concepts = { records.to_concept(record) }, skip_identity_check = true })
    if not reply then return nil, err end
    self:read()
    if json.encode(self.stored[name] or {}) == sent then self.stored[name].unsynced = nil end
    self:write()
  end
  return true
end

---Brings the copy and memory into step. On failure the rules stay as they were.
---@return true?, hippo.Error?
function Store:sync()
  local done, err = self:read()
  if not done or not self.memory then return done, err end
  done, err = self:push()
  if not done then return nil, err end
  local before = self.text
  local found, failure = list(self.memory)
  if not found then return nil, failure end
  self:read()
  if self.text ~= before then return true end -- changed meanwhile, so the list may be the older
  local first = self.memory:can_be_down() and not self.known
  self.known = true
  self:merge(found)
  return self:write(first)
end

---Stores a rule, in force at once, and drops any proposal of that name. Memory hears of it at the next sync.
---@param record hippo.RuleRecord
---@return true?, hippo.Error?
function Store:put(record)
  local done, err = self:read()
  if not done then return nil, err end
  local name, stored = records.key(record.label), records.from_concept(record)
  stored.unsynced = true
  self.stored[name], self.proposed[name] = stored, nil
  return self:write()
end

---@param label string
---@param record hippo.RuleRecord? nil withdraws it
---@return true?, hippo.Error?
function Store:propose(label, record)
  local done, err = self:read()
  if not done then return nil, err end
  self.proposed[records.key(label)] = record
  return self:write()
end

local M = { list = list }

---Raises if the copy cannot be read.
---@param data_dir? string
---@param memory? { shared: hippo.Memory }
---@return hippo.RuleStore
function M.open(data_dir, memory)
  local store = setmetatable({
    stored = {},
    proposed = {},
    hashes = {},
    text = EMPTY,
    known = memory == nil,
    path = data_dir and data_dir .. "/rules.json",
    memory = memory and memory.shared,
  }, Store)
  local done, err = store:read() ---@diagnostic disable-line: invisible
  if not done then error(err) end
  return store
end

return M
