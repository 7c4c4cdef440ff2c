---The journal in JetStream. A conversation is a subject, a batch is one record on it, and the revision is the sequence
---of the last (see succession.lua). A record names the one before it and those that hold
---its slots, so a load reads only what it needs.
local cache = require("hippodb_agent.lib.cache")
local core = require("hippodb_agent.core.journal")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local succession = require("hippodb_agent.features.network.cluster.succession")
local time = require("hippodb_agent.core.time")

local M = {}

local FORMAT = 1
local MAX_LEADERS = 4
local CACHE_BYTES = 8 << 20
local DERIVED_SLOTS = { system = true, summary = true }

---@alias hippo.JournalLink { seq: integer, id: string }

---@class hippo.JournalRecord: hippo.Successor
---@field format integer
---@field previous? hippo.JournalLink nil in the first of a chain, which a clearing starts
---@field queued? hippo.QueuePlace of the latest queued request that has written to the conversation
---@field user? string
---@field conversation string
---@field time number
---@field entries hippo.JournalEntry[]
---@field slots table<string, string> those that it sets
---@field older_slots table<string, hippo.JournalLink> the record that holds each of the others

---@class hippo.JetStreamJournal: hippo.Journal
---@field package js hippo.JetStream
---@field package queue string
---@field package stream string
---@field package serving table<string, hippo.QueuePlace> the queued request that runs here, by lane
---@field package records hippo.Cache by sequence number, since records never change
local Journal = {}
Journal.__index = Journal

local function conflict() return errors.new("conflict", "the conversation was changed by another writer, or erased") end

---The private methods raise their failures, which the public ones return.
---@param value any
---@param err? hippo.Error
---@return any
local function must(value, err)
  if err then error(err, 0) end
  return value
end

---@param record hippo.JournalRecord
---@return integer bytes about what it takes in memory
local function bytes_of(record)
  local bytes = 512
  for _, entry in ipairs(record.entries) do
    bytes = bytes + #entry.body
  end
  for _, body in pairs(record.slots) do
    bytes = bytes + #body
  end
  return bytes
end

---@package
function Journal:subject(...) return layout.subject(self.queue, "journal", ...) end

---@package
---@param seq integer
---@param record hippo.JournalRecord
---@return hippo.JournalRecord
function Journal:remember(seq, record)
  if record.format ~= FORMAT then
    errors.raise("unsupported", "%s has format %s; this release reads %d", self.stream, record.format, FORMAT)
  end
  self.records:set(seq, record)
  return record
end

---A server of NATS 2.9 that was paused while it led a stream can come back with its messages in another order, or
---without some. So a link holds an id too, and a record that is not to be had makes us ask for another leader.
---@package
---@param from hippo.JournalRecord
---@param link hippo.JournalLink
---@return hippo.JournalRecord
function Journal:follow(from, link)
  local cached = self.records:get(link.seq)
  if cached and cached.id == link.id then return cached end
  local subject = self:subject("log", layout.lane(from.user, from.conversation))
  for _ = 1, MAX_LEADERS do
    local stored = must(self.js:get(self.stream, { seq = link.seq }))
    if stored and stored.value.id == link.id then return self:remember(link.seq, stored.value) end
    local is_current = false
    for other in self.js:each(self.stream, subject, 1) do
      if other.value.id == link.id then return self:remember(link.seq, other.value) end
      is_current = other.value.id == from.id or is_current and other.value.previous ~= nil
    end
    if not is_current then error(conflict()) end -- it has been cleared meanwhile
    if not self.js:change_leader(self.stream) then break end
  end
  error(errors.new("io", ("the stream %s has lost its message %d"):format(self.stream, link.seq)))
end

---@package
---@param lane string
---@return hippo.JournalRecord? record, integer revision
function Journal:last(lane)
  local stored = succession.last(self.js, self.stream, self:subject("log", lane), function(last)
    local cached = self.records:get(last.seq)
    return cached and cached.id == last.value.id
  end)
  if not stored then return nil, 0 end
  return self:remember(stored.seq, stored.value), stored.seq
end

---@package
---@param last hippo.JournalRecord
---@return table<string, string>
function Journal:slots(last)
  local slots = {}
  for name, link in pairs(last.older_slots) do
    slots[name] = self:follow(last, link).slots[name]
  end
  for name, body in pairs(last.slots) do
    slots[name] = body
  end
  return slots
end

