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
  assert(turn.conversation:load(math.max(args.turns or DEFAULT_TURNS, 0)))
  if args.shown then turn:open(0) end
  local all = json.array()
  for _, stored in ipairs(turn.conversation.turns) do
    for _, message in ipairs(stored.messages) do
      message.turn, message.native = stored.id, nil
      if message.role ~= "tool" then message.text = turn:show(message.text) end
      all[#all + 1] = message
    end
  end
  return all
end

---@param runtime hippo.Runtime
---@param args { user: string? }
---@return { conversation: string, updated: number }[]?, hippo.Error?
function M.conversations(runtime, args)
  Turn.check_args("conversations", args, { user = "string?" })
  return runtime.journal:list(args.user)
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
    for _, found in ipairs(assert(runtime.journal:list(args.user))) do
      local pending <close> = runtime.host:submit("reset", { user = args.user, conversation = found.conversation })
      assert(pending:wait())
    end
    return true
  end
  local turn = Turn.new(runtime, request, "call", args)
  if not turn:enter() then return nil, errors.new("cancelled", "the reset was cancelled") end
  turn.conversation:clear()
  return turn.conversation:save(true)
end

---Takes a user, or their texts, out of the journal. Raises if it cannot.
---@param runtime hippo.Runtime
---@param what { user: string?, everyone: boolean?, all: boolean?, texts: string[]? }
function M.erase_from_journal(runtime, what)
  conversations.forget(runtime)
  if what.all then assert(runtime.journal:erase({ user = what.user })) end
  for _, erased in ipairs(not what.all and what.texts or {}) do
    assert(runtime.journal:erase({ user = what.user, everyone = what.everyone, containing = erased }))
  end
end

---The request "erase" when there is no memory, whose feature otherwise answers it.
---@param runtime hippo.Runtime
---@param args { user: string?, all: boolean?, text: string? }
---@return table?, hippo.Error?
function M.erase(runtime, args)
  Turn.check_args("erase", args, { user = "string?", all = "boolean?", text = "string?" })
  if not args.all and not (args.text or ""):find("%S") then
    return nil, errors.new("invalid", "erase: give the text to erase, or all = true")
  end
  runtime:run("erase", runtime, { user = args.user, all = args.all, texts = { args.text } })
  return { erased = {} }
end

return M
