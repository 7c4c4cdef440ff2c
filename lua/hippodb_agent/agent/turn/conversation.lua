---A conversation: the journal's entries, folded into turns, and its slots.
---An entry is a message, `{ options }`, `{ started = call id }`, `{ replaced = text }` for all that the model has said
---in the turn, or `{ ended = status }`. The last may carry `said`: the texts, the user's and the model's in turn, with
---which the conversation was seeded.
local cache = require("hippodb_agent.lib.cache")
local json = require("hippodb_agent.core.json")
local messages = require("hippodb_agent.agent.turn.messages")
local task = require("hippodb_agent.core.task")

local M = {}

---Conversations stay cached for at least this many opens of others, and at most twice as many.
local GENERATION = 128

---@class hippo.StoredTurn
---@field id integer
---@field messages hippo.Message[]
---@field options? table what a resumed turn needs again
---@field started? table<string, true> the calls of the last round that began and may have had an effect
---@field ended? table the entry that ended it, or paused it for approval

---@class hippo.Conversation
---@field user? string
---@field id string
---@field turns hippo.StoredTurn[] the history window, then the turn in progress
---@field last_id integer
---@field private journal? hippo.Journal
---@field private revision? integer nil when the journal must be read afresh
---@field private stored table<string, string> slots as JSON
---@field private values table<string, any> slots, decoded when first asked for
---@field private batch? hippo.JournalBatch
---@field private saving? hippo.Signal
---@field private broken? hippo.Error
local Conversation = {}
Conversation.__index = Conversation

---@param user string?
---@param id string
---@param journal hippo.Journal? nil for one that is never stored
---@return hippo.Conversation
function M.new(user, id, journal)
  local self = { user = user, id = id, journal = journal, turns = {}, last_id = 0, stored = {}, values = {} }
  return setmetatable(self, Conversation)
end

