---What the rule tools do. By itself the model can change only the soft rules of the user whom it is talking to. For
---all else it can ask: the call waits for the host's decision, or leaves a proposal that does nothing.
local changes = require("hippodb_agent.features.rules.changes")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")
local records = require("hippodb_agent.features.rules.records")

local M = {}

local MAX_PROPOSALS, MAX_OWN = 100, 100

---@param format string
---@return nil, hippo.Error
local function refuse(format, ...) return nil, errors.new("invalid", format:format(...)) end

---@param rules hippo.Rules
---@param turn hippo.Turn
---@param label string
---@return hippo.RuleRecord?
local function find_own(rules, turn, label)
  for _, record in ipairs(rules:own(turn)) do
    if records.key(record.label) == records.key(label) and records.state(record) == "active" then return record end
  end
  return nil
end

---@param turn hippo.Turn
---@param record hippo.RuleRecord
---@return { spec: table, cases: integer }?, hippo.Error?
local function compile(turn, record)
  local tools = {}
  for i, name in ipairs(record.tags) do
    tools[i] = turn.runtime.tools[name]
    if not tools[i] then return refuse("there is no tool named %q", name) end
  end
  if not tools[1] then return refuse("a hard rule needs `tools`") end
  local function ask(system, prompt)
    local messages = { { role = "user", text = turn:mask(prompt, true) } }
    local reply, err = turn.runtime.model.complete({ system = system, messages = messages })
    if reply then turn:add_usage(reply.usage, reply.cost) end
    return reply and turn:reveal(reply.text), err
  end
  return require("hippodb_agent.features.rules.compiler").compile(record.description, tools, ask)
end

---@param rules hippo.Rules
---@param label string
---@return string? problem
local function proposal_problem(rules, label)
  if select(2, rules:find(label)) then return ("%q already waits for approval"):format(label) end
  return #json.keys(rules.store.proposed) >= MAX_PROPOSALS and "too many rules already wait for approval" or nil
end

---Proposes a compiled rule or, if the host asks for no approvals, puts it in force.
---@param rules hippo.Rules
---@param record hippo.RuleRecord
---@param compiled { spec: table, cases: integer }
---@param turn hippo.Turn
---@return table?, hippo.Error?
local function submit(rules, record, compiled, turn)
  local existing = rules:find(record.label)
  local problem = proposal_problem(rules, record.label)
  if problem then return refuse("%s", problem) end
  local replaces = existing and not (record.properties.promoted_from and records.kind(existing) == "soft")
  local pending = rules.runtime.settings.require_hard_rule_approval or replaces ~= nil and replaces
  local stored, err
  records.harden(record, compiled.spec)
  if pending then
    record.origin, record.properties.active = "proposed", "false"
    record.by = { user = turn.user, conversation = turn.conversation_id, turn = turn.origin }
    record.by.at = require("hippodb_agent.core.time").format(nil, 3)
    stored, err = changes.propose(rules, record)
  else
    stored, err = changes.put(rules, { record })
  end
  return stored and {
    enforcement = "hard",
    active = not pending,
    pending_approval = pending,
    rule_id = compiled.spec.id,
    phase = compiled.spec.trigger.phase,
    dry_run_cases_passed = compiled.cases,
  },
    err
end

---Each tool has `needs`, which says why a call must wait for the host, and `run`.
local learn, forget, promote, approve = {}, {}, {}, {}

local ACTIONS = {
  memory_learn_rule = learn,
  memory_forget_rule = forget,
  memory_promote_rule = promote,
  memory_approve_rule = approve,
}

function learn.needs(rules, args, turn)
  if (args.safety_key or "") ~= "" then return "This locks the agent for everyone until a key is given." end
  local is_shared = args.shared or not rules:private_memory(turn.user)
  return args.enforcement ~= "hard" and is_shared and "This sets a rule for every user." or nil
end

function learn.run(rules, args, turn)
  local record = records.new(args.label, args.when, args["then"], args.tools)
  local existing = rules:find(args.label)
  local result = { stored = args.label, type = "RULE", enforcement = "soft", tools_tagged = record.tags }
  if existing and records.state(existing) ~= "retired" then
    return refuse("a shared rule is already named %q; choose another name", existing.label)
  elseif (args.safety_key or "") ~= "" then
    local keys = require("hippodb_agent.features.rules.keys")
    record.type, record.properties.key =
      "SAFETY", keys.is_hash(args.safety_key) and args.safety_key or keys.hash(args.safety_key)
    table.insert(record.tags, 1, "safety")
    result.type, result.enforcement = "SAFETY", "code-enforced"
  elseif args.enforcement == "hard" then
    local compiled, err = compile(turn, record)
    if compiled then
      local outcome, failure = submit(rules, record, compiled, turn)
      if outcome then
        outcome.stored, outcome.type = args.label, "RULE"
      end
      return outcome, failure
    end
    if not err or not err.stage or not rules:private_memory(turn.user) then return nil, err end
    result.degraded, result.reason = true, err.message
  end
  local stored, failure
  if learn.needs(rules, args, turn) then
    stored, failure = changes.put(rules, { record })
  elseif #rules:own(turn) >= MAX_OWN and not find_own(rules, turn, args.label) then
    return refuse("this user already has %d rules", MAX_OWN)
  else
    stored, failure = changes.put_own(rules, turn.user, record)
  end
  return stored and result, failure
