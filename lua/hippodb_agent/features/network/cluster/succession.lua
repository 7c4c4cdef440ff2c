---Compare-and-set on a subject. Each object names the one that it `follows`, and of those that follow the same one, the
---first in the stream counts. The others are void, and stay where they are.
---
---JetStream's own checks cannot do this in a cluster of NATS 2.9. It compares the expected sequence before it
---replicates, so two writes that are under way together both pass. And a write that is refused after replication, for a
---repeated message id or an expected sequence of 0, can make a restarted server number its messages differently from
---the rest. So we send neither, and use the comparison only to turn most stale writes away early.
---
---Failures are raised.
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")

local M = {}

local MAX_READS, READ_PAUSE_MS = 100, 100
local MAX_DISPLACED = 100

---@class hippo.Successor
---@field id string that no other has
---@field follows integer a sequence, or 0 for the first
---@field displaced? { seq: integer, id: string }[] recent ones that counted and are erased, whose writers may not know

---@param js hippo.JetStream
---@param stream string
---@param subject string
---@param follows integer
---@return hippo.Stored? successor
---@return integer? last the last sequence seen
local function find_successor(js, stream, subject, follows)
  local last
  for stored in js:each(stream, subject, follows + 1) do
    if stored.value.follows >= follows then return stored end -- greater, if the one between was erased
    last = stored.seq
  end
  return nil, last
end

---@param successor hippo.Stored
---@param id string
---@return integer? seq of the object with that id, if it is the successor or one that the successor displaced
local function counted_at(successor, id)
  if successor.value.id == id then return successor.seq end
  for _, link in ipairs(successor.value.displaced or {}) do
    if link.id == id then return link.seq end
  end
end

---@param js hippo.JetStream
---@param stream string
---@param subject string
---@param value hippo.Successor
---@return integer? seq nil if another came first, or the one that it follows is gone
function M.append(js, stream, subject, value)
  local follows, guard, written = value.follows, value.follows, nil
  for _ = 1, MAX_READS do
    if not written then
      local err
      written, err =
        js:put(subject, value, guard > 0 and { ["Nats-Expected-Last-Subject-Sequence"] = tostring(guard) } or nil)
      if err and err.code ~= "conflict" then error(err) end
    end
    local successor, last = find_successor(js, stream, subject, follows)
    if successor then
      return counted_at(successor, value.id)
    elseif written then
      task.sleep(READ_PAUSE_MS) -- a server that has just become the leader may lag
    elseif last and js:message(stream, { seq = follows }) then
      guard = last -- only void ones were in the way
    else
      return nil
    end
  end
  return nil, errors.raise("unavailable", "JetStream does not show a write that it took")
end

---The `displaced` of an object that erases those before it. Their writers would otherwise take them for refused, and
---repeat them.
---@param seq integer of the one that it follows
---@param id string of that one
---@param earlier? { seq: integer, id: string }[] what that one displaced
---@return { seq: integer, id: string }[]
function M.displacing(seq, id, earlier)
  earlier = earlier or {}
  return table.move(earlier, 1, math.min(#earlier, MAX_DISPLACED - 1), 2, { { seq = seq, id = id } })
end

---The objects before a sequence, in an order in which they may be erased. The void ones come first, since each would
---seem to count once the one that beat it was gone.
---@param js hippo.JetStream
---@param stream string
---@param subject string
---@param before integer
---@return integer[] seqs
function M.erasable(js, stream, subject, before)
  local void, counted = {}, {}
  for stored in js:each(stream, subject, 1) do
    if stored.seq >= before then break end
    table.insert(stored.value.follows >= (counted[#counted] or 0) and counted or void, stored.seq)
  end
  return table.move(counted, 1, #counted, #void + 1, void)
end

---@param js hippo.JetStream
---@param stream string
---@param subject string
---@param seqs integer[] as `erasable` orders them
---@param through integer parts up to this sequence go too
function M.erase(js, stream, subject, seqs, through)
  for _, seq in ipairs(seqs) do
    assert(js:erase(stream, seq))
  end
  assert(js:erase_subject(stream, subject .. ".part", through + 1))
end

---The last object of a subject that counts.
---@param js hippo.JetStream
---@param stream string
---@param subject string
---@param counts? fun(stored: hippo.Stored): boolean? true if that is known already
---@return hippo.Stored?
function M.last(js, stream, subject, counts)
  local last, err = js:get(stream, { last_by_subj = subject })
  if not last then return err and error(err) or nil end
  if counts and counts(last) then return last end
  local seq, winner = last.value.follows, nil
  for stored in js:each(stream, subject, seq + 1) do
    if stored.value.follows >= seq then
      seq, winner = stored.seq, stored
    end
    if stored.seq >= last.seq then break end
  end
  return winner or errors.raise("conflict", "the conversation is being erased")
end

return M
