---The requests that read what waits: "waiting", "approvals", "outcome" and "outcomes".
local Turn = require("hippodb_agent.agent.turn")
local conversations = require("hippodb_agent.agent.turn.conversation")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

local SINCE_TURNS, SINCE_BYTES = 20, 2000

---The call that has a wait, in whichever conversation.
---@param runtime hippo.Runtime
---@param id string
---@return hippo.PausedCall?, hippo.StoredWait?
function M.stored(runtime, id)
  for _, slot in
    ipairs(id:find("^%l%l%l_%x+$") and #id >= 28 and assert(runtime.journal:find(waiting.slot_of(id))) or {})
  do
    local paused = waiting.upgrade(json.decode(slot.body))
    local wait = waiting.wait_in(paused, id)
    if wait then return paused, wait end
  end
end

---@param runtime hippo.Runtime
---@param id string
---@return hippo.WaitOutcome?
function M.kept_outcome(runtime, id)
  for _, slot in ipairs(#id >= 28 and assert(runtime.journal:find(waiting.OUTCOMES .. id)) or {}) do
    if slot.name == waiting.OUTCOMES .. id then return (json.decode(slot.body)) end
  end
end

---@param runtime hippo.Runtime
---@param args { id: string }
---@return hippo.WaitOutcome?, hippo.Error?
function M.outcome(runtime, args)
  Turn.check_args("outcome", args, { id = "string" })
  local paused, wait = M.stored(runtime, args.id)
  local outcome = paused and wait and waiting.outcome(paused, wait) or M.kept_outcome(runtime, args.id)
  return outcome, not outcome and errors.new("not_found", ("nothing is known of the id %q"):format(args.id)) or nil
end

---The outcomes that a slot holds: one that was kept, or those of a call that has been decided and has yet to end.
---@param name string
---@param body string
---@return hippo.WaitOutcome[]
function M.outcomes_in(name, body)
  if name:find(waiting.OUTCOMES, 1, true) == 1 then return { (json.decode(body)) } end
  if name:find(waiting.PREFIX, 1, true) ~= 1 then return {} end
  local paused = waiting.upgrade(json.decode(body))
  return tables.map(
    paused.waits,
    function(wait) return (wait.resolution or waiting.has_expired(paused)) and waiting.outcome(paused, wait) or nil end
  )
end

---An outcome in the form of the wait that it ended, so that one list can hold both.
---@param outcome hippo.WaitOutcome
---@return table
function M.settled(outcome)
  local wait = { outcome = outcome }
  for _, name in ipairs({ "id", "kind", "tool", "user", "conversation", "turn_id" }) do
    wait[name] = outcome[name]
  end
  return wait
end

---@param runtime hippo.Runtime
---@param args { user: string?, everyone: boolean?, limit: integer }
---@return table[] waits that are over, each with its `outcome`, the latest first
function M.outcomes(runtime, args)
  Turn.check_args("outcomes", args, { user = "string?", everyone = "boolean?", limit = "integer" })
  local found, pace = {}, slices.pacer()
  for _, prefix in ipairs({ waiting.PREFIX, waiting.OUTCOMES }) do
    for _, slot in ipairs(assert(runtime.journal:find(prefix))) do
      local own = (args.everyone or args.user == slot.user) and M.outcomes_in(slot.name, slot.body) or {}
      table.move(own, 1, #own, #found + 1, found)
      pace()
    end
  end
  table.sort(found, function(a, b) return (a.decided_at or "") > (b.decided_at or "") end)
  return json.array(tables.map(table.move(found, 1, math.min(args.limit, #found), 1, {}), M.settled))
end

---What the user and the model have said after a call's first turn, masked as it is stored.
---@param runtime hippo.Runtime
---@param paused hippo.PausedCall
---@return table[]
local function said_since(runtime, paused)
  local conversation, said = conversations.new(paused.user, paused.conversation, runtime.journal), json.array()
  local last = assert(runtime.journal:load(paused.user, paused.conversation, 0)).last_turn
  assert(conversation:load(math.max(math.min(last - paused.first_turn, SINCE_TURNS), 0)))
  for _, stored in ipairs(conversation.turns) do
    for _, message in ipairs(stored.id > paused.first_turn and stored.messages or {}) do
      if message.role ~= "tool" and message.text ~= "" and not (message.cause or message.cut_short) then
        said[#said + 1] = { role = message.role, text = text.cut(message.text, SINCE_BYTES), turn = stored.id }
      end
    end
  end
  return said
end

---One conversation's slots are read without a search of all others.
---@param runtime hippo.Runtime
---@param args hippo.Where
---@return { user: string?, conversation: string, body: string }[]
local function slots_for(runtime, args)
  if not (args.user and args.conversation) then return assert(runtime.journal:find(waiting.PREFIX)) end
  local found = {}
  for name, body in pairs(assert(runtime.journal:load(args.user, args.conversation, 0)).slots) do
    if name:find("^" .. waiting.PREFIX) then
      table.insert(found, { user = args.user, conversation = args.conversation, body = body })
    end
  end
  return found
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, kind: string? }
---@return hippo.Wait[] oldest first
function M.waiting(runtime, args)
  Turn.check_args("waiting", args, { user = "string?", conversation = "string?", kind = "string?" })
  local listed, pace = json.array(), slices.pacer()
  for _, slot in ipairs(slots_for(runtime, args)) do
    local is_wanted = (args.user or slot.user) == slot.user
      and (args.conversation or slot.conversation) == slot.conversation
    local paused = is_wanted and waiting.upgrade(json.decode(slot.body))
    local since
    for _, wait in ipairs(paused and not waiting.has_expired(paused) and waiting.add_open(paused, {}) or {}) do
      if (args.kind or wait.kind) == wait.kind then
        ---@cast paused hippo.PausedCall
        since = since or paused.was_detached and said_since(runtime, paused) or json.array()
        wait.since, listed[#listed + 1] = since, wait
      end
    end
    pace()
  end
  table.sort(listed, function(a, b)
    if a.created_at ~= b.created_at then return a.created_at < b.created_at end
    return a.position < b.position or a.position == b.position and a.id < b.id
  end)
  return listed
end

---@param runtime hippo.Runtime
---@param args hippo.Where
---@return hippo.Approval[]
function M.approvals(runtime, args)
  Turn.check_args("approvals", args, { user = "string?", conversation = "string?" })
  return M.waiting(runtime, { user = args.user, conversation = args.conversation, kind = "approval" })
end

return M
