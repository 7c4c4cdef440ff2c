---What the model is given of a conversation. This is a function of the journal's entries and a head alone, so every
---process builds the same bytes. A new entry only adds to the end, unless it is a compaction.
local lazy = require("hippodb_agent.lib.lazy")
local text = require("hippodb_agent.core.text")
local tokens = require("hippodb_agent.agent.context.tokens")

local labels = lazy("hippodb_agent.lib.labels")

local M = {}

---A tool result no longer than this is never cleared, since the note in its place would be about as long.
local SHORT_BYTES = 240
local REMOVED = '[These %d bytes were removed to save room. To see them, call read_earlier {"turn":%d,"result":%d}.]'
local NONE = {}

---Text that we add to a conversation. It rides on the last message before the model's next reply.
---@class hippo.Note
---@field text? string
---@field key? string a later note with this key supersedes it, and the latest outlives compactions
---@field after? boolean it follows the user's words, and does not precede them
---@field system? boolean at the start of a request it joins the system prompt
---@field tools? string[] the tools whose definitions it adds
---@field at? integer how many messages its turn had when it was made

---A message's place: its turn's id, and its index in that turn.
---@alias hippo.Place [integer, integer]

---All that compactions have done to a conversation so far.
---@class hippo.Compacted
---@field at? integer the turn with which it is stored
---@field through? integer the turns up to this one are no longer sent
---@field summary? string of those turns
---@field said? [integer, string][] some of what the user wrote in them, word for word, by turn
---@field done? [integer, integer][] the turn and the fingerprint of their latest calls that had an effect
---@field notes? hippo.Note[] their latest note of each key
---@field plain? integer the turns up to this one have lost their thinking and their added tools
---@field cleared? hippo.Place the results up to here have given way to notes
---@field cut? [integer, integer, integer] the results up to this place are cut to [3] tokens

---@class hippo.TurnView
---@field messages hippo.Message[]
---@field tokens integer
---@field is_stale? boolean the turn has gained an entry since
---@field settled integer how many of its first messages no entry since has changed: those up to the model's last
---@field package results integer how many of those are tools' results
---@field package key string
---@field package compacted hippo.Compacted
---@field package is_first boolean
---@field package copies table<hippo.Message, hippo.Message> kept so that each is encoded once

