---How a turn ends. The history always stays valid: each call gets a result, and the model has the last word.
local errors = require("hippodb_agent.lib.errors")
local fence = require("hippodb_agent.agent.turn.fence")
local json = require("hippodb_agent.core.json")
local messages = require("hippodb_agent.agent.turn.messages")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

local MAX_ROUNDS_NOTICE = "I reached the limit of steps for one message before I could finish."
local UNKNOWN = "Outcome unknown: the agent stopped while this call ran, and it may have taken effect. "
  .. "Check before repeating it."
local NOT_RUN = "This call did not run, because the turn %s. Nothing was done."
local UNFINISHED = "This call was not finished, because the turn %s. What it did before it waited has not been undone."

---How each status reads after "This turn".
local REASONS = {
  stopped = "was stopped",
  cancelled = "was cancelled",
  failed = "failed",
  max_rounds = "reached its limit of rounds",
  over_budget = "went over its budget",
  interrupted = "was interrupted",
  superseded = "was waiting when the conversation went on",
  expired = "waited for a response that did not come in time",
}

---Gives a result to each call that began and never finished. Unless `only_started`, calls that never began get one too.
---@param conversation hippo.Conversation
---@param stored hippo.StoredTurn
---@param status string
---@param only_started? boolean
---@return string[] said for each call that goes on waiting
function M.answer_open_calls(conversation, stored, status, only_started)
  local said = {}
  for _, call in ipairs((messages.unanswered(stored.messages))) do
    local started = stored.started and stored.started[call.id]
    if started or not only_started then
      local result =
        { error = started and UNKNOWN or (started == false and UNFINISHED or NOT_RUN):format(REASONS[status]) }
      if conversation:slots("approval:")[1] then
        result, said[#said + 1] =
          require("hippodb_agent.agent.turn.waiting.calls").leave(conversation, stored, call, status, result)
      end
      local message = { role = "tool", id = call.id, name = call.name, text = json.encode(result) }
      message.is_error, message.outcome = result.error and true, started and "unknown" or nil
      conversation:record(stored.id, message)
    end
  end
  return said
end

---Closes a turn that did not reach its answer.
---@param conversation hippo.Conversation
---@param stored hippo.StoredTurn
---@param status string
---@param partial? string what the model had said of its answer
local function cut_short(conversation, stored, status, partial)
  local said = M.answer_open_calls(conversation, stored, status)
  if said[1] then
    return conversation:record(
      stored.id,
      { role = "assistant", text = table.concat(said, "\n"), cut_short = "waiting" }
    )
  end
  local last = stored.messages[#stored.messages]
  if not last or last.role == "assistant" then return end
  local note = ("[This turn %s, so it was cut short.%s]"):format(
    REASONS[status],
    #stored.messages > 1 and " Do not repeat the calls above that took effect." or ""
  )
  conversation:record(
    stored.id,
    { role = "assistant", text = partial and partial .. "\n\n" .. note or note, cut_short = status }
  )
end

---@param conversation hippo.Conversation
---@param stored hippo.StoredTurn
---@param entry table
local function record_end(conversation, stored, entry)
  conversation:record(stored.id, entry)
  local request_id = stored.options and stored.options.request_id
  if request_id then require("hippodb_agent.agent.turn.repeats").note(conversation, request_id, stored.id) end
end

---Closes a turn that a crash left open, or that still waits. Its waiting calls go on waiting.
---@param conversation hippo.Conversation
---@param status "interrupted"|"superseded"|"expired"|"cancelled"
function M.abandon(conversation, status)
  local stored = conversation.turns[#conversation.turns]
  cut_short(conversation, stored, status)
  conversation:set("images", nil)
  record_end(conversation, stored, { ended = status })
end

---@param turn hippo.Turn
---@return hippo.TurnResult
local function summarise(turn)
  local tools_used = json.array()
  for i, call in ipairs(turn.calls) do
    tools_used[i] = call.name
  end
  local reply = turn.status == "max_rounds" and MAX_ROUNDS_NOTICE or table.concat(turn.texts, "\n\n")
  local result = {
    status = turn.status,
    text = turn:show(reply),
    conversation = turn.conversation_id,
    turn_id = turn.id,
    rounds = turn.round,
    calls = turn.calls,
    tools_used = tools_used,
    sources = turn.id > 0 and turn.runtime.sources_of and turn.runtime.sources_of(turn) or json.array(),
    approvals = json.array(),
    questions = json.array(),
    unread = turn.unread,
    usage = turn.usage,
    cost = turn.cost,
    model = turn.answered_by,
    reasoning_effort = turn.reasoning_effort,
    duration_ms = 0,
  }
  if turn.status == "waiting" or turn.settling then
    require("hippodb_agent.agent.turn.waiting.turns").report(turn, result)
  end
  return result
end

---The entry that ends a turn holds what is needed to resume it, to answer a repeat, or to say why it failed.
---@param turn hippo.Turn
---@param stored hippo.StoredTurn
---@return table
local function last_entry(turn, stored)
  local entry = { ended = turn.status, rounds = turn.round, usage = turn.usage, cost = turn.cost, model = turn.model }
  local is_waiting = turn.status == "waiting"
  entry.error = turn.error and { code = turn.error.code, message = turn:mask(turn.error.message) }
  if is_waiting or stored.options and stored.options.request_id then
    entry.texts = json.array(turn.texts)
    entry.output = turn.result.output ~= nil or nil
  end
  entry.read, entry.unlogged = turn.shown and json.keys(turn.shown), turn.is_unlogged
  entry.logged_at = turn.logged_at
  entry.data = is_waiting and require("hippodb_agent.agent.turn.host_data").note(turn) or nil
  entry.tools = is_waiting and turn:tool_names() or nil
  if not is_waiting then turn.conversation:set("images", nil) end
  return entry
end

---@param turn hippo.Turn
---@param phase "finish"|"finished"
local function run_last_phase(turn, phase)
  for _, fn in ipairs(turn.runtime.phases[phase]) do
    local ran, problem = pcall(fn, turn)
    if not ran then
      turn.status, turn.error, turn.result.text, turn.result.output = "failed", errors.from(problem), "", nil
      turn.texts, turn.replaced = {}, true
    end
    turn.result.status = turn.status
  end
end

---@param turn hippo.Turn
local function store(turn)
  local conversation = turn.conversation
  local stored = conversation.turns[#conversation.turns]
  local partial = turn.partial and text.trim(turn.partial) or ""
  if partial ~= "" then table.insert(turn.texts, partial) end
  turn.result = summarise(turn)
  run_last_phase(turn, "finish")
  run_last_phase(turn, "finished")
  if stored and stored.id == turn.id and #stored.messages == 1 and partial == "" and turn.kind == "chat" then
    conversation:discard_turn() -- nothing came of it, so the user can simply ask again
  elseif stored and stored.id == turn.id then
    if turn.replaced then
      local reply, is_last = turn.texts[1] or "", stored.messages[#stored.messages].role == "assistant"
      conversation:record(turn.id, { replaced = is_last and reply or "" })
      partial = reply
    end
    if turn.status ~= "waiting" then cut_short(conversation, stored, turn.status, partial ~= "" and partial or nil) end
    record_end(conversation, stored, last_entry(turn, stored))
  end
  if turn:save(true) then turn.runtime:run("saved", turn) end
end

---Tells the host how the turn ended.
---@param turn hippo.Turn
---@return hippo.TurnResult
local function announce(turn)
  local result = turn.result or summarise(turn)
  if turn.repeated then
    result.repeated, result.output =
      true, turn.repeated.output and json.decode(turn:show(turn.texts[#turn.texts])) or nil
  end
  result.status, result.error = turn.status, turn.error
  if turn.is_fenced then
    result.text, result.output, result.sources = "", nil, json.array()
  end
  result.duration_ms = math.floor(time.monotonic_ms() - turn.started_ms)
  if turn.replaced then result.sources = json.array() end -- they may hold what a hook withheld
  if result.waiting and result.status ~= "waiting" then
    result.approvals, result.questions, result.waiting = json.array(), json.array(), nil
  end
  if result.waiting then require("hippodb_agent.agent.turn.waiting.turns").announce(turn, result.waiting) end
  if result.status == "completed" then
    if result.sources[1] then turn:emit({ type = "sources", sources = result.sources }) end
    turn:emit({ type = "response", content = result.text, rounds = result.rounds, tools_used = result.tools_used })
  end
  local err = turn.error
  turn:log(
    err and "ERROR" or "INFO",
    "CHAT TURN %d END status=%s rounds=%d duration=%dms error=%s",
    turn.id,
    result.status,
    result.rounds,
    result.duration_ms,
    err and err.code or "-"
  )
  if turn.settings.log_content and turn.conversation then
    turn:log(
      "DEBUG",
      "CHAT message=%s reply=%s error=%s",
      turn:mask(turn.text),
      table.concat(turn.texts, "\n\n"),
      turn:mask(err and err.message or "")
    )
  end
  turn:emit({
    type = "turn_end",
    status = result.status,
    rounds = result.rounds,
    duration_ms = result.duration_ms,
    usage = result.usage,
    cost = result.cost,
    error = err,
  })
  return result
end

---Runs `body`, and ends the turn however that went: with one "turn_end", after the journal has it all.
---@param turn hippo.Turn
---@param body fun(turn: hippo.Turn)
---@return hippo.TurnResult
function M.run(turn, body)
  turn.is_steerable = true
  local ran, problem = pcall(body, turn)
  turn.is_steerable = false
  if not ran then turn:halt("failed", errors.from(problem)) end
  if turn.id > 0 and not turn.repeated then
    local stored, failure = pcall(store, turn)
    if not stored then
      turn.status, turn.error = "failed", errors.from(failure)
    end
  end
  fence.leave(turn)
  return announce(turn)
end

return M
