---Turns that start later: the requests "schedule", "unschedule" and "schedules", `ctx.schedule`, and the reminders.
local lazy = require("hippodb_agent.lib.lazy")
local timers = require("hippodb_agent.agent.timers")
local upward = require("hippodb_agent.agent.upward")

local background = lazy("hippodb_agent.features.schedule.background")
local reminders = lazy("hippodb_agent.features.schedule.reminders")
local schedules = lazy("hippodb_agent.features.schedule.schedules")

local M = { name = "schedule", after = { "cluster", "gateway" } }

---@param turn hippo.Turn
---@return boolean
local function is_scheduled(turn) return turn.options.cause == "schedule" or turn.options.cause == "reminder" end

---@param turn hippo.Turn
---@return string? id of the schedule that began it
function M.id_of(turn)
  local id = is_scheduled(turn) and tostring(turn.options.request_id):match("^schedule:(.*)@")
  return id or nil
end

---Every timer goes with its user, its conversation, the turn that set it, and a text that it holds.
---@param runtime hippo.Runtime
---@param erasure hippo.Erasure
local function erase(runtime, erasure)
  local pace = require("hippodb_agent.lib.slices").pacer()
  for _, timer in ipairs(assert(timers.list(runtime, erasure.user))) do
    pace()
    local sealed = timer.value and timer.value.sealed
    local is_doomed = erasure.all
      or erasure.conversation and erasure.conversation == timer.conversation
      or erasure:takes(timer.origin)
      or sealed
        and erasure:holds(require("hippodb_agent.features.schedule.sealing").open(runtime, timer.user, sealed))
    if is_doomed and not erasure.preview then assert(timers.cancel(runtime, timer.id)) end
    if is_doomed and (timer.kind == "schedule" or timer.kind == "reminder") then erasure:count("schedules", 1) end
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  if runtime.mode.runs_turns and runtime.settings.run_schedules then timers.setup(runtime) end
  for _, name in ipairs({ "schedule", "unschedule", "schedules" }) do
    runtime:method(name, function(args) return schedules[name](runtime, args) end)
  end
  for _, kind in ipairs({ "schedule", "reminder" }) do
    timers.handle(runtime, kind, function(timer) return schedules.run(runtime, timer) end)
  end
  for _, name in ipairs({ "keep_message", "renew_message" }) do
    runtime:method(name, function(args) return background[name](runtime, args) end)
  end
  timers.handle(runtime, "background", function(timer) return background.run(runtime, timer) end)
  runtime:on("admit", function(turn)
    if turn.cause == "background" then background.refuse_lost(turn) end
  end)
  runtime.context_fields.schedule = function(turn, _, ctx) return schedules.for_context(turn, ctx) end
  upward.offer(runtime, "schedule", function(turn, args) return schedules.add_in_turn(turn, args) end)
  upward.offer(runtime, "reminders", function(turn) return reminders.list_in_turn(turn) end)
  upward.offer(runtime, "reminder_cancel", function(turn, args) return reminders.cancel_in_turn(turn, args) end)
  runtime:on("open", function(turn)
    if M.id_of(turn) and turn.kind == "chat" then schedules.check_still_wanted(turn, M.id_of(turn)) end
  end)
  runtime:on("prepare", function(turn)
    if M.id_of(turn) or is_scheduled(turn) and upward.has_caller(turn) then schedules.explain(turn) end
  end)
  runtime:method(
    "worker_message",
    function(args) return require("hippodb_agent.features.schedule.sending").read(runtime, args) end
  )
  -- A user's timers go before the workers' queue is erased, or one could start a turn that the erasure has not seen.
  runtime:on("erase", function(_, erasure)
    if erasure.all then erase(runtime, erasure) end
  end, true)
  runtime:on("erase", function(_, erasure)
    if not erasure.all then erase(runtime, erasure) end
  end)
  if runtime.role.builtins.reminders then reminders.add_tools(runtime) end
end

return M
