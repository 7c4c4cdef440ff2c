---One connection to an MCP server: finds the revision that both speak, then sends requests in that revision's form.
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local param_headers = require("hippodb_agent.features.mcp.param_headers")
local protocol = require("hippodb_agent.features.mcp.protocol")
local task = require("hippodb_agent.core.task")

local CLIENT_INFO = { name = "hippodb_agent", version = require("hippodb_agent.core.assets").version }
-- Some servers of earlier revisions never answer a request that they do not know.
local STDIO_PROBE_MS = 2000

---@class hippo.McpTransport
---@field revision? string
---@field failure? hippo.Error set once it can carry nothing more
---@field exchange fun(self: any, request: table, headers?: table, on_message?: function): table?, hippo.Error?
---@field send fun(self: any, message: table) a notification or a response
---@field listen? fun(self: any): boolean
---@field close fun(self: any)

---@class hippo.McpRequestOptions
---@field on_progress? fun(params: table) must not wait
---@field returns_input? boolean a result that asks for input is given to the caller
---@field input? { requestState: any, inputResponses: table } what the caller gives for such a result
---@field elicit? fun(params: table): table? gives the values that the server asks for, or nil to decline
---@field header_paths? table<string, string[]>

---@class hippo.McpConnection
---@field transport hippo.McpTransport
---@field capabilities table the server's
---@field private server hippo.McpServer
---@field private on_tools_changed fun()
---@field private calls table<integer, hippo.McpRequestOptions> tool calls in flight, by id
---@field private last_id integer
local Connection = {}
Connection.__index = Connection

---Answers what a server asks of its client, in the same way for every revision.
---@param request table
---@param call? hippo.McpRequestOptions the tool call that it belongs to
---@return table? result nil if we do not offer it
function Connection.answer(request, call)
  if request.method == "ping" then return {} end
  local params = request.params
  if request.method ~= "elicitation/create" or type(params) ~= "table" then return nil end
  local content = call and call.elicit and params.mode ~= "url" and call.elicit(params)
  if not content then return { action = "decline" } end
  local fields = type(params.requestedSchema) == "table" and params.requestedSchema.properties
  for name, field in pairs(type(fields) == "table" and fields or {}) do
    if content[name] == nil and type(field) == "table" then content[name] = field.default end
  end
  return { action = "accept", content = content }
end

---Over stdio a server's question names no call. With several in flight it could reach the wrong user, so it has none.
---@private
function Connection:only_call()
  local id, call = next(self.calls)
  return next(self.calls, id) == nil and call or nil
end

---@private
function Connection:receive(message, call)
  local params = type(message.params) == "table" and message.params or {}
  if protocol.kind(message) == "request" then
    call = call or self:only_call()
    task.detach(function()
      local result = Connection.answer(message, call)
      self.transport:send(
        result and protocol.result(message.id, result)
          or protocol.error(message.id, protocol.ERROR.method_not_found, "Method not found")
      )
    end)
  elseif message.method == "notifications/progress" then
    call = self.calls[params.progressToken]
    if call and call.on_progress then call.on_progress(params) end
  elseif message.method == "notifications/tools/list_changed" then
    self.on_tools_changed()
  end
end

---@private
function Connection:client_capabilities() return { elicitation = self.server.elicit and { form = {} } or nil } end

---@return boolean
function Connection:is_stateless() return self.transport.revision == protocol.STATELESS end

---@private
function Connection:cancel(id)
  -- Closing its stream is all that cancels a stateless request over HTTP.
  if self.transport.failure or self.server.url and self:is_stateless() then return end
  local notice = protocol.notification("notifications/cancelled", { requestId = id })
  if self.server.url then
    task.detach(self.transport.send, self.transport, notice)
  else
    self.transport:send(notice)
  end
end

---Sends a request, to which it adds `_meta`. Cancelling the task cancels a tool call at the server.
---A JSON-RPC error has the code "rpc", with `rpc_code` and `rpc_data`.
---@param method string
---@param params table
---@param options? hippo.McpRequestOptions
---@return table? result, hippo.Error? err
function Connection:request(method, params, options)
  self.last_id = self.last_id + 1
  local id, headers = self.last_id, {}
  local meta = { progressToken = options and options.on_progress and id } ---@type table<string, any>
  if self:is_stateless() then
    meta[protocol.META.version] = protocol.STATELESS
    meta[protocol.META.client_info] = CLIENT_INFO
    meta[protocol.META.client_capabilities] = self:client_capabilities()
    headers["mcp-method"], headers["mcp-name"] = method, params.name and protocol.encode_header(params.name)
    if options and options.header_paths then param_headers.add(options.header_paths, params.arguments, headers) end
  end
  params._meta = next(meta) and meta or nil

  self.calls[id] = options
  local _ <close> = defer(function()
    if self.calls[id] then self:cancel(id) end
    self.calls[id] = nil
  end)
  local response, err = self.transport:exchange(
    protocol.request(id, method, params),
    headers,
    function(message) self:receive(message, options) end
  )
  self.calls[id] = nil
  if not response then return nil, err end
  if type(response.error) ~= "table" then return response.result end
  local failure = response.error
  local message = ("%s (error %s)"):format(tostring(failure.message), tostring(failure.code))
  return nil, errors.new("rpc", message, { rpc_code = failure.code, rpc_data = failure.data })
