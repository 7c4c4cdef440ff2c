-- Ollama's own /api/chat: unlike its /v1, it lets a request say how large a context it needs.
local chat = require("hippodb_agent.features.providers.dialects.chat")
local json = require("hippodb_agent.core.json")
local tokens = require("hippodb_agent.agent.context.tokens")
local transcript = require("hippodb_agent.features.providers.transcript")

local encode = json.encode

---@class hippo.OllamaDialect: hippo.Dialect
local M = { tool = chat.tool, assemble = chat.assemble }

---The server's root, also when the address given ends in /v1 or /api.
---@param model hippo.ModelInfo
---@return string
function M.root(model) return (model.base_url:gsub("/v1$", ""):gsub("/api$", "")) end

function M.url(model) return M.root(model) .. "/api/chat" end

---The window is the same in every request and every process, since each change makes the server load the model again.
function M.head(model, shape)
  return {
    model = model.name,
    stream = shape.stream,
    options = { num_predict = shape.max_tokens, num_ctx = model.context },
  }
end

function M.effort(word) return { think = word } end

function M.output(schema) return { format = require("hippodb_agent.features.providers.schemas").copy(schema) } end

local function user(message)
  local images = {}
  for i, image in ipairs(message.images or {}) do
    images[i] = image.data
  end
  return '{"role":"user","content":'
    .. encode(transcript.user_text(message))
    .. (images[1] and ',"images":' .. encode(images) or "")
    .. "}"
end

local function result(message, model)
  return '{"role":"tool","tool_call_id":"'
    .. message.id
    .. '","tool_name":"'
    .. transcript.tool_name(message.name, model)
    .. '","content":'
    .. encode(transcript.result_text(message))
    .. "}"
end

local function assistant(message, model)
  local calls = {}
  for i, call in ipairs(message.calls or {}) do
    calls[i] = '{"id":"'
      .. call.id
      .. '","type":"function","function":{"name":"'
      .. transcript.tool_name(call.name, model)
      .. '","arguments":'
      .. call.arguments
      .. "}}"
  end
  local thinking = message.native and transcript.joined(transcript.parts(message, model), "thinking")
  return '{"role":"assistant","content":'
    .. encode(message.text or "")
    .. (thinking and ',"thinking":' .. encode(thinking) or "")
    .. (calls[1] and ',"tool_calls":[' .. table.concat(calls, ",") .. "]" or "")
    .. "}"
end

local BY_ROLE = { user = user, assistant = assistant, tool = result }

function M.message(message, model) return BY_ROLE[message.role](message, model) end

---A server with too small a window drops the start of the prompt and answers as if nothing had happened.
function M.inspect(request, reply)
  local sent, counted = tokens.ask(request.ask), reply.usage.input
  local overflows = sent > request.model.context and counted <= request.model.context and sent * 3 / 4 > counted
  if overflows or sent > 2048 and counted > 0 and counted < sent / 3 then
    return ("%s counted %d prompt tokens of about %d sent: its context window may have cut the instructions"):format(
      request.model.id,
      counted,
      sent
    )
  end
end

return M
