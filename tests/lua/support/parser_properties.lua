-- What must hold for any input to the parsers written in Lua. The fuzz targets and the property specs share it.
-- Each function raises if it does not hold, and otherwise says whether the input was accepted.
local dotenv = require("hippodb_agent.agent.settings.dotenv")
local json = require("hippodb_agent.core.json")
local specs = require("hippodb_agent.features.rules.spec")

local M = {}

function M.dotenv(source)
  local lines = select(2, source:gsub("\n", "")) + 1
  local variables, problem = dotenv.parse(source, ".env")
  if not variables then
    assert(tonumber(problem:match("^%.env:(%d+): ")) <= lines, "the refusal names no line of the file")
    return false
  end
  local written, last_line = {}, 0
  for i, variable in ipairs(variables) do
    assert(variable.line > last_line and variable.line <= lines, "a variable's line is wrong")
    written[i], last_line = ('%s="%s"'):format(variable.name, (variable.value:gsub('["\\]', "\\%0"))), variable.line
  end
  local again = assert(dotenv.parse(table.concat(written, "\n"), ".env"))
  assert(#again == #variables, "the count of variables changed")
  for i, variable in ipairs(variables) do
    assert(again[i].name == variable.name and again[i].value == variable.value, "a variable changed")
  end
  return true
end

local SCHEMA = { type = "object", properties = { amount = {}, rows = { items = { properties = { pay = {} } } } } }

-- The first line is the spec, and the rest the payload. A fault of ours would be a plain Lua error, not "invalid".
function M.rule_spec(source)
  local spec_text, payload_text = source:match("^([^\n]*)(.*)")
  local spec, payload = json.decode(spec_text), json.decode(payload_text) or {}
  if spec == nil then return false end
  local rule, err = specs.compile(spec)
  if not rule then
    assert(err.code == "invalid" and err.message:find("^%l[%l%d_.%[%]]*: ") and not err.message:find("^%l+%.lua"), err)
    return false
  end
  specs.field_problem(rule, { name = "tool", parameters = SCHEMA })
  local before = json.encode(payload)
  local ran, action, after = pcall(rule.apply, payload, "tool")
  if not ran then return assert(type(action) == "table" and action.code == "invalid", action) end
  assert(action == nil or action == spec.action, "the rule gave another action")
  local text = json.encode(after)
  assert(text == before or action and rule.phase ~= "gate", "the payload changed without cause")
  return true
end

return M