---@param value string
---@param max_bytes integer
---@return string
function M.shorten(value, max_bytes)
  if #value <= max_bytes then return value end
  local kept = text.cut(value, max_bytes)
  return ("%s\n[Cut to fit the context: %d of %d bytes are shown.]"):format(kept, #kept, #value)
end

---@param first string?
---@param second string?
---@return string?
local function join(first, second) return first and second and first .. "\n\n" .. second or first or second end

---@param place integer[]?
---@param turn_id integer
---@param index integer
---@return boolean
local function reaches(place, turn_id, index)
  return place ~= nil and (turn_id < place[1] or turn_id == place[1] and index <= place[2])
end

---What stands in for the turns that are no longer sent.
---@param compacted hippo.Compacted
---@return string?
local function introduction(compacted)
  local lines = { compacted.summary }
  for i, said in ipairs(compacted.said or NONE) do
    if i == 1 then
      lines[#lines + 1] =
        "What the user wrote then was answered, so do not do it again. Lasting wishes hold unless changed later:"
    end
    lines[#lines + 1] = ("- turn %d: %s"):format(said[1], said[2])
  end
  local written = lines[1]
    and ("<earlier>\nNotes on the earlier part of this conversation.\n%s\n</earlier>"):format(
      labels.defuse(table.concat(lines, "\n"))
    )
  for _, note in ipairs(compacted.notes or NONE) do
    if not note.system then written = join(written, note.text) end
  end
  return written
end

---@param stored hippo.StoredTurn
---@param note hippo.Note
---@return integer index of the message that carries it
local function carrier(stored, note)
  local at, messages = note.at or 0, stored.messages
  while messages[at + 1] and messages[at + 1].role ~= "assistant" do
    at = at + 1
  end
  return at
end

---The fields in which what is sent of a message differs from what is stored; `false` removes one.
---@param stored hippo.StoredTurn
---@param index integer
---@param number integer a result's number in its turn
---@param head hippo.Head
---@param compacted hippo.Compacted
---@return table?
local function changes_of(stored, index, number, head, compacted)
  local message = stored.messages[index]
  if message.native then
    -- A provider signs thinking together with the prompt, the tools and all earlier messages. So it is sent back only
    -- while none of those has changed.
    local has_slid = head.window and stored.ended and stored.ended.ended ~= "waiting"
    local is_valid = message.native.head == head.key and stored.id > (compacted.plain or -1) and not has_slid
    return not is_valid and { native = false } or nil
  elseif message.role == "tool" and (#message.text > SHORT_BYTES or message.media) then
    if reaches(compacted.cleared, stored.id, index) then
      return { text = REMOVED:format(#message.text, stored.id, number), media = false }
    end
    local limit = reaches(compacted.cut, stored.id, index) and compacted.cut[3] or head.result_tokens
    if #message.text > limit * tokens.BYTES then return { text = M.shorten(message.text, limit * tokens.BYTES) } end
  end
end

---@param changes table
---@param message hippo.Message
---@param note hippo.Note
---@param head hippo.Head
local function attach(changes, message, note, head)
  if message.role == "tool" or note.after then
    changes.notes = join(changes.notes, note.text)
  else
    changes.context = join(changes.context or message.context, note.text)
  end
  for _, name in ipairs(note.tools or NONE) do
    changes.tools = changes.tools or head.by_name[name] and {}
    if head.by_name[name] then table.insert(changes.tools, head.by_name[name]) end
  end
end

---@param message hippo.Message
---@param changes table
---@param previous hippo.Message? the copy that was made for the last round
---@return hippo.Message
local function copy_with(message, changes, previous)
  for field, value in pairs(message) do
    if changes[field] == nil then changes[field] = value end
  end
  changes.native, changes.media = changes.native or nil, changes.media or nil
  local is_same = previous
    and previous.context == changes.context
    and previous.notes == changes.notes
    and previous.native == changes.native
    and #(previous.tools or NONE) == #(changes.tools or NONE)
  return is_same and previous or changes
end

---@param note hippo.Note
---@return boolean
local function opens_system(note) return note.system == true and note.at == 1 end

---What is sent of one turn.
---@param stored hippo.StoredTurn
---@param head hippo.Head
---@param compacted hippo.Compacted?
---@param is_first boolean it opens the request
---@return hippo.TurnView
function M.of_turn(stored, head, compacted, is_first)
  compacted = compacted or NONE
  local old = stored.view
  local is_alike = old and old.key == head.key and old.compacted == compacted and old.is_first == is_first
  if old and is_alike and not old.is_stale then return old end

  local kept = old and is_alike and old.settled or 0
  local changed, number = {}, old and kept > 0 and old.results or 0
  local settled, results = kept, number
  for index = kept + 1, #stored.messages do
    local role = stored.messages[index].role
    if role == "tool" then number = number + 1 end
    if role == "assistant" then
      settled, results = index, number
    end
    changed[index] = changes_of(stored, index, number, head, compacted)
  end
  for _, note in ipairs(stored.notes or NONE) do
    local index = carrier(stored, note)
    local message = stored.messages[index]
    local is_gone = note.tools and stored.id <= (compacted.plain or -1) or is_first and opens_system(note)
    if index > kept and message and message.role ~= "assistant" and not is_gone then
      changed[index] = changed[index] or {}
      attach(changed[index], message, note, head)
    end
  end
  local opening = is_first and kept == 0 and stored.messages[1] and introduction(compacted)
  if opening then
    changed[1] = changed[1] or {}
    changed[1].context = join(opening, changed[1].context or stored.messages[1].context)
  end

  local copies = old and is_alike and old.copies or {}
  local before, same = old and old.messages or NONE, kept
  local view = {
    messages = table.move(before, 1, kept, 1, {}),
    tokens = 0,
    settled = settled,
    results = results,
    key = head.key,
    compacted = compacted,
    is_first = is_first,
    copies = copies,
  }
  for index = kept + 1, #stored.messages do
    local message = stored.messages[index]
    copies[message] = changed[index] and copy_with(message, changed[index], copies[message])
    view.messages[index] = copies[message] or message
    if view.messages[index] == before[index] then same = same + 1 end
  end
  local has_only_grown = old and same == #before
  view.tokens = old and has_only_grown and old.tokens or 0
  for index = has_only_grown and same + 1 or 1, #view.messages do
    view.tokens = view.tokens + tokens.message(view.messages[index])
  end
  stored.view = view
  return view
end

---@param conversation hippo.Conversation
---@param head hippo.Head
---@return hippo.Message[] messages a new list
---@return integer tokens
function M.messages(conversation, head)
  local all, total = {}, 0
  for i, stored in ipairs(conversation.turns) do
    local view = M.of_turn(stored, head, conversation.compacted, i == 1)
    table.move(view.messages, 1, #view.messages, #all + 1, all)
    total = total + view.tokens
  end
  return all, total
end

---The system prompt with the notes that join it.
---@param conversation hippo.Conversation
---@param system string
---@return string
function M.system(conversation, system)
  local added, first = nil, conversation.turns[1]
  for _, note in ipairs((conversation.compacted or NONE).notes or NONE) do
    if note.system then added = join(added, note.text) end
  end
  for _, note in ipairs(first and first.notes or NONE) do
    if opens_system(note) then added = join(added, note.text) end
  end
  return added and (system ~= "" and system .. "\n" or "") .. added .. "\n" or system
end

return M
