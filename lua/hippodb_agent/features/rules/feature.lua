---Rules in the turn. An agent that has none pays a few table look-ups for a call.
local errors = require("hippodb_agent.lib.errors")
local gateway_feature = require("hippodb_agent.features.gateway.feature")
local lazy = require("hippodb_agent.lib.lazy")
local memory_feature = require("hippodb_agent.features.memory.feature")

local actions = lazy("hippodb_agent.features.rules.actions")
local advice = lazy("hippodb_agent.features.rules.advice")
local changes = lazy("hippodb_agent.features.rules.changes")
local enforce = lazy("hippodb_agent.features.rules.enforce")
local lock = lazy("hippodb_agent.features.rules.lock")

local M = { name = "rules", after = { "cluster", "gateway", "memory", "seed", "hooks", "discovery" } }

local REQUESTS = { "rules", "rule_add", "rule_approve", "rule_retire", "own_rule_retire", "framework_rules", "unlock" }

---Memory is down and was never up, so there may be rules that we have not seen.
---@param call hippo.Call
local function gate_unknown(call)
  local policy = call.turn.settings.rules_when_unknown
  local reason = "The stored rules could not be read, so this call could not be checked against them."
  if policy == "ask" then call:ask(reason) end
  if policy == "block" then call:fail("blocked", "Nothing was run. " .. reason) end
end

---@class hippo.Rules
---@field has_advised? boolean some turn has had a soft rule

---@param rules hippo.Rules
---@param turn hippo.Turn
---@return boolean
local function takes_advice(rules, turn)
  if not (rules.book.soft[1] or rules:own(turn)[1]) then return false end
  rules.has_advised = true
  return true
end

---@param rules hippo.Rules
---@param call hippo.Call
local function gate(rules, call)
  local own, tool = rules:for_tool(call.name), call.tool
  if own and own.gate then enforce.gate(call, own.gate, rules.book) end
  if not call.settled and tool.effect ~= "read" then
    if tool.traits.memory then
      actions.gate(rules, call)
    elseif not rules.store.known and not tool.traits.sees_masked then
      gate_unknown(call)
    end
  end
  if call.settled or call.turn.kind == "call" then return end
  if takes_advice(rules, call.turn) then advice.hold_back(rules, call) end
end

---@param runtime hippo.Runtime
---@param rules hippo.Rules
local function add_steps(runtime, rules)
  runtime:step("scope", function(call)
    if rules.book.locked then lock.guard(call, rules.book) end
  end)
  runtime:step("rewrite", function(call)
    local own = rules:for_tool(call.name)
    if own and own.pre then enforce.pre(call, own.pre) end
  end)
  runtime:step("gate", function(call) gate(rules, call) end)
  runtime:step("after", function(call)
    local own = rules:for_tool(call.name)
    if own and own.post and not call.error then enforce.post(call, own.post) end
    local is_read = call.source == "model" and call.ran and not call.error
    if is_read and takes_advice(rules, call.turn) then advice.remind(rules, call) end
  end)
end

---Keeps the unlock tool and the prompt's safety rules in step with the rule book.
---@param runtime hippo.Runtime
---@param rules hippo.Rules
local function follow_changes(runtime, rules)
  local safety_text
  function rules.on_change()
    if next(rules.book.keys) and not runtime.tools.safety_unlock then runtime:add_tool(lock.tool(rules)) end
    local lines = {}
    for i, record in ipairs(rules.book.safety) do
      lines[i] = ("- %s: %s"):format(record.label, record.description:gsub("%s*\n%s*", " "))
    end
    safety_text = lines[1] and "Safety rules:\n" .. table.concat(lines, "\n")
    local gateway = gateway_feature.of(runtime)
    if safety_text and gateway then safety_text = gateway:scrub(safety_text) end
  end
  function runtime.safety_rules() return safety_text end
  rules.on_change()
end

---@param runtime hippo.Runtime
---@param rules hippo.Rules
local function add_phases(runtime, rules)
  runtime:on("open", function(turn)
    rules:refresh(math.max(runtime.settings.rules_refresh_s * 1000, 0.001))
    if turn.kind ~= "call" and turn.has_memory then rules:prefetch_own(turn.user) end
    if turn.kind == "chat" and next(rules.book.keys) then lock.admit(turn, rules.book) end
  end)
  runtime:on("typed", function(turn)
    if next(rules.book.keys) then lock.take_key(turn, rules.book) end
  end)
  runtime:on("prepare", function(turn)
    if takes_advice(rules, turn) then advice.show(rules, turn) end
  end)
  runtime:on("revise", function(turn, reply)
    for _, request in ipairs(reply.calls) do
      if request.name == "safety_unlock" or request.name == "memory_learn_rule" then
        lock.conceal(turn, reply, request)
      end
    end
  end)
  runtime:on("finish", function(turn)
    if rules.has_advised then advice.finish(turn) end
  end)
  runtime:on("erase", function(_, erasure) changes.erase(rules, erasure) end)
end

---A rule that names a tool or a parameter that does not exist would guard nothing, silently. Tools may still come from
---a server or from C, so a missing one fails only `hippo check`.
---@param runtime hippo.Runtime
---@param rules hippo.Rules
local function check_written(runtime, rules)
  local function each_problem(report)
    for _, record in pairs(rules.book.records) do
      if record.origin == "folder" then
        report(require("hippodb_agent.features.rules.written").tool_problem(record, runtime))
      end
    end
  end
  runtime:on("ready", function()
    each_problem(function(problem, is_missing)
      if problem and not is_missing then errors.raise("config", "%s", problem) end
      if problem and runtime.mode.runs_turns then runtime:warn("%s", problem) end
    end)
  end)
  runtime:on("check", function(_, report)
    each_problem(function(problem) report.errors[#report.errors + 1] = problem end)
  end)
end

---@param runtime hippo.Runtime
function M.when(runtime)
  local settings, role = runtime.settings, runtime.role
  return settings.memory or settings.journal or settings.logs or role.rules or role.seed or runtime.options.path
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local rules = require("hippodb_agent.features.rules").new(runtime)
  local gateway = gateway_feature.of(runtime)
  if gateway then
    function gateway.policies_for(tool) return (rules:for_tool(tool.name) or {}).policies end
  end
  add_steps(runtime, rules)
  add_phases(runtime, rules)
  follow_changes(runtime, rules)
  check_written(runtime, rules)
  if memory_feature.of(runtime) and runtime.role.builtins.memory then
    require("hippodb_agent.features.rules.tools").add(rules)
  end
  for _, name in ipairs(REQUESTS) do
    runtime:method(name, function(args, request)
      rules:refresh(0)
      return require("hippodb_agent.features.rules.requests")[name](rules, args, request)
    end)
  end
end

return M
