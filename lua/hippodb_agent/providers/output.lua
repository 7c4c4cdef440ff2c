-- Structured output: the final answer must be JSON that matches `ask.output`.
local errors = require("hippodb_agent.errors")
local json = require("hippodb_agent.core.json")
local schemas = require("hippodb_agent.schema")
local text = require("hippodb_agent.core.text")
local transcript = require("hippodb_agent.providers.transcript")

local M = {}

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

---Sets `reply.output` and leaves only the JSON in its text; or says what is wrong.
local function accept(reply, validate)
  if reply.finish == "length" then return "it was cut off by the output limit" end
  local found = M.find_json(reply.text)
  if not found then return "it is not JSON" end
  local value = json.decode(found)
  local valid, problem = validate(value)
  if not valid then return problem end
  reply.text, reply.output = found, value
end

---Asks until a reply makes calls or gives a valid answer. Rejected answers never enter the history.
---@param complete fun(ask: hippo.Ask, turn?: hippo.Turn): hippo.Reply?, hippo.Error?
---@param ask hippo.Ask
---@param turn? hippo.Turn
---@param retries integer
---@return hippo.Reply? reply, hippo.Error? err
function M.complete(complete, ask, turn, retries)
  local validate = schemas.compile(ask.output)
  ask.messages = table.move(ask.messages, 1, #ask.messages, 1, {})
  for attempt = 0, retries do
    local reply, err = complete(ask, turn)
    if not reply or reply.calls[1] then return reply, err end
    local problem = accept(reply, validate)
    if not problem then return reply end
    if turn then turn:spend(reply) end
    if attempt == retries or reply.finish == "refusal" then
      local why = reply.finish == "refusal" and "the model refused" or problem
      return nil, errors.new("invalid_output", "the answer does not match the output schema: " .. why,
        { model = reply.model, retryable = false })
    end
    if turn and ask.stream then turn:emit({ type = "stream_reset", round = ask.stream.round }) end
    ask.partial = nil
    table.insert(ask.messages, { role = "assistant", text = transcript.blank(reply.text) and "(none)" or reply.text })
    table.insert(ask.messages, { role = "user", text = "That answer was not accepted: " .. problem })
  end
end

return M
