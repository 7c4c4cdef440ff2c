---The calls of one round. Reads that stand together run together, as do sub-agents; all others run in order.
local context = require("hippodb_agent.agent.context")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local messages = require("hippodb_agent.agent.turn.messages")
local pipeline = require("hippodb_agent.agent.turn.pipeline")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local waiting = lazy("hippodb_agent.agent.turn.waiting.calls")

local M = {}

local SHOWN_BYTES = 200

---@param value string
---@return string
local function shorten(value) return #value > SHOWN_BYTES and text.cut(value, SHOWN_BYTES) .. "..." or value end

---@param turn hippo.Turn
---@param call hippo.Call
local function announce(turn, call)
  local input = json.decode(call.arguments)
  for name, value in pairs(input) do
    input[name] = shorten(type(value) == "string" and value or json.encode(value))
  end
  local status = "Running " .. call.name
  turn:emit({
    type = "tool_start",
    tool = call.name,
    call_id = call.id,
    input = input,
    status = status,
    round = turn.round,
  })
end

---Puts a settled call's result in the transcript and the journal, and only then tells the host.
---@param turn hippo.Turn
---@param call hippo.Call
---@param started_ms number
local function conclude(turn, call, started_ms)
  pipeline.finish(call)
  local files, media = call.files and pipeline.files(call), call.files and pipeline.files(call, true)
  local size, limit = #call.text, turn.settings.max_tool_result_bytes
  if size > limit then
    call.text = ("%s\n[Cut: these are the first %d of %d bytes.]"):format(text.cut(call.text, limit), limit, size)
    call.is_json = false
  end
  local message = { role = "tool", id = call.id, name = call.name, text = call.text, is_error = call.is_error or nil }
  message.outcome, message.media = call.outcome, media
  local latency_ms = math.floor(time.monotonic_ms() - started_ms)
  message.trace = { ms = latency_ms }
  turn.conversation:record(turn.id, message)
  context.flush(turn)
  if call.paused then waiting.conclude(call) end
  table.insert(turn.calls, {
    id = call.id,
    name = call.name,
    args = json.raw(call.arguments),
    result = call.is_json and json.raw(call.text) or call.text,
    is_error = call.is_error,
    outcome = call.outcome,
    files = files,
  })
  turn:save()
  local code = call.error and call.error.code
  turn:log(
    "INFO",
    "TOOL tool=%s duration=%dms bytes=%d error=%s",
    call.tool and call.name or "?",
    latency_ms,
    size,
    code or "-"
  )
  if turn.settings.log_content then turn:log("DEBUG", "TOOL arguments=%s result=%s", call.arguments, call.text) end
  local shown = call.is_error and call.is_json and json.decode(call.text)
  turn:emit({
    type = "tool_result",
    tool = call.name,
    call_id = call.id,
    latency_ms = latency_ms,
    result_size = utf8.len(call.text) or #call.text,
    is_error = call.is_error,
    error = type(shown) == "table" and type(shown.error) == "string" and shorten(shown.error) or nil,
    error_code = code,
    outcome = call.outcome,
    is_recall_advisory = type(call.result) == "table" and rawget(call.result, "_recall") == true,
    round = turn.round,
  })
end

---A call that has an effect is on the disk before it begins, so that a crash cannot hide it.
---@param turn hippo.Turn
---@param call hippo.Call
local function run(turn, call)
  if turn:ended() then return end
  if call.tool.effect ~= "read" or call.paused and call.paused.waits[1].agent then
    turn.conversation:record(turn.id, { started = call.id })
    if not turn:save(true) then return end
  end
  -- A stop may have come while the journal was written.
  if not turn:ended() then pipeline.run(call) end
end

---@param turn hippo.Turn
---@param request hippo.ToolCall
---@param held boolean an earlier call waits, so this one may be checked but not run
---@return boolean waits
local function perform(turn, request, held)
  if turn:ended() then return false end
  local started_ms = time.monotonic_ms()
  local call = pipeline.new(turn, request, "model")
  if turn.conversation:slots("approval:")[1] and waiting.take_up(call) then return true end
  pipeline.check(call)
  if turn:ended() then return false end
  if call.paused and call.error and turn.lost_data then
    waiting.reopen(call)
    return true
  end
  if not call.settled and (call.needs_approval or call.paused) and waiting.needs_approval(call) then return true end
  if held and not call.settled then return false end
  announce(turn, call)
  if not call.settled then run(turn, call) end
  if call.is_pausing and waiting.pause(call) then return true end
  if not call.settled then call:fail("not_run", "This call did not run, because the turn ended. Nothing was done.") end
  conclude(turn, call, started_ms)
  return false
end

---@param turn hippo.Turn
---@param request hippo.ToolCall?
---@return string? company the calls that it may run together with
local function company_of(turn, request)
  local tool = request and turn.runtime.tools[request.name]
  return tool and (tool.effect == "read" and "reads" or tool.traits.runs_apart and "agents") or nil
end

---Runs the calls that have no result yet. If any must wait, the turn halts as "waiting".
---@param turn hippo.Turn
function M.run(turn)
  local stored = turn.conversation.turns[#turn.conversation.turns]
  local requests, at, waits = messages.unanswered(stored.messages), 1, false
  while at <= #requests do
    local company = company_of(turn, requests[at])
    if company and company == company_of(turn, requests[at + 1]) then
      local jobs = {}
      repeat
        jobs[#jobs + 1], at = task.spawn(perform, turn, requests[at], waits), at + 1
      until company_of(turn, requests[at]) ~= company
      for _, job in ipairs(jobs) do
        local ok, outcome = job:join()
        if not ok then turn:halt("failed", require("hippodb_agent.lib.errors").from(outcome)) end
        waits = waits or ok and outcome
      end
    else
      waits, at = perform(turn, requests[at], waits) or waits, at + 1
    end
  end
  if waits and not turn:ended() then turn:halt("waiting") end
end

return M
