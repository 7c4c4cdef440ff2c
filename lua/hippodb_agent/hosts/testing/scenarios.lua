-- Runs scenarios. Each run has an agent of its own, so that it starts from the seed and is told nothing of the others.
local expectations = require("hippodb_agent.hosts.testing.expectations")
local json = require("hippodb_agent.core.json")

local M = {}

M.parse = require("hippodb_agent.hosts.testing.reading").parse

---@class hippo.Outcome
---@field name string
---@field failures string[] empty for a pass
---@field tools string[]
---@field reply string
---@field runs integer
---@field passes integer
---@field rounds integer of all its runs, as the tokens and the cost are
---@field input_tokens integer
---@field output_tokens integer
---@field cost number? in US dollars; nil when a price is unknown

---@class hippo.ScenarioOptions
---@field open fun(extend: fun(runtime: hippo.Runtime)): hippo.Agent opens the agent afresh, with this as its `extend`
---@field judge? hippo.ScenarioJudge
---@field begin? fun(scenario: hippo.Scenario): string? before each run; gives the reason if it cannot take place
---@field differences? fun(): string[] after each run: more failures

local MAX_APPROVALS = 100

local function new_outcome(scenario)
  local outcome =
    { name = scenario.name, failures = json.array(), tools = json.array(), reply = "", runs = 1, passes = 0 }
  outcome.rounds, outcome.input_tokens, outcome.output_tokens, outcome.cost = 0, 0, 0, 0
  return outcome
end

---Adds the rounds, tokens and cost of `part` to `total`.
---@param total table
---@param part table
function M.add_usage(total, part)
  for _, field in ipairs({ "rounds", "input_tokens", "output_tokens" }) do
    total[field] = total[field] + part[field]
  end
  total.cost = total.cost and part.cost and total.cost + part.cost
end

---@return hippo.TurnResult turn, hippo.SeenCall[] calls
local function take_turn(agent, step)
  local conversation = step.conversation and "named-" .. step.conversation or "scenario"
  local turn, calls = agent:chat(step.message, { user = step.user, conversation = conversation, data = step.data }), {}
  for _ = 1, MAX_APPROVALS do
    for _, approval in ipairs(turn.approvals) do
      calls[#calls + 1] = { name = approval.tool, args = approval.args, waits = true }
    end
    if not turn.approvals[1] or step.approve == nil then break end
    turn = assert(agent:decide(turn.approvals[1].id, { approve = step.approve, by = "scenario", data = step.data }))
  end
  return turn, table.move(turn.calls, 1, #turn.calls, #calls + 1, calls)
end

---Runs a scenario once, on an agent that is open. It stops at the first step that fails.
---@param agent hippo.Agent
---@param scenario hippo.Scenario
---@param judge? hippo.ScenarioJudge
---@param revealed? table[] a list to which the agent adds each call, with its placeholders turned back
---@return hippo.Outcome
function M.run(agent, scenario, judge, revealed)
  local outcome, transcript, is_listed = new_outcome(scenario), {}, {}
  revealed = revealed or {}
  for number, step in ipairs(scenario.steps) do
    local earlier = #revealed
    local turn, calls = take_turn(agent, step)
    local usage = { rounds = turn.rounds, input_tokens = turn.usage.input, output_tokens = turn.usage.output }
    usage.cost, outcome.reply = turn.cost, turn.text
    M.add_usage(outcome, usage)
    for _, call in ipairs(calls) do
      if not is_listed[call.name] then table.insert(outcome.tools, call.name) end
      is_listed[call.name] = true
    end
    local exchange = { conversation = step.conversation, user = step.message, tool_calls = calls[1] and calls }
    exchange.assistant = turn.text
    transcript[number] = json.order(exchange, { "conversation", "user", "tool_calls", "assistant" })
    local failures = expectations.failures(step, turn, calls, table.move(revealed, earlier + 1, #revealed, 1, {}))
    for _, statement in ipairs(failures[1] and {} or step.judge) do
      local reason = not judge and "there is no judge" or judge and judge(statement, transcript)
      if reason then table.insert(failures, ("judged false: %s (%s)"):format(statement, reason)) end
    end
    for i, failure in ipairs(failures) do
      outcome.failures[i] = scenario.steps[2] and ("step %d: %s"):format(number, failure) or failure
    end
    if failures[1] then break end
  end
  return outcome
end

---@class hippo.ScenarioRunner
---@field private options hippo.ScenarioOptions
---@field private shared table<string, { agent: hippo.Agent, revealed: table[] }> by the conversation that they continue
local Runner = {}
Runner.__index = Runner

---@private
---@return hippo.Outcome
function Runner:run_once(scenario)
  local options = self.options
  local problem = options.begin and options.begin(scenario)
  if problem then
    local outcome = new_outcome(scenario)
    outcome.failures[1] = problem
    return outcome
  end
  local held = self.shared[scenario.continues] or { revealed = {} }
  held.agent = held.agent
    or options.open(function(runtime)
      runtime:step("gate", function(call) table.insert(held.revealed, { name = call.name, args = call.args }) end)
    end)
  if scenario.continues then self.shared[scenario.continues] = held end
  local _ <close> = not scenario.continues and held.agent or nil
  local outcome = M.run(held.agent, scenario, options.judge, held.revealed)
  local more = options.differences and options.differences() or {}
  table.move(more, 1, #more, #outcome.failures + 1, outcome.failures)
  return outcome
end

---Runs a scenario as often as it says. If too few runs pass, the outcome tells of the first that failed.
---@param scenario hippo.Scenario
---@return hippo.Outcome
function Runner:run(scenario)
  local total, first_failed, last_passed = new_outcome(scenario), nil, nil
  for _ = 1, scenario.runs do
    local outcome = self:run_once(scenario)
    M.add_usage(total, outcome)
    if outcome.failures[1] then
      first_failed = first_failed or outcome
    else
      total.passes, last_passed = total.passes + 1, outcome
    end
  end
  local shown = total.passes / scenario.runs >= scenario.pass_rate and last_passed or assert(first_failed)
  total.runs, total.failures, total.tools, total.reply = scenario.runs, shown.failures, shown.tools, shown.reply
  return total
end

function Runner:__close()
  for _, held in pairs(self.shared) do
    held.agent:close()
  end
end

---@param options hippo.ScenarioOptions
---@return hippo.ScenarioRunner runner to be closed
function M.runner(options) return setmetatable({ options = options, shared = {} }, Runner) end

return M