---@private
---@param id integer
---@param entry table
function Conversation:fold(id, entry)
  local turn = self.turns[#self.turns]
  if not turn or turn.id ~= id then
    turn = { id = id, messages = {} }
    self.turns[#self.turns + 1], self.last_id = turn, math.max(id, self.last_id)
  end
  turn.ended = entry.ended and entry
  if entry.role then
    messages.append(turn.messages, entry)
    if entry.role == "assistant" then turn.started = nil end
  elseif entry.said then
    for i, text in ipairs(entry.said) do
      turn.messages[i] = { role = i % 2 == 1 and "user" or "assistant", text = text, turn = i == 1 and id or nil }
    end
  elseif entry.replaced then
    messages.replace_replies(turn.messages, entry.replaced)
  elseif entry.options then
    turn.options = entry.options
  elseif entry.started then
    turn.started = turn.started or {}
    turn.started[entry.started] = true
  elseif entry.ended ~= "waiting" then
    for i, message in ipairs(turn.messages) do
      turn.messages[i] = messages.settle(message)
    end
  end
end

---Reads the latest `turns` turns, unless the journal has not changed since the last read or write.
---@param turns integer
---@return true?, hippo.Error?
function Conversation:load(turns)
  local known = not (self.batch or self.broken or self.saving) and self.revision or nil
  local found, err = self.journal:load(self.user, self.id, turns, known)
  if not found then return nil, err end
  if found.entries then
    self.turns, self.stored, self.values, self.last_id = {}, found.slots, {}, 0
    for _, entry in ipairs(found.entries) do
      self:fold(entry.turn, assert(json.decode(entry.body)))
    end
  end
  self.revision, self.batch, self.broken, self.saving = found.revision, nil, nil, nil
  return true
end

---The caller must hold the conversation's place in the queue.
---@param runtime hippo.Runtime
---@param user string?
---@param id string
---@return hippo.Conversation?, hippo.Error?
function M.open(runtime, user, id)
  local state, key = runtime:state(M), (user or "") .. "\0" .. id
  state.cache = state.cache or cache.new(GENERATION)
  local conversation = state.cache:get(key) or M.new(user, id, runtime.journal)
  state.cache:set(key, conversation)
  local loaded, err = conversation:load(runtime.settings.history_window + 1)
  return loaded and conversation, err
end

---Drops the cached conversations, so that each is read from the journal again.
---@param runtime hippo.Runtime
function M.forget(runtime) runtime:state(M).cache = nil end

---@private
---@return hippo.JournalBatch
function Conversation:pending()
  self.batch = self.batch or { entries = {}, slots = {} }
  return self.batch
end

---Adds an entry, to be written by the next `save`. A message's images are not written.
---@param turn_id integer
---@param entry table
function Conversation:record(turn_id, entry)
  local images = entry.images
  entry.images = nil
  table.insert(self:pending().entries, { turn = turn_id, body = json.encode(entry) })
  entry.images = images
  self:fold(turn_id, entry)
end

---Forgets the turn in progress, of which nothing has been saved.
function Conversation:discard_turn()
  local turn, entries = table.remove(self.turns), self:pending().entries --[[@as table]]
  while entries[#entries] and entries[#entries].turn == turn.id do
    entries[#entries] = nil
  end
end

---A slot's value. After changing it in place, `set` it again.
---@param name string
---@return any
function Conversation:get(name)
  if self.values[name] == nil and self.stored[name] then self.values[name] = json.decode(self.stored[name]) end
  return self.values[name]
end

---Sets a slot, or with nil deletes it, to be written by the next `save`.
---@param name string
---@param value any
function Conversation:set(name, value)
  local encoded = value ~= nil and json.encode(value) or nil
  self.values[name] = value
  if encoded == self.stored[name] then return end
  self.stored[name], self:pending().slots[name] = encoded, encoded or false
end

---@param prefix string
---@return string[] names of the slots that start with it
function Conversation:slots(prefix)
  local names = {}
  for name in pairs(self.stored) do
    if name:sub(1, #prefix) == prefix then names[#names + 1] = name end
  end
  return names
end

---Whether nothing has been said in it yet.
---@return boolean
function Conversation:is_empty() return #self.turns == 0 end

---Whether it has never been stored. One that was reset is empty, but not new.
---@return boolean
function Conversation:is_new() return self.revision == 0 and self:is_empty() end

---Gives an empty conversation one oldest turn. Only plain, alternating pairs are kept.
---@param exchanges { request: string, reply: string }[] already masked
function Conversation:seed(exchanges)
  if not self:is_empty() then return end
  local said = {}
  for _, exchange in ipairs(exchanges) do
    if exchange.request:find("%S") and exchange.reply:find("%S") then
      said[#said + 1] = exchange.request
      said[#said + 1] = exchange.reply
    end
  end
  if said[1] then self:record(0, { ended = "completed", said = said }) end
end

---Drops all but the latest `count` turns from memory. The journal keeps them.
---@param count integer
function Conversation:keep(count)
  local total = #self.turns
  if total > count then self.turns = table.move(self.turns, total - count + 1, total, 1, {}) end
end

---@return hippo.Message[] all a new list
function Conversation:messages()
  local all = {}
  for _, turn in ipairs(self.turns) do
    table.move(turn.messages, 1, #turn.messages, #all + 1, all)
  end
  return all
end

---Empties it, with the next `save`.
function Conversation:clear()
  self.turns, self.stored, self.values, self.last_id = {}, {}, {}, 0
  self.batch = { clear = true, entries = {}, slots = {} }
end

---@private
---@param batch hippo.JournalBatch
function Conversation:write(batch)
  local done = task.signal()
  self.saving = done
  local ran, revision, err = pcall(self.journal.append, self.journal, self.user, self.id, self.revision, batch)
  if ran and revision then
    self.revision = revision
  else
    self.broken = require("hippodb_agent.lib.errors").from(ran and err or revision)
  end
  self.saving = nil
  done:notify()
end

---Writes what was recorded. After one failure nothing more is written until the conversation is opened again.
---Its task must not be cancelled while others of the turn go on.
---@param sync? boolean also against a power cut
---@return true?, hippo.Error?
function Conversation:save(sync)
  while self.saving do
    self.saving:wait()
  end
  local batch = self.batch
  if batch and self.journal and not self.broken and (batch.clear or batch.entries[1] or next(batch.slots)) then
    self.batch, batch.sync = nil, sync
    self:write(batch)
  elseif not self.broken then
    self.batch = nil
  end
  if self.broken then return nil, self.broken end
  return true
end

return M
