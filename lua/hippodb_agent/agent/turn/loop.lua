---The turn loop: ask the model, run its calls, and ask again until it calls nothing.
local calls = require("hippodb_agent.agent.turn.calls")
local context = require("hippodb_agent.agent.context")
local json = require("hippodb_agent.core.json")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

local STOP_REASONS = { stop = "end_turn", tool_calls = "tool_use" }

---Only arguments that parse may go back to a provider.
---@param turn hippo.Turn
---@param call hippo.ToolCall
---@return hippo.ToolCall
local function storable(turn, call)
  local stored = { id = call.id, name = call.name, arguments = "{}", cut = call.cut }
  if call.cut or not call.arguments:find("%S") then return stored end
  local args, err = json.decode(call.arguments)
  if json.kind(args) == "object" then
    stored.arguments = text.repair(call.arguments)
    if turn.gateway and turn.gateway.arguments then stored.arguments = turn.gateway.arguments(stored.arguments) end
  elseif args ~= json.null then
    stored.malformed = err and err.message or "got " .. json.kind(args)
  end
  return stored
end

---@param turn hippo.Turn
---@param ask hippo.Ask
---@return hippo.Reply?, hippo.Error?
local function ask_model(turn, ask)
  local runtime = turn.runtime
  context.build(turn, ask)
  runtime:run("before_round", turn, ask)
  if turn:ended() then return nil end
  local stand_in = turn.stand_in
  if stand_in then
    turn.stand_in, turn.round = nil, turn.round + 1
    context.flush(turn)
    return { text = stand_in.text, calls = stand_in.calls, finish = stand_in.calls[1] and "tool_calls" or "stop" }
  end
  context.send(turn, ask)
  turn.round = turn.round + 1
  turn:emit({
    type = "round_start",
    round = turn.round,
    max_rounds = turn.settings.max_rounds,
    tools_available = #ask.tools,
  })
  if turn:ended() then return nil end
  local started_ms = time.monotonic_ms()
  local reply, err = runtime.model.complete(ask, turn)
  context.answered(turn, ask, reply)
  if not reply then return nil, err end

  local usage, names, latency_ms = reply.usage, json.array(), math.floor(time.monotonic_ms() - started_ms)
  for i, call in ipairs(reply.calls) do
    names[i] = call.name
  end
  turn:add_usage(usage, reply.cost)
  turn.answered_by = reply.model
  turn:log(
    "INFO",
    "LLM round=%d model=%s duration=%dms tokens_in=%d tokens_out=%d cached=%d calls=%d",
    turn.round,
    reply.model,
    latency_ms,
    usage.input,
    usage.output,
    usage.cached or 0,
    #names
  )
  turn:emit({
    type = "llm_response",
    round = turn.round,
    model = reply.model,
    latency_ms = latency_ms,
    tokens_in = usage.input,
    tokens_out = usage.output,
    cached_tokens = usage.cached,
    cache_write_tokens = usage.cache_write,
    cost = reply.cost,
    has_text = reply.text:find("%S") ~= nil,
    tool_calls = names,
    stop_reason = STOP_REASONS[reply.finish] or reply.finish,
  })
  return reply
end

---Records the model's answer.
---@param turn hippo.Turn
---@param reply hippo.Reply
---@return boolean goes_on
local function accept(turn, reply)
  turn.runtime:run("revise", turn, reply)
  turn.runtime:run("after_round", turn, reply)
  local said, follow_up = text.trim(reply.text), turn.follow_up
  local message = { role = "assistant", text = said ~= "" and reply.text or "", native = reply.native }
  for i, call in ipairs(reply.calls) do
    message.calls = message.calls or {}
    message.calls[i] = storable(turn, call)
  end
  if not message.calls and said == "" then message = { role = "assistant", text = "[No reply was given.]" } end
  if reply.usage then
    context.record_round(turn, message)
  else -- no model was asked
    turn.conversation:record(turn.id, message)
  end
  turn.follow_up = nil
  if follow_up and not message.calls and not turn.status then
    turn.conversation:record(turn.id, { role = "user", text = follow_up, correction = true })
    return true
  end
  if said ~= "" then table.insert(turn.texts, said) end
  return message.calls ~= nil
end

---Runs until the turn has a status. The last message must be the user's, or a round's calls and any of their results.
---@param turn hippo.Turn
function M.run(turn)
  while true do
    calls.run(turn)
    if turn:ended() then return end
    if turn.round >= turn.settings.max_rounds then return turn:halt("max_rounds") end
    if turn.unread and not turn.stand_in then require("hippodb_agent.agent.turn.steering").deliver(turn) end
    if turn:ended() then return end
    ---@type hippo.Ask
    local ask = {
      messages = {},
      cache_key = context.cache_key(turn),
      model = turn.model,
      output = turn.output,
      reasoning_effort = turn.reasoning_effort,
      stream = { sink = turn.request, round = turn.round + 1, filter = turn.gateway and turn.gateway.filter },
    }
    local reply, err = turn:interruptible(ask_model, turn, ask)
    if not reply then
      turn.partial = ask.partial and ask.partial()
      if not turn:ended() then turn:halt("failed", require("hippodb_agent.lib.errors").from(err)) end
      return context.record_round(turn, {})
    end
    local goes_on = accept(turn, reply) or turn.unread and turn.round < turn.settings.max_rounds
    if not goes_on then return turn:halt("completed") end
  end
end

return M