end

function forget.needs(rules, args, turn)
  local record, proposal = rules:find(args.label)
  record = proposal or record
  if not record or record.origin == "folder" or find_own(rules, turn, args.label) then return nil end
  return ("This ends the rule %q for every user. %s"):format(record.label, record.description)
end

function forget.run(rules, args, turn)
  local own = find_own(rules, turn, args.label)
  local done, err
  if own then
    own.properties._disabled = true
    done, err = changes.put_own(rules, turn.user, own)
  elseif (rules:find(args.label) or {}).origin == "folder" then
    return refuse("the rule %q is part of the agent, and only its author can change it", args.label)
  else
    done, err = changes.retire(rules, args.label, args.version)
  end
  return done and { disabled = args.label, status = "The rule no longer applies." }, err
end

function promote.needs() end

function promote.run(rules, args, turn)
  local soft = rules:find(args.label) or find_own(rules, turn, args.label)
  if not soft then return changes.not_found(rules, args.label) end
  if records.kind(soft) ~= "soft" or records.state(soft) ~= "active" or soft.origin == "folder" then
    return refuse("only a soft rule that was learned or seeded can be promoted")
  end
  local record = records.from_concept(soft)
  record.properties.promoted_from = "soft"
  local compiled, err = compile(turn, record)
  if not compiled then return { error = tostring(err), stayed_soft = true, label = soft.label } end
  local result, failure = submit(rules, record, compiled, turn)
  if result then result.promoted = soft.label end
  return result, failure
end

function approve.needs(rules, args)
  local record, proposal = rules:find(args.label)
  record = proposal or record
  if not record or records.state(record) == "active" then return nil end
  local exactly = record.properties.code or record.properties.compiled_spec or ""
  return ("This enforces the rule %q for every user. %s\n%s"):format(record.label, record.description, exactly)
end

function approve.run(rules, args)
  if rules:find(args.label) and not approve.needs(rules, args) then
    return { already_active = true, label = args.label }
  end
  local record, err = changes.approve(rules, args.label, args.version)
  return record and { approved = record.label, active = true }, err
end

---Properties through which a concept could pass for a rule or change one, were it merged with it.
local CONTROLS =
  { "_disabled", "active", "enforcement", "compiled_spec", "rule_kind", "code", "phase", "mask_fields", "key", "lock" }

---@param rules hippo.Rules
---@param value any
---@return boolean
local function touches_rule(rules, value)
  if type(value) ~= "table" then return false end
  for _, name in ipairs(type(value.properties) == "table" and CONTROLS or {}) do
    if value.properties[name] ~= nil then return true end
  end
  for _, label in ipairs({ value.label or "", table.unpack(type(value.aliases) == "table" and value.aliases or {}) }) do
    local key = records.key(tostring(label))
    for other in pairs(key ~= "" and rules.book.records or {}) do
      -- A HippoDb engine resolves a label to any longer one that contains it.
      if other == key or other:find(key, 1, true) and memory_feature.of(rules.runtime).shared:can_be_down() then
        return true
      end
    end
  end
  for _, inner in pairs(value) do
    if touches_rule(rules, inner) then return true end
  end
  return false
end

---The gate of the memory tools. Where all users share one fabric, the rules lie within reach of its other tools.
---@param rules hippo.Rules
---@param call hippo.Call
function M.gate(rules, call)
  local own = ACTIONS[call.name]
  local reason = own and own.needs(rules, call.args, call.turn)
  if reason then call:ask(reason) end
  -- Put the rule's version in the arguments, so that the approval covers only the version that the approver saw.
  if own and own ~= learn then
    local record, proposal = rules:find(call.args.label)
    call.args.version = reason and records.version(assert(proposal or record)) or nil
  end
  if not own and not rules:private_memory(call.turn.user) and touches_rule(rules, call.args) then
    call:fail("rule_blocked", "Nothing was stored: that label or property belongs to rules. Use another, or a fact.")
  end
end

---@param rules hippo.Rules
---@param name string the tool's
---@param args table
---@param call hippo.Call
function M.run(rules, name, args, call)
  local action = ACTIONS[name]
  -- The rules may have changed since the gate.
  if action.needs(rules, args, call.turn) and not call.approved_by then return refuse("this needs approval") end
  return action.run(rules, args, call.turn)
end

return M
