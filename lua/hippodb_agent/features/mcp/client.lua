---An MCP client for one server. It connects when needed, again after a failure, and keeps the list of tools current.
local Connection = require("hippodb_agent.features.mcp.connection")
local backoff = require("hippodb_agent.lib.backoff")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local param_headers = require("hippodb_agent.features.mcp.param_headers")
local protocol = require("hippodb_agent.features.mcp.protocol")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local CONNECT_TIMEOUT_MS = 30000
local FIRST_RETRY_MS, LAST_RETRY_MS = 250, 30000
local MAX_PAGES, MAX_INPUT_ROUNDS = 1000, 10

---@class hippo.McpListing
---@field tools table[] as the server describes them
---@field warnings string[]
---@field version integer grows when the tools change

---@class hippo.McpClient
---@field listing? hippo.McpListing the latest
---@field changed hippo.Signal notified when `listing.version` grows
---@field private server hippo.McpServer
---@field private connection? hippo.McpConnection
---@field private connecting? hippo.Task
---@field private listener? hippo.Task
---@field private refresher? hippo.Task
---@field private is_stale? boolean
---@field private listed_text? string
---@field private header_paths table<string, table>
local Client = {}
Client.__index = Client

---@param server hippo.McpServer
---@param header_paths? table shared with the server's other clients
---@return hippo.McpClient
function Client.new(server, header_paths)
  local self = { server = server, changed = task.signal(), header_paths = header_paths or {} }
  return setmetatable(self, Client)
end

---Runs `fn` within the server's limit for connecting and listing.
---@private
function Client:in_time(fn, ...)
  local limit_ms = self.server.connect_timeout_ms or CONNECT_TIMEOUT_MS
  local work <close> = task.spawn(fn, ...)
  if work:join(limit_ms) ~= nil then return work:wait() end
  return nil, errors.new("timeout", ("the server did not answer within %d ms (connect_timeout_ms)"):format(limit_ms))
end

---Keeps the stream of changes open. What changed while it was down is caught by listing again.
---@private
function Client:listen(connection)
  local pause = backoff.pauses(FIRST_RETRY_MS, LAST_RETRY_MS)
  while not connection.transport.failure do
    local began_ms = time.monotonic_ms()
    if not connection:listen() then return end
    pause(time.monotonic_ms() - began_ms > LAST_RETRY_MS)
    -- A child that died starts again at the next call, so one that keeps crashing cannot spin.
    if self.server.url then self:refresh() end
  end
end

---Callers share one attempt, which goes on even if they are cancelled.
---@private
---@return hippo.McpConnection? connection, hippo.Error? err
function Client:connect()
  if self.connection and not self.connection.transport.failure then return self.connection end
  self.connecting = self.connecting
    or task.detach(function()
      local connection, err = self:in_time(Connection.open, self.server, function() self:refresh() end)
      self.connecting = nil
      if not connection then return nil, errors.new(err.code, err.message, { sent = false, data = err.data }) end
      if self.server.is_personal then
        self.connection = connection
        return connection
      end
      if self.listener then self.listener:cancel() end
      self.connection, self.listener = connection, task.detach(self.listen, self, connection)
      if self.listing then self:refresh() end
      return connection
    end)
  return self.connecting:wait()
end

---Sends a request. One that is refused because the server restarted goes once more, on a new connection.
---@private
function Client:request(method, params, options)
  local result, err
  for _ = 1, 2 do
    local connection, unreachable = self:connect()
    if not connection then return nil, unreachable end
    result, err = connection:request(method, params, options)
    if not err or err.code ~= "expired" then break end
  end
  return result, err
end

