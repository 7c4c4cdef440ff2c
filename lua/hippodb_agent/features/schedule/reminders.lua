---The tools by which the model sets reminders for its user. They cost a turn each time, so their number is bounded.
---A sub-agent's or a specialist's are kept by the agent that the host opened, and fall due in its conversation.
local errors = require("hippodb_agent.lib.errors")
local schedules = require("hippodb_agent.features.schedule.schedules")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.lib.time")
local timers = require("hippodb_agent.agent.timers")
local upward = require("hippodb_agent.agent.upward")

local M = {}

local MAX_TEXT_CHARACTERS = 1000
---The model is told the time to the minute.
local PAST_S = 60

---@param schedule hippo.Schedule
---@return table
local function for_model(schedule)
  return { id = schedule.id, text = schedule.text, at = schedule.at, cron = schedule.cron }
end

---@param args table
---@param turn hippo.Turn
---@return string? problem
local function problem_with(args, turn)
  if turn.is_guest then return "Only a user who is signed in can have reminders." end
  local at = schedules.first_time(tables.with({ timezone = turn.timezone }, args))
  if at < time.now() - PAST_S then
    return ("That time has passed. It is now %s."):format(time.format(time.now(), time.zone(turn.timezone)))
  end
  local minutes = args.cron and assert(require("hippodb_agent.lib.time.cron").parse(args.cron)).minute
  if minutes and next(minutes, (next(minutes))) then return "A reminder can repeat at most once an hour." end
end

---The count is taken after the write, so that calls that run together cannot all slip under the limit.
---@param args table
---@param ctx hippo.Context
---@param call hippo.Call
local function set(args, ctx, call)
  local turn, limit = call.turn, call.turn.settings.max_reminders
  local options = { text = args.text, at = args.at, after_s = args.after_s, cron = args.cron, timezone = args.timezone }
  for name, value in pairs(options) do
    options[name] = value ~= "" and value or nil -- small models fill in every field
  end
  local problem = problem_with(options, turn)
  if problem then return nil, errors.new("invalid", problem) end
  local schedule, err = schedules.for_context(turn, ctx, "reminder")(options)
  if not schedule then return nil, err end
  if #upward.ask(turn, "reminders", {}) <= limit then return for_model(schedule) end
  upward.ask(turn, "reminder_cancel", { id = schedule.id })
  return nil, errors.new("busy", ("This user has %d reminders, which is the limit. Cancel one first."):format(limit))
end

---@param turn hippo.Turn
---@return table[]
function M.list_in_turn(turn)
  local found = assert(timers.list(turn.runtime, turn.user, "reminder"))
  return tables.map(found, function(timer) return for_model(schedules.view(turn.runtime, timer)) end)
end

---@param turn hippo.Turn
---@param args { id: string }
---@return table
function M.cancel_in_turn(turn, args)
  assert(schedules.unschedule(turn.runtime, { id = args.id, user = turn.user, own = true }, "reminder"))
  return { cancelled = args.id }
end

---@param call hippo.Call
local function list(_, _, call) return { reminders = upward.ask(call.turn, "reminders", {}) } end

---@param args { id: string }
---@param call hippo.Call
local function cancel(args, _, call) return errors.catch(upward.ask, call.turn, "reminder_cancel", args) end

---@param runtime hippo.Runtime
function M.add_tools(runtime)
  local common = { builtin = true, always_on = true, domain = "reminders", keywords = { "remind", "alarm", "later" } }
  for _, tool in ipairs({
    {
      name = "reminder_set",
      description = "Set a reminder. When it is due you get its text in this conversation, and pass it on. "
        .. "Give one of at, after_s and cron.",
      parameters = {
        type = "object",
        properties = {
          text = { type = "string", minLength = 1, maxLength = MAX_TEXT_CHARACTERS },
          at = { type = "string", description = "The user's local time, such as 2027-03-01T09:00" },
          after_s = { type = "number", description = "Seconds from now" },
          cron = { type = "string", description = "To repeat: minute hour day month weekday" },
          timezone = { type = "string", description = "Only if the user names one, such as Asia/Tokyo" },
        },
        required = { "text" },
      },
      effect = "write",
      traits = { goes_with_turn = true },
      run = set,
    },
    {
      name = "reminder_list",
      description = "List the user's reminders",
      parameters = { type = "object", properties = {} },
      effect = "read",
      run = list,
    },
    {
      name = "reminder_cancel",
      description = "Cancel a reminder",
      parameters = { type = "object", properties = { id = { type = "string" } }, required = { "id" } },
      effect = "write",
      run = cancel,
    },
  }) do
    runtime:add_tool(tables.with(common, tool))
  end
end

return M
