---hippo.subagent and hippo.handoff: another agent as a tool. It has its own state, role and memory, and works for the
---caller's user.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local agents = lazy("hippodb_agent.features.delegation.agents")
local errand = lazy("hippodb_agent.features.delegation.errand")
local handoff = lazy("hippodb_agent.features.delegation.handoff")

local M = {}

local DEFAULT_TIMEOUT_MS, MAX_AT_ONCE = 600000, 64

---@class hippo.Tool
---@field subagent? { path: string }

---@class hippo.TurnResult
---@field handed_to? string the handoff whose specialist has the conversation
---@field spent? { usage: hippo.Usage, cost: number? } of a sub-agent's resumed turn: since it was resumed

---@class hippo.SubagentSpec: hippo.Tool
---@field path string the agent's folder or file, relative to the caller's

---A sub-agent's conversation lasts as long as the caller's, through whose slot it is found. But when a round calls it
---several times, each call has a new conversation, so that none sees the others.
---@param call hippo.Call
---@return string
local function conversation_of(call)
  local conversation, slot, new =
    call.turn.conversation, "subagent:" .. call.name, "sub-" .. crypto.hex(crypto.random(12))
  local stored = call.source == "model" and conversation.turns[#conversation.turns]
  local round = stored
    and stored.messages[select(2, require("hippodb_agent.agent.turn.messages").unanswered(stored.messages))]
  if round and tables.only(round.calls, function(other) return other.name == call.name end)[2] then return new end
  if not conversation:get(slot) then conversation:set(slot, new) end
  return conversation:get(slot)
end

---Waits until fewer than MAX_AT_ONCE of a turn's sub-agents run, and counts one more until the value given is closed.
---@param turn hippo.Turn
---@return table closable
local function take_place(turn)
  local state = turn:state(M)
  state.running, state.freed = state.running or 0, state.freed or task.signal()
  while state.running >= MAX_AT_ONCE do
    state.freed:wait()
  end
  state.running = state.running + 1
  return require("hippodb_agent.lib.defer")(function()
    state.running = state.running - 1
    state.freed:notify()
  end)
end

---@param call hippo.Call
local function run(args, _, call)
  local _ <close> = take_place(call.turn)
  local result, err = errand.run(call, { conversation = conversation_of(call), message = args.message })
  return result and result.text, err
end

---Raises at the line that called its caller.
---@param maker string
---@param spec hippo.SubagentSpec|table
---@param fields table those that `spec` may not give
---@param traits hippo.Traits
---@return hippo.Tool
local function define(maker, spec, fields, traits)
  local problem = check.problem(maker, spec, "table")
    or check.problem(maker .. ": path", spec.path, "string")
    or check.problem(maker .. ": description", spec.description, "string")
    or check.problem(maker .. ": timeout_ms", spec.timeout_ms, "integer?")
  if problem then error(problem, 3) end
  fields.atomic = true -- it is never cut off from outside: it passes a signal on, and stays to count what was spent
  for name, value in pairs(spec) do
    if fields[name] then error(("%s: a sub-agent has no field %q"):format(maker, name), 3) end
    if name ~= "path" then fields[name] = value end
  end
  fields.timeout_ms = (spec.timeout_ms or DEFAULT_TIMEOUT_MS) + errand.WIND_DOWN_MS
  if traits.hands_over and fields.always_on == nil then fields.always_on = true end
  local tool = require("hippodb_agent.agent.define").tool(fields)
  tool.subagent, tool.source, tool.traits = { path = spec.path }, "subagent", traits
  return tool
end

---Takes `path`, and the fields of a tool but for `run`, `parameters` and `atomic`.
---@param spec hippo.SubagentSpec|table
---@return hippo.Tool
function M.define(spec)
  local parameters = { message = { "string", "The task, with all that is needed to do it" } }
  return (define("hippo.subagent", spec, { run = run, parameters = parameters }, { relays = true, runs_apart = true }))
end

---Takes the same fields.
---@param spec hippo.SubagentSpec|table
---@return hippo.Tool
function M.define_handoff(spec)
  local parameters = { note = { "string?", "What the specialist needs beyond the conversation, which it is given" } }
  local fields = { run = handoff.run, parameters = parameters }
  return (define("hippo.handoff", spec, fields, { relays = true, hands_over = true }))
end

---What an erasure asks of a sub-agent. Its turns go with the caller's turn that started them, also if that one only
---repeated the thing. What it was told in any other turn has no link to the caller's memory, so it is searched for.
---@param erasure hippo.Erasure
---@return table
local function passed_on(erasure)
  local intent =
    { user = erasure.user, all = erasure.all, everyone = erasure.everyone, takes_back = erasure.takes_back }
  local phrases = tables.only(erasure.phrases, function(phrase) return phrase.given or phrase.distinct end)
  intent.subject, intent.is_passed_on = erasure.subject, true
  return {
    intent = intent,
    preview = erasure.preview,
    origins = json.keys(tables.with(erasure.origins, erasure.echoes)),
    phrases = tables.map(phrases, function(phrase) return tables.with(phrase, { given = true }) end),
  }
end

---A caller's budget may lower the sub-agent's own, but not raise it.
---@param turn hippo.Turn
local function keep_own_budget(turn)
  for _, name in ipairs({ "max_turn_tokens", "max_turn_cost" }) do
    local own = turn.runtime.settings[name]
    if own and turn.settings[name] > own then turn.settings[name] = own end
  end
end

---@param turn hippo.Turn
local function note_spent(turn)
  if turn.kind == "resume" then turn:state(M).before = { usage = tables.with(turn.usage), cost = turn.cost } end
end

---@param turn hippo.Turn
local function report_spent(turn)
  local before, usage = turn:state(M).before, {}
  if not before then return end
  for name, count in pairs(turn.usage) do
    usage[name] = count - before.usage[name]
  end
  turn.result.spent = { usage = usage, cost = turn.cost and before.cost and turn.cost - before.cost }
end

---Opens each of an agent's sub-agents and specialists. Raises.
---@param runtime hippo.Runtime
---@return hippo.Agent[]
function M.of(runtime)
  local by_key = tables.by_key(runtime:state(M).tools or {}, function(tool) return agents.key(runtime, tool) end)
  return tables.map(json.keys(by_key), function(key) return agents.of(runtime, by_key[key]) end)
end

---Loaded in an agent that has sub-agents, or is one.
---@param runtime hippo.Runtime
function M.setup(runtime)
  local depth, tools = runtime.options.subagent_depth or 0, {}
  if depth > 0 then
    runtime:on("open", keep_own_budget)
    runtime:on("open", note_spent)
    runtime:on("finish", report_spent)
    if runtime.options.is_specialist then handoff.setup_specialist(runtime) end
    runtime:method("caller_answer", function(args) require("hippodb_agent.agent.upward").take_answer(runtime, args) end)
    runtime:method("erase_with_caller", function(args)
      local Erasure = require("hippodb_agent.agent.erasure")
      local erasure = Erasure.new(runtime, args.intent)
      erasure:add(args)
      return Erasure.run(erasure, args.preview)
    end)
  end
  for _, tool in ipairs(runtime.catalogue:list()) do
    local path = tool.subagent and files.join(runtime.dir, tool.subagent.path)
    if path and not fs.stat(path) then
      errors.raise("not_found", "tool %q: there is no agent at %s", tool.name, path)
    end
    if path and depth < agents.MAX_DEPTH then tools[#tools + 1] = tool end
  end
  if tables.only(tools, function(tool) return tool.traits.hands_over end)[1] then handoff.setup(runtime) end

  runtime:state(M).tools = tools
  runtime:on("check", function(_, report)
    for _, tool in ipairs(tools) do
      local theirs, err = errors.catch(function() return assert(agents.of(runtime, tool):request("check")) end)
      theirs = theirs or { errors = { assert(err).message }, warnings = {} }
      for _, kind in ipairs({ "errors", "warnings" }) do
        local is_told = tables.by_key(report[kind])
        for _, line in ipairs(theirs[kind]) do
          if not is_told[line] then table.insert(report[kind], ("tool %q: %s"):format(tool.name, line)) end
        end
      end
    end
  end)
  runtime:slot("subagent", { holds = "nothing", forks = false })
  runtime:on("erase", function(_, erasure)
    for _, agent in ipairs(M.of(runtime)) do
      local reply = assert(agent:request("erase_with_caller", passed_on(erasure)))
      erasure:count("subagent_turns", reply.erased.turns + (reply.erased.subagent_turns or 0))
    end
    -- A deleted conversation takes the sub-agents' own with it, whose older turns may have no link to it.
    local is_deleting = erasure.conversation and not erasure.preview
    local slots = is_deleting and assert(runtime.journal:load(erasure.user, erasure.conversation, 0)).slots or {}
    for _, tool in ipairs(tools) do
      local own = tool.traits.hands_over and handoff.conversations(slots, tool) or {}
      own[#own + 1] = json.decode(slots["subagent:" .. tool.name] or "false") or nil
      for _, conversation in ipairs(own) do
        assert(agents.of(runtime, tool):delete(conversation, { user = erasure.user }))
      end
    end
  end)
end

return M
