---Hard rules as steps of the pipeline. One that raises stops the call, or withholds its result.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")

local M = {}

---@param rule hippo.HardRule
---@param call hippo.Call
---@param payload any
---@return hippo.RuleAction? action, any payload
local function apply(rule, call, payload)
  local ran, action, changed = pcall(rule.apply, payload, call.name)
  if not ran then errors.raise("blocked", "the rule %s failed: %s", rule.id, errors.from(action).message) end
  if action then
    call.turn:log(
      "INFO",
      "HARD_RULE rule_id=%s rule_version=%d phase=%s tool=%s action=%s",
      rule.id,
      rule.version,
      rule.phase,
      call.name,
      action.type
    )
  end
  return action, changed
end

---@param call hippo.Call
---@param rule hippo.HardRule
---@param action hippo.RuleAction
local function block(call, rule, action)
  local message = action.message
    or ("The user must first give the key %q, by typing /unlock and the key."):format(action.key_concept)
  local outcome = call.ran and "The tool ran, but a rule withholds its result: " or "A rule stopped this call: "
  call:fail("rule_blocked", outcome .. message, {
    _hard_rule_blocked = true,
    rule_id = rule.id,
    action = action.type,
    reason = action.message,
    key_concept = action.key_concept,
  })
end

---@param call hippo.Call
---@param rules hippo.HardRule[]
function M.pre(call, rules)
  for _, rule in ipairs(rules) do
    local action, args = apply(rule, call, call.args)
    if action and action.type == "reject" then return block(call, rule, action) end
    if json.kind(args) ~= "object" then errors.raise("blocked", "the rule %s gave no arguments", rule.id) end
    call.args = args
  end
end

---A person's decision stands in for a key that nobody has set.
---@param call hippo.Call
---@param rule hippo.HardRule
---@param action hippo.RuleAction
---@param book hippo.RuleBook
local function obey(call, rule, action, book)
  if action.type == "reject" then return block(call, rule, action) end
  if action.type == "require_approval" then return call:ask(action.message) end
  local key = book.keys[records.key(action.key_concept)]
  if not key then
    call:ask(("The rule %s asks for the key %q, and no such key is set."):format(rule.id, action.key_concept))
  elseif not require("hippodb_agent.features.rules.lock").holds(call.turn, key) then
    block(call, rule, action)
  end
end

---Checks every gate, so that neither an approval nor a key can get a call past one that rejects it.
---@param call hippo.Call
---@param rules hippo.HardRule[]
---@param book hippo.RuleBook
function M.gate(call, rules, book)
  for _, rule in ipairs(rules) do
    local action = apply(rule, call, call.args)
    if action then obey(call, rule, action, book) end
    if call.settled then return end
  end
end

---@param call hippo.Call
---@param rules hippo.HardRule[]
function M.post(call, rules)
  -- A copy, since the table may be the tool's own. Text that holds JSON is taken as that JSON.
  local result, notes = call.result, {}
  if type(result) ~= "string" then
    result = json.decode(json.encode(result))
  elseif result:find("^%s*[%[{]") then
    result = json.decode(result) or result
  end
  for _, rule in ipairs(rules) do
    local action
    action, result = apply(rule, call, result)
    if action and action.type == "reject" then return block(call, rule, action) end
    if action and action.type == "annotate" then notes[#notes + 1] = action.note end
  end
  if notes[1] and call.source == "model" then
    if json.kind(result) ~= "object" then result = { result = result } end
    result._notes = notes
  end
  call:answer(result)
end

return M
