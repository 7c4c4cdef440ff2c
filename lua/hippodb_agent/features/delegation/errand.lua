---One turn of another agent, made for a call. What that turn waits for becomes what the call waits for, so the host
---lists and settles it at the agent that it opened.
local agents = require("hippodb_agent.features.delegation.agents")
local errors = require("hippodb_agent.lib.errors")
local lazy = require("hippodb_agent.lib.lazy")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local upward = require("hippodb_agent.agent.upward")

local waiting = lazy("hippodb_agent.agent.turn.waiting")

local M = { WIND_DOWN_MS = 10000 }

---Set once one of a conversation's sub-agents has waited.
local HAS_WAITED = "subagent.waited"

---@class hippo.Errand
---@field conversation string the other agent's
---@field message string masked
---@field options? table more options of its turn
---@field on_event? fun(event: hippo.Event)

---@param wait hippo.StoredWait
---@return string? conversation, string? id under which the other agent has it
local function source_of(wait)
  if wait.agent then
    return (wait.key --[[@as string]]):match("^(%S+) (%S+)$")
  end
end

---Gives a masked text's values to the other agent. Raises.
---@param call hippo.Call
---@param conversation string
---@param text string
---@return string text as that agent is to read it
function M.pass(call, conversation, text)
  if not call.turn.gateway then return text end
  local agent = agents.of(call.turn.runtime, call.tool)
  return require("hippodb_agent.features.gateway.relay").hand_over(call, agent, conversation, text)
end

---Makes a request that runs a turn. It passes signals on, and stays to count what was spent.
---@param call hippo.Call
---@param errand hippo.Errand
---@param method string
---@param args table
---@return hippo.TurnResult?, hippo.Error?
local function exchange(call, errand, method, args)
  local turn, steps = call.turn, 0
  local agent = agents.of(turn.runtime, call.tool)
  local function on_event(event)
    if event.type == upward.EVENT then task.detach(upward.answer, turn, agent, event) end
    if errand.on_event then errand.on_event(event) end
    if event.type ~= "tool_start" then return end
    steps = steps + 1
    call:context().progress(steps, nil, event.tool)
  end
  args.caller, args.data = turn.origin, turn.data
  local running <close> = agent.handle:submit(method, args, on_event, args.user, args.conversation)
  local _ <close> = turn:on_signal(function(how) running[how](running) end)
  local result, err = running:wait(call.tool.timeout_ms - M.WIND_DOWN_MS)
  if not result and not err then
    running:cancel()
    result, err = running:wait()
    if result then result.status = "timeout" end
  end
  if not result then return nil, err end
  -- A resumed turn reports what it spent before it waited too, which was counted then.
  local spent = result.spent or result
  turn:add_usage(spent.usage, spent.cost or result.rounds == 0 and 0 or nil)
  for _, inner in ipairs(result.calls) do
    call.outcome = call.outcome or inner.outcome
  end
  return result
end

