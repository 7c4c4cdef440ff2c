---Agents as an MCP server, in both eras of the protocol and on any transport.
local assets = require("hippodb_agent.core.assets")
local cache = require("hippodb_agent.lib.cache")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.mcp.protocol")
local task = require("hippodb_agent.core.task")
local tools = require("hippodb_agent.hosts.mcp_server.tools")

local M = {}

local ERROR, META = protocol.ERROR, protocol.META
local INFO = { name = "hippodb_agent", version = assets.version }
local CAPABILITIES = { tools = {}, logging = {} }
local VERSIONS = { protocol.STATELESS, table.unpack(protocol.HANDSHAKE) }
local REMEMBERED_SESSIONS = 10000

---What lasts from one message of a client's to the next.
---@class hippo.McpSession
---@field capabilities table
---@field log_level? string
---@field running table<any, hippo.Task> the client's requests, by id
---@field asked table<any, fun(response: table)> ours

---@class hippo.McpCaller: hippo.Identity
---@field data? table

---The other end of one message.
---@class hippo.McpPeer
---@field session hippo.McpSession
---@field caller hippo.McpCaller
---@field send fun(message: table) for what comes ahead of the response; cannot wait
---@field check_arguments? fun(schema: table, args: table) raises if the transport contradicts them

---A request, with what either era says about its client.
---@class hippo.McpRequest
---@field params table
---@field meta table
---@field peer hippo.McpPeer
---@field stateless boolean
---@field capabilities table
---@field log_level? string

---@class hippo.McpServer
---@field agents hippo.Served[]
---@field sessions hippo.Cache
---@field parked table<string, hippo.McpCall> calls that wait for a stateless client's input
local Server = {}
Server.__index = Server

---@param agents hippo.Served[]
---@return hippo.McpServer
function M.new(agents)
  return setmetatable({ agents = agents, sessions = cache.new(REMEMBERED_SESSIONS), parked = {} }, Server)
end

---@return hippo.McpSession
function M.session() return { capabilities = {}, running = {}, asked = {} } end

---@param value any
---@return table
local function object(value) return json.kind(value) == "object" and value or {} end

---The revision that a message names for itself, which only stateless ones do.
---@param message table
---@return any
function M.revision_of(message) return object(object(message.params)._meta)[META.version] end

---@param result table
---@return table
local function uncacheable(result)
  result.ttlMs, result.cacheScope = 0, "private" -- an edit is live at once
  return result
end

---@alias hippo.McpMethod fun(server: hippo.McpServer, request: hippo.McpRequest): table

---@type table<string, hippo.McpMethod>
local STATELESS_METHODS = {
  ["server/discover"] = function()
    local result = { supportedVersions = VERSIONS, capabilities = CAPABILITIES }
    return uncacheable(result)
  end,
  ["tools/list"] = function(server) return uncacheable(tools.list(server)) end,
  ["tools/call"] = tools.call,
}

---@type table<string, hippo.McpMethod>
local HANDSHAKE_METHODS = {
  initialize = function(_, request)
    local asked = request.params.protocolVersion
    request.peer.session.capabilities = object(request.params.capabilities)
    local revision = protocol.has_handshake(asked) and asked or protocol.HANDSHAKE[1]
    return { protocolVersion = revision, capabilities = CAPABILITIES, serverInfo = INFO }
  end,
  ping = function() return {} end,
  ["logging/setLevel"] = function(_, request)
    local level = request.params.level
    if not protocol.LEVELS[level] then errors.raise("invalid", "level: is unknown") end
    request.peer.session.log_level = level
    return {}
  end,
  ["tools/list"] = tools.list,
  ["tools/call"] = tools.call,
}

---@param request hippo.McpRequest
local function check_stateless(request)
  local revision = request.meta[META.version]
  if type(revision) ~= "string" or json.kind(request.meta[META.client_capabilities]) ~= "object" then
    errors.raise("invalid", "_meta: must hold %s and %s", META.version, META.client_capabilities)
  end
  if revision == protocol.STATELESS then return end
  local data = { supported = VERSIONS, requested = revision }
  error(errors.new("unsupported_version", "this protocol version is not supported", { data = data }))
end

---@param server hippo.McpServer
---@param message table
---@param peer hippo.McpPeer
---@param stateless boolean
---@return table result
local function perform(server, message, peer, stateless)
  local params, session = object(message.params), peer.session
  local meta = object(params._meta)
  local request = { params = params, meta = meta, peer = peer, stateless = stateless }
  if stateless then
    check_stateless(request)
    request.capabilities, request.log_level = meta[META.client_capabilities], meta[META.log_level]
  else
    request.capabilities, request.log_level = session.capabilities, session.log_level or "info"
  end
  local method = (stateless and STATELESS_METHODS or HANDSHAKE_METHODS)[message.method]
  if not method then errors.raise("method_not_found", "this server has no such method") end
  local result = method(server, request)
  if stateless then
    result.resultType, result._meta = result.resultType or "complete", { [META.server_info] = INFO }
  end
  return result
end

---Takes one message, and may wait. Cancelling the task cancels the work.
---@param message any
---@param peer hippo.McpPeer
---@param stateless? boolean the transport says so, even if the message does not
---@return table? response nil for a message that gets none
function Server:receive(message, peer, stateless)
  local kind, session = protocol.kind(message), peer.session
  if not kind then return protocol.error(json.null, ERROR.invalid_request, "this is not a JSON-RPC message") end
  if kind == "response" then
    local deliver = session.asked[message.id]
    return deliver and deliver(message)
  elseif kind == "notification" then
    local job = message.method == "notifications/cancelled" and session.running[object(message.params).requestId]
    return job and job:cancel() or nil
  end
  stateless = stateless or M.revision_of(message) ~= nil or message.method == "server/discover"
  local job <close> = task.spawn(pcall, perform, self, message, peer, stateless)
  session.running[message.id] = job
  local _ <close> = defer(function() session.running[message.id] = nil end)
  local finished, ran, result = job:join()
  if not finished then return nil end
  if ran then return protocol.result(message.id, result) end
  local err = errors.from(result)
  local code = ERROR[err.code == "invalid" and "invalid_params" or err.code] or ERROR.internal
  return protocol.error(message.id, code, err.message, err.data)
end

return M