end

local function lists_stateless(revisions)
  for _, revision in ipairs(type(revisions) == "table" and revisions or {}) do
    if revision == protocol.STATELESS then return true end
  end
  return false
end

---Asks whether the server speaks the stateless revision.
---@private
---@return table? description, hippo.Error? err
function Connection:discover(timeout_ms)
  self.transport.revision = protocol.STATELESS
  local probe <close> = task.spawn(function()
    local result, err = self:request("server/discover", {})
    local refusal = err and err.rpc_code == protocol.ERROR.unsupported_version and err.rpc_data
    if type(refusal) ~= "table" or not lists_stateless(refusal.supported) then return result, err end
    return self:request("server/discover", {})
  end)
  if probe:join(timeout_ms) == nil then return nil, errors.new("timeout", "the server does not answer") end
  local result, err = probe:wait()
  return result and lists_stateless(result.supportedVersions) and result or nil, err
end

---@private
---@return table? description, hippo.Error? err
function Connection:initialize()
  self.transport.revision = nil
  local result, err = self:request("initialize", {
    protocolVersion = protocol.HANDSHAKE[1],
    capabilities = self:client_capabilities(),
    clientInfo = CLIENT_INFO,
  })
  if not result then return nil, err end
  if not protocol.has_handshake(result.protocolVersion) then
    return nil, errors.new("unsupported", "the server speaks only revision " .. tostring(result.protocolVersion))
  end
  self.transport.revision = result.protocolVersion
  self.transport:send(protocol.notification("notifications/initialized"))
  return result
end

---@private
function Connection:start_transport()
  local kind = require("hippodb_agent.features.mcp." .. (self.server.url and "streamable" or "stdio"))
  local transport, err = kind.open(self.server, function(message) self:receive(message) end)
  self.transport = transport or self.transport
  return transport, err
end

---@private
---@return table? description, hippo.Error? err
function Connection:negotiate()
  local started, not_started = self:start_transport()
  if not started then return nil, not_started end
  local found, err = self:discover(self.server.command and STDIO_PROBE_MS)
  if found then return found end
  if self.server.url and err and (err.code == "auth" or err.sent == false and err.code ~= "bad_request") then
    return nil, err
  end
  -- Some servers of earlier revisions die of a request that they do not know.
  if self.transport.failure and not self:start_transport() then return nil, err end
  local was_silent = err and err.code == "timeout"
  found, err = self:initialize()
  -- One that was slow to start has only now read the probe, and died of it.
  if was_silent and self.transport.failure and self:start_transport() then return self:initialize() end
  -- A stateless server that was only slow to start refuses the handshake.
  if was_silent and err and err.code == "rpc" then found = self:discover() end
  return found, not found and err or nil
end

---@param server hippo.McpServer
---@param on_tools_changed fun() must not wait
---@return hippo.McpConnection? connection, hippo.Error? err
function Connection.open(server, on_tools_changed)
  local self =
    setmetatable({ server = server, on_tools_changed = on_tools_changed, calls = {}, last_id = 0 }, Connection)
  -- Closing a child never waits; a half-made session is left to expire.
  local _ <close> = defer(function()
    if not self.capabilities and self.transport and server.command then self.transport:close() end
  end)
  local description, err = self:negotiate()
  if not description then return nil, err end
  self.capabilities = type(description.capabilities) == "table" and description.capabilities or {}
  return self
end

---Waits on the stream that tells of changes, until it ends.
---@return boolean is_offered false if there is no such stream, or no need of one
function Connection:listen()
  if not self:is_stateless() then return self.transport.listen ~= nil and self.transport:listen() end
  if type(self.capabilities.tools) ~= "table" or self.capabilities.tools.listChanged ~= true then return false end
  local _, err = self:request("subscriptions/listen", { notifications = { toolsListChanged = true } })
  return not (err and err.rpc_code == protocol.ERROR.method_not_found)
end

return Connection
