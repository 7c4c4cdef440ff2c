---What a sub-agent's turn asks of the agent that called it, which alone is in touch with the host. The question goes up
---as an event of the turn, and the answer comes down as the request "caller_answer".
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")

local M = { EVENT = "caller_question" }

---@param runtime hippo.Runtime
---@return { offers: table<string, function>, asked: table<integer, table>, count: integer }
local function state_of(runtime)
  local state = runtime:state(M)
  state.offers, state.asked, state.count = state.offers or {}, state.asked or {}, state.count or 0
  return state
end

---@param runtime hippo.Runtime
---@param name string
---@param answer fun(turn: hippo.Turn, args: table): any raises its failures
function M.offer(runtime, name, answer) state_of(runtime).offers[name] = answer end

---@param turn hippo.Turn
---@return boolean
function M.has_caller(turn) return turn.runtime.options.subagent_depth ~= nil and turn.options.caller ~= nil end

---Calls what was offered under a name, with the turn of the agent that the host opened, which may be this one. Gives
---nothing if that agent has the feature off. Raises.
---@param turn hippo.Turn
---@param name string
---@param args table
---@return any
function M.ask(turn, name, args)
  if not M.has_caller(turn) then
    local answer = state_of(turn.runtime).offers[name]
    return answer and answer(turn, args)
  end
  local state, question = state_of(turn.runtime), { answered = task.signal() }
  local id = state.count + 1
  state.count, state.asked[id] = id, question
  local _ <close> = require("hippodb_agent.lib.defer")(function() state.asked[id] = nil end)
  turn.request:emit({ type = M.EVENT, id = id, name = name, args = args })
  while not question.answer do
    question.answered:wait()
  end
  if question.answer.error then error(errors.from(question.answer.error), 0) end
  return question.answer.result
end

---The sub-agent's side of "caller_answer".
---@param runtime hippo.Runtime
---@param answer { id: integer, result: any, error: table? }
function M.take_answer(runtime, answer)
  local question = state_of(runtime).asked[answer.id]
  if not question then return end
  question.answer = answer
  question.answered:notify()
end

---The caller's side of a question.
---@param turn hippo.Turn
---@param agent hippo.Agent
---@param question { id: integer, name: string, args: table }
function M.answer(turn, agent, question)
  local result, err = errors.catch(M.ask, turn, question.name, question.args)
  agent:request("caller_answer", { id = question.id, result = result, error = err })
end

return M
