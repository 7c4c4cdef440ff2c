---A specialist's reply that a hook of its caller has replaced. The specialist keeps what the user read instead.
local Turn = require("hippodb_agent.agent.turn")
local conversations = require("hippodb_agent.agent.turn.conversation")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")

local M = {}

---A turn's entries as they would be had a hook of this agent's own replaced its reply.
---@param rows hippo.JournalEntry[] of one turn
---@param text string masked
---@return hippo.JournalEntry[] rows, string? origin
local function with_reply(rows, text)
  local kept, origin = {}, nil
  local function keep(entry) kept[#kept + 1] = { turn = rows[1].turn, body = json.encode(entry) } end
  for at, row in ipairs(rows) do
    local entry = assert(json.decode(row.body))
    origin, entry.texts = origin or entry.origin, entry.texts and { text }
    if entry.role == "assistant" and entry.text ~= "" then
      entry.text, entry.native = "", nil
    end
    if at == #rows then keep({ replaced = text }) end -- before the entry that ends the turn
    if not (entry.replaced or entry.passed) then keep(entry) end
  end
  return kept, origin
end

---Memory keeps the user's message, and loses the reply.
---@param turn hippo.Turn
---@param origin string
---@return hippo.Error?
local function erase_from_memory(turn, origin)
  local memory = memory_feature.of(turn.runtime)
  if not memory then return nil end
  memory:settle(turn.user)
  return select(2, memory:of(turn.user):call("erase", { origins = json.array(), repeating = { origin .. "/reply" } }))
end

---The request "replace_reply", for the latest turn of a conversation. Raises.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string, turn: integer, text: string }
---@param request hippo.Request
---@return true?, hippo.Error?
function M.replace_reply(runtime, args, request)
  local journal, turn = runtime.journal, Turn.new(runtime, request, "call", args)
  if not turn:enter() then errors.raise("cancelled", "the request was cancelled") end
  local loaded = assert(journal:load(args.user, args.conversation, 1))
  if (loaded.entries[1] or {}).turn ~= args.turn then return true end -- it has been erased
  local rows, origin = with_reply(loaded.entries, args.text)
  conversations.forget(runtime, args.user, args.conversation)
  local edit = { drop = { args.turn }, entries = rows, slots = {}, fence = loaded.fence }
  assert(journal:append(args.user, args.conversation, loaded.revision, edit))
  assert(journal:scrub())
  local err = origin and erase_from_memory(turn, origin)
  return not err or nil, err
end

return M
