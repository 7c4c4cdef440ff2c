---The journal in JetStream. A conversation is a subject, a batch is one record on it, and the revision is the sequence
---of the last (see succession.lua). A record names the one before it and those that hold
---its slots, so a load reads only what it needs.
local cache = require("hippodb_agent.lib.cache")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local marks = require("hippodb_agent.features.network.cluster.marks")
local phrases = require("hippodb_agent.core.phrases")
local succession = require("hippodb_agent.features.network.cluster.succession")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

local M = {}

---A record of format 1 lacks `created`, `title`, `last_turn` and `slot_turns`.
local FORMAT = 2
local MAX_LEADERS = 4
local CACHE_BYTES = 8 << 20
local TITLE_CHARACTERS = 100
local DISPLACED_S = 60
local DUE = require("hippodb_agent.agent.timers").DUE

---@alias hippo.JournalLink { seq: integer, id: string }

---@class hippo.JournalRecord: hippo.Successor
---@field format integer
---@field previous? hippo.JournalLink nil in the first of a chain, which a clearing starts
---@field queued? hippo.QueuePlace of the latest queued request that has written to the conversation
---@field user? string
---@field conversation string
---@field time number
---@field created? number
---@field title? string
---@field last_turn? integer
---@field slot_turns? table<string, integer>
---@field entries hippo.JournalEntry[]
---@field slots table<string, string> those that it sets
---@field older_slots table<string, hippo.JournalLink> the record that holds each of the others

---@class hippo.JetStreamJournal: hippo.Journal
---@field package js hippo.JetStream
---@field package queue string
---@field package stream string
---@field package serving table<string, hippo.QueuePlace> the queued request that runs here, by lane
---@field package records hippo.Cache by sequence number, since records never change
---@field package due? hippo.Marks those of all timers, which are searched whenever one is due; nil while in use
local Journal = {}
Journal.__index = Journal

---@param fields? table
local function conflict(fields)
  return errors.new("conflict", "the conversation was changed by another writer, or erased", fields)
end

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

---A stream that lost its last messages in a crash uses their sequences again, so the times must agree.
---@param place hippo.QueuePlace
---@param other hippo.QueuePlace
---@return boolean
local function is_earlier(place, other)
  return place.epoch == other.epoch and place.seq < other.seq and (place.time or 0) <= (other.time or 0)
end

---@param last hippo.JournalRecord the one before a clearing
---@param seq integer
---@return hippo.JournalLink[]
local function displaced_with(last, seq)
  return succession.displacing(seq, last.id, time.now() - last.time < DISPLACED_S and last.displaced or nil)
end

---@param name string of a slot, or its start
---@return string tokens of the subject under which its mark lies
local function shelf_of(name)
  local group = name:match("^timer:(%w+):")
  return group and "timer." .. group or "slot"
end

---@package
function Journal:subject(...) return layout.subject(self.queue, "journal", ...) end

---@package
---@param seq integer
---@param record hippo.JournalRecord
---@return hippo.JournalRecord
function Journal:remember(seq, record)
  if record.format ~= FORMAT and record.format ~= 1 then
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

---@param entries hippo.JournalEntry[]
---@return string?
local function title_of(entries)
  for _, entry in ipairs(entries) do
    local message = entry.body:find('"role":"user"', 1, true) and json.decode(entry.body)
    if message and message.role == "user" then
      return message.text:sub(1, (utf8.offset(message.text, TITLE_CHARACTERS + 1) or 0) - 1)
    end
  end
end

