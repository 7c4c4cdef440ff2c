---A call of an exposed tool, during which the tool may ask its client for input. A client with a session is asked at
---once. A stateless one is told what is wanted and calls again, so the call is parked in between.
local callers = require("hippodb_agent.agent.callers")
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.mcp.protocol")
local task = require("hippodb_agent.core.task")

local M = {}

local BLOCK_FIELDS = { text = "text", image = "data", audio = "data", resource = "resource", resource_link = "uri" }

---@class hippo.McpCall
---@field offer hippo.McpOffer
---@field user? string
---@field job hippo.Task
---@field changed hippo.Signal
---@field request? hippo.McpRequest the one that waits for it now
---@field questions { id: string, requests: table<string, table>, answers: table, err: table? }[]
---@field missing? table capabilities that the tool wanted and the client lacks
---@field state? string under which it is parked
---@field outcome? { result: any, err: hippo.Error? }

---@param message string
---@return table result
function M.failure(message) return { content = { { type = "text", text = message } }, isError = true } end

---@param value any
---@return boolean
local function is_mcp_result(value)
  if json.kind(value) ~= "object" or json.kind(value.content) ~= "array" or not value.content[1] then return false end
  for name in pairs(value) do
    if name ~= "content" and name ~= "structuredContent" and name ~= "isError" then return false end
  end
  for _, block in ipairs(value.content) do
    if type(block) ~= "table" or block[BLOCK_FIELDS[block.type] or ""] == nil then return false end
  end
  return true
end

---@param part string|table of a hippo.Content
---@return table
local function block_of(part)
  local file = type(part) == "table" and part.file
  if not file then return { type = "text", text = type(part) == "string" and part or json.encode(part.value) } end
  local kind = file.media_type:match("^(image)/") or file.media_type:match("^(audio)/")
  if kind then return { type = kind, mimeType = file.media_type, data = file.data } end
  local uri = "file:///" .. require("hippodb_agent.lib.encoding").escape(file.name or "file")
  return { type = "resource", resource = { uri = uri, mimeType = file.media_type, blob = file.data } }
end

---@param call hippo.McpCall
---@param stateless boolean
---@return table
local function result_of(call, stateless)
  local value, err = call.outcome.result, call.outcome.err
  if err and err.code == "missing_capability" and call.missing and stateless then
    error(errors.new(err.code, err.message, { data = { requiredCapabilities = call.missing } }))
  end
  if err then return M.failure(err.message) end
  if is_mcp_result(value) then return value end
  if json.kind(value) == "object" and value.hippo_content then
    return { content = require("hippodb_agent.lib.tables").map(value.hippo_content, block_of) }
  end
  local structured = json.kind(value) == "object" and value or nil
  return {
    content = { { type = "text", text = type(value) == "string" and value or json.encode(value) } },
    structuredContent = structured,
    isError = structured and structured.error and structured.error ~= json.null or nil,
  }
end

---@param call hippo.McpCall
---@param event hippo.Event
local function on_event(call, event)
  local request = call.request
  if event.type == "client_request" then
    table.insert(call.questions, { id = event.id, requests = event.requests, answers = {} })
    call.changed:notify()
  elseif event.type == "client_lacks" then
    call.missing = event.capabilities
  elseif request and event.type == "tool_progress" and request.meta.progressToken then
    local params = { progress = event.progress, total = event.total, message = event.message }
    params.progressToken = request.meta.progressToken
    request.peer.send(protocol.notification("notifications/progress", params))
  elseif
    request
    and event.type == "client_log"
    and protocol.LEVELS[event.level] >= (protocol.LEVELS[request.log_level] or 9)
  then
    request.peer.send(protocol.notification("notifications/message", { level = event.level, data = event.data }))
  end
end

---@param server hippo.McpServer
---@param offer hippo.McpOffer
---@param args table
---@param request hippo.McpRequest
---@return hippo.McpCall
local function begin(server, offer, args, request)
  local caller = request.peer.caller
  local call = { offer = offer, user = caller.user, changed = task.signal(), questions = {} }
  local ask = { name = offer.tool, args = args, user = callers.user_in(caller, crypto.random(16)), data = caller.data }
  ask.capabilities, ask.on_event = request.capabilities, function(event) on_event(call, event) end
  call.job = task.detach(function()
    local ran, result, err = pcall(function()
      local _ <close> = offer.agent:admit(ask.user)
      return offer.agent.handle:request("mcp_call", ask)
    end)
    call.outcome = ran and { result = result, err = err } or { err = errors.from(result) }
    if call.state then server.parked[call.state] = nil end
    call.changed:notify()
  end)
  return call
end

---@param server hippo.McpServer
---@param offer hippo.McpOffer
---@param request hippo.McpRequest
---@return hippo.McpCall
local function unpark(server, offer, request)
  local call = server.parked[request.params.requestState]
  if not call or call.user ~= request.peer.caller.user or call.offer.definition.name ~= offer.definition.name then
    error(errors.new("invalid", "requestState: no call waits under it; it may have run out of time"))
  end
  server.parked[call.state], call.state = nil, nil
  return call
end

---@param question table
---@param given? table answers by key, which are taken
---@return table<string, table>? unanswered
local function unanswered(question, given)
  local open
  for key, wanted in pairs(question.requests) do
    if given and json.kind(given[key]) == "object" then
      question.answers[key], given[key] = given[key], nil
    end
    if not question.answers[key] then
      open = open or {}
      open[key] = wanted
    end
  end
  return open
end

---Asks a client that has a session, and waits for its answers or for the end of the call.
---@param call hippo.McpCall
---@param question table
---@param peer hippo.McpPeer
local function ask_now(call, question, peer)
  local asked, ids = peer.session.asked, {}
  local _ <close> = defer(function()
    for _, id in ipairs(ids) do
      asked[id] = nil
    end
  end)
  for key, wanted in pairs(question.requests) do
    local id = question.id .. ":" .. key
    ids[#ids + 1], asked[id] =
      id, function(response)
        question.answers[key], question.err = response.result, question.err or response.error
        call.changed:notify()
      end
    peer.send(protocol.request(id, wanted.method, wanted.params))
  end
  while unanswered(question) and not question.err and not call.outcome do
    call.changed:wait()
  end
end

---@param server hippo.McpServer
---@param offer hippo.McpOffer
---@param args table
---@param request hippo.McpRequest
---@return table result
function M.run(server, offer, args, request)
  local params, stateless = request.params, request.stateless
  local call = stateless and params.requestState and unpark(server, offer, request)
    or begin(server, offer, args, request)
  local given = json.kind(params.inputResponses) == "object" and params.inputResponses or nil
  call.request = request
  local _ <close> = defer(function()
    call.request = nil
    if not call.state then call.job:cancel() end
  end)
  while not call.outcome do
    local question = call.questions[1]
    local open = question and stateless and unanswered(question, given)
    if open then
      call.state = crypto.hex(crypto.random(16))
      server.parked[call.state] = call
      return { resultType = "input_required", inputRequests = open, requestState = call.state }
    elseif question then
      if not stateless then ask_now(call, question, request.peer) end
      table.remove(call.questions, 1)
      offer.agent.handle:request("mcp_answer", { id = question.id, answers = question.answers, error = question.err })
    else
      call.changed:wait()
    end
  end
  return result_of(call, stateless)
end

return M
