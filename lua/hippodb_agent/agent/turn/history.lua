---The requests that read and clear what the journal holds.
local Turn = require("hippodb_agent.agent.turn")
local conversations = require("hippodb_agent.agent.turn.conversation")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local DEFAULT_TURNS = 100

---The latest turns as they are stored, and so masked, without waiting for a running one.
---With `shown`, the user's and the model's words read as they did in the chat.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, turns: integer?, shown: boolean? }
---@param request hippo.Request
---@return hippo.Message[]
function M.history(runtime, args, request)
  Turn.check_args(
    "history",
    args,
    { user = "string?", conversation = "string?", turns = "integer?", shown = "boolean?" }
  )
  local turn = Turn.new(runtime, request, "call", args)
  turn.conversation = conversations.new(args.user, turn.conversation_id, runtime.journal)
  local pace = require("hippodb_agent.lib.slices").pacer()
  assert(turn.conversation:load(math.max(args.turns or DEFAULT_TURNS, 0), pace))
  if args.shown then turn:open(0) end
  local all = json.array()
  for _, stored in ipairs(turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      message.turn, message.native, message.media, message.images = stored.id, nil, nil, nil
      -- What memory added is from other conversations. The request "trace" has it.
      if message.shown then
        message.context, message.shown = nil, nil
      end
      if message.role ~= "tool" then message.text = turn:show(message.text) end
      all[#all + 1] = message
    end
    pace()
  end
  return all
end

---A user's conversations, the latest first. With `query`, those in which a message contains it.
---@param runtime hippo.Runtime
---@param args { user: string?, query: string?, limit: integer?, offset: integer? }
---@return hippo.ListedConversation[]?, hippo.Error?
function M.conversations(runtime, args)
  Turn.check_args(
    "conversations",
    args,
    { user = "string?", query = "string?", limit = "integer?", offset = "integer?" }
  )
  if (args.limit or 0) < 0 or (args.offset or 0) < 0 then
    return nil, errors.new("invalid", "conversations: limit and offset cannot be negative")
  end
  local containing = (args.query or ""):find("%S") and require("hippodb_agent.core.phrases").fold(args.query) or nil
  return runtime.journal:list(args.user, { containing = containing, limit = args.limit, offset = args.offset })
end

---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, all: boolean? }
---@param request hippo.Request
---@return true?, hippo.Error?
function M.reset(runtime, args, request)
  Turn.check_args("reset", args, { user = "string?", conversation = "string?", all = "boolean?" })
  if args.all and args.conversation then
    return nil, errors.new("invalid", "reset: give a conversation or all = true, not both")
  elseif args.all then
    for _, found in ipairs(assert(runtime.journal:list(args.user, { hidden = true }))) do
      local where = { user = args.user, conversation = found.conversation }
      local pending <close> = not found.conversation:find("^%c") and runtime.host:submit("reset", where)
      if pending then assert(pending:wait()) end
    end
    return true
  end
  local turn = Turn.new(runtime, request, "call", args)
  if not turn:enter() then return nil, errors.new("cancelled", "the reset was cancelled") end
  turn.conversation:clear()
  return turn.conversation:save(true)
end

return M
