---A conversation: the journal's entries, folded into turns, and its slots.
---An entry is a message, `{ options }`, `{ started = call id }`, `{ note }`, `{ compacted }`, `{ replaced = text }` for
---all that the model has said in the turn, or `{ ended = status }`. The last may carry `said`: the texts, the user's
---and the model's in turn, with which the conversation was seeded. Any entry may carry a `trace`, which only a trace
---reads. `{ paused = call id }` says that a call's run has ended in a wait.
---`{ passed = N, text }` gives the turn's Nth message the text that was held back when it was written.
local cache = require("hippodb_agent.lib.cache")
local json = require("hippodb_agent.core.json")
local messages = require("hippodb_agent.agent.turn.messages")
local slices = require("hippodb_agent.lib.slices")
local task = require("hippodb_agent.core.task")

local M = {}

---The cache holds between one and two times CACHED_BYTES of the conversations last used. Each is charged BYTES_EACH on
---top of its entries, which bounds the number of small ones.
local CACHED_BYTES, BYTES_EACH = 12 << 20, 48 << 10
---How many turns are read at first, and at most, when a conversation is opened.
local FIRST_READ, MOST_READ = 100, 500
M.MOST_READ = MOST_READ

---@class hippo.StoredTurn
---@field id integer
---@field messages hippo.Message[]
---@field bytes integer of its entries
---@field notes? hippo.Note[]
---@field view? hippo.TurnView
---@field options? table what a resumed turn needs again
---@field started? table<string, boolean> the last round's calls that may have had an effect; false once one has paused
---@field ended? table the entry that ended it, or made it wait

---@class hippo.Conversation
---@field user? string
---@field id string
---@field turns hippo.StoredTurn[] those that a request holds; the last may be in progress
---@field compacted? hippo.Compacted
---@field round? hippo.RoundRecord the one that is on its way
---@field hold? fun(entry: table, unsaved: hippo.JournalEntry) may change what is written of each entry
---@field package weight? integer what the cache has counted for it
---@field last_id integer the highest that a turn has had, so that none is used twice
---@field fence? integer the user's in the journal when it was read
---@field package journal? hippo.Journal
---@field private revision? integer nil when the journal must be read afresh
---@field private stored table<string, string> slots as JSON
---@field private values table<string, any> slots, decoded when first asked for
---@field private batch? hippo.JournalBatch
---@field private saving? hippo.Signal
---@field private is_ahead? boolean it shows a compaction that was discarded with its turn
---@field private broken? hippo.Error
local Conversation = {}
Conversation.__index = Conversation

---@param user string?
---@param id string
---@param journal hippo.Journal? nil for one that is never stored
---@param slots? table<string, string> as JSON
---@return hippo.Conversation
function M.new(user, id, journal, slots)
  local self = { user = user, id = id, journal = journal, turns = {}, last_id = 0, stored = slots or {}, values = {} }
  return setmetatable(self, Conversation)
end

