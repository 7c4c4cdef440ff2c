-- Writes a step of the scripted provider in each dialect, whole or as a stream.
local json = require("hippodb_agent.core.json")

local M = {}

local function list(value) return type(value) == "table" and value or { value } end

local function complete(step, serial)
  local reply = {
    deltas = list(step.text),
    thoughts = list(step.thinking),
    calls = {},
    length = step.finish == "length",
    usage = setmetatable(step.usage or {}, { __index = { input = 10, output = 5, cached = 0 } }),
    signature = "signature-" .. serial,
  }
  reply.text, reply.thinking = table.concat(reply.deltas), step.thinking and table.concat(reply.thoughts)
  for i, call in ipairs(step.calls or { step.call and { name = step.call, args = step.args, id = step.id } }) do
    reply.calls[i] = {
      id = call.id or ("call%03d%02d"):format(serial, i),
      name = call.name,
      arguments = type(call.args) == "string" and call.args or json.encode(call.args or {}),
    }
  end
  return reply
end

local function finish(reply, stop, calls, length) return reply.length and length or reply.calls[1] and calls or stop end

local function function_calls(reply, as_objects)
  local calls = {}
  for i, call in ipairs(reply.calls) do
    calls[i] = {
      index = i - 1,
      id = call.id,
      type = "function",
      ["function"] = { name = call.name, arguments = as_objects and json.raw(call.arguments) or call.arguments },
    }
  end
  return calls[1] and calls or nil
end

-- A dialect gives the whole reply, then the events before its end, then those of its end.
local DIALECTS = {}

