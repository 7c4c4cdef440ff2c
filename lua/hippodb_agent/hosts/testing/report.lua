-- The report of a run of scenarios.
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")

local M = {}

---@class hippo.Totals
---@field scenarios integer
---@field passed integer
---@field rounds integer
---@field input_tokens integer
---@field output_tokens integer
---@field cost number? nil if any price is unknown

---@param outcomes hippo.Outcome[]
---@return hippo.Totals
function M.totals(outcomes)
  local totals = { scenarios = #outcomes, passed = 0, rounds = 0, input_tokens = 0, output_tokens = 0, cost = 0 }
  for _, outcome in ipairs(outcomes) do
    totals.passed = totals.passed + (outcome.failures[1] and 0 or 1)
    scenarios.add_usage(totals, outcome)
  end
  return totals
end

local function figures(counts)
  local cost = counts.cost and ("$%.4f"):format(counts.cost) or "cost unknown"
  local rounds = prose.count(counts.rounds, "round")
  return ("%s, %d tokens in, %d out, %s"):format(rounds, counts.input_tokens, counts.output_tokens, cost)
end

---@param outcome hippo.Outcome
---@return string
function M.line(outcome)
  local verdict = outcome.failures[1] and "FAIL" or "pass"
  local rate = outcome.runs > 1 and ("%d of %d runs passed; "):format(outcome.passes, outcome.runs) or ""
  local lines = { ("%s  %s (%s%s)"):format(verdict, prose.line(outcome.name, 70), rate, figures(outcome)) }
  for _, failure in ipairs(outcome.failures) do
    lines[#lines + 1] = prose.line(failure, 400)
  end
  if outcome.failures[1] and outcome.rounds > 0 then
    lines[#lines + 1] = ("called %s; replied %s"):format(
      json.encode(outcome.tools),
      prose.line(json.encode(outcome.reply), 200)
    )
  end
  return table.concat(lines, "\n      ")
end

---@param totals hippo.Totals
---@return string
function M.summary(totals)
  return ("%d of %d scenarios passed: %s"):format(totals.passed, totals.scenarios, figures(totals))
end

return M
