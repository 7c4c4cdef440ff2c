---Builds each request of a turn from its conversation, to which things are only ever appended. So a request begins with
---the one before it, and the provider's cache serves all but its end. See docs/context.md.
local heads = require("hippodb_agent.agent.context.head")
local prompt = require("hippodb_agent.agent.context.prompt")
local time = require("hippodb_agent.core.time")
local view = require("hippodb_agent.agent.context.view")

local M = {}

---Without HISTORY_MAX_TOKENS, history is compacted between turns at ROUTINE_TOKENS, and within a turn at MAX_TOKENS.
local ROUTINE_TOKENS, MAX_TOKENS = 20000, 100000
---Beyond these, old turns are summarised however few tokens they take, so that opening a conversation stays quick.
local MAX_TURNS, MAX_STORED_BYTES = 400, 16 << 20
local NONE = {}

---What the journal keeps of a round beside its reply: all that its request depended on, and how it went.
---@class hippo.RoundRecord
---@field head string the id
---@field tools? string[] the head's `names`
---@field at number when it began
---@field model? string
---@field effort? string
---@field max_tokens? integer
---@field stream? boolean
---@field masks? table<string, integer>
---@field ms? integer
---@field retries? integer
---@field finish? string
---@field usage? hippo.Usage
---@field cost? number
---@field error? string the code

---@class hippo.ContextState
---@field pending? hippo.Note[] not yet recorded
---@field offered? hippo.Tool[] all that this turn has asked to offer
---@field round? hippo.RoundRecord the one that is on its way
---@field started_ms? number
---@field masks? table<string, integer> how many values of each kind were masked since the last round
---@field built? hippo.Head that of the ask as it was last built
---@field tokens? integer of its messages
---@field head? hippo.Head
---@field basis? [hippo.Tool[], hippo.Compacted?, integer] what `head` was made from

---Calls `visit` with each note of the request, the latest first, until it gives something.
---@generic T
---@param turn hippo.Turn
---@param visit fun(note: hippo.Note, turn_id: integer): T?
---@return T?
local function search_notes(turn, visit)
  local conversation = turn.conversation
  local turns, compacted = conversation.turns, conversation.compacted or NONE
  for i = #turns + 1, 0, -1 do
    local stored = turns[i] or NONE
    local notes = i > #turns and turn:state(M).pending or i == 0 and compacted.notes or stored.notes or NONE
    for j = #notes, 1, -1 do
      local found = visit(notes[j], stored.id or turn.id)
      if found then return found end
    end
  end
end

---@param turn hippo.Turn
---@param key string
---@return string? text of the latest note under `key`
function M.noted(turn, key)
  return search_notes(turn, function(note) return note.key == key and note.text or nil end)
end

---@param turn hippo.Turn
---@param note hippo.Note
function M.note(turn, note)
  if note.key and M.noted(turn, note.key) == note.text then return end
  local state = turn:state(M)
  state.pending = state.pending or {}
  table.insert(state.pending, note)
end

---The tools whose definitions the request holds, in its list or in a note.
---@param turn hippo.Turn
---@return table<string, true> names
function M.defined(turn)
  local names, plain = {}, (turn.conversation.compacted or NONE).plain or -1
  for _, tool in ipairs(turn.tools) do
    names[tool.name] = true
  end
  search_notes(turn, function(note, turn_id)
    for _, name in ipairs(turn_id > plain and note.tools or NONE) do
      names[name] = true
    end
  end)
  return names
end

