---The requests that take things away: "erase", "delete", "rewind", and "fork", which leaves them out of a copy.
local Erasure = require("hippodb_agent.agent.erasure")
local Turn = require("hippodb_agent.agent.turn")
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local judge = require("hippodb_agent.agent.erasure.judge")
local slices = require("hippodb_agent.lib.slices")
local slots = require("hippodb_agent.agent.slots")
local tables = require("hippodb_agent.lib.tables")
local time_of = require("hippodb_agent.agent.turn.origins").time_of

local M = {}

local MIN_OPENING_BYTES, MAX_OPENING_BYTES = 12, 200

local ERASE_FIELDS = {
  user = "string?",
  all = "boolean?",
  concept = "string?",
  label = "string?",
  attribute = "string?",
  value = "string?",
  text = "string?",
  id = "string?",
  shared = "boolean?",
  preview = "boolean?",
}

---@param args table
---@return table? subject nil for all
local function subject_of(args)
  local label, named, is_blank = args.concept or args.label, args.all and 1 or 0, false
  for _, name in ipairs({ "concept", "label", "text", "id" }) do
    named, is_blank = named + (args[name] and 1 or 0), is_blank or not (args[name] or "x"):find("%S")
  end
  if named ~= 1 or is_blank or not label and (args.attribute or args.value) then
    errors.raise(
      "invalid",
      "erase: give one of concept (with attribute and value to narrow it), text, id and all = true"
    )
  elseif args.all and args.shared then
    errors.raise("invalid", "erase: the shared fabric holds the agent's rules; name a concept or a text in it")
  end
  return not args.all
      and { label = label, attribute = args.attribute, value = args.value, text = args.text, id = args.id }
    or nil
end

---Whether a text is too particular to come up by chance. The memory store draws the same line.
---@param text string
---@return boolean
function M.is_distinct(text) return #text >= (text:find("[%d@]") and 6 or 16) end

---@param runtime hippo.Runtime
---@param args table as for the request "erase"
---@return hippo.Erasure
function M.erasure_of(runtime, args)
  Turn.check_args("erase", args, ERASE_FIELDS)
  local subject = subject_of(args)
  local erasure = Erasure.new(runtime, { user = args.user, all = args.all, subject = subject, shared = args.shared })
  erasure.everyone = args.shared
  if args.text then
    erasure:add({
      phrases = { { text = args.text, given = true, distinct = M.is_distinct(args.text) } },
    })
  elseif subject then
    erasure.missing = errors.new("invalid", "erase: with MEMORY off, give the text to erase, or all = true")
  end
  return erasure
end

---@param runtime hippo.Runtime
---@param args table
---@return table?, hippo.Error?
function M.erase(runtime, args) return Erasure.run(M.erasure_of(runtime, args), args.preview) end

---Takes a place in the conversation's queue. Raises.
---@param runtime hippo.Runtime
---@param args table
---@param request hippo.Request
---@return hippo.Turn
local function enter(runtime, args, request)
  local turn = Turn.new(runtime, request, "call", args)
  if not turn:enter() then errors.raise("cancelled", "the request was cancelled") end
  local last = turn.conversation.last_id
  if args.turn and (args.turn < 0 or args.turn > last) then
    errors.raise("not_found", "the conversation has no turn %d; its last is %d", args.turn, last)
  end
  fence.leave(turn) -- this turn has read nothing, so an erasure need not end it
  return turn
end

---@param turn hippo.Turn
---@return hippo.LoadedConversation
local function load_all(turn) return assert(turn.runtime.journal:load(turn.user, turn.conversation_id, -1)) end

---A fork has turns in common with its source, and what they wrote to memory stays while either has them.
---@param turn hippo.Turn
---@return table<string, true> origins those in the user's other conversations that are forks or have been forked
local function origins_elsewhere(turn)
  local journal, origins, pace = turn.runtime.journal, {}, slices.pacer()
  for _, place in ipairs(assert(journal:list(turn.user))) do
    local is_other = place.conversation ~= turn.conversation_id
    if is_other and assert(journal:load(turn.user, place.conversation, 0)).slots.forked then
      for _, stored in ipairs(judge.turns_of(assert(journal:load(turn.user, place.conversation, -1)), pace)) do
        origins[stored.origin or ""] = true
      end
    end
  end
  return origins
end

---A phrase made of the start of a turn's message. A turn from format 1 has no origin, so the copies of it that other
---conversations were shown can be found only by its words.
---@param stored hippo.JudgedTurn
---@return hippo.Phrase?
local function opening_of(stored)
  local message = tables.only(stored.entries, function(entry) return entry.role == "user" end)[1]
  local text = message and message.text or ""
  text = #text > MAX_OPENING_BYTES and text:sub(1, MAX_OPENING_BYTES):match("^(.*)%s") or text
  return #text >= MIN_OPENING_BYTES and { text = text, shown_only = true } or nil
