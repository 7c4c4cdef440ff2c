---Code rules: a Lua function of `(payload, context)`, run in a fresh sandbox for each call.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local sandbox = require("hippodb_agent.core.sandbox")

local M = {}

---@param settings table
---@return { cpu_ms: integer, memory_bytes: integer, output_bytes: integer }
function M.limits(settings)
  return {
    cpu_ms = settings.sandbox_cpu_ms,
    memory_bytes = settings.sandbox_memory_mb << 20,
    output_bytes = settings.sandbox_output_kb << 10,
  }
end

---@param answer any
---@param phase string
---@return hippo.RuleAction? action, any payload
local function read_answer(answer, phase)
  local action = json.kind(answer) == "object" and answer.action
  if action == "allow" or action == "noop" then return nil end
  if action == "reject" or action == "require_approval" and phase == "gate" then
    return { type = action, message = type(answer.reason) == "string" and answer.reason or "A rule forbids this." }
  elseif action == "require_key" and phase == "gate" and type(answer.key_concept) == "string" then
    return { type = action, key_concept = answer.key_concept }
  elseif action == "transform" and phase ~= "gate" and answer.payload ~= nil then
    return { type = "set_field" }, answer.payload
  end
  errors.raise("invalid", "it returned no action that the phase %s allows", phase)
end

---@class hippo.CodeRule
---@field id string
---@field code string
---@field function_name? string
---@field phase string
---@field version? integer
---@field priority? integer
---@field time_limit_s? number can only lower the agent's limit
---@field memory_limit_mb? number likewise

---@param rule hippo.CodeRule
---@param settings table
---@return hippo.HardRule? rule, hippo.Error? err
function M.compile(rule, settings)
  local limits = M.limits(settings)
  limits.cpu_ms = math.ceil(math.max(1, math.min(limits.cpu_ms, (rule.time_limit_s or math.huge) * 1000)))
  limits.memory_bytes =
    math.ceil(math.min(limits.memory_bytes, math.max(1, rule.memory_limit_mb or math.huge) * 2 ^ 20))
  local trial <close> = sandbox.new(limits)
  local state, problem = trial:start(rule.code, { check_only = true })
  if state ~= "done" then return nil, errors.new("invalid", "code: " .. problem) end

  local function apply(payload, tool)
    local args = json.encode({ payload, { tool = tool, phase = rule.phase, rule_id = rule.id } })
    local box <close> = sandbox.new(limits)
    local outcome, text = box:start(rule.code, { entry = rule.function_name or "rule", args = args })
    if outcome ~= "done" then errors.raise("invalid", "%s", text) end
    local action, changed = read_answer(json.decode(text), rule.phase)
    if changed == nil then changed = payload end
    return action, changed
  end
  return {
    id = rule.id,
    version = rule.version or 1,
    phase = rule.phase,
    priority = rule.priority or 100,
    apply = apply,
  }
end

return M
