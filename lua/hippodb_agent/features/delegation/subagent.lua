---hippo.subagent: another agent as a tool. It has its own state, role and memory, and works for the caller's user.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.agent")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local M = { name = "delegation", after = { "gateway", "providers" } }

local MAX_DEPTH, DEFAULT_TIMEOUT_MS, WIND_DOWN_MS = 4, 600000, 10000
local INHERITED = "cwd settings use_environment variables watch offline isolated ephemeral scripted_model backends"

---@class hippo.Tool
---@field subagent? { path: string }

---@class hippo.SubagentSpec: hippo.Tool
---@field path string the agent's folder or file, relative to the caller's

---@param runtime hippo.Runtime
---@param path string
---@return hippo.Agent
local function open(runtime, path)
  local options = { path = path, subagent_depth = (runtime.options.subagent_depth or 0) + 1 }
  if options.subagent_depth > MAX_DEPTH then
    errors.raise("too_large", "sub-agents may be nested %d deep", MAX_DEPTH)
  end
  for name in INHERITED:gmatch("%S+") do
    options[name] = runtime.options[name]
  end
  local folder = assert(fs.stat(path)).type == "directory" and path or files.parent(path)
  if runtime.options.path and not fs.stat(files.join(folder, ".env")) then
    options.dotenv = runtime.options.dotenv or files.join(runtime.dir, ".env")
  end
  local handle = require("hippodb_agent.agent.handle")
  -- In a spec it shares the scripted model, which cannot cross states.
  if not runtime.mode.has_network then return runtime:own(handle.open_here(options)) end
  local opened, err = core.open(core.RUNTIME, json.encode(options))
  return runtime:own(handle.adopt(opened or error(err)))
end

---Opens a sub-agent when it is first needed, once however many ask. Raises.
---@param runtime hippo.Runtime
---@param tool hippo.Tool|table
---@return hippo.Agent
local function agent_of(runtime, tool)
  local path = files.join(runtime.dir, tool.subagent.path)
  local opening = runtime:state(M)[path] or task.detach(open, runtime, path)
  runtime:state(M)[path] = opening
  local ok, agent = opening:join()
  if ok then return agent end
  runtime:state(M)[path] = nil
  error(agent, 0)
end

---The sub-agent's conversation lasts as long as the caller's, through whose slot it is found.
---@param call hippo.Call
local function conversation_of(call)
  local conversation, slot = call.turn.conversation, "subagent:" .. call.name
  if not conversation:get(slot) then conversation:set(slot, "sub-" .. crypto.hex(crypto.random(12))) end
  return conversation:get(slot)
end

---@param result hippo.TurnResult
---@return string? reply, hippo.Error? err
local function outcome(result, is_late)
  if result.status == "completed" then return result.text end
  local reason = result.status == "waiting"
      and "needs an approval that cannot be awaited here, so that call was not run"
    or is_late and "ran out of time"
    or result.error and "failed: " .. result.error.message
    or "ended as " .. result.status
  local done = result.tools_used[1] and " It had called: " .. table.concat(result.tools_used, ", ") .. "." or ""
  local code = result.status == "waiting" and "approval_required" or is_late and "timeout" or result.status
  return nil, errors.new(code, ("The sub-agent %s.%s"):format(reason:gsub("%.$", ""), done))
end

