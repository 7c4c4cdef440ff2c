---Sends the message that a timer holds. With workers, the queued job only names the timer, and the worker that runs it
---reads the message there. So a handler that an erasure overtakes can neither store the message again nor have it run.
local Turn = require("hippodb_agent.agent.turn")
local errors = require("hippodb_agent.lib.errors")
local sealing = require("hippodb_agent.features.schedule.sealing")
local tables = require("hippodb_agent.lib.tables")
local timers = require("hippodb_agent.agent.timers")

local M = {}

---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@return table args of "chat"
local function message_of(runtime, timer)
  local value = timer.value --[[@as table]]
  return tables.with(value.options or {}, { text = value.sealed and sealing.open(runtime, timer.user, value.sealed) })
end

---The request "worker_message".
---@param runtime hippo.Runtime
---@param args { id: string, at: number, user: string? }
---@return table? message, hippo.Error? err
function M.read(runtime, args)
  Turn.check_args("worker_message", args, { id = "string", at = "number", user = "string?" })
  local timer, err = timers.get(runtime, args.id)
  local is_same = timer and timer.value and timer.user == args.user and math.abs(timer.at - args.at) < 0.001
  if timer and is_same then return message_of(runtime, timer) end
  return nil, err or errors.new("cancelled", "the message's timer was removed or replaced")
end

---@param runtime hippo.Runtime
---@param timer hippo.Timer whose value has the `sealed` text, and perhaps `options`
---@param args table the other arguments of "chat"
---@return any turn, hippo.Error? err
function M.send(runtime, timer, args)
  local where = { user = timer.user, conversation = timer.conversation }
  args = tables.with(args, where)
  if not timers.of(runtime).peers then args = tables.with(message_of(runtime, timer), args) end
  return timers.submit(runtime, "chat", args, where, { id = timer.id, at = timer.at })
end

return M