---What a conversation's last record says of all of it. For format 1 that is worked out from the earlier records.
---@package
---@param last hippo.JournalRecord
---@return hippo.ListedConversation
function Journal:describe(last)
  local about = { user = last.user, conversation = last.conversation, updated = last.time }
  about.created, about.title, about.last_turn = last.created or last.time, last.title, last.last_turn
  if last.format > 1 then return about end
  local entries = self:entries(last, math.huge)
  about.title, about.last_turn = title_of(entries), entries[1] and entries[#entries].turn or 0
  for _, request in ipairs(json.decode(self:slots(last).requests or "[]")) do
    about.last_turn = math.max(about.last_turn, request[2])
  end
  return about
end

---A user's fence is the sequence of the last message on a subject of its own.
---@package
---@param user? string
---@return integer
function Journal:fence_of(user)
  local last = must(self.js:message(self.stream, { last_by_subj = self:subject("fence", layout.token(user)) }))
  return last and last.seq or 0
end

---Records never change, so an edit writes the whole conversation anew.
---@package
---@param last hippo.JournalRecord
---@param batch hippo.JournalBatch
---@return hippo.JournalBatch
function Journal:edited(last, batch)
  local is_dropped = tables.by_key(batch.drop or {}, function(turn) return turn end)
  local entries = tables.only(self:entries(last, math.huge), function(entry) return not is_dropped[entry.turn] end)
  table.move(batch.entries or {}, 1, #(batch.entries or {}), #entries + 1, entries)
  local place = {}
  for index, entry in ipairs(entries) do
    place[entry] = index
  end
  table.sort(entries, function(a, b) return a.turn < b.turn or a.turn == b.turn and place[a] < place[b] end)
  return { clear = true, entries = entries, slots = tables.with(self:slots(last), batch.slots) }
end

---The subject of a slot's mark: an empty message by which the slot can be searched for. The mark is written before the
---slot and erased after it, so a search must check that the slot exists. Timers may be many, so their marks are in
---groups that can be listed one by one.
---@package
---@param lane string
---@param name string
---@return string? subject
function Journal:mark(lane, name)
  if name:find(":", 1, true) then return self:subject(shelf_of(name), lane, crypto.hex(name)) end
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
  if ours and latest and is_earlier(ours, latest) then error(conflict(), 0) end
  if batch.fence and last and batch.fence ~= self:fence_of(user) then error(conflict({ fenced = true }), 0) end
  local before, given = last and self:describe(last), batch
  if batch.drop and last then batch = self:edited(last, batch) end
  local record = {
    format = FORMAT,
    id = id,
    follows = expected,
    displaced = batch.clear and last and displaced_with(last, expected) or nil,
    queued = ours or latest,
    user = user,
    conversation = conversation,
    time = given.drop and last and last.time or time.now(),
    created = before and before.created or time.now(),
    title = before and not batch.clear and before.title or title_of(batch.entries or {}),
    last_turn = math.max(before and before.last_turn or 0, given.last_turn or 0),
    slot_turns = not given.clear and tables.with(last and last.slot_turns or {}) or {},
    entries = json.array(),
    slots = {},
    older_slots = {},
  }
  for i, entry in ipairs(batch.entries or {}) do
    record.entries[i] = { turn = entry.turn, body = entry.body }
    record.last_turn = math.max(record.last_turn, entry.turn)
  end
  for name, body in pairs(given.slots or {}) do
    record.slot_turns[name] = body and record.last_turn > 0 and record.last_turn or nil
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
  -- An erasure cannot see a conversation that has no record yet, so check the fence again after writing the first.
  if given.fence and not last and given.fence ~= self:fence_of(user) then
    self:purge(lane, revision, revision, true)
    error(conflict({ fenced = true }), 0)
  end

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
function Journal:purge(lane, before, cleared, wholly)
  local subject = self:subject("log", lane)
  local obsolete = succession.erasable(self.js, self.stream, subject, cleared)
  if wholly then
    for stored in self.js:each(self.stream, subject, cleared) do
      if stored.value.follows >= cleared then break end
      obsolete[#obsolete + 1] = stored.seq
    end
  end
  for _, seq in ipairs(obsolete) do
    self.records:take(seq)
  end
  succession.erase(self.js, self.stream, subject, obsolete, before)
end

---@package
---@param last hippo.JournalRecord
---@return string[] bodies of the slots that earlier records set
---@return boolean has_leftovers the subject holds more records than lead to the last
function Journal:former_slots(last)
  local subject = self:subject("log", layout.lane(last.user, last.conversation))
  local info = must(self.js:api("STREAM.INFO." .. self.stream, { subjects_filter = subject }))
  local bodies, record, others = {}, last, ((info.state.subjects or {})[subject] or 1) - 1
  while record.previous do
    record, others = self:follow(last, record.previous), others - 1
    for name, body in pairs(record.slots) do
      if not last.older_slots[name] or last.older_slots[name].id ~= record.id then bodies[#bodies + 1] = body end
    end
  end
  return bodies, others > 0
end

---@package
---@param last hippo.JournalRecord
---@param folded string
---@return boolean
function Journal:contains(last, folded)
  for _, entry in ipairs(self:entries(last, math.huge)) do
    local message = json.decode(entry.body)
    local is_said = message.role == "user" or message.role == "assistant"
    if is_said and phrases.fold(message.text):find(folded, 1, true) then return true end
  end
  return false
end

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
    result.journal = not result.fenced or nil
    return nil, result
  end
end

---For a method that only reads, and starts again when a clearing overtakes it.
---@param fn function
---@return function
local function persistent(fn)
  return public(function(...) return errors.past_conflicts(fn, ...) end)
end

Journal.load = persistent(function(self, user, conversation, turns, known_revision)
  local fence = self:fence_of(user) -- before the rest, so that what is read is never older than the fence
  local last, revision = self:last(layout.lane(user, conversation))
  local found = { revision = revision, fence = fence }
  if revision == known_revision then return found end
  found.last_turn = last and self:describe(last).last_turn or 0
  found.entries = last and self:entries(last, turns < 0 and math.huge or turns) or {}
  found.slots = last and self:slots(last) or {}
  found.slot_turns = turns < 0 and (last and last.slot_turns or {}) or nil
  if turns < 0 and last then
    found.former_slots, found.has_leftovers = self:former_slots(last)
  end
  return found
end)

Journal.append = public(function(self, user, conversation, expected_revision, batch)
  local revision = self:write(user, conversation, expected_revision, batch)
  if batch.clear or batch.drop then self:purge(layout.lane(user, conversation), expected_revision, revision) end
  return revision
end)

Journal.find = persistent(function(self, prefix, limit)
  local list = prefix == DUE and self.due or marks.new(self.js, self.stream, self:subject(shelf_of(prefix)), prefix)
  if list == self.due then self.due = nil end
  local found = list:find(limit, function(lane, hex)
    local last = self:last(lane)
    for name, body in pairs(last and self:slots(last) or {}) do
      if last and crypto.hex(name) == hex then
        return { user = last.user, conversation = last.conversation, name = name, body = body }
      end
    end
  end)
  if prefix == DUE then self.due = list end
  return found
end)

Journal.list = persistent(function(self, user, options)
  options = options or {}
  local found = json.array()
  for _, lane in ipairs(self:lanes(options.everyone and "*" or layout.token(user))) do
    local last = self:last(lane)
    local about = last and self:describe(last)
    local is_listed = about and (about.title or options.hidden or options.everyone)
    if is_listed and (not options.containing or self:contains(last, options.containing)) then
      found[#found + 1] = about
    end
  end
  table.sort(found, function(a, b) return a.updated > b.updated end)
  local first = (options.offset or 0) + 1
  return table.move(found, first, math.min(#found, first - 1 + (options.limit or #found)), 1, json.array())
end)

---@package
---@param user? string
---@param conversation string
---@param expected? integer
---@return true
function Journal:delete(user, conversation, expected)
  local lane = layout.lane(user, conversation)
  local last, revision = self:last(lane)
  if expected and revision ~= expected then error(conflict(), 0) end
  if not last then return true end
  -- A write first, which stops a turn that is under way. Deleting alone would lay older revisions open.
  self:purge(lane, revision, self:write(user, conversation, revision, { clear = true }), true)
  return must(self.js:erase_subject(self.stream, self:subject("log", lane, "part"))) -- of writes that were refused
end

Journal.remove = public(function(self, user, conversation, expected_revision)
  if expected_revision then return self:delete(user, conversation, expected_revision) end
  return errors.past_conflicts(self.delete, self, user, conversation)
end)

Journal.fence = public(function(self, user)
  local subject = self:subject("fence", layout.token(user))
  local seq = must(self.js:put(subject, {}))
  must(self.js:erase_subject(self.stream, subject, seq))
  return seq
end)

---JetStream overwrites a message as it erases it, so nothing is left to do.
---@return true
function Journal.scrub() return true end

---Names the queued request that now runs in a conversation. Its writes are refused once a later one has written, which
---stops a worker that wakes from a long pause, however far the conversation has moved on.
---@param user? string
---@param conversation string
---@param queued? hippo.QueuePlace nil when it is over
function Journal:serve(user, conversation, queued) self.serving[layout.lane(user, conversation)] = queued end

---A whole conversation as one record. Raises.
---@param lane string
---@return hippo.JournalRecord?
function Journal:export(lane)
  local function read()
    local last = self:last(lane)
    if not last then return nil end
    local about = self:describe(last)
    local record = { format = FORMAT, id = last.id, follows = 0, user = last.user, conversation = last.conversation }
    record.time, record.created, record.title, record.last_turn = last.time, about.created, about.title, about.last_turn
    record.entries, record.slots = json.array(self:entries(last, math.huge)), self:slots(last)
    record.slot_turns, record.older_slots = last.slot_turns, {}
    return record
  end
  return errors.past_conflicts(read) -- a clearing may overtake the reading
end

---Stores what `export` gave, where there is no such conversation. Raises.
---@param record hippo.JournalRecord
function Journal:import(record)
  local lane = layout.lane(record.user, record.conversation)
  for name in pairs(record.slots) do
    local mark = self:mark(lane, name)
    if mark then must(self.js:put(mark, {})) end
  end
  if not succession.append(self.js, self.stream, self:subject("log", lane), record) then error(conflict(), 0) end
end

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
