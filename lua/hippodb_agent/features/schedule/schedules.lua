---A schedule is a timer whose handler sends a message. Each time that it falls due has a `request_id` of its own, so
---that however often the handler is called, the turn runs once.
local Turn = require("hippodb_agent.agent.turn")
local cron = require("hippodb_agent.lib.time.cron")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local sealing = require("hippodb_agent.features.schedule.sealing")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.lib.time")
local timers = require("hippodb_agent.agent.timers")
local upward = require("hippodb_agent.agent.upward")

local M = {}

local MAX_TEXT_BYTES, MAX_CRON_BYTES = 65536, 512
local LATEST_S = 100 * 366 * 86400
local DEFAULT_LISTED, MAX_LISTED = 100, 1000
---How often a turn that came to nothing, as when the provider is down, is tried again.
local MAX_RETRIES = 12
local LATE_S = 120
local PREFIX = "schedule "

---@class hippo.ScheduleOptions: hippo.Where
---@field text string
---@field at? string|number ISO 8601, read in `timezone` unless it has an offset, or seconds since 1970
---@field after_s? number
---@field cron? string
---@field timezone? string by default this machine's
---@field tool_scopes? string[]
---@field id? string replaces the schedule that has it

M.FIELDS = {
  text = "string",
  user = "string?",
  conversation = "string?",
  at = "string|number?",
  after_s = "number?",
  cron = "string?",
  timezone = "string?",
  tool_scopes = "strings?",
  id = "string?",
}

---@class hippo.Schedule
---@field id string
---@field text string
---@field user? string
---@field conversation string
---@field at string when it is next due, in its zone
---@field cron? string
---@field timezone? string
---@field reminder? true the model set it

---@param value { cron: string, timezone: string? }
---@param after number
---@return integer? seconds
local function next_time(value, after)
  return cron.next(assert(cron.parse(value.cron)), after, assert(time.zone(value.timezone)))
end

---Raises.
---@param args hippo.ScheduleOptions
---@return number seconds
function M.first_time(args)
  local now, zone, at = time.now(), assert(time.zone(args.timezone)), args.at
  if (at and 1 or 0) + (args.after_s and 1 or 0) + (args.cron and 1 or 0) ~= 1 then
    errors.raise("invalid", "give one of at, after_s and cron")
  elseif args.cron then
    if #args.cron > MAX_CRON_BYTES then errors.raise("too_large", "cron: at most %d bytes", MAX_CRON_BYTES) end
    return next_time(args --[[@as table]], now)
      or error(errors.new("invalid", ("cron: no date ever matches %q"):format(args.cron)))
  elseif args.after_s and args.after_s < 0 then
    errors.raise("invalid", "after_s: cannot be negative")
  end
  at = type(at) == "string" and assert(time.parse(at, zone)) or at or now + args.after_s
  if at < 0 or at > now + LATEST_S then
    errors.raise("invalid", "the time must be within 100 years from now; a number counts seconds, not milliseconds")
  end
  return at --[[@as number]]
end

