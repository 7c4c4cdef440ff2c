---The host's requests about rules. No tool reaches these.
local Turn = require("hippodb_agent.agent.turn")
local changes = require("hippodb_agent.features.rules.changes")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local records = require("hippodb_agent.features.rules.records")
local tables = require("hippodb_agent.lib.tables")

local M = {}

---The shared rules and proposals, then the user's own.
---@param rules hippo.Rules
---@param args { user: string? }
---@return table[]
function M.rules(rules, args)
  Turn.check_args("rules", args, { user = "string?" })
  local listed = json.array()
  for _, set in ipairs({ rules.book.records, rules.store.proposed }) do
    for _, key in ipairs(json.keys(set)) do
      listed[#listed + 1] = records.describe(set[key])
    end
  end
  for _, record in ipairs(not rules.failure and rules:read_own(args.user) or {}) do
    listed[#listed + 1] = records.describe(record)
  end
  return listed
end

---Stores rules, given as they would be written in the agent's folder or as the path of such a file. All are checked
---before any is stored.
---@param rules hippo.Rules
---@param args { rules: table?, file: string? }
---@return table[]?, hippo.Error?
function M.rule_add(rules, args)
  Turn.check_args("rule_add", args, { rules = "table?", file = "string?" })
  local written, runtime = require("hippodb_agent.features.rules.written"), rules.runtime
  local all = args.file and written.read(args.file, runtime)
    or written.records(args.rules, function(i) return ("rules[%d]"):format(i or 1) end, runtime.settings)
  for _, record in ipairs(all) do
    local problem = written.tool_problem(record, runtime)
    if problem then return nil, errors.new("invalid", problem) end
  end
  for _, record in ipairs(all) do
    local key = record.properties.key
    if key then
      key = args.file and assert(runtime.expand(key)) or key
      record.properties.key = require("hippodb_agent.features.rules.keys").hash(key)
    end
    record.origin = "stored"
  end
  local stored, err = changes.put(rules, all)
  return stored and tables.map(all, records.describe), err
end

---@param rules hippo.Rules
---@param args { label: string, version: string? }
---@return table?, hippo.Error?
function M.rule_approve(rules, args)
  Turn.check_args("rule_approve", args, { label = "string", version = "string?" })
  local record, err = changes.approve(rules, args.label, args.version)
  return record and records.describe(rules:find(args.label) or record), err
end

---@param rules hippo.Rules
---@param args { label: string, version: string? }
---@return true?, hippo.Error?
function M.rule_retire(rules, args)
  Turn.check_args("rule_retire", args, { label = "string", version = "string?" })
  return changes.retire(rules, args.label, args.version)
end

---Retires one of a user's own rules, which may have the same label as a shared one.
---@param rules hippo.Rules
---@param args { user: string?, label: string, version: string? }
---@return true?, hippo.Error?
function M.own_rule_retire(rules, args)
  Turn.check_args("own_rule_retire", args, { user = "string?", label = "string", version = "string?" })
  for _, record in ipairs(assert(rules:read_own(args.user))) do
    if records.key(record.label) == records.key(args.label) then
      if args.version and args.version ~= records.version(record) then
        return nil, errors.new("conflict", ("the rule %q has changed since it was read"):format(args.label))
      end
      record.properties._disabled = true
      local stored, err = changes.put_own(rules, args.user, record)
      return stored and true, err
    end
  end
  return nil, errors.new("not_found", ("this user has no rule %q"):format(args.label))
end

---@param rules hippo.Rules
---@param args { frameworks: string[], tools: string[]? }
---@return table[]
function M.framework_rules(rules, args)
  Turn.check_args("framework_rules", args, { frameworks = "strings", tools = "strings?" })
  local frameworks, runtime = require("hippodb_agent.features.gateway.frameworks"), rules.runtime
  local tools = tables.map(runtime.catalogue:list(), function(tool) return not tool.builtin and tool.name or nil end)
  local loaded = frameworks.load(args.frameworks, (runtime.role.gateway or {}).frameworks)
  return json.array(frameworks.seed_rules(loaded, args.tools or tools))
end

---@param rules hippo.Rules
---@param args { key: string, user: string?, conversation: string? }
---@param request hippo.Request
---@return table?, hippo.Error?
function M.unlock(rules, args, request)
  Turn.check_args("unlock", args, { key = "string", user = "string?", conversation = "string?" })
  local turn = Turn.new(rules.runtime, request, "call", args)
  if not turn:enter() then return nil, errors.new("cancelled", "the request was cancelled") end
  local answer = require("hippodb_agent.features.rules.lock").unlock(turn, rules.book, args.key)
  assert(turn.conversation:save(true))
  return answer
end

return M
