---Agents as models, in the form of OpenAI's Chat Completions.
local access = require("hippodb_agent.hosts.serve.access")
local body = require("hippodb_agent.http.body")
local callers = require("hippodb_agent.agent.callers")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local failures = require("hippodb_agent.http.failures")
local housekeeping = require("hippodb_agent.hosts.serve.api.housekeeping")
local identity = require("hippodb_agent.hosts.serve.identity")
local json = require("hippodb_agent.core.json")
local sse = require("hippodb_agent.http.sse")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local transcript = require("hippodb_agent.hosts.serve.api.transcript")
local views = require("hippodb_agent.hosts.views")

local M = {}

local EFFORTS = { none = "off", minimal = "low", xhigh = "high" }

---@param app hippo.App
---@param agent hippo.Served
---@return table
local function model_of(app, agent)
  return { id = agent.name, object = "model", created = app.started, owned_by = "hippodb_agent" }
end

---@param visit hippo.Visit
---@return table
function M.models(visit)
  local app = visit.app
  return { object = "list", data = tables.map(app.agents, function(agent) return model_of(app, agent) end) }
end

---@param visit hippo.Visit
---@return table
function M.model(visit) return model_of(visit.app, visit.agent) end

---@param format any
---@return table? schema
local function output_of(format)
  local kind = type(format) == "table" and format.type
  if format == nil or kind == "text" then return nil end
  if kind == "json_object" then return { type = "object" } end
  local schema = kind == "json_schema" and type(format.json_schema) == "table" and format.json_schema.schema
  if type(schema) == "table" then return schema end
  error(errors.new("invalid", "response_format: expected text, json_object, or json_schema with a schema"))
end

---Sampling parameters are the agent's own affair, but an answer must not pretend to be what it is not.
---@param ask table
local function refuse_unsupported(ask)
  if ask.n and ask.n ~= 1 then errors.raise("invalid", "n: an agent gives one answer") end
  if ask.tool_choice and ask.tool_choice ~= "auto" and ask.tool_choice ~= "none" then
    errors.raise("invalid", "tool_choice: an agent calls its own tools, never the client's")
  end
end

---@param result hippo.TurnResult
---@return table
local function usage_of(result)
  local usage = result.usage
  return {
    prompt_tokens = usage.input,
    completion_tokens = usage.output,
    total_tokens = usage.input + usage.output,
    prompt_tokens_details = { cached_tokens = usage.cached },
  }
end

---A reply's sources, if it has any. They go inside the message, since Open WebUI expects another shape in a top-level
---`sources`.
---@param result hippo.TurnResult
---@return hippo.Source[]?
local function sources_of(result) return result.sources and result.sources[1] and result.sources end

---A reply being written.
---@class hippo.Completion
---@field id string
---@field model string
---@field created integer
---@field response hippo.Responder
---@field parts string[] the text that was streamed
---@field round? integer of the latest part
---@field tail? string what follows the text in each chunk, encoded once
local Completion = {}
Completion.__index = Completion

---@param kind string
---@param choices? table[]
---@return table
function Completion:envelope(kind, choices)
  return { id = self.id, object = kind, created = self.created, model = self.model, choices = choices }
end

---@param delta table
---@param finish_reason? string
function Completion:chunk(delta, finish_reason)
  if not self.begun then
    self.begun, delta.role = true, "assistant"
  end
  local choice = { index = 0, delta = delta, finish_reason = finish_reason or json.null }
  sse.send(self.response, json.encode(self:envelope("chat.completion.chunk", { choice })))
end

