---The requests that show the journal to a person: "turns", with what each step did and cost, and "users".
local Turn = require("hippodb_agent.agent.turn")
local callers = require("hippodb_agent.agent.callers")
local conversations = require("hippodb_agent.agent.turn.conversation")
local json = require("hippodb_agent.core.json")
local listing = require("hippodb_agent.agent.turn.waiting.listing")
local origins = require("hippodb_agent.agent.turn.origins")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

local DEFAULT_TURNS = 30
local SHOWN_RESULT_BYTES, TITLE_BYTES = 4000, 200

---@class hippo.ShownCall
---@field id string
---@field name string
---@field args? any as the model wrote them
---@field result? string as the model read it; nil until the call has ended
---@field cut? boolean `result` is only the start
---@field state "open"|"done"|"failed"|"unknown"
---@field ms? integer

---@class hippo.ShownStep
---@field role "user"|"assistant"
---@field text string
---@field calls? hippo.ShownCall[]

---@class hippo.ShownTurn
---@field id integer
---@field at? integer when it began, in seconds
---@field status? string nil while it runs, or after a crash
---@field cause? string what began it, if the user did not
---@field steps hippo.ShownStep[] without the notes that are meant for the model
---@field sources? hippo.Source[]
---@field images? integer
---@field request_id? string
---@field error? { code: string, message: string? }
---@field usage? hippo.Usage
---@field cost? number
---@field ms? integer in the model and the tools
---@field retries? integer
---@field masks? table<string, integer>

---Adds what an entry's trace says to the figures of its turn.
---@param shown hippo.ShownTurn
---@param entry table
local function count(shown, entry)
  local trace = entry.trace or {}
  shown.ms, shown.images = (shown.ms or 0) + (trace.ms or 0), shown.images or entry.attached
  shown.retries = trace.retries and (shown.retries or 0) + trace.retries or shown.retries
  shown.error = trace.error and { code = trace.error } or shown.error
  for kind, number in pairs(trace.masks or {}) do
    shown.masks = shown.masks or {}
    shown.masks[kind] = (shown.masks[kind] or 0) + number
  end
  entry.ms = entry.role == "tool" and trace.ms or nil
end

---@param call hippo.ShownCall
---@param result hippo.Message|{ ms: integer? }
local function settle(call, result)
  call.result, call.cut = text.cut(result.text, SHOWN_RESULT_BYTES), #result.text > SHOWN_RESULT_BYTES or nil
  call.state, call.ms = result.outcome or result.is_error and "failed" or "done", result.ms
  -- If the user went on talking while a call waited, its stored result only says so. Show the call as still open.
  if not result.ms and result.text:find('"status":"waiting"', 1, true) then
    call.state, call.result = "open", nil
  end
end

---A turn that was cut short ends with notes to the model, each in brackets on a line of its own.
---@param message hippo.Message
---@return string
local function without_notes(message)
  if message.cut_short then return text.trim((("\n" .. message.text .. "\n"):gsub("\n%b[]%f[\n]", ""))) end
  return (message.text:gsub("^%[%d+ images?, no longer shown%] ", ""))
end

