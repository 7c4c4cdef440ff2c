---The scripted model: it plays a list of steps, or asks a function for each.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

local M = {}

---One answer of the model. A string stands for `{ text = it }`, and a function for what it returns given the ask.
---@class hippo.Step
---@field text? string
---@field call? string a tool to call
---@field args? table|string its arguments; a string is taken as written
---@field id? string
---@field calls? { call: string?, name: string?, args: (table|string)?, id: string?, cut: boolean? }[] several at once
---@field thinking? string
---@field finish? string
---@field usage? table
---@field cost? number
---@field error? string|table fail with this code, or this error, after any text
---@field delay_ms? number wait after the text

local STEP_FIELDS = {
  text = "string?",
  call = "string?",
  args = "table|string?",
  id = "string?",
  calls = "table?",
  thinking = "string?",
  finish = "string?",
  usage = "table?",
  cost = "number?",
  error = "string|table?",
  delay_ms = "number?",
}

---@param step hippo.Step
---@param number integer
---@return hippo.ToolCall[]
local function calls_of(step, number)
  local calls = {}
  local written = step.calls or step.call and { step } or {} ---@type table[]
  for i, call in ipairs(written) do
    calls[i] = {
      id = call.id or ("call_%d_%d"):format(number, i),
      name = call.call or call.name,
      arguments = call.arguments or type(call.args) == "string" and call.args or json.encode(call.args or {}),
      cut = call.cut,
    }
  end
  return calls
end

---Streams the text a word at a time, as the user would see it.
---@param step hippo.Step
---@param ask hippo.Ask
---@param turn hippo.Turn?
local function stream(step, ask, turn)
  ask.partial = function() return step.text or "" end
  if not ask.stream or not turn or turn.settings.enable_streaming == false then return end
  ask.stream.sink:delta(step.thinking or "", ask.stream.round, true)
  for word in turn:show(step.text or ""):gmatch("%S*%s*") do
    ask.stream.sink:delta(word, ask.stream.round)
  end
end

---@param script (hippo.Step|string|function)[]|fun(ask: hippo.Ask, number: integer): hippo.Step|string
---@return hippo.Model model, hippo.Ask[] asks all that it was asked
function M.new(script)
  local asks = {}
  local model = { describe = function() return { model = "scripted", supports_reasoning_effort = false } end }

  function model.complete(ask, turn)
    asks[#asks + 1] = ask
    local number = #asks
    local step = type(script) == "function" and script or script[number]
    if type(step) == "function" then step = step(ask, number) end
    if type(step) == "string" then step = { text = step } end
    if not step then return nil, errors.new("script_ended", ("the scripted model has no step %d"):format(number)) end
    local problem = check.fields_problem(step, STEP_FIELDS)
    if problem then return nil, errors.new("invalid", ("step %d of the scripted model: %s"):format(number, problem)) end
    stream(step, ask, turn)
    if step.delay_ms then task.sleep(step.delay_ms) end
    local failure = step.error
    if type(failure) == "string" then return nil, errors.new(failure, "the scripted model failed: " .. failure) end
    if failure then return nil, errors.from(failure) end
    local calls, usage = calls_of(step, number), {}
    for _, count in ipairs({ "input", "output", "cached", "cache_write" }) do
      usage[count] = (step.usage or usage)[count] or 0
    end
    return {
      text = step.text or "",
      thinking = step.thinking or "",
      calls = calls,
      finish = step.finish or calls[1] and "tool_calls" or "stop",
      usage = usage,
      cost = step.cost or 0,
      model = "scripted",
    }
  end

  return model, asks
end

return M
