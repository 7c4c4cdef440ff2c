---Tells the host of turns for which no request of its own waits: by the events "turn_started" and "turn_finished", and
---by the webhook. Such a turn has a `cause`. With ANNOUNCE_TURNS=all, the events come for every other turn too.
local lazy = require("hippodb_agent.lib.lazy")
local schedule = require("hippodb_agent.features.schedule.feature")
local timers = require("hippodb_agent.agent.timers")

local webhook = lazy("hippodb_agent.features.announcing.webhook")

local M = { name = "announcing", after = { "cluster", "schedule" } }

---What an event takes from the result of a turn with a cause.
local RESULT_FIELDS =
  { "text", "output", "sources", "approvals", "questions", "waiting", "tools_used", "usage", "cost" }

---@param turn hippo.Turn
---@param kind string
---@return hippo.Event
local function event_of(turn, kind)
  local event = { type = kind, user = turn.user, conversation = turn.conversation_id, turn_id = turn.id }
  event.cause, event.schedule = turn.cause, schedule.id_of(turn)
  event.request_id = turn.cause and turn.options.request_id
  return event
end

---@param turn hippo.Turn
---@return hippo.Event
local function ending_of(turn)
  local event = event_of(turn, "turn_finished")
  event.status = turn.status
  if not turn.cause then return event end
  local result = turn.result or { text = turn:show(table.concat(turn.texts, "\n\n")) }
  for _, name in ipairs(RESULT_FIELDS) do
    event[name] = result[name]
  end
  event.error, event.repeated = turn.error, turn.repeated and true
  return event
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local shared = require("hippodb_agent.features.network.cluster.feature").of(runtime)
  -- A worker announces every turn, and each front filters by its own ANNOUNCE_TURNS.
  local tells_all = shared ~= nil or runtime.settings.announce_turns == "all"

  local function tell(event)
    if shared then shared:tell_hosts(event) end
    if event.cause or runtime.settings.announce_turns == "all" then runtime.host:emit(event) end
  end

  runtime:on("open", function(turn)
    local state = turn:state(M)
    state.is_told = turn.kind ~= "call" and (turn.cause or tells_all and not turn.is_transient)
    if state.is_told then tell(event_of(turn, "turn_started")) end
  end)
  runtime:on("event", function(turn, event)
    if event.type ~= "turn_end" or not (turn:state(M).is_told or turn.cause and not turn.is_fenced) then return end
    local ending = ending_of(turn)
    if turn.cause and runtime.settings.webhook_url and not turn.is_fenced then webhook.add(turn, ending) end
    tell(ending)
  end)
  timers.handle(runtime, "webhook", function(timer) return webhook.deliver(runtime, timer) end)
end

return M
