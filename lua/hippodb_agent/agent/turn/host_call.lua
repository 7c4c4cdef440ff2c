---The request "call": a host runs one tool, with no model.
local Turn = require("hippodb_agent.agent.turn")
local errors = require("hippodb_agent.lib.errors")

local M = {}

local FIELDS = {
  name = "string",
  args = "table?",
  user = "string?",
  conversation = "string?",
  data = "table?",
  tool_scopes = "strings?",
  timezone = "string?",
}

---With a conversation, the call takes its place in that queue and shares its placeholders. It is not in the history.
---@param runtime hippo.Runtime
---@param args table
---@param request hippo.Request
---@return any result, hippo.Error? err
function M.call(runtime, args, request)
  Turn.check_args("call", args, FIELDS)
  local turn = Turn.new(runtime, request, "call", args)
  turn:configure(args)
  if not args.conversation then
    turn.conversation = require("hippodb_agent.agent.turn.conversation").new(args.user, turn.conversation_id)
  elseif not turn:enter() then
    return nil, errors.new("cancelled", "the call was cancelled before it ran")
  end
  turn:open(0)
  local result, err = turn:call(args.name, args.args or {}, "host")
  assert(turn.conversation:save())
  return result, err
end

return M