---@param turn hippo.Turn which reveals the text
---@param stored hippo.StoredTurn
---@return hippo.ShownStep[]
local function steps_of(turn, stored)
  local steps, calls = json.array(), {}
  for i, message in ipairs(stored.messages) do
    local is_withheld = message.correction or (stored.messages[i + 1] or {}).correction
    if message.role == "tool" then
      if calls[message.id] then settle(calls[message.id], message) end
    elseif message.origin ~= "rewound" and not is_withheld then
      local step = { role = message.role, text = turn:show(without_notes(message)) }
      step.calls = message.calls
        and tables.map(message.calls, function(call)
          calls[call.id] = { id = call.id, name = call.name, args = json.raw(call.arguments), state = "open" }
          return calls[call.id]
        end)
      steps[#steps + 1] = (step.text ~= "" or step.calls or step.role == "user") and step or nil
    end
  end
  return steps
end

---@param turn hippo.Turn
---@param stored hippo.StoredTurn
---@param shown hippo.ShownTurn has its figures already
local function describe(turn, stored, shown)
  local first, ended = stored.messages[1] or {}, stored.ended or {}
  local began = origins.time_of(first.origin)
  shown.at, shown.cause, shown.steps = began > 0 and began or nil, first.cause, steps_of(turn, stored)
  shown.status, shown.usage, shown.cost = ended.ended, ended.usage, ended.cost
  shown.request_id, shown.error =
    (stored.options or {}).request_id, ended.error or ended.ended == "failed" and shown.error or nil
  if not (first.origin or ended.ended) and stored.id < turn.conversation.last_id then shown.status = "completed" end
  turn.id = stored.id
  turn.texts = tables.map(stored.messages, function(each) return each.role == "assistant" and each.text or nil end)
  local sources = turn.runtime.sources_of and turn.runtime.sources_of(turn)
  shown.sources = sources and sources[1] and sources or nil
end

---What waits or has waited in a conversation, in the order of its calls. One that is over has its `outcome`.
---@param conversation hippo.Conversation
---@param slots table<string, string>
---@return table[]
local function waits_of(conversation, slots)
  local waits = json.array()
  for _, paused in ipairs(waiting.all(conversation)) do
    if not waiting.has_expired(paused) then waiting.add_open(paused, waits) end
  end
  for _, name in ipairs(json.keys(slots)) do
    for _, outcome in ipairs(listing.outcomes_in(name, slots[name])) do
      waits[#waits + 1] = listing.settled(outcome)
    end
  end
  return waits
end

---@param turn hippo.Turn
---@param first? hippo.ShownTurn the conversation's first, if it has been read
---@return string?
local function title_of(turn, first)
  local said = first and first.steps[1] and first.steps[1].role == "user" and first.steps[1].text
  if said then return text.cut(said, TITLE_BYTES) end
  for _, listed in ipairs(assert(turn.runtime.journal:list(turn.user))) do
    if listed.conversation == turn.conversation_id then return listed.title end
  end
end

---A conversation's latest turns, or all from the turn `from` on.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, from: integer? }
---@param request hippo.Request
---@return { title: string?, turns: hippo.ShownTurn[], has_earlier: boolean, waits: table[] }
function M.turns(runtime, args, request)
  Turn.check_args("turns", args, { user = "string?", conversation = "string?", from = "integer?" })
  local turn, pace = Turn.new(runtime, request, "call", args), slices.pacer()
  local function load(number) return assert(runtime.journal:load(args.user, turn.conversation_id, number)) end
  local wanted = args.from and math.max(load(0).last_turn - args.from + 1, DEFAULT_TURNS) or DEFAULT_TURNS
  local found, by_id, was_replaced = load(wanted + 1), {}, {}
  turn.conversation = conversations.new(args.user, turn.conversation_id, nil, found.slots)
  for _, row in ipairs(found.entries) do
    local entry = assert(slices.decode(row.body))
    by_id[row.turn] = by_id[row.turn] or { id = row.turn }
    was_replaced[row.turn] = was_replaced[row.turn] or entry.replaced
    count(by_id[row.turn], entry)
    turn.conversation:fold(row.turn, entry, 0)
    pace()
  end
  turn:open(0)
  local stored, shown = turn.conversation.turns, json.array()
  for i = math.max(#stored - wanted + 1, 1), #stored do
    describe(turn, stored[i], by_id[stored[i].id])
    if was_replaced[stored[i].id] then by_id[stored[i].id].sources = nil end -- they may hold what a hook withheld
    shown[#shown + 1] = stored[i].messages[1] and by_id[stored[i].id]
    pace()
  end
  local has_earlier = #stored > wanted
  local title = shown[1] and title_of(turn, not has_earlier and shown[1] or nil)
  return { title = title, turns = shown, has_earlier = has_earlier, waits = waits_of(turn.conversation, found.slots) }
end

---@class hippo.ListedUser
---@field user? string nil for the local user
---@field conversations integer
---@field updated number in seconds

---The users who have a conversation, the latest first. Guests are only counted.
---@param runtime hippo.Runtime
---@param args { query: string?, limit: integer?, offset: integer? }
---@return { users: hippo.ListedUser[], total: integer, guests: integer }
function M.users(runtime, args)
  Turn.check_args("users", args, { query = "string?", limit = "integer?", offset = "integer?" })
  local fold = require("hippodb_agent.core.phrases").fold
  local part, users, by_name, guests, pace = fold(args.query or ""), {}, {}, 0, slices.pacer()
  for _, place in ipairs(assert(runtime.journal:list(nil, { everyone = true }))) do
    local name = place.user or ""
    if place.title and callers.is_guest(name) then
      guests = guests + 1
    elseif place.title and not name:find("^%c") and fold(name):find(part, 1, true) then
      if not by_name[name] then
        by_name[name] = { user = place.user, conversations = 0, updated = 0 }
        users[#users + 1] = by_name[name]
      end
      local user = by_name[name]
      user.conversations, user.updated = user.conversations + 1, math.max(user.updated, place.updated)
    end
    pace()
  end
  table.sort(users, function(a, b) return a.updated > b.updated end)
  local first = math.min(math.max(args.offset or 0, 0), #users) + 1
  local page = table.move(users, first, first - 1 + math.min(args.limit or #users, #users - first + 1), 1, json.array())
  return { users = page, total = #users, guests = guests }
end

return M
