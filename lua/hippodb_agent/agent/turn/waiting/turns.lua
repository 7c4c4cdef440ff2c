---What waiting calls add to a new turn: the model is told of them, and a call whose wait is settled is made again.
local answers = require("hippodb_agent.agent.turn.waiting.answers")
local calls = require("hippodb_agent.agent.turn.waiting.calls")
local crypto = require("hippodb_agent.core.crypto")
local labels = require("hippodb_agent.lib.labels")
local tables = require("hippodb_agent.lib.tables")
local values = require("hippodb_agent.agent.replay.values")
local waiting = require("hippodb_agent.agent.turn.waiting")

local M = {}

local OPEN = "<waiting>\nThese calls are not done, and their outcome will come in a later message. If the user "
  .. "no longer wants one, call withdraw_call with its id. To ask a question again, repeat its call.\n%s\n</waiting>"
local NONE_OPEN =
  "<waiting>\nNo earlier call waits any more. If you are given no outcome for one, it was dropped.\n</waiting>"

---Records a call as if the model had made it, for the turn's loop to run.
---@param turn hippo.Turn
---@param name string
---@param arguments string
---@return string call_id
function M.make_call(turn, name, arguments)
  local call = { id = "w" .. crypto.hex(crypto.random(4)), name = name, arguments = arguments }
  if turn.runtime.tools[name] then turn:offer(turn.runtime.tools[name]) end
  require("hippodb_agent.agent.context").flush(turn)
  turn.conversation:record(turn.id, { role = "assistant", text = "", calls = { call } })
  return call.id
end

---@param turn hippo.Turn
---@param wait hippo.StoredWait
---@param paused hippo.PausedCall
---@param value any
---@param about? table
---@return hippo.Resolution
function M.answered(turn, wait, paused, value, about)
  local resolution = waiting.resolution("answered", about)
  local tool = turn.runtime.tools[paused.tool]
  resolution.value = values.seal(turn, values.pack(value), tool, answers.is_secret(wait.schema))
  return resolution
end

---A message can answer only the question that its user saw last, or a later "yes" might be taken for consent.
---@param turn hippo.Turn
---@return hippo.StoredWait?, hippo.PausedCall
local function open_question(turn)
  local turns = turn.conversation.turns
  local at = turns[1] and turns[#turns].id == turn.id and #turns - 1 or #turns
  while turns[at] and turns[at].messages[1] and turns[at].messages[1].cause do
    at = at - 1
  end
  local since = turns[at] and turns[at].id or turns[1] and turns[1].id - 1 or turn.conversation.last_id
  local question, asker
  for _, paused in ipairs(waiting.all(turn.conversation)) do
    local wait = tables.only(paused.waits, function(each) return each.kind == "question" end)[1]
    local is_later = paused.turn_id >= since and (not asker or paused.turn_id > asker.turn_id)
    if wait and is_later and not waiting.has_expired(paused) then
      question, asker = wait, paused
    end
  end
  return question, asker
end

---Before a turn opens: a message that follows the question for a password is kept from the model and the disk.
---@param turn hippo.Turn
function M.withhold_secret(turn)
  local wait = open_question(turn)
  if not (wait and answers.is_secret(wait.schema)) then return end
  turn:state(M).secret, turn.text = turn.text, "[The user's answer is withheld, since it is a secret.]"
end

---Closes the calls that have expired, and tells the model which still wait.
---@param turn hippo.Turn
---@param settled? string the id of a call that this turn takes up
local function tell_model(turn, settled)
  local lines = {}
  for _, paused in ipairs(waiting.all(turn.conversation)) do
    if paused.id ~= settled and waiting.has_expired(paused) then
      turn:note(("[Nobody responded in time to the call of %s, %s]"):format(paused.tool, calls.effects(paused)))
      waiting.close(turn.conversation, paused)
    elseif paused.id ~= settled then
      lines[#lines + 1] = ("- %s: %s"):format(paused.waits[1].id, labels.defuse(calls.describe(paused)))
    end
  end
  if lines[1] then turn:offer(turn.runtime.tools.withdraw_call) end
  if lines[1] or not settled or turn:noted("waiting") then
    turn:note(lines[1] and OPEN:format(table.concat(lines, "\n")) or NONE_OPEN, { key = "waiting" })
  end
  require("hippodb_agent.agent.context").flush(turn)
end

---Runs once a new turn's message is recorded. Settles the wait that the turn is for or that the message answers, and
---tells the model of the others.
---@param turn hippo.Turn
---@param typed? string the user's message, with its values
function M.begin(turn, typed)
  local settling = turn.settling
  if typed and not settling then
    local wait, paused = open_question(turn)
    local value ---@type any
    if wait then value = answers.read(wait.schema, turn:state(M).secret or typed) end
    if wait and value ~= nil then
      settling = { id = wait.id, resolve = function() return M.answered(turn, wait, paused, value) end }
    end
  end
  local wait, paused
  if settling then
    wait, paused = waiting.find(turn.conversation, settling.id)
  end
  tell_model(turn, wait and paused.id)
  if not (settling and wait) then return end
  turn.settling, wait.resolution = settling, settling.resolve()
  paused.turn_id, paused.call_id = turn.id, M.make_call(turn, paused.tool, paused.arguments)
  paused.is_answered = nil
  waiting.store(turn.conversation, paused)
end

---The tool `withdraw_call`.
---@param turn hippo.Turn
---@param id string
---@return table?, string?
function M.withdraw(turn, id)
  local wait, paused = waiting.find(turn.conversation, id)
  if not wait or paused.turn_id == turn.id then return nil, "No call waits under that id." end
  local result = { withdrawn = paused.tool, note = "The call was withdrawn, " .. calls.effects(paused) }
  waiting.close(turn.conversation, paused)
  return result
end

---Adds what a turn waits for, and the outcome of the wait that it settled, to its result.
---@param turn hippo.Turn
---@param result hippo.TurnResult
function M.report(turn, result)
  if result.status == "waiting" then
    result.waiting = waiting.of_turn(turn)
    result.approvals, result.questions =
      waiting.of_kind(result.waiting, "approval"), waiting.of_kind(result.waiting, "question")
  end
  if not turn.settling then return end
  local wait, paused = waiting.find(turn.conversation, turn.settling.id)
  local outcome = wait and waiting.outcome(paused, wait) or turn.conversation:get(waiting.OUTCOMES .. turn.settling.id)
  result.decided = outcome and tables.with(outcome)
end

---Tells the host of each thing that a turn waits for.
---@param turn hippo.Turn
---@param open hippo.Wait[]
function M.announce(turn, open)
  for _, wait in ipairs(open) do
    local event = { type = "approval_required", id = wait.id, tool = wait.tool, call_id = wait.call_id }
    if wait.kind ~= "approval" then
      event = tables.with(wait, { type = wait.kind == "question" and "question" or "waiting" })
    end
    event.round = turn.round
    turn:emit(event)
  end
  require("hippodb_agent.agent.turn.waiting.expiry").watch(turn.runtime, open)
end

return M
