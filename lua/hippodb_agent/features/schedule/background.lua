---A message that a server has accepted with no client waiting is also a timer, which the server puts off while the turn
---runs. If the server dies, the timer sends the message again, and its `request_id` keeps anything from running twice.
local Turn = require("hippodb_agent.agent.turn")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local sealing = require("hippodb_agent.features.schedule.sealing")
local sending = require("hippodb_agent.features.schedule.sending")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local timers = require("hippodb_agent.agent.timers")

local M = {}

---Is sent in place of a message that could not be stored whole. It carries on a turn that had begun, and starts none.
local LOST = "\1lost"
local MAX_RETRIES = 12
local PLACE = { user = "string?", conversation = "string", request_id = "string" }

---@param args { user: string?, conversation: string, request_id: string }
---@return string
local function id_of(args)
  return "background "
    .. crypto.hex(crypto.sha256(json.encode({ args.user or "", args.conversation, args.request_id })))
end

---The request "keep_message". `is_whole` is false if the message came with what is never stored, such as `data`.
---@param runtime hippo.Runtime
---@param args table the place, `text`, `options` and `is_whole`
---@return { renew_ms: number } how soon "renew_message" must follow
function M.keep_message(runtime, args)
  Turn.check_args(
    "keep_message",
    args,
    tables.with(PLACE, { text = "string", options = "table", is_whole = "boolean" })
  )
  local is_whole = args.is_whole and #args.text <= runtime.settings.max_message_bytes
  local sealed = is_whole and sealing.seal(runtime, args.user, args.text) or nil
  if sealed and sealing.open(runtime, args.user, sealed) ~= args.text then sealed = nil end
  assert(timers.set(runtime, {
    kind = "background",
    id = id_of(args),
    at = time.now() + runtime.settings.schedule_lease_s,
    user = args.user,
    conversation = args.conversation,
    value = { sealed = sealed, options = args.options, request_id = args.request_id },
  }))
  return { renew_ms = runtime.settings.schedule_lease_s * 1000 / 3 }
end

---The request "renew_message", which puts the timer off or, with `is_over`, removes it.
---@param runtime hippo.Runtime
---@param args { user: string?, conversation: string, request_id: string, is_over: boolean? }
---@return true?, hippo.Error?
function M.renew_message(runtime, args)
  Turn.check_args("renew_message", args, tables.with(PLACE, { is_over = "boolean?" }))
  if args.is_over then return timers.cancel(runtime, id_of(args)) end
  return timers.put_off(runtime, id_of(args), time.now() + runtime.settings.schedule_lease_s)
end

---The handler of the timer.
---@param runtime hippo.Runtime
---@param timer hippo.Timer
function M.run(runtime, timer)
  local value = timer.value --[[@as table]]
  local args = { text = not value.sealed and LOST or nil, request_id = value.request_id, cause = "background" }
  local turn, err = sending.send(runtime, timer, args)
  local is_cut = not turn or turn.status == "cancelled" and runtime.retired
  if is_cut and (timer.failures or 0) < MAX_RETRIES then
    error(errors.from(err or errors.new("cancelled", "the agent was closed")), 0)
  end
end

---Fails a turn whose message was lost, which is how its host comes to hear of that.
---@param turn hippo.Turn
function M.refuse_lost(turn)
  if turn.options.text ~= LOST then return end
  local format = "the message %q was lost in a restart, since its data, files, cards and secrets are never stored; "
    .. "send it again"
  turn:halt("failed", errors.new("lost", format:format(turn.options.request_id)))
end

return M