---@package
---@param last hippo.JournalRecord
---@param turns number
---@return hippo.JournalEntry[]
function Journal:entries(last, turns)
  local newest_first, turn = {}, nil
  local record = last ---@type hippo.JournalRecord|false|nil
  while record and turns >= 0 do
    for i = #record.entries, 1, -1 do
      local entry = record.entries[i]
      if entry.turn ~= turn then
        turn, turns = entry.turn, turns - 1
      end
      if turns < 0 then break end
      newest_first[#newest_first + 1] = entry
    end
    record = turns >= 0 and record.previous and self:follow(last, record.previous)
  end
  local entries = {}
  for i = #newest_first, 1, -1 do
    entries[#entries + 1] = { turn = newest_first[i].turn, body = newest_first[i].body }
  end
  return entries
end

---A slot that can be found has a mark, written before it and erased after it, so a mark alone proves nothing.
---@package
---@param lane string
---@param name string
---@return string? subject
function Journal:mark(lane, name)
  if name:find(":", 1, true) then return self:subject("slot", lane, crypto.hex(name)) end
end

---@package
---@param user? string
---@param conversation string
---@param expected integer
---@param batch hippo.JournalBatch
---@return integer revision
function Journal:write(user, conversation, expected, batch)
  local lane, id = layout.lane(user, conversation), crypto.hex(crypto.random(12))
  local last = self.records:get(expected) ---@type hippo.JournalRecord?
  if expected > 0 and not last then
    local revision
    last, revision = self:last(lane)
    if revision ~= expected then error(conflict()) end
  end
  local ours, latest = self.serving[lane], last and last.queued
  if ours and latest and ours.epoch == latest.epoch and ours.seq < latest.seq then error(conflict(), 0) end
  local record = {
    format = FORMAT,
    id = id,
    follows = expected,
    queued = ours or latest,
    user = user,
    conversation = conversation,
    time = time.now(),
    entries = json.array(),
    slots = {},
    older_slots = {},
  }
  for i, entry in ipairs(batch.entries or {}) do
    record.entries[i] = { turn = entry.turn, body = entry.body }
  end
  local held, changes, link = {}, batch.slots or {}, last and { seq = expected, id = last.id }
  if last then
    for name, older in pairs(last.older_slots) do
      held[name] = older
    end
    for name in pairs(last.slots) do
      held[name] = link
    end
  end
  if last and not batch.clear and (last.previous or last.entries[1] or next(held)) then -- an empty one may be erased
    record.previous = link
    for name, holder in pairs(held) do
      if changes[name] == nil then record.older_slots[name] = holder end
    end
  end
  for name, body in pairs(changes) do
    record.slots[name] = body or nil
    local mark = body and not held[name] and self:mark(lane, name)
    if mark then must(self.js:put(mark, {})) end
  end

  local revision = succession.append(self.js, self.stream, self:subject("log", lane), record) or error(conflict())
  self:remember(revision, record)

  -- The batch is written whatever becomes of this tidying.
  for name in pairs(held) do
    local mark = not record.slots[name] and not record.older_slots[name] and self:mark(lane, name)
    if mark then self.js:erase_subject(self.stream, mark, revision) end
  end
  return revision
end

---Erases what a clearing has made obsolete: earlier records and their parts.
---@package
---@param lane string
---@param before integer the revision before the clearing
---@param cleared integer the clearing's own
---@param wholly? boolean takes the clearing's record too, and void ones after it
function Journal:scrub(lane, before, cleared, wholly)
  for stored in self.js:each(self.stream, self:subject("log", lane), 1) do
    if stored.seq >= cleared and not (wholly and stored.value.follows < cleared) then break end
    self.records:take(stored.seq)
    must(self.js:erase(self.stream, stored.seq))
  end
  must(self.js:erase_subject(self.stream, self:subject("log", lane, "part"), before + 1))
end

---What is left of a conversation without `text`.
---@package
---@param last hippo.JournalRecord
---@param text string
---@return hippo.JournalBatch? kept nil if all must go
---@return boolean changed
function Journal:without(last, text)
  local entries, slots = self:entries(last, math.huge), self:slots(last)
  local doomed, kept = {}, { clear = true, entries = {}, slots = {} }
  for _, entry in ipairs(entries) do
    doomed[entry.turn] = doomed[entry.turn] or core.holds(entry.body, text) or nil
  end
  for _, entry in ipairs(entries) do
    if not doomed[entry.turn] then kept.entries[#kept.entries + 1] = entry end
  end
  local changed = next(doomed) ~= nil
  for name, body in pairs(slots) do
    local holds = core.holds(body, text)
    if holds and not DERIVED_SLOTS[name] then return nil, true end
    if not (DERIVED_SLOTS[name] and (holds or next(doomed))) then kept.slots[name] = body end
    changed = changed or holds
  end
  -- An earlier value of a slot may hold it too.
  local record = last
  while not changed and record.previous do
    record = self:follow(last, record.previous)
    for _, body in pairs(record.slots) do
      changed = changed or core.holds(body, text)
    end
  end
  return kept, changed
end

---@package
---@param lane string
---@param text? string
---@return boolean changed
function Journal:erase_from(lane, text)
  local last, revision = self:last(lane)
  if not last then return false end
  local kept, changed = nil, true
  if text then
    kept, changed = self:without(last, text)
  end
  if not changed then return false end
  -- A write first, which stops a turn that is under way. Deleting alone would lay older revisions open.
  local cleared = self:write(last.user, last.conversation, revision, kept or { clear = true })
  self:scrub(lane, revision, cleared, not kept)
  return true
end

---@package
---@param user string a token, or "*"
---@return string[]
function Journal:lanes(user)
  local lanes = must(self.js:subjects(self.stream, self:subject("log", user, "*")))
  for i, subject in ipairs(lanes) do
    lanes[i] = subject:match("[^.]+%.[^.]+$")
  end
  return lanes
end

---An error's field `journal` tells a worker that the turn is to be tried again.
---@param fn function
---@return function
local function public(fn)
  return function(...)
    local ran, result = pcall(fn, ...)
    if ran then return result end
    if type(result) ~= "table" then error(result, 0) end
    result.journal = true
    return nil, result
  end
end

Journal.load = public(function(self, user, conversation, turns, known_revision)
  local last, revision = self:last(layout.lane(user, conversation))
  if revision == known_revision then return { revision = revision } end
  if not last then return { revision = 0, entries = {}, slots = {} } end
  return { revision = revision, entries = self:entries(last, turns), slots = self:slots(last) }
end)

Journal.append = public(function(self, user, conversation, expected_revision, batch)
  local revision = self:write(user, conversation, expected_revision, batch)
  if batch.clear then self:scrub(layout.lane(user, conversation), expected_revision, revision) end
  return revision
end)

Journal.find = public(function(self, prefix)
  local found, wanted = {}, crypto.hex(prefix)
  for _, subject in ipairs(must(self.js:subjects(self.stream, self:subject("slot", ">")))) do
    local lane, hex = subject:match("([^.]+%.[^.]+)%.(%x+)$")
    local last = hex:sub(1, #wanted) == wanted and self:last(lane)
    for name, body in pairs(last and self:slots(last) or {}) do
      if last and crypto.hex(name) == hex then
        found[#found + 1] = { user = last.user, conversation = last.conversation, name = name, body = body }
      end
    end
  end
  table.sort(found, function(a, b) return a.name < b.name end)
  return found
end)

Journal.list = public(function(self, user)
  local found = {}
  for _, lane in ipairs(self:lanes(layout.token(user))) do
    local last = self:last(lane)
    found[#found + 1] = last and { conversation = last.conversation, updated = last.time }
  end
  table.sort(found, function(a, b) return a.updated > b.updated end)
  return found
end)

Journal.erase = public(function(self, what)
  local count, user = 0, what.everyone and "*" or layout.token(what.user)
  local queue = require("hippodb_agent.features.network.cluster.queue").new(self.js, self.queue)
  if what.containing then
    queue:forget_text(user, what.containing)
  else
    queue:forget_user(user)
  end
  for _, lane in ipairs(self:lanes(user)) do
    local ran, outcome
    repeat
      ran, outcome = pcall(self.erase_from, self, lane, what.containing)
    until ran or errors.from(outcome).code ~= "conflict"
    if not ran then error(outcome, 0) end
    count = count + (outcome and 1 or 0)
  end
  if not what.containing then
    -- What writes that were refused have left behind.
    must(self.js:erase_subject(self.stream, self:subject("log", user, "*", "part")))
  end
  return count
end)

---Names the queued request that now runs in a conversation. Its writes are refused once a later one has written, which
---stops a worker that wakes from a long pause, however far the conversation has moved on.
---@param user? string
---@param conversation string
---@param queued? hippo.QueuePlace nil when it is over
function Journal:serve(user, conversation, queued) self.serving[layout.lane(user, conversation)] = queued end

function Journal:close() self.js.client:close() end

---@param js hippo.JetStream
---@param queue string
---@return hippo.JetStreamJournal
function M.new(js, queue)
  local journal = { js = js, queue = queue, stream = layout.stream(queue, "journal"), serving = {} }
  journal.records = cache.new(CACHE_BYTES, bytes_of)
  return setmetatable(journal, Journal)
end

return M
