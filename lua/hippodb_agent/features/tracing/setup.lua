---A span for each turn, model call and tool call, named by OpenTelemetry's `gen_ai` conventions.
local crypto = require("hippodb_agent.core.crypto")
local json = require("hippodb_agent.core.json")
local otlp = require("hippodb_agent.features.tracing.otlp")
local text = require("hippodb_agent.core.text")
local time = require("hippodb_agent.core.time")

local M = {}

local INTERNAL, CLIENT = 1, 3
local MAX_CONTENT_BYTES = 16384
local TRACEPARENT = "^00%-(" .. ("%x"):rep(32) .. ")%-(" .. ("%x"):rep(16) .. ")%-%x(%x)$"

---The providers that the conventions call by another name.
local PROVIDERS = { gemini = "gcp.gemini", mistral = "mistral_ai", xai = "x_ai", azure = "azure.ai.openai" }

---@class hippo.Trace
---@field root hippo.Span for a host's call of one tool, only its ids are used
---@field round? hippo.Span the model call in progress

---@param turn hippo.Turn
---@return hippo.Trace|false false if the caller's trace is not sampled
local function trace_of(turn)
  local state = turn:state(M)
  if state.trace ~= nil then return state.trace end
  local header, name = turn.options.traceparent, turn.runtime.role.name
  local trace, parent, flags = (type(header) == "string" and header:lower() or ""):match(TRACEPARENT)
  if trace and not (trace:find("[^0]") and parent:find("[^0]")) then
    trace, parent, flags = nil, nil, nil
  end
  local root = {
    name = "invoke_agent " .. name,
    kind = INTERNAL,
    trace = trace or crypto.hex(crypto.random(16)),
    id = turn.kind ~= "call" and crypto.hex(crypto.random(8)) or nil,
    parent = parent,
    started = turn.time,
    attributes = { ["gen_ai.operation.name"] = "invoke_agent", ["gen_ai.agent.name"] = name },
  }
  state.trace = tonumber(flags or "1", 16) & 1 == 1 and { root = root }
  return state.trace
end

---@param trace hippo.Trace
---@param operation string
---@param kind integer
---@return hippo.Span
local function child(trace, operation, kind)
  return {
    name = operation,
    kind = kind,
    trace = trace.root.trace,
    id = crypto.hex(crypto.random(8)),
    parent = trace.root.id,
    started = time.now(),
    attributes = { ["gen_ai.operation.name"] = operation },
  }
end

---@param span hippo.Span
---@param id string? provider/model
local function name_model(span, id)
  local provider, model = (id or ""):match("^([^/]+)/(.+)$")
  span.name = id and "chat " .. (model or id) or span.name
  span.attributes["gen_ai.provider.name"] = provider and PROVIDERS[provider] or provider
  span.attributes["gen_ai.request.model"] = model or id
end

---@param span hippo.Span
---@param usage hippo.Usage
---@param cost number?
local function count(span, usage, cost)
  local attributes = span.attributes
  attributes["gen_ai.usage.input_tokens"], attributes["gen_ai.usage.output_tokens"] = usage.input, usage.output
  attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached
  attributes["gen_ai.usage.cache_creation.input_tokens"] = usage.cache_write
  attributes["hippo.cost"] = cost and cost + 0.0
end

---@param role string
---@param content string masked
---@param finish_reason? string
---@return string
local function messages(role, content, finish_reason)
  local parts = { { type = "text", content = text.cut(content, MAX_CONTENT_BYTES) } }
  return json.encode({ { role = role, parts = parts, finish_reason = finish_reason } })
end

---@param turn hippo.Turn
---@param root hippo.Span
---@param ending hippo.Event
local function describe_turn(turn, root, ending)
  count(root, turn.usage, turn.cost)
  root.attributes["hippo.status"], root.attributes["error.type"] = ending.status, ending.error and ending.error.code
  if not (turn.settings.trace_content and turn.round > 0) then return end -- before a round, the text may not be masked
  root.attributes["gen_ai.input.messages"] = messages("user", turn.text)
  root.attributes["gen_ai.output.messages"] = messages("assistant", table.concat(turn.texts, "\n\n"), ending.status)
end

---@param span hippo.Span
---@param call hippo.Call
local function describe_call(span, call)
  local attributes, turn = span.attributes, call.turn
  span.name = call.tool and "execute_tool " .. call.name or span.name -- any other name is the model's own text
  attributes["gen_ai.tool.name"], attributes["gen_ai.tool.type"] = call.tool and call.name, "function"
  attributes["gen_ai.tool.call.id"] = call.id
  attributes["error.type"] = call.error and call.error.code or call.is_error and "tool_error" or nil
  if not turn.settings.trace_content then return end
  attributes["gen_ai.tool.call.arguments"] = text.cut(turn:mask(call.arguments), MAX_CONTENT_BYTES)
  attributes["gen_ai.tool.call.result"] = text.cut(call.text, MAX_CONTENT_BYTES)
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local exporter = otlp.new(runtime)

  local function finish(turn, span)
    span.ended = time.now()
    span.attributes["gen_ai.conversation.id"], span.attributes["hippo.turn"] = turn.conversation_id, turn:tag()
    exporter:add(span)
  end

  runtime:on("before_round", function(turn)
    local trace = not turn:ended() and trace_of(turn)
    if trace then trace.round = child(trace, "chat", CLIENT) end
  end)

  runtime:on("after_round", function(turn, reply)
    local trace = trace_of(turn)
    if not trace or not trace.round then return end
    name_model(trace.round, reply.model)
    count(trace.round, reply.usage, reply.cost)
    trace.round.attributes["gen_ai.response.finish_reasons"] = { reply.finish }
    finish(turn, trace.round)
    trace.round = nil
  end)

  runtime:step("scope", function(call) call:state(M).started = time.now() end)
  runtime:step("gateway", function(call, turn)
    local trace = trace_of(turn)
    if not trace then return end
    local span = child(trace, "execute_tool", INTERNAL)
    span.started = call:state(M).started or span.started
    describe_call(span, call)
    finish(turn, span)
  end)

  runtime:on("event", function(turn, event)
    local trace = event.type == "turn_end" and trace_of(turn)
    if not trace then return end
    if trace.round then
      name_model(trace.round, turn.model or (runtime.model.describe() or {}).model)
      trace.round.attributes["error.type"] = event.error and event.error.code or event.status
      finish(turn, trace.round)
    end
    describe_turn(turn, trace.root, event)
    finish(turn, trace.root)
  end)
end

return M