---@param call hippo.Call
---@param errand hippo.Errand
---@return hippo.TurnResult?, hippo.Error?
local function begin(call, errand)
  local turn = call.turn
  local tokens, cost = require("hippodb_agent.features.providers.budget").left(turn)
  if tokens and tokens < 1 or cost and cost <= 0 then return nil, errors.new("over_budget", "The budget is spent.") end
  if turn.conversation:get(HAS_WAITED) then -- what was withdrawn, erased or rewound here must go there too
    local held = {}
    for _, paused in ipairs(waiting.all(turn.conversation)) do
      for _, wait in ipairs(paused.waits) do
        held[#held + 1] = select(2, source_of(wait))
      end
    end
    local where = { user = turn.user, conversation = errand.conversation, except = held[1] and held }
    assert(agents.of(turn.runtime, call.tool):request("withdraw", where))
  end
  local args = tables.with(errand.options or {}, { user = turn.user, conversation = errand.conversation })
  args.text, args.timezone = M.pass(call, errand.conversation, errand.message), turn.timezone
  args.settings = { max_turn_tokens = tokens, max_turn_cost = cost }
  if turn:ended() then return nil, errors.new("cancelled", "Nothing was run, since the turn has ended.") end
  return exchange(call, errand, "chat", args)
end

---Passes on the decision or the answer that a call has been given.
---@param call hippo.Call
---@param errand hippo.Errand
---@param wait hippo.StoredWait
---@return hippo.TurnResult?, hippo.Error?
local function pass_on(call, errand, wait)
  local resolution, values = assert(wait.resolution), require("hippodb_agent.agent.replay.values")
  local args =
    { id = select(2, source_of(wait)), by = resolution.by, user = call.turn.user, conversation = errand.conversation }
  if resolution.value then
    args.value = values.unpack(values.unseal(call.turn, resolution.value) or "{}")
  else
    args.approve, args.reason = resolution.status == "approved", resolution.reason
  end
  local result, err = exchange(call, errand, wait.kind == "approval" and "decide" or "answer", args)
  local refusal = err and err.message:match("^the call still waits: (.*)")
  if refusal then call.turn.lost_data = errors.new("invalid", refusal) end
  if refusal then require("hippodb_agent.agent.replay").pause(call, {}) end
  wait.call = result and result.decided and result.decided.call
  return result, err
end

---Brings what this conversation holds of the other's waits up to date with the other agent.
---@param call hippo.Call
---@param errand hippo.Errand
---@param result hippo.TurnResult?
---@return hippo.WaitSpec[] specs what the call is now to wait for, if anything
local function follow(call, errand, result)
  local turn, specs, is_open = call.turn, {}, {}
  local agent, is_new =
    agents.of(turn.runtime, call.tool),
    tables.by_key(result and result.waiting or {}, function(wait) return wait.id end)
  local is_own = tables.by_key(call.paused and call.paused.waits or {}, function(wait) return wait.key or "" end)
  for _, wait in ipairs(assert(agent:waiting({ user = turn.user, conversation = errand.conversation }))) do
    local key = errand.conversation .. " " .. wait.id
    is_open[key] = not is_new[wait.id] or is_own[key]
    if is_new[wait.id] or is_own[key] and (not result or result.waiting) then
      local spec = tables.with(wait, { key = key, agent = wait.agent or assert(agent:request("describe")).name })
      for name in ("id user conversation turn_id call_id position created_at since"):gmatch("%S+") do
        spec[name] = nil
      end
      specs[#specs + 1] = spec
    end
  end
  for _, paused in ipairs(waiting.all(turn.conversation)) do
    waiting.close(
      turn.conversation,
      paused,
      nil,
      function(wait) return source_of(wait) == errand.conversation and not (is_open[wait.key] or wait.resolution) end
    )
  end
  return specs
end

---Runs the other agent's turn, or goes on with the one that waited. If that turn waits, so does the call.
---@param call hippo.Call
---@param errand hippo.Errand
---@return hippo.TurnResult? result if it was completed; its `text` has this conversation's placeholders
---@return hippo.Error? err
function M.run(call, errand)
  local turn, result, err = call.turn, nil, nil
  local relayed = tables.only(call.paused and call.paused.waits or {}, source_of)
  errand.conversation = relayed[1] and source_of(relayed[1]) or errand.conversation
  for _, wait in ipairs(relayed) do
    if wait.resolution and not err then
      result, err = pass_on(call, errand, wait)
    end
  end
  if not relayed[1] then
    result, err = begin(call, errand)
  end
  if err then return nil, err end
  if result and result.waiting then turn.conversation:set(HAS_WAITED, true) end
  local specs = turn.conversation:get(HAS_WAITED) and follow(call, errand, result) or {}
  if specs[1] and call.source == "model" then require("hippodb_agent.agent.replay").pause(call, specs) end
  if not result then return nil, errors.new("not_found", "The sub-agent no longer waits. Send it the task again.") end
  if result.status == "completed" then
    if turn.gateway then result.text = require("hippodb_agent.features.gateway.relay").take_back(turn, result) end
    return result
  end
  local reason = result.status == "waiting" and "needs an approval or an answer, which cannot be awaited here"
    or result.status == "timeout" and "ran out of time"
    or result.error and "failed: " .. result.error.message
    or "ended as " .. result.status
  local done = result.tools_used[1] and " It had called: " .. table.concat(result.tools_used, ", ") .. "." or ""
  local code = result.status == "waiting" and "approval_required" or result.status
  return nil,
    errors.new(code, ("The sub-agent %s.%s"):format(reason:gsub("%.$", ""), done), { sent = call.outcome ~= nil })
end

return M
