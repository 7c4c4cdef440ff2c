---Has a model turn a rule in plain language into a spec, then checks the spec and runs it on the model's own cases.
local assets = require("hippodb_agent.core.assets")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local spec = require("hippodb_agent.features.rules.spec")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local ATTEMPTS = 2

---@param rule hippo.HardRule
---@param cases any
---@return string? problem
local function dry_run(rule, cases)
  local any_matched = false
  for i, case in ipairs(json.kind(cases) == "array" and cases or {}) do
    if json.kind(case) ~= "object" or type(case.expected_matched) ~= "boolean" or type(case.payload) ~= "table" then
      return ("case %d needs a payload and expected_matched"):format(i)
    end
    local ran, action = pcall(rule.apply, case.payload, "")
    if not ran then return ("case %d: %s"):format(i, errors.from(action).message) end
    if (action ~= nil) ~= case.expected_matched then
      return ("case %d %s, against expectation"):format(i, action and "matched" or "did not match")
    end
    any_matched = any_matched or case.expected_matched
  end
  return not any_matched and "there must be a case that matches" or nil
end

---@param text string
---@param tools hippo.Tool[]
---@return table? answer, string? stage, string? problem
local function read_answer(text, tools)
  local first, last = text:find("{", 1, true), text:match(".*()}")
  local answer, err = json.decode(first and last and text:sub(first, last) or text)
  if json.kind(answer) ~= "object" then return nil, "json", err and err.message or "expected an object" end
  if type(answer.error) == "string" then return nil, "llm", answer.error end
  local rule, fault = spec.compile(answer.rule)
  if not rule then return nil, "dsl_validation", tostring(fault) end
  for _, tool in ipairs(tools) do
    local problem = spec.field_problem(rule, tool)
    if problem then return nil, "dsl_validation", problem end
  end
  answer.rule.trigger.tool = tools[1].name
  local problem = dry_run(rule, answer.dry_run_cases)
  if problem then return nil, "dry_run", problem end
  return answer
end

---The one spec must suit every tool. A faulty spec is sent back once; one that fails its own cases is not.
---@param description string
---@param tools hippo.Tool[]
---@param ask fun(system: string, prompt: string): string?, hippo.Error?
---@return { spec: table, cases: integer }? compiled, hippo.Error? err with a `stage`
function M.compile(description, tools, ask)
  local lines = tables.map(
    tools,
    function(tool)
      return ("Tool %s: %s\nIts schema: %s"):format(tool.name, tool.description, json.encode(tool.parameters))
    end
  )
  lines[#lines + 1] = "The rule:\n" .. description
  local answer, stage, problem
  for _ = 1, ATTEMPTS do
    local text, err = ask(assets.get("features/rules/compiler_prompt.txt") or "", table.concat(lines, "\n\n"))
    if not text then return nil, errors.new("invalid", "llm: " .. tostring(err), { stage = "llm" }) end
    answer, stage, problem = read_answer(text, tools)
    if answer then return { spec = answer.rule, cases = #answer.dry_run_cases } end
    if stage ~= "json" and stage ~= "dsl_validation" then break end
    lines[#lines + 1] = ("You replied:\n%s\n\nThat is wrong: %s\nReply again."):format(text, problem)
  end
  return nil, errors.new("invalid", stage .. ": " .. problem, { stage = stage })
end

return M