---@param call hippo.Call
local function run(args, ctx, call)
  local turn = call.turn
  local agent = agent_of(turn.runtime, call.tool)
  local tokens, cost = require("hippodb_agent.features.providers.budget").left(turn)
  if tokens and tokens < 1 or cost and cost <= 0 then return nil, errors.new("over_budget", "The budget is spent.") end
  if turn:ended() then return nil, errors.new("cancelled", "Nothing was run, since the turn has ended.") end
  local relay = turn.gateway and require("hippodb_agent.features.gateway.relay")
  local message = relay and relay.hand_over(call, agent, conversation_of(call), args.message) or args.message
  local steps = 0
  local running <close> = agent:start(message, {
    user = turn.user,
    conversation = conversation_of(call),
    caller = turn.origin,
    data = turn.data,
    timezone = turn.timezone,
    settings = { max_turn_tokens = tokens, max_turn_cost = cost },
    on_event = function(event)
      if event.type ~= "tool_start" then return end
      steps = steps + 1
      ctx.progress(steps, nil, event.tool)
    end,
  })
  local _ <close> = turn:on_signal(function(how) running[how](running) end)
  local result = running:wait(call.tool.timeout_ms - WIND_DOWN_MS)
  local is_late = result == nil
  if is_late then running:cancel() end
  result = result or running:wait()
  turn:add_usage(result.usage, result.cost or result.rounds == 0 and 0 or nil)
  for _, inner in ipairs(result.calls) do
    call.outcome = call.outcome or inner.outcome
  end
  if relay then result.text = relay.take_back(turn, result) end
  local reply, err = outcome(result, is_late)
  if err then err.sent = call.outcome ~= nil end
  return reply, err
end

---Takes `path`, and the fields of a tool but for `run`, `parameters` and `atomic`.
---@param spec hippo.SubagentSpec|table
---@return hippo.Tool
function M.define(spec)
  check.type("hippo.subagent", spec, "table")
  check.type("hippo.subagent: path", spec.path, "string")
  check.type("hippo.subagent: description", spec.description, "string")
  check.type("hippo.subagent: timeout_ms", spec.timeout_ms, "integer?")
  local fields = {
    run = run,
    parameters = {
      type = "object",
      required = { "message" },
      properties = { message = { type = "string", description = "The task, with all that is needed to do it" } },
    },
    -- It is never cut off from outside: it passes a signal on, and stays to count what was spent.
    atomic = true,
  }
  for name, value in pairs(spec) do
    if fields[name] then error(("hippo.subagent: a sub-agent has no field %q"):format(name), 2) end
    if name ~= "path" then fields[name] = value end
  end
  fields.timeout_ms = (spec.timeout_ms or DEFAULT_TIMEOUT_MS) + WIND_DOWN_MS
  local tool = require("hippodb_agent.agent.define").tool(fields)
  tool.subagent, tool.source, tool.traits = { path = spec.path }, "subagent", { relays = true }
  return tool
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

---@param runtime hippo.Runtime
function M.when(runtime)
  for _, tool in pairs(runtime.tools) do
    if tool.subagent then return true end
  end
  return runtime.options.subagent_depth
end

---Loaded in an agent that has sub-agents, or is one.
---@param runtime hippo.Runtime
function M.setup(runtime)
  local depth, tools = runtime.options.subagent_depth or 0, {}
  if depth > 0 then
    runtime:on("open", keep_own_budget)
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
    if path and depth < MAX_DEPTH then tools[#tools + 1] = tool end
  end

  runtime:on("check", function(_, report)
    for _, tool in ipairs(tools) do
      local opened, err = pcall(agent_of, runtime, tool)
      if not opened then table.insert(report.errors, ("tool %q: %s"):format(tool.name, errors.from(err).message)) end
    end
  end)
  runtime:slot("subagent", { holds = "nothing", forks = false })
  runtime:on("erase", function(_, erasure)
    for _, tool in pairs(tables.by_key(tools, function(each) return files.join(runtime.dir, each.subagent.path) end)) do
      local reply = assert(agent_of(runtime, tool):request("erase_with_caller", passed_on(erasure)))
      erasure:count("subagent_turns", reply.erased.turns + (reply.erased.subagent_turns or 0))
    end
    -- A deleted conversation takes the sub-agents' own with it, whose older turns may have no link to it.
    local is_deleting = erasure.conversation and not erasure.preview
    local slots = is_deleting and assert(runtime.journal:load(erasure.user, erasure.conversation, 0)).slots or {}
    for _, tool in ipairs(tools) do
      local own = slots["subagent:" .. tool.name]
      if own then assert(agent_of(runtime, tool):delete(json.decode(own), { user = erasure.user })) end
    end
  end)
end

return M