---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@return hippo.Schedule
function M.view(runtime, timer)
  local value = timer.value --[[@as table]]
  return {
    id = timer.id:sub(#PREFIX + 1),
    text = sealing.open(runtime, timer.user, value.sealed),
    user = timer.user,
    conversation = timer.conversation,
    at = time.format(timer.at, time.zone(value.timezone)),
    cron = value.cron,
    timezone = value.timezone,
    reminder = timer.kind == "reminder" or nil,
  }
end

---Raises.
---@param runtime hippo.Runtime
---@param args hippo.ScheduleOptions
---@param from? { kind: string?, origin: string?, is_repeatable: boolean? } the last: setting it twice runs it once
---@return hippo.Timer
local function add(runtime, args, from)
  from = from or {}
  Turn.check_args("schedule", args, M.FIELDS)
  local limit = math.min(MAX_TEXT_BYTES, runtime.settings.max_message_bytes)
  if not args.text:find("%S") then errors.raise("invalid", "schedule: the text is empty") end
  if #args.text > limit then errors.raise("too_large", "schedule: the text may have %d bytes", limit) end
  if args.id and not (args.id:find("^[%w_.:@-]+$") and #args.id <= 200) then
    errors.raise("invalid", "schedule: id: expected up to 200 letters, digits and _ . : @ -")
  end
  local at = M.first_time(args)
  return assert(timers.set(runtime, {
    kind = from.kind or "schedule",
    id = PREFIX .. (args.id or crypto.hex(crypto.random(8))),
    at = at,
    user = args.user,
    conversation = args.conversation or "default",
    origin = from.origin,
    value = {
      sealed = sealing.seal(runtime, args.user, args.text),
      cron = args.cron,
      timezone = args.timezone,
      tool_scopes = args.tool_scopes,
      once = from.is_repeatable and not args.cron or nil,
    },
  }))
end

---@param runtime hippo.Runtime
---@param args hippo.ScheduleOptions
---@return hippo.Schedule
function M.schedule(runtime, args) return M.view(runtime, add(runtime, args)) end

---@param runtime hippo.Runtime
---@param args { id: string, user: string?, own: boolean? } with `user` or `own`, another user's is not found
---@param kind? string
---@return true?, hippo.Error?
function M.unschedule(runtime, args, kind)
  Turn.check_args("unschedule", args, { id = "string", user = "string?", own = "boolean?" })
  local timer, err = timers.get(runtime, PREFIX .. args.id)
  if timer and (timer.user == args.user or not (args.user or args.own)) and timer.kind == (kind or timer.kind) then
    return timers.cancel(runtime, timer.id)
  end
  return nil, err or errors.new("not_found", ("there is no schedule %q"):format(args.id:sub(1, 200)))
end

---A user's schedules, the soonest first.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string?, limit: integer? }
---@return hippo.Schedule[]
function M.schedules(runtime, args)
  Turn.check_args("schedules", args, { user = "string?", conversation = "string?", limit = "integer?" })
  local limit, found = args.limit or DEFAULT_LISTED, {}
  if limit < 1 or limit > MAX_LISTED then errors.raise("invalid", "schedules: limit: expected 1 to %d", MAX_LISTED) end
  for _, kind in ipairs({ "schedule", "reminder" }) do
    for _, timer in ipairs(assert(timers.list(runtime, args.user, kind, not args.conversation and limit or nil))) do
      if timer.conversation == (args.conversation or timer.conversation) then found[#found + 1] = timer end
    end
  end
  table.sort(found, function(a, b) return a.at < b.at or a.at == b.at and a.id < b.id end)
  return tables.map({ table.unpack(found, 1, limit) }, function(timer) return M.view(runtime, timer) end)
end

---Whether an erasure has overtaken a turn, in this process or another.
---@param turn hippo.Turn
---@return boolean
local function is_overtaken(turn)
  local before = turn.conversation.fence
  local now = before and assert(turn.runtime.journal:load(turn.user, turn.conversation_id, 0)).fence
  return turn.is_fenced or now ~= before
end

---Sets a schedule for a turn of the agent that the host opened. Raises.
---@param turn hippo.Turn
---@param asked { options: hippo.ScheduleOptions, id: string?, kind: string? } `id` is the same if the tool runs again
---@return hippo.Schedule
function M.add_in_turn(turn, asked)
  if asked.kind == "reminder" and turn.options.cause == "reminder" then
    errors.raise("invalid", "A reminder cannot set another. Offer it, and let the user ask.")
  end
  local args = { user = turn.user, conversation = turn.conversation_id, timezone = turn.timezone }
  args.id, args.tool_scopes = asked.id, turn.tool_scopes
  local from = { kind = asked.kind, origin = turn.origin, is_repeatable = asked.id ~= nil and not asked.options.id }
  local timer = add(turn.runtime, tables.with(args, asked.options), from)
  if not is_overtaken(turn) then return M.view(turn.runtime, timer) end
  assert(timers.cancel(turn.runtime, timer.id))
  error(errors.new("conflict", "the turn was cut short by an erasure"), 0)
end

---Gives `ctx.schedule`. A tool that is resumed runs again from its start, and so sets the same ids again.
---@param turn hippo.Turn
---@param ctx hippo.Context
---@param kind? string
---@return fun(options: hippo.ScheduleOptions): hippo.Schedule?, hippo.Error?
function M.for_context(turn, ctx, kind)
  local count = 0
  local function schedule(options)
    require("hippodb_agent.lib.check").type("options", options, "table")
    count = count + 1
    local place = turn.origin and ctx.call_id and json.encode({ turn.origin, turn.round, ctx.call_id, count })
    local id = place and crypto.hex(crypto.sha256(place):sub(1, 8)) or nil
    return upward.ask(turn, "schedule", { options = options, id = id, kind = kind })
  end
  return function(options) return errors.catch(schedule, options) end
end

---A turn may wait long for its conversation. If its schedule was removed or erased meanwhile, it must leave no trace.
---@param turn hippo.Turn
---@param id string?
function M.check_still_wanted(turn, id)
  local timer, err = timers.get(turn.runtime, PREFIX .. id)
  if err then error(err, 0) end
  turn:state(M).timer = timer
  if timer then return end
  turn:fence()
  errors.raise("cancelled", "the schedule was removed")
end

---Tells the model that nobody has just written the message.
---@param turn hippo.Turn
function M.explain(turn)
  local timer = turn:state(M).timer -- a specialist has none
  local note = turn.options.cause == "reminder"
      and "This is a reminder that you set earlier, and it is now due. Pass it on."
    or "This message was scheduled earlier, and is now due."
  if timer and turn.time - timer.at > LATE_S then
    note = ("%s It is late: its time was %s."):format(note, time.format(timer.at, time.zone(turn.timezone)))
  end
  turn:add_context(("[Note from the system: %s The user has not written anything just now.]"):format(note))
end

---The handler of a schedule's timer. Times that passed while no process ran are made up for by one turn.
---@param runtime hippo.Runtime
---@param timer hippo.Timer
---@return number? next
function M.run(runtime, timer)
  local value, id = timer.value, timer.id:sub(#PREFIX + 1)
  ---@cast value -?
  local turn, err = require("hippodb_agent.features.schedule.sending").send(runtime, timer, {
    timezone = value.timezone,
    tool_scopes = value.tool_scopes,
    request_id = ("schedule:%s@%.3f"):format(id, value.once and 0 or timer.at),
    cause = timer.kind,
  })
  -- A turn that said and called nothing is not stored, so its request_id is still unused.
  local is_unused = not turn or not turn.repeated and turn.text == "" and not turn.calls[1]
  local is_cut = not turn or turn.status == "failed" or turn.status == "cancelled" and runtime.retired
  if is_unused and is_cut and (runtime.retired or (timer.failures or 0) < MAX_RETRIES) then
    error(errors.from(err or turn.error or errors.new("cancelled", "the agent was closed")), 0)
  end
  return value.cron and next_time(value, math.max(time.now(), timer.at)) or nil
end

return M