---@private
---@return hippo.McpListing? listing, hippo.Error? err
function Client:fetch_tools()
  local listing = { tools = json.array(), warnings = json.array() }
  local paths, cursors, cursor = {}, {}, nil
  for page = 1, MAX_PAGES do
    local result, err = self:request("tools/list", { cursor = cursor })
    if err and err.rpc_code == protocol.ERROR.method_not_found then break end
    if not result then return nil, err end
    for _, tool in ipairs(type(result.tools) == "table" and result.tools or {}) do
      if type(tool) ~= "table" or type(tool.name) ~= "string" or tool.name == "" then
        table.insert(listing.warnings, "a tool without a name is left out")
      elseif not paths[tool.name] then
        local found, problem = param_headers.find(self.server.url and tool.inputSchema or {})
        paths[tool.name] = found or {}
        if found then table.insert(listing.tools, tool) end
        if problem then table.insert(listing.warnings, ("%s is left out: %s"):format(tool.name, problem)) end
      end
    end
    cursor = result.nextCursor
    if type(cursor) ~= "string" then break end
    if cursors[cursor] or page == MAX_PAGES then
      table.insert(listing.warnings, "the list of tools never ends (a repeated cursor), so it may be incomplete")
      break
    end
    cursors[cursor] = true
  end
  for name, found in pairs(paths) do
    self.header_paths[name] = found
  end
  return listing
end

---Fetches every page of the server's tools.
---@return hippo.McpListing? listing, hippo.Error? err
function Client:list_tools()
  local connection, err = self:connect()
  if not connection then return nil, err end
  local listing
  listing, err = self:in_time(self.fetch_tools, self)
  if not listing then return nil, err end
  local listed_text = json.encode(listing)
  if listed_text ~= self.listed_text then
    listing.version = (self.listing and self.listing.version or 0) + 1
    self.listing, self.listed_text = listing, listed_text
    self.changed:notify()
  end
  return self.listing
end

---Lists the tools again in the background, until that succeeds. Many requests for it at once become one.
function Client:refresh()
  if self.server.is_personal then return end
  self.is_stale = true
  if self.refresher then return end
  self.refresher = task.detach(function()
    local pause = backoff.pauses(FIRST_RETRY_MS, LAST_RETRY_MS)
    while self.is_stale do
      self.is_stale = false
      if not self:list_tools() then self.is_stale = true end
      if self.is_stale then pause() end
    end
    self.refresher = nil
  end)
end

---@return table? responses, hippo.Error? err
local function gather_input(requests, options)
  local responses = {}
  for key, request in pairs(requests) do
    responses[key] = type(request) == "table" and Connection.answer(request, options) or nil
    if not responses[key] then
      return nil, errors.new("unsupported", "the server needs input of a kind that this client cannot give")
    end
  end
  return responses
end

---Calls a tool. A call that may have reached the server is never sent again; such an error has `sent` set.
---@param name string
---@param args table
---@param options hippo.McpRequestOptions
---@return table? result as the server gives it
---@return hippo.Error? err
function Client:call(name, args, options)
  local params, has_relisted = tables.with(options.input or {}, { name = name, arguments = args }), false
  for _ = 1, MAX_INPUT_ROUNDS do
    options.header_paths = self.header_paths[name]
    local result, err = self:request("tools/call", params, options)
    if err and err.rpc_code == protocol.ERROR.header_mismatch and not has_relisted then
      has_relisted = true
      self:list_tools()
    elseif not result then
      err = err --[[@as hippo.Error]]
      return nil, errors.new(err.code, err.message, { sent = err.code ~= "rpc" and err.sent ~= false, data = err.data })
    elseif result.resultType == "input_required" then
      if options.returns_input and type(result.inputRequests) == "table" and next(result.inputRequests) then
        return result
      end
      params = { name = name, arguments = args, requestState = result.requestState }
      if type(result.inputRequests) == "table" then
        local responses, unanswerable = gather_input(result.inputRequests, options)
        if not responses then return nil, unanswerable end
        params.inputResponses = responses
      end
    elseif result.resultType == nil or result.resultType == "complete" then
      return result
    else
      return nil,
        errors.new("unsupported", "the server gave a result of the unknown type " .. tostring(result.resultType))
    end
  end
  return nil, errors.new("too_large", ("the server still wants more input after %d rounds"):format(MAX_INPUT_ROUNDS))
end

---Stops the child, or ends the session, which may wait for up to half a second.
function Client:close()
  for _, work in pairs({ self.connecting, self.listener, self.refresher }) do
    work:cancel()
  end
  if self.connection then self.connection.transport:close() end
end

return Client
