---The request "trace": what each round of a turn was sent, and what came back. No request is stored. The journal's
---entries are replayed through the code that built it, so a trace is masked as they are, and loses what is erased.
local Turn = require("hippodb_agent.agent.turn")
local context = require("hippodb_agent.agent.context")
local conversations = require("hippodb_agent.agent.turn.conversation")
local errors = require("hippodb_agent.lib.errors")
local heads = require("hippodb_agent.agent.context.head")
local json = require("hippodb_agent.core.json")
local prompt = require("hippodb_agent.agent.context.prompt")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")
local view = require("hippodb_agent.agent.context.view")

local M = {}

local MAX_TRIES = 50
local PICTURE_DEPTH = 7 -- as in rounds[1].request.messages[1].images[1].data
local ORDER = { "round", "turn_id", "at", "model", "ms", "retries", "usage", "cost", "masks", "tools", "added" }

---@class hippo.TracedRound
---@field round integer
---@field turn_id integer
---@field request any the body as it was sent; null if it cannot be built again, and then `missing` says why
---@field reply any `text`, `thinking`, `finish`, and `calls` with their results; null if the round failed or still runs
---@field missing? string
---@field at? string
---@field model? string
---@field ms? integer
---@field retries? integer
---@field usage? hippo.Usage
---@field cost? number
---@field error? string a code
---@field masks? table<string, integer> what was masked since the round before, by kind
---@field system? string the system prompt, in a turn's first round
---@field tools? string[] the tool list, and then the tools that messages have added
---@field message? string the user's, if this round was the first to send it
---@field added? string the recall and notes that came with this round's new messages
---@field compacted? boolean the history was compacted just before it

---@param runtime hippo.Runtime
---@param ask hippo.Ask
---@param round hippo.RoundRecord
---@return any request, string? missing
local function render(runtime, ask, round)
  local had_provider = (round.model or "/"):find("/") -- a scripted model has none, and so no body
  if not (runtime.model.render and had_provider) then
    local tools = tables.map(ask.tools, function(tool) return tool.name end)
    return { system = ask.system, tools = tools, messages = json.array(ask.messages) }
  end
  local body, err = runtime.model.render(ask, round.stream == true)
  return body and json.raw(body) or json.null, err and err.message
end