function DIALECTS.chat(reply)
  local usage = {
    prompt_tokens = reply.usage.input,
    completion_tokens = reply.usage.output,
    prompt_tokens_details = { cached_tokens = reply.usage.cached },
  }
  local reason, events = finish(reply, "stop", "tool_calls", "length"), {}
  local function add(delta) events[#events + 1] = { choices = { { index = 0, delta = delta } } } end
  for _, thought in ipairs(reply.thoughts) do
    add({ reasoning_content = thought })
  end
  for _, delta in ipairs(reply.deltas) do
    add({ content = delta })
  end
  for _, call in ipairs(function_calls(reply) or {}) do
    add({ tool_calls = { call } })
  end
  local message = { content = reply.text, reasoning_content = reply.thinking, tool_calls = function_calls(reply) }
  return { choices = { { message = message, finish_reason = reason } }, usage = usage },
    events,
    { { choices = { { delta = {}, finish_reason = reason } } }, { choices = json.array(), usage = usage }, "[DONE]" }
end

function DIALECTS.anthropic(reply)
  local usage = {
    input_tokens = reply.usage.input - reply.usage.cached,
    output_tokens = reply.usage.output,
    cache_read_input_tokens = reply.usage.cached,
  }
  local blocks, events = json.array(), { { type = "message_start", message = { usage = usage } } }
  local function delta(piece) table.insert(events, { type = "content_block_delta", index = #blocks, delta = piece }) end
  local function open(block)
    events[#events + 1] = { type = "content_block_start", index = #blocks, content_block = block }
  end
  if reply.thinking then
    open({ type = "thinking", thinking = "", signature = "" })
    for _, thought in ipairs(reply.thoughts) do
      delta({ type = "thinking_delta", thinking = thought })
    end
    delta({ type = "signature_delta", signature = reply.signature })
    blocks[1] = { type = "thinking", thinking = reply.thinking, signature = reply.signature }
  end
  if reply.deltas[1] then
    open({ type = "text", text = "" })
    for _, text in ipairs(reply.deltas) do
      delta({ type = "text_delta", text = text })
    end
    blocks[#blocks + 1] = { type = "text", text = reply.text }
  end
  for _, call in ipairs(reply.calls) do
    open({ type = "tool_use", id = call.id, name = call.name, input = {} })
    delta({ type = "input_json_delta", partial_json = call.arguments })
    blocks[#blocks + 1] = { type = "tool_use", id = call.id, name = call.name, input = json.raw(call.arguments) }
  end
  local reason = finish(reply, "end_turn", "tool_use", "max_tokens")
  return { type = "message", content = blocks, stop_reason = reason, usage = usage },
    events,
    { { type = "message_delta", delta = { stop_reason = reason }, usage = usage }, { type = "message_stop" } }
end

function DIALECTS.responses(reply)
  local items, events = json.array(), {}
  local function add(item, kind, deltas)
    item.id = ("%s-%d"):format(reply.signature, #items)
    events[#events + 1] = { type = "response.output_item.added", item = item }
    for _, delta in ipairs(deltas) do
      events[#events + 1] = { type = "response." .. kind .. ".delta", item_id = item.id, delta = delta }
    end
    events[#events + 1], items[#items + 1] = { type = "response.output_item.done", item = item }, item
  end
  if reply.thinking then
    add({
      type = "reasoning",
      encrypted_content = reply.signature,
      summary = { { type = "summary_text", text = reply.thinking } },
    }, "reasoning_summary_text", reply.thoughts)
  end
  if reply.deltas[1] then
    add({ type = "message", content = { { type = "output_text", text = reply.text } } }, "output_text", reply.deltas)
  end
  for _, call in ipairs(reply.calls) do
    add(
      { type = "function_call", call_id = call.id, name = call.name, arguments = call.arguments },
      "function_call_arguments",
      { call.arguments }
    )
  end
  local whole = {
    status = reply.length and "incomplete" or "completed",
    output = items,
    usage = {
      input_tokens = reply.usage.input,
      output_tokens = reply.usage.output,
      input_tokens_details = { cached_tokens = reply.usage.cached },
    },
  }
  return whole, events, { { type = "response." .. whole.status, response = whole } }
end

function DIALECTS.gemini(reply)
  local parts, events = json.array(), {}
  local function response(some, reason)
    return {
      candidates = { { content = { role = "model", parts = some }, finishReason = reason } },
      usageMetadata = {
        promptTokenCount = reply.usage.input,
        candidatesTokenCount = reply.usage.output,
        cachedContentTokenCount = reply.usage.cached,
      },
    }
  end
  for _, thought in ipairs(reply.thoughts) do
    parts[#parts + 1] = { text = thought, thought = true }
  end
  for _, delta in ipairs(reply.deltas) do
    parts[#parts + 1] = { text = delta }
  end
  for i, call in ipairs(reply.calls) do
    parts[#parts + 1] = {
      functionCall = { name = call.name, args = json.raw(call.arguments) },
      thoughtSignature = i == 1 and reply.signature or nil,
    }
  end
  for i, part in ipairs(parts) do
    events[i] = response({ part })
  end
  local reason = finish(reply, "STOP", "STOP", "MAX_TOKENS")
  return response(parts, reason), events, { response({ { text = "" } }, reason) }
end

function DIALECTS.cohere(reply)
  local events = {}
  local function add(kind, message, index)
    events[#events + 1] = { type = kind, index = index, delta = { message = message } }
  end
  for _, thought in ipairs(reply.thoughts) do
    add("tool-plan-delta", { tool_plan = thought })
  end
  for _, delta in ipairs(reply.deltas) do
    add("content-delta", { content = { text = delta } }, 0)
  end
  for i, call in ipairs(function_calls(reply) or {}) do
    add("tool-call-start", { tool_calls = call }, i - 1)
  end
  local reason = finish(reply, "COMPLETE", "TOOL_CALL", "MAX_TOKENS")
  local usage = {
    tokens = { input_tokens = reply.usage.input, output_tokens = reply.usage.output },
    cached_tokens = reply.usage.cached,
  }
  local message = {
    content = { { type = "text", text = reply.text } },
    tool_plan = reply.thinking,
    tool_calls = function_calls(reply),
  }
  return { message = message, finish_reason = reason, usage = usage },
    events,
    { { type = "message-end", delta = { finish_reason = reason, usage = usage } }, "[DONE]" }
end

function DIALECTS.ollama(reply)
  local events, calls = {}, function_calls(reply, true)
  local function done(message)
    return {
      message = message,
      done = true,
      done_reason = finish(reply, "stop", "stop", "length"),
      prompt_eval_count = reply.usage.input,
      eval_count = reply.usage.output,
    }
  end
  for _, thought in ipairs(reply.thoughts) do
    events[#events + 1] = { message = { thinking = thought } }
  end
  for _, delta in ipairs(reply.deltas) do
    events[#events + 1] = { message = { content = delta } }
  end
  if calls then events[#events + 1] = { message = { tool_calls = calls } } end
  return done({ content = reply.text, thinking = reply.thinking, tool_calls = calls }), events, { done({}) }
end

function M.whole(dialect, step, serial) return (DIALECTS[dialect](complete(step, serial))) end

---One chunk for each event.
function M.stream(dialect, step, serial)
  local _, events, ending = DIALECTS[dialect](complete(step, serial))
  if not step.cut and not step.hang then table.move(ending, 1, #ending, #events + 1, events) end
  for i, event in ipairs(events) do
    local text = type(event) == "string" and event or json.encode(event)
    events[i] = dialect == "ollama" and text .. "\n" or "data: " .. text .. "\n\n"
  end
  return events
end

return M
