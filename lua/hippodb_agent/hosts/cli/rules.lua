---hippo rules AGENT [VERB [ARGUMENT]]
local display = require("hippodb_agent.hosts.cli.display")
local hippo = require("hippodb_agent")
local json = require("hippodb_agent.core.json")

local M = {}

local HELP = [[
   list                  Every rule, with its kind and state.
   show LABEL            One rule in full. Read a pending one before you approve it.
   approve LABEL         Put a pending or retired rule in force.
   retire LABEL          End a rule, or withdraw a proposal.
   add FILE              Store the rules in a file like those of the agent's rules/ folder.
   key LABEL [--lock]    Store the key on standard input, for require_key or to lock the agent.
   seed FRAMEWORK        Write a framework's principles as the `rules` of a seed file.]]

---@param rule table
---@param args table
local function show_line(rule, args)
  if args.json then return print(json.encode(rule)) end
  local tools = rule.tools[1] and " (" .. table.concat(rule.tools, ", ") .. ")" or ""
  local line = ("%-7s  %-6s  %-8s  %s%s"):format(rule.state, rule.kind, rule.origin, rule.label, tools)
  print(display.printable((line:gsub("\n", " "))))
end

---@type table<string, fun(agent: hippo.Agent, args: table): integer?, any>
local VERBS = {}

function VERBS.list(agent, args)
  local rules = assert(agent:request("rules", { user = args.user }))
  for _, rule in ipairs(rules) do
    show_line(rule, args)
  end
  if not rules[1] and not args.json then display.note("This agent has no rules.") end
end

function VERBS.show(agent, args)
  local key, found = require("hippodb_agent.features.rules.records").key, false
  for _, rule in ipairs(assert(agent:request("rules", { user = args.user }))) do
    if key(rule.label) == key(args.subject) then
      found = true
      print(display.printable(json.encode(rule, { pretty = not args.json })))
    end
  end
  if not found then return nil, ("there is no rule named %q"):format(args.subject) end
end

function VERBS.approve(agent, args)
  show_line(assert(agent:request("rule_approve", { label = args.subject, version = args.rule_version })), args)
end

function VERBS.retire(agent, args)
  assert(agent:request("rule_retire", { label = args.subject, version = args.rule_version }))
  display.note("Retired %s.", args.subject)
end

function VERBS.add(agent, args)
  for _, rule in ipairs(assert(agent:request("rule_add", { file = args.subject }))) do
    show_line(rule, args)
  end
end

function VERBS.key(agent, args)
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open()
  if require("hippodb_agent.core.terminal").is_tty("stdin") then display.note("Type the key, then Enter.") end
  local key = require("hippodb_agent.core.text").trim(lines:read() or "")
  if key == "" then return nil, "give the key on standard input" end
  local rule = { label = args.subject, key = key, lock = args.lock }
  show_line(assert(agent:request("rule_add", { rules = rule }))[1], args)
end

function VERBS.seed(agent, args)
  local wanted = { frameworks = { args.subject }, tools = args.tool[1] and args.tool }
  local rules = assert(agent:request("framework_rules", wanted))
  if args.json then return print(json.encode(rules)) end
  print(rules[1] and "rules:" or "rules: []")
  for _, rule in ipairs(rules) do
    for i, field in ipairs({ "label", "when", "then", "tools" }) do
      print(("  %s %s: %s"):format(i == 1 and "-" or " ", field, json.encode(rule[field]))) -- JSON is YAML
    end
  end
end

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:argument("verb", "What to do.", "list"):choices(json.keys(VERBS))
  parser:argument("subject", "A rule's label, a file or a framework."):args("?")
  parser:option("--user", "With list and show: whose own rules to include.")
  parser:option("--version", "With approve and retire: the version that `show` gave."):target("rule_version")
  parser:option("--tool", "With seed: a tool that the rules concern. By default all."):count("*")
  parser:flag("--lock", "With key: no tool runs in a conversation until the key is given.")
  parser:flag("--json", "Write JSON.")
  parser:epilog("Verbs:\n" .. HELP)
end

---@param args table
---@return integer? exit_code, any err
function M.run(args)
  if (args.verb == "list") ~= (args.subject == nil) then return nil, "give one of\n" .. HELP end
  local agent <close> = hippo.open(args.agent, { run_schedules = false })
  return VERBS[args.verb](agent, args)
end

return M
