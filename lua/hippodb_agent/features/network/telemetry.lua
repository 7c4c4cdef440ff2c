---Feeds the totals and the telemetry from a turn's events. Only counts, names and codes leave; never content.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local memory_feature = require("hippodb_agent.features.memory.feature")

local M = {}

---@param text string
---@return integer
local function length(text) return utf8.len(text) or #text end

---Each gives the telemetry for an event of that type, and what to add to the totals.
---@type table<string, fun(event: hippo.Event, turn: hippo.Turn): table?, table?>
local TRANSLATE = {
  llm_response = function(event)
    return {
      event_type = "llm_call",
      model = event.model,
      tokens_in = event.tokens_in,
      tokens_out = event.tokens_out,
      latency_ms = event.latency_ms,
      stop_reason = event.stop_reason,
      tool_calls = event.tool_calls,
      round_number = event.round,
    }, { total_tokens_in = event.tokens_in, total_tokens_out = event.tokens_out }
  end,
  tool_result = function(event)
    return {
      event_type = "tool_exec",
      tool_name = event.tool,
      success = not event.is_error,
      latency_ms = event.latency_ms,
      error = event.is_error and (event.error_code or "error") or json.null,
      result_size = event.result_size,
    }, { total_tool_calls = 1, tool_errors = event.is_error and 1 or 0 }
  end,
  response = function(event, turn)
    return {
      event_type = "agent_response",
      response_length = length(event.content),
      tools_invoked = event.tools_used,
      llm_rounds = event.rounds,
      total_tokens_in = turn.usage.input,
      total_tokens_out = turn.usage.output,
      turn_number = turn.id,
    }
  end,
  turn_end = function(event, turn)
    local code = event.error and event.error.code
    local counts = { total_errors = code and 1 or 0, active_session = turn:state(M).is_counted and -1 or 0 }
    return code and { event_type = "agent_error", error_type = code, message = "a turn failed", severity = "warning" },
      counts
  end,
}

---@param client any
---@return integer? nil while memory is down
local function count_concepts(client) return (client:call("stats", {}) or {}).concepts end

---Brings the shared fabric's size up to date, and reports an operation with the size of its user's fabric.
---@param network hippo.Network
---@param operation? string
---@param user? string
local function report_memory(network, operation, user)
  local memory = memory_feature.of(network.runtime)
  local event = operation and { event_type = "memory_op", operation = operation, details = {} }
  if event then event.concept_count = count_concepts(memory:of(user)) end
  network:tell("record", { event = event, memory_concepts = count_concepts(memory.shared) })
end

---@param network hippo.Network
function M.setup(network)
  local runtime = network.runtime
  if memory_feature.of(runtime) then
    runtime:on("ready", function() runtime:background({}, report_memory, network) end)
  end
  runtime:on("admit", function(turn)
    turn:state(M).is_counted = true
    local event = { event_type = "user_message", message_length = length(turn.text), turn_number = turn.id }
    network:tell("record", { event = event, counts = { total_turns = 1, active_session = 1 } })
  end)
  runtime:on("event", function(turn, event)
    local translate = TRANSLATE[event.type]
    if not translate then return end
    local telemetry, counts = translate(event, turn)
    network:tell("record", { event = telemetry, counts = counts })
    local tool = event.type == "tool_result" and runtime.tools[event.tool]
    if tool and tool.traits.memory and turn.has_memory then
      runtime:background({}, report_memory, network, tool.traits.memory, turn.user)
    end
  end)
  runtime:method("network_telemetry", function(event)
    if type(event.event_type) ~= "string" then return nil, errors.new("invalid", "event_type: expected string") end
    return network:request("record", { event = event })
  end)
end

return M
