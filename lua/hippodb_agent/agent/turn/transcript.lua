---Keeps a conversation in step with a client that sends its whole transcript each time. When such a client edits a
---message or regenerates a reply, its transcript no longer has our latest turns, so those are taken back.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")

local M = {}

local SLOT = "transcript"
---How many of a conversation's latest turns can be found again.
local REMEMBERED = 256

---The chat option `transcript`. A digest covers a message and all that came before it.
---@class hippo.TranscriptMarks
---@field before string the digest of what precedes the new message
---@field through string the digest of the new message
---@field earlier string[] the digests of the user's messages in `history`
---@field is_whole? boolean the client is known never to leave the start of a conversation out

---@alias hippo.TranscriptTurn [integer, integer, integer] a turn's id, and fingerprints of its `before` and `through`

---@param known hippo.TranscriptTurn[]
---@param marks hippo.TranscriptMarks
---@return integer kept how many of `known` the client still has
---@return integer? matched how many of `earlier` lead up to the last of those
local function common_part(known, marks)
  local before = crypto.fingerprint(marks.before)
  for at = #known, 1, -1 do
    -- A match is an edit only if the client sent enough history to tell. One that sends just its latest messages may
    -- repeat them without having edited anything.
    if known[at][2] == before and (marks.is_whole or marks.earlier[1] and #marks.earlier >= at - 1) then
      return at - 1
    end
  end
  if not marks.is_whole then return #known end
  local position = {}
  for index, digest in ipairs(marks.earlier) do
    position[crypto.fingerprint(digest)] = index
  end
  for at = #known, 1, -1 do
    if position[known[at][3]] then return at, position[known[at][3]] end
  end
  return #known
end

---Rewinds the turn's conversation if need be, before the turn opens. Raises.
---@param turn hippo.Turn
---@param marks hippo.TranscriptMarks
---@return integer? matched how many of the user's messages in `history` the conversation has, if it lacks some
function M.follow(turn, marks)
  local known = turn.conversation:get(SLOT) or json.array()
  local kept, matched = common_part(known, marks)
  if kept < #known then
    local last = math.min(known[kept + 1][1] - 1, turn.conversation.last_id) -- a turn that failed was never stored
    local _, err = turn.runtime.rewind(turn, last)
    if err and not err.is_partial then error(err, 0) end -- a store that is down catches up in the background
    turn.conversation =
      assert(require("hippodb_agent.agent.turn.conversation").open(turn.runtime, turn.user, turn.conversation_id))
  end
  known = table.move(known, math.max(kept + 2 - REMEMBERED, 1), kept, 1, json.array())
  if matched and matched < #marks.earlier then -- reserve a turn id for the client's exchanges that we never saw
    turn.conversation.last_id = turn.conversation.last_id + 1
    table.insert(known, { turn.conversation.last_id, 0, crypto.fingerprint(marks.earlier[#marks.earlier]) })
  else
    matched = nil
  end
  local id = turn.conversation.last_id + 1
  table.insert(known, { id, crypto.fingerprint(marks.before), crypto.fingerprint(marks.through) })
  turn.conversation:set(SLOT, known)
  return matched
end

return M