end

---Makes the erasure of the turns after `last`. `turn` must hold the conversation's place in the queue.
---@param turn hippo.Turn
---@param loaded hippo.LoadedConversation
---@param last integer
---@return hippo.Erasure erasure, integer unlinked how many of them 0.1.0 stored, which have no origin
local function erasure_after(turn, loaded, last)
  local erasure =
    Erasure.new(turn.runtime, { user = turn.user, through = loaded.last_turn, kept_origins = json.array() })
  local shared, unlinked = loaded.slots.forked and origins_elsewhere(turn) or {}, 0
  local pace = slices.pacer()
  for _, stored in ipairs(judge.turns_of(loaded, pace)) do
    pace()
    if stored.id > last and stored.id > 0 and stored.origin ~= "rewound" then
      local began, is_old = time_of(stored.origin), not stored.origin and not stored.entries[1].said
      erasure.since, unlinked = math.min(erasure.since or began, began), unlinked + (is_old and 1 or 0)
      if stored.origin and shared[stored.origin] then
        table.insert(erasure.kept_origins, stored.origin)
      else
        erasure:add({ origins = { stored.origin }, phrases = { not stored.origin and opening_of(stored) or nil } })
      end
    end
  end
  erasure.turn = turn
  return erasure, unlinked
end

---Keeps a conversation up to and including the turn `last`. The caller holds its place in the queue.
---@param turn hippo.Turn
---@param last integer
---@param preview? boolean
---@return table?, hippo.Error?
function M.rewind_for(turn, last, preview)
  local erasure, unlinked = erasure_after(turn, load_all(turn), last)
  if not erasure.since then return { erased = { turns = 0 }, preview = preview or nil } end
  erasure.rewind, erasure.takes_back = { conversation = turn.conversation_id, turn = last, unlinked = unlinked }, true
  return Erasure.run(erasure, preview)
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, turn: integer, last_turn: integer?, preview: boolean? }
---@param request hippo.Request
---@return table?, hippo.Error?
function M.rewind(runtime, args, request)
  Turn.check_args(
    "rewind",
    args,
    { user = "string?", conversation = "string?", turn = "integer", last_turn = "integer?", preview = "boolean?" }
  )
  local turn = enter(runtime, args, request)
  local latest = turn.conversation.turns[#turn.conversation.turns]
  if latest and latest.id > (args.last_turn or latest.id) then
    errors.raise("conflict", "the conversation has gone on to turn %d, so nothing was taken back", latest.id)
  end
  return M.rewind_for(turn, args.turn, args.preview)
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, preview: boolean? }
---@param request hippo.Request
---@return table?, hippo.Error?
function M.delete(runtime, args, request)
  Turn.check_args("delete", args, { user = "string?", conversation = "string?", preview = "boolean?" })
  local turn = enter(runtime, args, request)
  local erasure = erasure_after(turn, load_all(turn), -1)
  erasure.conversation = turn.conversation_id
  for _, place in ipairs(assert(runtime.journal:list(args.user, { hidden = true }))) do
    -- Memory may hold exchanges from before a reset, which are older than any of its turns.
    if place.conversation == turn.conversation_id then
      erasure.since = math.min(erasure.since or math.huge, place.created)
    end
  end
  return Erasure.run(erasure, args.preview)
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, turn: integer?, to: string }
---@param request hippo.Request
---@return { conversation: string, turn: integer }?, hippo.Error?
function M.fork(runtime, args, request)
  Turn.check_args("fork", args, { user = "string?", conversation = "string?", turn = "integer?", to = "string" })
  Turn.check_args("fork: to", { conversation = args.to }, { conversation = "string" })
  local journal, turn = runtime.journal, enter(runtime, args, request)
  local loaded = load_all(turn)
  if not loaded.entries[1] then errors.raise("not_found", "there is no conversation %q", turn.conversation_id) end
  local last, pace = args.turn or loaded.last_turn, slices.pacer()
  local verdict = judge.run(Erasure.new(runtime, {}), loaded, { pace = pace, after = last })
  local copy =
    { entries = judge.rows_of(verdict.turns, pace), slots = {}, last_turn = last, fence = loaded.fence, sync = true }
  for name, body in pairs(tables.with(loaded.slots, verdict.slots)) do
    copy.slots[name] = slots.kind_of(runtime, name).forks ~= false and body or nil
  end
  copy.slots.forked = "true"
  local target = assert(journal:load(args.user, args.to, 1))
  if target.last_turn > 0 or target.entries[1] then
    errors.raise("conflict", "the conversation %q has been used already", args.to)
  end
  if not loaded.slots.forked then
    assert(journal:append(args.user, turn.conversation_id, loaded.revision, { slots = { forked = "true" } }))
  end
  assert(journal:append(args.user, args.to, target.revision, copy))
  return { conversation = args.to, turn = last }
end

return M
