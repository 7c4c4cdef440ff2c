---Limits on how fast each user may send, and on what each may spend in a day. The counts are in the journal, so they
---outlast a restart and hold across workers. Anyone can be a new guest, so all guests count as one user.
local callers = require("hippodb_agent.agent.callers")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local KEEPER = "\1usage"
local DAY_S, MINUTE_S = 86400, 60
local MAX_ATTEMPTS, FIRST_PAUSE_MS, LAST_PAUSE_MS = 50, 2, 100

---@class hippo.Allowance
---@field day integer since 1970, in UTC
---@field tokens integer spent on that day
---@field cost number
---@field drained_at number when the user's latest messages will no longer count against their rate

---Locks a user's record within this process, so that a write can conflict only with another process's.
---@param runtime hippo.Runtime
---@param key string
---@return table closable
local function take_turn(runtime, key)
  local busy = runtime:state(M)
  while busy[key] do
    busy[key]:wait()
  end
  local done = task.signal()
  busy[key] = done
  return require("hippodb_agent.lib.defer")(function()
    busy[key] = nil
    done:notify()
  end)
end

---Reads the user's record, and stores it if `change` says so. Raises.
---@param turn hippo.Turn
---@param change fun(record: hippo.Allowance): boolean
---@return hippo.Allowance
local function update(turn, change)
  local journal = turn.runtime.journal
  local key = turn.is_guest and "guests" or callers.digest(turn.user)
  local _ <close> = take_turn(turn.runtime, key)
  local pause = require("hippodb_agent.lib.backoff").pauses(FIRST_PAUSE_MS, LAST_PAUSE_MS)
  for attempt = 1, math.huge do
    local loaded, err = journal:load(KEEPER, key, 0)
    if loaded then
      local record, today = json.decode(loaded.slots.usage or '{"drained_at":0}'), math.floor(time.now() / DAY_S)
      if record.day ~= today then
        record.day, record.tokens, record.cost = today, 0, 0
      end
      if not change(record) then return record end
      local slots = { usage = json.encode(record), [require("hippodb_agent.agent.turn.lapses").slot("usage")] = "true" }
      err = select(2, journal:append(KEEPER, key, loaded.revision, { clear = loaded.revision > 0, slots = slots }))
      if not err then return record end
    end
    if attempt == MAX_ATTEMPTS or assert(err).code ~= "conflict" then error(err, 0) end
    pause()
  end
  error("unreachable")
end

---@param turn hippo.Turn
---@return { tokens: integer, cost: number }
local function spent_by(turn) return { tokens = turn.usage.input + turn.usage.output, cost = turn.cost or 0 } end

---Tells the turn's daily budget what the user has spent in other turns.
---@param turn hippo.Turn
---@param record hippo.Allowance
local function share(turn, record)
  local counted = turn:state(M).counted
  require("hippodb_agent.features.providers.budget").set_spent_elsewhere(
    turn,
    record.tokens - counted.tokens,
    record.cost - counted.cost
  )
end

---@param settings hippo.Settings
---@return boolean
local function limits_spending(settings) return (settings.user_daily_tokens or settings.user_daily_cost) ~= nil end

---Adds what the turn has spent since it was last counted.
---@param turn hippo.Turn
local function count(turn)
  local state, spent = turn:state(M), spent_by(turn)
  local tokens, cost = spent.tokens - state.counted.tokens, math.max(spent.cost - state.counted.cost, 0)
  if tokens == 0 and cost == 0 then return end
  local record = update(turn, function(record)
    record.tokens, record.cost = record.tokens + tokens, record.cost + cost
    return true
  end)
  state.counted = spent
  share(turn, record)
end

---Counts a call of a model that was made for a turn's user after the turn had ended. Raises.
---@param turn hippo.Turn
---@param reply hippo.Reply
function M.charge(turn, reply)
  if not limits_spending(turn.settings) then return end
  update(turn, function(record)
    record.tokens, record.cost = record.tokens + reply.usage.input + reply.usage.output, record.cost + (reply.cost or 0)
    return true
  end)
end

---@param turn hippo.Turn
---@param record hippo.Allowance
---@return hippo.Error?
local function refusal_of(turn, record)
  local settings, now = turn.settings, time.now()
  local function refuse(setting, until_s, what)
    local wait_s, who = math.ceil(until_s - now), turn.is_guest and "the guests have" or "this user has"
    local text = ("%s %s: %s is %g; try again in %d s"):format(who, what, setting:upper(), settings[setting], wait_s)
    return errors.new("quota", text, { retry_after = wait_s })
  end
  for setting, spent in pairs({ user_daily_tokens = record.tokens, user_daily_cost = record.cost }) do
    if spent >= (settings[setting] or math.huge) then
      return refuse(setting, (record.day + 1) * DAY_S, "spent today's allowance")
    end
  end
  local rate = not turn.cause and settings.user_turns_per_minute
  local opens_at = rate and record.drained_at - MINUTE_S + MINUTE_S / rate
  if opens_at and opens_at > now + 0.001 then
    return refuse("user_turns_per_minute", opens_at, "sent too many messages")
  end
end

---A turn that the agent begins by itself, such as a reminder, does not count against the rate.
---@param turn hippo.Turn
local function admit(turn)
  local rate, refusal = not turn.cause and turn.settings.user_turns_per_minute, nil
  local record = update(turn, function(record)
    refusal = refusal_of(turn, record)
    if refusal or not rate then return false end
    record.drained_at = math.max(record.drained_at, time.now()) + MINUTE_S / rate
    return true
  end)
  if refusal then turn:halt("failed", refusal) end
  share(turn, record)
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:on("open", function(turn)
    turn:state(M).counted = spent_by(turn)
    local skips_admit = (turn.kind == "resume" or turn.settling) and not turn.repeated
    if skips_admit then share(turn, update(turn, function() return false end)) end
  end)
  runtime:on("admit", admit)
  if not limits_spending(runtime.settings) then return end
  runtime:on("after_round", count)
  runtime:on("finished", count)
end

return M
