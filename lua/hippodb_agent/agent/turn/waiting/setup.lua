---What every agent has for waiting. The rest is loaded when a call first waits.
local M = {}

---@param runtime hippo.Runtime
local function watch_stored(runtime)
  if not (runtime.journal:find("approval:") or {})[1] then return end
  require("hippodb_agent.agent.turn.waiting.expiry").watch(runtime, { { expires_at = "" } })
end

---Whether a new turn must be told of waiting calls, or that they are gone.
---@param turn hippo.Turn
---@return boolean
function M.concerns(turn)
  local conversation = turn.conversation
  local before = conversation.turns[#conversation.turns - 1]
  local last = before and before.messages[#before.messages]
  if conversation:slots("approval:")[1] or last and last.cut_short == "waiting" then return true end
  return (turn:noted("waiting") or ""):find("withdraw_call", 1, true) ~= nil
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:add_tool({
    name = "withdraw_call",
    description = "Withdraw a waiting call that the user no longer wants.",
    parameters = { type = "object", required = { "id" }, properties = { id = { type = "string" } } },
    effect = "read", -- what it changes is stored in one write with its result
    builtin = true,
    hidden = true,
    traits = { sees_masked = true },
    run = function(args, _, call)
      local turns = require("hippodb_agent.agent.turn.waiting.turns")
      return turns.withdraw(call.turn, args.id)
    end,
  })
  if runtime.mode.runs_turns then runtime:on("ready", function() runtime:background({}, watch_stored, runtime) end) end
end

return M