---@param turn hippo.Turn
---@param tools hippo.Tool[]
---@return string[] names of those that the request did not hold
function M.offer(turn, tools)
  local state, defined, names = turn:state(M), M.defined(turn), {}
  local is_listing = turn.relists_tools or not turn.settings.enable_tool_discovery
  state.offered = table.move(tools, 1, #tools, #(state.offered or NONE) + 1, state.offered or {})
  for _, tool in ipairs(tools) do
    if not defined[tool.name] and turn:in_scope(tool) then
      names[#names + 1], defined[tool.name] = tool.name, true
      if is_listing then
        turn.tools = table.move(turn.tools, 1, #turn.tools, 1, {})
        turn.tools[#turn.tools + 1] = tool
      end
    end
  end
  if names[1] and not is_listing then M.note(turn, { tools = names }) end
  return names
end

---Records the pending notes. Do not call it while a request is in flight: the notes would attach to a message that was
---already sent, and the next request would no longer extend that one.
---@param turn hippo.Turn
function M.flush(turn)
  local state = turn:state(M)
  for _, note in ipairs(state.pending or NONE) do
    turn.conversation:record(turn.id, { note = note })
  end
  state.pending = nil
end

---@param turn hippo.Turn
---@return hippo.Head
function M.head(turn)
  local state, compacted, version = turn:state(M), turn.conversation.compacted, turn.runtime.catalogue.version
  local basis = state.basis or NONE
  if basis[1] ~= turn.tools or basis[2] ~= compacted or basis[3] ~= version then
    state.head, state.basis = heads.of(turn, prompt.fixed(turn)), { turn.tools, compacted, version }
  end
  return state.head
end

---The same for all of a conversation's requests. It does not name the user.
---@param turn hippo.Turn
---@return string
function M.cache_key(turn) return (turn:tag():match("^%x+")) end

---Brings the prompt, tools and messages of an ask up to date.
---@param turn hippo.Turn
---@param ask hippo.Ask
---@return integer tokens of the messages
function M.build(turn, ask)
  M.flush(turn)
  local head = M.head(turn)
  local messages, total = view.messages(turn.conversation, head)
  ask.system, ask.tools, ask.deferred = view.system(turn.conversation, turn.system or ""), head.tools, head.deferred
  ask.messages, turn:state(M).built, turn:state(M).tokens = messages, head, total
  return total
end

---Builds the ask again if a note or a tool has been added since.
---@param turn hippo.Turn
---@param ask hippo.Ask
---@return integer tokens of the messages
local function refresh(turn, ask)
  local state = turn:state(M)
  return (state.pending or M.head(turn) ~= state.built) and M.build(turn, ask) or state.tokens
end

---@param turn hippo.Turn
---@param plan hippo.CompactionPlan?
local function compact(turn, plan)
  if not plan then return end
  require("hippodb_agent.agent.context.compaction").apply(turn, plan)
  local state = turn:state(M)
  local offered = state.offered
  state.offered = nil
  if offered then M.offer(turn, offered) end
  turn.runtime:run("compacted", turn)
end

---Before a turn's first request is prepared: compacts the earlier turns if they have grown past their bound.
---@param turn hippo.Turn
function M.make_room(turn)
  local conversation, settings = turn.conversation, turn.settings
  local turns, total, bytes = conversation.turns, 0, 0
  if settings.history_window then return conversation:keep(settings.history_window) end
  if not turns[1] then return end
  local head = M.head(turn)
  for i, stored in ipairs(turns) do
    total, bytes = total + view.of_turn(stored, head, conversation.compacted, i == 1).tokens, bytes + stored.bytes
  end
  local bound, is_long = settings.history_max_tokens, #turns >= MAX_TURNS or bytes > MAX_STORED_BYTES
  if is_long or not bound and total > ROUTINE_TOKENS then
    local compaction = require("hippodb_agent.agent.context.compaction")
    compact(turn, compaction.routine(conversation, head, bound or ROUTINE_TOKENS, is_long))
  end
end

---Builds an ask whose messages take at most `room` tokens, and no more than HISTORY_MAX_TOKENS. It may wait for a
---summary.
---@param turn hippo.Turn
---@param ask hippo.Ask
---@param room integer
---@return integer tokens of the messages
function M.fit(turn, ask, room)
  local total, budget = refresh(turn, ask), math.min(room, turn.settings.history_max_tokens or MAX_TOKENS)
  if total <= budget then return total end
  compact(turn, require("hippodb_agent.agent.context.compaction").forced(turn.conversation, M.head(turn), budget))
  return M.build(turn, ask)
end

---Takes in what `before_round` has added, and begins the round's record.
---@param turn hippo.Turn
---@param ask hippo.Ask
function M.send(turn, ask)
  refresh(turn, ask)
  local state, head = turn:state(M), M.head(turn)
  state.started_ms = time.monotonic_ms()
  state.round = {
    head = head.id,
    tools = head.names,
    at = math.floor(time.now()),
    model = ask.model,
    effort = ask.reasoning_effort,
    max_tokens = ask.max_tokens,
    stream = turn.settings.enable_streaming,
    masks = state.masks,
  }
  state.masks, turn.conversation.round = nil, state.round
end

---@param turn hippo.Turn
---@param ask hippo.Ask
---@param reply hippo.Reply?
function M.answered(turn, ask, reply)
  local state = turn:state(M)
  local round = state.round
  round.ms, round.retries = math.floor(time.monotonic_ms() - state.started_ms), ask.retries
  if not reply then return end
  round.model, round.finish, round.usage, round.cost = reply.model, reply.finish, reply.usage, reply.cost
  if reply.native then reply.native.head = state.head.key end
end

---Records a round's reply, with the round's trace. For a round that failed, pass an empty entry.
---@param turn hippo.Turn
---@param entry table
function M.record_round(turn, entry)
  local state = turn:state(M)
  if not state.round then return end
  if not entry.role then state.round.error = turn.error and turn.error.code or turn.status end
  entry.trace, state.round, turn.conversation.round = state.round, nil, nil
  turn.conversation:record(turn.id, entry)
end

---@param turn hippo.Turn
---@param event hippo.Event
local function count_masks(turn, event)
  if event.type ~= "masked" then return end
  local state = turn:state(M)
  state.masks = state.masks or {}
  for kind, count in pairs(event.counts) do
    state.masks[kind] = (state.masks[kind] or 0) + count
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:on("event", count_masks)
  runtime:step("gate", function(call, turn)
    local done = turn.conversation and (turn.conversation.compacted or NONE).done
    if done then require("hippodb_agent.agent.context.repeated").refuse(call, done) end
  end)
  runtime:add_tool({
    name = "read_earlier",
    description = "Read an earlier turn of this conversation again, or one of its results that was removed.",
    parameters = {
      type = "object",
      required = { "turn" },
      properties = {
        turn = { type = "integer", minimum = 0 },
        result = { type = "integer", minimum = 1 },
        offset = { type = "integer", minimum = 0 },
      },
    },
    effect = "read",
    builtin = true,
    hidden = true,
    traits = { sees_masked = true, reads_history = true },
    run = function(args, _, call) return require("hippodb_agent.agent.context.earlier").read(call.turn, args) end,
  })
end

return M