---Adds what the round was sent.
---@param traced hippo.TracedRound
---@param turn hippo.Turn with the conversation as it stood before the round's reply
---@param round hippo.RoundRecord
local function rebuild(traced, turn, round)
  local conversation, loaded = turn.conversation, turn:state(M)
  local key = round.head .. table.concat(round.tools or {}, " ")
  loaded[key] = loaded[key] or heads.load(turn.runtime.journal, round.head, round.tools)
  local head = loaded[key]
  if not head then
    traced.missing = "the prompt and tools that the agent had then are no longer stored"
    return
  end
  conversation:keep(head.window and head.window + 1)
  ---@type hippo.Ask
  local ask = {
    system = view.system(conversation, prompt.stored(conversation, head.system) or head.system),
    tools = head.tools,
    deferred = head.deferred,
    messages = view.messages(conversation, head),
    model = round.model,
    output = (conversation.turns[#conversation.turns].options or {}).output,
    reasoning_effort = round.effort,
    max_tokens = round.max_tokens,
    cache_key = context.cache_key(turn),
  }
  traced.request, traced.missing = render(turn.runtime, ask, round)
  local tools, added = tables.with(head.tools), {}
  for _, message in ipairs(ask.messages) do
    table.move(message.tools or {}, 1, #(message.tools or {}), #tools + 1, tools)
    added = message.role ~= "assistant" and added or {}
    added[#added + 1] = message.context
    added[#added + 1] = message.notes
    added[#added + 1] = message.correction and message.text or nil
    traced.message = message.role == "user" and not message.correction and message.text or nil
  end
  traced.tools = tables.map(tools, function(tool) return tool.name end)
  traced.system = traced.round == 1 and ask.system ~= "" and ask.system or nil
  traced.added = added[1] and table.concat(added, "\n\n")
end

---@param message hippo.Message
---@param finish string?
---@return table
local function reply_of(message, finish)
  local reply = { text = message.text, finish = finish }
  for _, part in ipairs(message.native and message.native.parts or {}) do
    if part.kind == "thinking" then reply.thinking = (reply.thinking or "") .. part.text end
  end
  reply.calls = tables.map(
    message.calls,
    function(call) return { id = call.id, name = call.name, args = json.raw(call.arguments) } end
  )
  return reply
end

---@param turn hippo.Turn
---@param rounds hippo.TracedRound[]
---@param entry table a reply, or the record of a round without one
---@return hippo.TracedRound
local function trace_round(turn, rounds, entry)
  local round = entry.trace or {}
  local traced = { round = #rounds + 1, turn_id = turn.id, request = json.null, reply = json.null }
  for _, field in ipairs({ "model", "ms", "retries", "usage", "cost", "masks", "error" }) do
    traced[field] = round[field]
  end
  if entry.role then traced.reply = reply_of(entry, round.finish) end
  if round.head then
    traced.at = time.format(round.at)
    rebuild(traced, turn, round)
  else
    traced.missing = "this turn was stored before requests could be traced"
  end
  return traced
end

---@param turn hippo.Turn
---@param entries hippo.JournalEntry[]
---@return hippo.TracedRound[]
local function replay(turn, entries)
  local conversation, rounds, is_compacted = turn.conversation, json.array(), nil
  local pace = slices.pacer()
  for _, stored in ipairs(entries) do
    if stored.turn > turn.id then break end
    local entry, is_wanted = assert(slices.decode(stored.body)), stored.turn == turn.id
    local is_round = entry.role == "assistant" and not entry.cut_short or entry.trace and entry.trace.head
    if is_wanted and is_round then
      conversation:adopt_old_summary()
      local traced = trace_round(turn, rounds, entry)
      rounds[#rounds + 1], traced.compacted, is_compacted = json.order(traced, ORDER), is_compacted, nil
    elseif is_wanted and entry.role == "tool" then
      for _, call in ipairs(rounds[1] and rounds[#rounds].reply.calls or {}) do
        if call.id == entry.id then
          call.result, call.is_error, call.ms = entry.text, entry.is_error, entry.trace and entry.trace.ms
        end
      end
    elseif entry.compacted or is_round then
      is_compacted = entry.compacted and true
    end
    conversation:fold(stored.turn, entry, 0)
    pace()
  end
  return rounds
end

---The journal's entries, then those of a turn that runs in this process and are not yet saved.
---@param turn hippo.Turn
---@param count integer of the latest turns
---@return hippo.JournalEntry[] entries, table<string, string> slots
local function read(turn, count)
  local runtime = turn.runtime
  local found
  for _ = 1, MAX_TRIES do
    found = assert(runtime.journal:load(turn.user, turn.conversation_id, count))
    local held = conversations.cached(runtime, turn.user, turn.conversation_id)
    if not held or held:add_unsaved(found) then break end
    task.sleep(1) -- a write is under way
  end
  local entries, failed = assert(found.entries), found.slots.failed_turn and json.decode(found.slots.failed_turn)
  local is_latest = failed and not (entries[1] and entries[#entries].turn >= failed.id)
  for _, body in ipairs(is_latest and failed.bodies or {}) do
    entries[#entries + 1] = { turn = failed.id, body = body }
  end
  return entries, found.slots
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, turn: integer? }
---@param request hippo.Request
---@return table? rounds a list of hippo.TracedRound, as raw JSON
---@return hippo.Error? err
function M.trace(runtime, args, request)
  Turn.check_args("trace", args, { user = "string?", conversation = "string?", turn = "integer?" })
  local turn = Turn.new(runtime, request, "call", args)
  local latest = read(turn, 1)
  local last_id = latest[1] and latest[#latest].turn
  if not last_id then
    return nil, errors.new("not_found", ("the conversation %q has no turns"):format(turn.conversation_id))
  end
  turn.id = args.turn or last_id
  local entries, slots = read(turn, math.max(last_id - math.max(turn.id, 0), 0) + conversations.MOST_READ)
  turn.conversation = conversations.new(turn.user, turn.conversation_id, nil, slots)
  local rounds = replay(turn, entries)
  if turn.conversation.last_id == turn.id then return json.raw(slices.encode_deep(rounds, PICTURE_DEPTH)) end
  return nil, errors.new("not_found", ("the conversation has no turn %d; its last is %d"):format(turn.id, last_id))
end

return M