---@param text string
---@param round integer the texts of rounds are set apart
function Completion:say(text, round)
  if self.round and self.round ~= round then text = "\n\n" .. text end
  self.round, self.parts[#self.parts + 1] = round, text
  if not self.begun then return self:chunk({ content = text }) end
  if not self.tail then
    local envelope = json.encode(self:envelope("chat.completion.chunk"))
    self.tail = '},"finish_reason":null,"index":0}],' .. envelope:sub(2)
  end
  sse.send(self.response, '{"choices":[{"delta":{"content":' .. json.encode(text) .. self.tail)
end

---@param result hippo.TurnResult
---@return string
local function finish_reason_of(result)
  return (result.status == "completed" or result.status == "waiting") and "stop" or "length"
end

---@param result hippo.TurnResult
---@param text string the whole reply, for when none of it was streamed
function Completion:say_rest(result, text)
  local rest = self.round and (result.status == "max_rounds" and text or views.note(result)) or not self.round and text
  if rest then self:say(rest, 0) end
end

---@param result hippo.TurnResult
---@param with_usage boolean
function Completion:end_stream(result, with_usage)
  self:chunk({ sources = sources_of(result) }, finish_reason_of(result))
  if with_usage then
    local last = self:envelope("chat.completion.chunk", json.array())
    last.usage = usage_of(result)
    sse.send(self.response, json.encode(last))
  end
  sse.send(self.response, "[DONE]")
end

---@param result hippo.TurnResult
---@param text string
function Completion:send_whole(result, text)
  local message = { role = "assistant", content = text, refusal = json.null, sources = sources_of(result) }
  local whole =
    self:envelope("chat.completion", { { index = 0, message = message, finish_reason = finish_reason_of(result) } })
  whole.usage = usage_of(result)
  self.response:json(200, whole)
end

---@param result hippo.TurnResult
function Completion:fail(result)
  local response, err = self.response, result.error --[[@as hippo.Error]]
  if response.status then return sse.send(response, json.encode(failures.body_of(err))) end
  -- OpenAI's clients repeat a request that failed, which would run its tools again.
  if result.calls[1] then response.headers["x-should-retry"] = "false" end
  failures.send(response, err)
end

---Every chat would share the id that a front end sends while it has none: a placeholder that it did not fill in, or
---its word for a new or a temporary chat.
---@param headers table<string, string>
---@return string?
local function named_conversation(headers)
  local id = headers["x-conversation-id"]
  if id and not id:find("^%g+$") then errors.raise("invalid", "X-Conversation-Id: expected ASCII without spaces") end
  local chat = (identity.given(headers["x-openwebui-chat-id"]) or ""):match("^%g+$")
  id = identity.given(id) or chat and not (chat .. ":"):find("^local:") and chat
  return id ~= "new" and id or nil
end

---@param visit hippo.Visit
---@param ask table
---@param agent hippo.Served
---@return hippo.ChatOptions options, hippo.Transcript said
local function read(visit, ask, agent)
  local headers = visit.request.headers
  local who = identity.of(visit, ask, true)
  local said, request_id = transcript.read(ask.messages, agent.name, who), headers["idempotency-key"]
  local is_housekeeping = housekeeping.is_asked(ask, headers, said)
  refuse_unsupported(ask)
  local conversation = is_housekeeping and "task-" .. crypto.hex(crypto.random(16))
    or named_conversation(headers)
    or said:conversation(request_id, agent.handle)
  if not is_housekeeping then visit.response.headers["x-conversation-id"] = conversation end
  -- Open WebUI always sends the whole of a chat. Other clients that name a conversation may send only the new message.
  said.is_whole = said.is_whole or conversation == headers["x-openwebui-chat-id"]
  local options = {
    user = callers.user_in(who, conversation),
    conversation = conversation,
    transient = is_housekeeping or nil,
    request_id = request_id,
    data = access.data_for(visit.caller, who.user),
    history = said.history,
    transcript = not is_housekeeping and said:marks() or nil,
    images = said.images,
    files = said.files,
    knowledge = ask.knowledge,
    output = output_of(ask.response_format),
    reasoning_effort = EFFORTS[ask.reasoning_effort or ""] or ask.reasoning_effort,
    traceparent = headers.traceparent,
  }
  return options, said
end

---@param visit hippo.Visit
function M.complete(visit)
  local ask, response = body.object(visit.request), visit.response
  if type(ask.model) ~= "string" then errors.raise("invalid", "model: expected the name of an agent") end
  local agent, is_stream = visit.app:agent_named(housekeeping.agent_of(ask.model)), ask.stream == true
  local options, said = read(visit, ask, agent)
  local id = "chatcmpl-" .. crypto.hex(crypto.random(12))
  local completion =
    setmetatable({ id = id, model = agent.name, created = os.time(), response = response, parts = {} }, Completion)
  -- A reply that must fit a schema may be asked for again, so only the one that fits is sent.
  if is_stream and not options.output then
    function options.on_event(event)
      if event.type == "text_delta" then completion:say(event.delta, event.round) end
      if event.type == "thinking_delta" then completion:chunk({ reasoning_content = event.delta }) end
    end
  end

  local turn = agent:start(said.text, options)
  local _ <close> = task.spawn(function()
    sse.attend(response, is_stream)
    turn.stop() -- this protocol has no way back to a stream
  end)
  local result = assert(turn.wait())
  if result.status == "failed" then return completion:fail(result) end
  local text = result.output ~= nil and json.encode(result.output) or views.text(result)
  if is_stream then completion:say_rest(result, text) end
  -- The client may send its next message as soon as this reply has ended.
  if not options.transient and not named_conversation(visit.request.headers) then
    said:remember(
      is_stream and table.concat(completion.parts) or text,
      options.conversation --[[@as string]],
      agent.handle
    )
  end
  if is_stream then
    local with_usage = type(ask.stream_options) == "table" and ask.stream_options.include_usage == true
    completion:end_stream(result, with_usage)
  else
    completion:send_whole(result, text)
  end
end

return M
