---The journal's part of an erasure: one conversation at a time, so that other users' writes go between.
local conversations = require("hippodb_agent.agent.turn.conversation")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local judge = require("hippodb_agent.agent.erasure.judge")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---How far the clocks of two workers may differ.
local CLOCK_MARGIN_S = 60

---@param name? string of a user or a conversation
---@return boolean is_ours it holds the library's own records
local function is_reserved(name) return name ~= nil and name:byte() == 1 end

---@param erasure hippo.Erasure
---@return hippo.ListedConversation[]
local function conversations_of(erasure)
  local listed = assert(erasure.runtime.journal:list(erasure.user, { hidden = true, everyone = erasure.everyone }))
  local since = (erasure.since or 0) - CLOCK_MARGIN_S
  return tables.only(listed, function(each) return not is_reserved(each.user) and each.updated >= since end)
end

---@param erasure hippo.Erasure
---@param place hippo.ListedConversation
---@param verdict hippo.Verdict
local function note(erasure, place, verdict)
  erasure.touched[place.conversation] = true
  for _, turn in ipairs(verdict.gone) do
    if turn.origin and not erasure.conversation and not erasure.rewind then
      erasure:add({ origins = { turn.origin } })
    end
  end
  for _, origin in ipairs(verdict.echoes) do
    erasure.echoes[origin] = true
  end
end

---The slot "requests", with the id of a turn that a crash left open; nil if there is no such turn. An id is normally
---noted when its turn ends, and without it a repeat would run the erased turn again.
---@param loaded hippo.LoadedConversation
---@return string? body the slot "requests" with that id; nil if there is none
local function with_open_request(loaded)
  local last = loaded.entries[#loaded.entries]
  for at = #loaded.entries, 1, -1 do
    local entry = loaded.entries[at].turn == last.turn and json.decode(loaded.entries[at].body)
    if not entry or entry.ended then return nil end
    if entry.options and entry.options.request_id then
      local known = json.decode(loaded.slots.requests or "[]")
      table.insert(known, { crypto.fingerprint(entry.options.request_id), last.turn })
      return json.encode(known)
    end
  end
end

---Gives the write that an erasure needs in one conversation, if any.
---@param erasure hippo.Erasure
---@param place hippo.ListedConversation
---@param loaded hippo.LoadedConversation
---@param pace function
---@return hippo.JournalBatch? batch, table<string, integer>? counts
local function edit_of(erasure, place, loaded, pace)
  local options, is_own = { pace = pace, asker = erasure.asker }, place.user == erasure.user
  local is_deleted = is_own and place.conversation == erasure.conversation
  if is_own and erasure.all or is_deleted and place.last_turn <= erasure.through then
    erasure.touched[place.conversation] = true
    local counts, seen = { conversations = place.title and 1 or 0, turns = 0 }, { [0] = true }
    for _, entry in ipairs(loaded.entries) do
      if not seen[entry.turn] then
        seen[entry.turn], counts.turns = true, counts.turns + 1
        pace()
      end
    end
    -- The slots that keep old requests from running again, and that get a guest's conversation swept away.
    local kept = {}
    for name, body in pairs(loaded.slots) do
      kept[name] = (name:find("^requests") or name:find("^timer:guest:")) and body or nil
    end
    return loaded.revision > 0 and { clear = true, slots = kept } or nil, counts
  elseif is_deleted then -- it has been used again since an erasure that is only now being finished
    options.after, options.through = -1, erasure.through
  elseif is_own and erasure.rewind and place.conversation == erasure.rewind.conversation then
    options.after, options.through, options.keeps_effects = erasure.rewind.turn, erasure.through, true
  end
  local verdict = judge.run(erasure, loaded, options)
  if not verdict.is_changed then return nil end
  note(erasure, place, verdict)
  local rows, ids = judge.rows_of(verdict.turns, pace, true)
  return { drop = ids, entries = rows, slots = verdict.slots }, { turns = #verdict.gone, parts = verdict.parts }
end

---@param erasure hippo.Erasure
---@param place hippo.ListedConversation
---@param batch hippo.JournalBatch
---@param revision integer
---@return any done, hippo.Error? err
local function write(erasure, place, batch, revision)
  local journal = erasure.runtime.journal
  for turn in pairs(fence.running(erasure.runtime)) do
    local is_there = turn.user == place.user and turn.conversation_id == place.conversation
    if is_there and turn ~= erasure.turn then turn:fence() end
  end
  conversations.forget(erasure.runtime, place.user, place.conversation)
  if erasure.all and place.user == erasure.user then return journal:remove(place.user, place.conversation) end
  return journal:append(place.user, place.conversation, revision, batch)
end

---@param erasure hippo.Erasure
---@param place hippo.ListedConversation
---@param pace function
---@param writes boolean
---@return table<string, integer>? counts nil if nothing of it goes
local function sweep_one(erasure, place, pace, writes)
  local loaded = assert(erasure.runtime.journal:load(place.user, place.conversation, -1))
  local batch, counts = edit_of(erasure, place, loaded, pace)
  if batch and writes then
    batch.slots.requests = with_open_request(loaded) or batch.slots.requests
    assert(write(erasure, place, batch, loaded.revision))
  end
  return counts
end

---Goes through the conversations that the erasure may reach. A second pass skips those that were found clean, unless
---they or the erasure's links have changed since. Raises.
---@param erasure hippo.Erasure
---@param writes boolean false only to count, and to learn which turns go
---@param skipped? string a conversation of the user's to leave for later
---@return table<string, integer> counts
function M.run(erasure, writes, skipped)
  local total, pace = { turns = 0, parts = 0, conversations = 0 }, slices.pacer()
  for _, place in ipairs(conversations_of(erasure)) do
    local key = (place.user or "") .. "\0" .. place.conversation
    local state = ("%d %.6f"):format(erasure.links, place.updated)
    if erasure.clean[key] ~= state and not (place.user == erasure.user and place.conversation == skipped) then
      -- A writer that is not fenced, such as another user's turn, can come between a read and its edit.
      local counts = errors.past_conflicts(sweep_one, erasure, place, pace, writes)
      erasure.clean[key] = (writes or not counts) and state or nil
      for kind, count in pairs(counts or {}) do
        total[kind] = total[kind] + count
      end
    end
    pace()
  end
  return total
end

return M
