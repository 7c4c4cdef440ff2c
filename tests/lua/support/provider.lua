-- A scripted provider on loopback, in every dialect. It answers 400 to a request that a real one would refuse.
--
--   local provider = require("support.provider").start({ { call = "stock", args = { sku = 1 } }, { text = "Five" } })
--   local agent = hippo.open(role, { settings = provider:settings("anthropic/claude-haiku-4-5", { more = ... }) })
--
-- A step of the script is a string (its text), a function(request, response) that answers or returns a step, or:
--   text, thinking       a string, or a list of deltas
--   call, args           or calls = { { name, args (a table, or raw text), id? } }
--   finish, usage        "length"; { input, output, cached }
--   status, body, headers  an error, or any fixed answer
--   chunks, gap_ms       raw bytes of a stream
--   cut, hang            stop after the deltas: close the stream, or wait until the client leaves
-- The script may also be one function, for every request.
-- Each of provider.requests has: path, headers, raw, body, dialect, tools (names), system, and messages, in the
-- neutral form { role, text, calls, id }. `left` is set once the client has left a stream that hangs.
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local replies = require("support.provider_replies")
local requests = require("support.provider_requests")

local M = {}

local Provider = {}
Provider.__index = Provider

local function play(step, request, response, chunks)
  response:start(200, { ["content-type"] = "text/event-stream" })
  for _, chunk in ipairs(chunks) do
    response:write(chunk)
    response:flush()
    if step.gap_ms then hippo.sleep(step.gap_ms) end
  end
  if step.hang then request.left = response:wait_closed(60000) end
end

local function answer(step, request, response, serial)
  if type(step) == "string" then step = { text = step } end
  if step.status then
    if type(step.body) == "table" then return response:json(step.status, step.body, step.headers) end
    return response:send(step.status, step.body or "", step.headers)
  end
  if step.chunks then return play(step, request, response, step.chunks) end
  if request.streamed then return play(step, request, response, replies.stream(request.dialect, step, serial)) end
  if step.hang then return play(step, request, response, {}) end
  response:json(200, replies.whole(request.dialect, step, serial))
end

function Provider:handle(incoming, response)
  local request = { path = incoming.path, headers = incoming.headers, raw = incoming.body }
  table.insert(self.requests, request)
  local sound, why = pcall(requests.read, request)
  local step = type(self.script) == "function" and self.script or self.script[self.served + 1]
  if not sound or not step then
    why = sound and "the script has no more steps" or tostring(why)
    table.insert(self.refusals, why)
    return response:json(400, { error = { type = "invalid_request_error", message = why } })
  end
  self.served = self.served + 1
  local serial = self.served
  if type(step) == "function" then step = step(request, response) end
  if step then answer(step, request, response, serial) end
end

---Settings that send `model` here, with retries that hardly wait.
function Provider:settings(model, more)
  local settings = {
    model = model or "openai/gpt-4o-mini",
    llm_base_url = self.url,
    llm_api_key = "test-key-123",
    llm_retry_delay_s = 0.002,
  }
  for name, value in pairs(more or {}) do
    settings[name] = value
  end
  return settings
end

function Provider:close() self.server:close() end
Provider.__close = Provider.close

function M.start(script)
  local self = setmetatable({ script = script or {}, served = 0, requests = {}, refusals = {} }, Provider)
  self.server = assert(http.listen({
    host = "127.0.0.1",
    port = 0,
    max_body_bytes = 64 << 20,
    handler = function(request, response) self:handle(request, response) end,
  }))
  self.url = ("http://127.0.0.1:%d/v1"):format(self.server.port)
  return self
end

---A model of each dialect.
M.models = {
  anthropic = "anthropic/claude-haiku-4-5",
  chat = "openai/gpt-4o-mini",
  cohere = "cohere/command-a-03-2025",
  gemini = "gemini/gemini-3-flash-preview",
  ollama = "ollama/qwen3:4b",
  responses = "openai/gpt-5.5",
}

return M
