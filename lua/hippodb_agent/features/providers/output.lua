-- Structured output: the final answer must be JSON that matches `turn.output`.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local schemas = require("hippodb_agent.lib.schema")
local text = require("hippodb_agent.core.text")

local M = {}

---Asks for the output in words. The note stays with its message, so that later requests begin with this one.
---@param turn hippo.Turn
function M.ask(turn)
  local words = "Give your final answer to this message as JSON that matches this schema, with no other text:\n"
  require("hippodb_agent.agent.context").note(turn, { text = words .. json.encode(turn.output), after = true })
end

---The JSON in an answer, which may sit in a code fence or among words.
---@param answer string
---@return string?
function M.find_json(answer)
  if json.valid(answer) then return text.trim(answer) end
  local _, opened = answer:find("```%a*")
  local closed = opened and answer:find("```", opened + 1, true)
  local fenced = closed and answer:sub(opened + 1, closed - 1)
  if fenced and json.valid(fenced) then return text.trim(fenced) end
  local from, to = answer:find("[%[{]"), answer:match("^.*()[%]}]")
  local inner = from and to and answer:sub(from, to)
  return inner and json.valid(inner) and inner or nil
end

---@return string? answer, string? problem
local function read(turn, reply)
  if reply.finish == "refusal" then return nil, "the model refused" end
  if reply.finish == "length" then return nil, "it was cut off by the output limit" end
  local found = M.find_json(reply.text)
  if not found then return nil, "it is not JSON" end
  local valid, problem = schemas.compile(turn.output)(json.decode(found))
  return valid and found or nil, problem
end

---Takes a round's final answer: keeps only its JSON, or has the model try again, or fails the turn.
---@param turn hippo.Turn
---@param reply hippo.Reply
function M.check(turn, reply)
  local state, answer, problem = turn:state(M), read(turn, reply)
  if answer then
    reply.text, state.checked = answer, answer
    return
  end
  state.retries = (state.retries or 0) + 1
  if reply.finish == "refusal" or state.retries > turn.settings.llm_output_retries then
    local message = "the answer does not match the output schema: " .. problem
    return turn:halt("failed", errors.new("invalid_output", message, { model = reply.model, retryable = false }))
  end
  if turn.settings.enable_streaming then turn:emit({ type = "stream_reset", round = turn.round }) end
  turn:retry(("That answer was not accepted: %s."):format(problem))
end

---Notes the answer as it stands after every feature has revised it. One that no longer fits gives no output.
---@param turn hippo.Turn
---@param reply hippo.Reply
function M.note(turn, reply)
  local state = turn:state(M)
  state.answer = reply.text == state.checked and reply.text or read(turn, reply)
end

---@param turn hippo.Turn
function M.deliver(turn)
  local answer = turn:state(M).answer
  if answer then turn.result.output = json.decode(turn:show(answer)) end
end

return M