---Takes in an entry that has been stored, or is about to be.
---@param id integer
---@param entry table
---@param bytes integer
function Conversation:fold(id, entry, bytes)
  local turn = self.turns[#self.turns]
  if not turn or turn.id ~= id then
    turn = { id = id, messages = {}, bytes = 0 }
    self.turns[#self.turns + 1], self.last_id = turn, math.max(id, self.last_id)
  end
  turn.bytes, entry.trace = turn.bytes + bytes, nil
  if entry.compacted then
    self.compacted = entry.compacted
    return
  end
  if turn.view then
    local only_adds = not (turn.ended or entry.ended) and (entry.role or entry.note or entry.started)
    turn.view.is_stale, turn.view.settled = true, only_adds and turn.view.settled or 0
  end
  turn.ended = entry.ended and entry
  if entry.role then
    messages.append(turn.messages, entry)
    if entry.role == "assistant" then turn.started = nil end
  elseif entry.said then
    for i, text in ipairs(entry.said) do
      turn.messages[i] = { role = i % 2 == 1 and "user" or "assistant", text = text, turn = i == 1 and id or nil }
    end
  elseif entry.note then
    turn.notes, entry.note.at = turn.notes or {}, #turn.messages
    table.insert(turn.notes, entry.note)
  elseif entry.passed then
    local held = turn.messages[entry.passed]
    if held and held.role == "assistant" and held.text ~= entry.text then
      turn.messages[entry.passed] = { role = held.role, text = entry.text, calls = held.calls, native = entry.native }
    elseif held and held.role == "tool" and held.text ~= entry.text then
      turn.messages[entry.passed] = require("hippodb_agent.lib.tables").with(held, { text = entry.text })
    end
  elseif entry.replaced then
    messages.replace_replies(turn.messages, entry.replaced)
  elseif entry.options then
    turn.options = entry.options
  elseif entry.started then
    turn.started = turn.started or {}
    turn.started[entry.started] = true
  elseif entry.paused then
    turn.started = turn.started or {}
    turn.started[entry.paused] = false
  elseif entry.ended and entry.ended ~= "waiting" then
    messages.settle_images(turn.messages)
  end
end

---Format 1 kept a summary in a slot, as [the last turn that it covers, its text].
function Conversation:adopt_old_summary()
  local old = not self.compacted and self:get("summary")
  if old then self.compacted = { through = old[1], summary = old[2] } end
end

---Reads the latest `turns` turns, unless the journal has not changed since the last read or write.
---@param turns integer
---@param pace? fun() is called after each entry; only for a conversation that no other task can see
---@return true?, hippo.Error?
function Conversation:load(turns, pace)
  local known = not (self.batch or self.broken or self.saving or self.is_ahead) and self.revision or nil
  local found, err = self.journal:load(self.user, self.id, turns, known)
  if not found then return nil, err end
  if found.entries then
    -- Decoding is most of the work, and is done first, so that no other task sees the conversation half built.
    local entries, pace_decoding = {}, pace or slices.pacer()
    for i, row in ipairs(found.entries) do
      entries[i] = assert(slices.decode(row.body))
      pace_decoding()
    end
    self.turns, self.stored, self.values, self.last_id, self.compacted = {}, found.slots, {}, found.last_turn, nil
    for i, row in ipairs(found.entries) do
      self:fold(row.turn, entries[i], #row.body)
      if pace then pace() end
    end
    self:adopt_old_summary()
  end
  self.revision, self.fence = found.revision, found.fence
  self.batch, self.broken, self.saving, self.is_ahead, self.hold = nil, nil, nil, nil, nil
  return true
end

---Reads back to the last turn that was summarised, which only the latest compaction can tell.
---@package
---@return true?, hippo.Error?
function Conversation:load_context()
  local count, before = FIRST_READ, self.turns
  while true do
    local loaded, err = self:load(count)
    if not loaded then return nil, err end
    local through = self.compacted and (self.compacted.through or -1)
    local is_whole = self.turns == before or #self.turns < count or through and self.turns[1].id <= through + 1
    if is_whole or count == MOST_READ then return true end
    count, self.revision = math.min(through and self.last_id - through or count * 3, MOST_READ), nil
  end
end

---@param conversation hippo.Conversation
---@return integer
local function weigh(conversation) return conversation.weight end

---Counts what a conversation holds now against the cache, which drops the oldest if it is full.
---@param runtime hippo.Runtime
---@param conversation hippo.Conversation
function M.cache(runtime, conversation)
  local state, key, weight = runtime:state(M), (conversation.user or "") .. "\0" .. conversation.id, BYTES_EACH
  for _, turn in ipairs(conversation.turns) do
    weight = weight + turn.bytes
  end
  for _, body in pairs(conversation.stored) do ---@diagnostic disable-line: invisible
    weight = weight + #body
  end
  state.cache = state.cache or cache.new(CACHED_BYTES, weigh)
  if state.cache:get(key) == conversation then
    state.cache:grow(weight - conversation.weight)
    conversation.weight = weight
  elseif conversation.journal and not conversation.weight then
    conversation.weight = weight
    state.cache:set(key, conversation)
  end
end

---The conversation as this process holds it, with what a running turn has not yet saved.
---@param runtime hippo.Runtime
---@param user string?
---@param id string
---@return hippo.Conversation?
function M.cached(runtime, user, id)
  local held = runtime:state(M).cache
  return held and held:get((user or "") .. "\0" .. id)
end

---The caller must hold the conversation's place in the queue.
---@param runtime hippo.Runtime
---@param user string?
---@param id string
---@return hippo.Conversation?, hippo.Error?
function M.open(runtime, user, id)
  local conversation = M.cached(runtime, user, id) or M.new(user, id, runtime.journal)
  local window = runtime.settings.history_window
  local loaded, err
  if not conversation.weight then M.cache(runtime, conversation) end
  if window then
    loaded, err = conversation:load(window + 1)
  else
    loaded, err = conversation:load_context()
  end
  if not loaded then return nil, err end
  conversation:keep()
  return conversation
end

---Drops this process's copy of a conversation.
---@param runtime hippo.Runtime
---@param user string?
---@param id string
function M.forget(runtime, user, id)
  local held = runtime:state(M).cache
  if held then held:take((user or "") .. "\0" .. id) end
end

---@private
---@return hippo.JournalBatch
function Conversation:pending()
  self.batch = self.batch or { entries = {}, slots = {} }
  return self.batch
end

---Adds an entry, to be written by the next `save`.
---@param turn_id integer
---@param entry table
---@param body? string its JSON, if the caller has that
function Conversation:record(turn_id, entry, body)
  if entry.ended and self.stored.failed_turn then self:set("failed_turn", nil) end
  body = body or json.encode(entry)
  local unsaved = { turn = turn_id, body = body }
  if self.hold then self.hold(entry, unsaved) end
  table.insert(self:pending().entries, unsaved)
  self:fold(turn_id, entry, #body)
end

---Adds what a running turn has not yet saved, and the round that it awaits, to what was just read from the journal.
---@param found { revision: integer, entries: hippo.JournalEntry[], slots: table<string, string> }
---@return boolean is_whole false if a write came between, so that the journal must be read again
function Conversation:add_unsaved(found)
  if self.broken or not (self.batch or self.round or self.saving) then return true end
  if self.saving or found.revision ~= self.revision then return false end
  local entries, unsaved = found.entries, self.batch and self.batch.entries or {}
  table.move(unsaved, 1, #unsaved, #entries + 1, entries)
  entries[#entries + 1] = self.round and { turn = self.last_id, body = json.encode({ trace = self.round }) }
  found.slots = self.stored
  return true
end

---@return hippo.JournalEntry[] entries that have been recorded and not yet given to the journal
function Conversation:unsaved() return self.batch and self.batch.entries or {} end

---Forgets the turn in progress, of which nothing has been saved. The next `save` must be the turn's last.
---If its request failed, the slot "failed_turn" keeps it for a trace until another turn has ended.
function Conversation:discard_turn()
  local turn, entries = table.remove(self.turns), self:pending().entries --[[@as table]]
  local bodies = {}
  while entries[#entries] and entries[#entries].turn == turn.id do
    table.insert(bodies, 1, table.remove(entries).body)
  end
  local round = bodies[1] and json.decode(bodies[#bodies]).trace
  if round and round.error and round.error ~= "stopped" and round.error ~= "cancelled" then
    self:set("failed_turn", { id = turn.id, bodies = bodies, is_new = self:is_new() })
  end
  self.is_ahead = self.compacted ~= nil and self.compacted.at == turn.id
end

---Changes the user's message of the turn in progress, of which nothing has been saved.
---@param text string
function Conversation:amend(text)
  local turn = self.turns[#self.turns]
  for _, entry in ipairs(self:pending().entries) do
    local message = entry.turn == turn.id and json.decode(entry.body)
    if message and message.turn then
      message.text = text
      entry.body = json.encode(message)
    end
  end
  turn.messages[1], turn.view = require("hippodb_agent.lib.tables").with(turn.messages[1], { text = text }), nil
end

---A stored turn, read from the journal if it is no longer held.
---@param turn_id integer
---@return hippo.StoredTurn?
function Conversation:find(turn_id)
  local source = self
  if self.journal and turn_id >= 0 and (not self.turns[1] or self.turns[1].id > turn_id) then
    source = M.new(self.user, self.id, self.journal)
    assert(source:load(self.last_id - turn_id + 1))
  end
  for _, stored in ipairs(source.turns) do
    if stored.id == turn_id then return stored end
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

---Whether no turn of it has ever been stored. One that was reset is empty, but not new.
---@return boolean
function Conversation:is_new()
  return self:is_empty() and (self.revision == 0 or (self:get("failed_turn") or {}).is_new == true)
end

---Gives an empty conversation one oldest turn. Only plain, alternating pairs are kept.
---@param exchanges { request: string, reply: string }[] already masked
---@param id? integer of a turn to add them as, after those that it has
function Conversation:seed(exchanges, id)
  if not (id or self:is_empty()) then return end
  local said = {}
  for _, exchange in ipairs(exchanges) do
    if exchange.request:find("%S") and exchange.reply:find("%S") then
      said[#said + 1] = exchange.request
      said[#said + 1] = exchange.reply
    end
  end
  if said[1] then self:record(id or 0, { ended = "completed", said = said }) end
end

---Drops what was recalled for the turns whose results are cleared, since it can be recalled again. The first turn keeps
---its context, which has the profile and the preload.
---@param turns hippo.StoredTurn[]
---@param compacted hippo.Compacted
local function drop_recall(turns, compacted)
  local last = math.min(compacted.cleared[1], compacted.plain or 0)
  for _, turn in ipairs(turns) do
    local message = turn.messages[1]
    if turn.id > 1 and turn.id <= last and message and message.shown then
      turn.messages[1], turn.view = require("hippodb_agent.lib.tables").with(message), nil
      turn.messages[1].context, turn.messages[1].shown = nil, nil
    end
  end
end

---Drops from memory what compactions have removed, and all but the latest `count` turns. The journal keeps them.
---@param count? integer
function Conversation:keep(count)
  local turns, through = self.turns, self.compacted and self.compacted.through or -1
  local first = math.max(#turns - (count or #turns), 0) + 1
  while turns[first] and turns[first].id <= through do
    first = first + 1
  end
  if self.compacted and self.compacted.cleared then drop_recall(turns, self.compacted) end
  if first == 1 then return end
  self.turns = table.move(turns, first, #turns, 1, {})
  -- Forget a compaction whose turn has left the window, since a process that read only the window would not see it.
  local at = count and self.compacted and self.compacted.at
  if at and at <= turns[first - 1].id then self.compacted = nil end
end

---Empties it, with the next `save`.
function Conversation:clear()
  self.turns, self.stored, self.values, self.compacted = {}, {}, {}, nil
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
    self.batch, batch.sync, batch.fence = nil, sync, self.fence
    self:write(batch)
  elseif not self.broken then
    self.batch = nil
  end
  if self.broken then return nil, self.broken end
  return true
end

return M
