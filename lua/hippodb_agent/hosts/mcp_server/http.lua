---MCP's Streamable HTTP transport, at /mcp.
local body = require("hippodb_agent.http.body")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local mcp = require("hippodb_agent.hosts.mcp_server")
local protocol = require("hippodb_agent.features.mcp.protocol")
local sse = require("hippodb_agent.http.sse")
local task = require("hippodb_agent.core.task")

local M = {}

local ERROR = protocol.ERROR

---@param visit hippo.Visit
---@param id string
---@return string key a session is out of reach of other users
local function session_key(visit, id) return crypto.sha256(id) .. (visit.caller.user or "") end

---@param headers table<string, string>
---@param name string
---@param value any
---@return string? problem
local function mismatch(headers, name, value)
  local header = headers[name:lower()]
  local sent = header and protocol.decode_header(header)
  local is_same = type(value) == "number" and tonumber(sent or "") == value or sent == tostring(value)
  if is_same then return nil end
  return ("the header %s %s"):format(name, header and "does not match the body" or "is missing")
end

---Proxies route by the headers that mirror a stateless request, so those must tell the truth.
---@param headers table<string, string>
---@param message table
---@return string? problem
local function header_problem(headers, message)
  local revision, name = mcp.revision_of(message), type(message.params) == "table" and message.params.name
  return revision and mismatch(headers, "MCP-Protocol-Version", revision)
    or mismatch(headers, "Mcp-Method", message.method)
    or message.method == "tools/call" and type(name) == "string" and mismatch(headers, "Mcp-Name", name)
    or nil
end

---@param headers table<string, string>
---@param schema any
---@param value any
local function check_parameter_headers(headers, schema, value)
  if type(schema) ~= "table" or value == nil or value == json.null then return end
  local problem = schema["x-mcp-header"] and mismatch(headers, "Mcp-Param-" .. schema["x-mcp-header"], value)
  if problem then error(errors.new("header_mismatch", problem)) end
  for name, property in pairs(type(value) == "table" and schema.properties or {}) do
    check_parameter_headers(headers, property, value[name])
  end
end

---@param reply table
---@param stateless boolean
---@return integer
local function status_of(reply, stateless)
  local code = reply.error and reply.error.code
  if code == ERROR.invalid_request then return 400 end
  if not code or not stateless then return 200 end
  return code == ERROR.method_not_found and 404 or code == ERROR.internal and 500 or 400
end

---@param visit hippo.Visit
---@param message table
---@return hippo.McpSession? nil if the one that the client names is gone
local function session_for(visit, message)
  local sessions, id = visit.app.mcp.sessions, visit.request.headers["mcp-session-id"]
  if message.method ~= "initialize" then return not id and mcp.session() or sessions:get(session_key(visit, id)) end
  local session = mcp.session()
  id = crypto.hex(crypto.random(16))
  sessions:set(session_key(visit, id), session)
  visit.response.headers["mcp-session-id"] = id
  return session
end

---@param visit hippo.Visit
---@param message table
---@param session hippo.McpSession
---@param stateless boolean
---@param caller hippo.McpCaller
local function answer(visit, message, session, stateless, caller)
  local response, headers = visit.response, visit.request.headers
  local may_stream = sse.is_accepted(visit.request)
  local peer = {
    session = session,
    caller = caller,
    send = function(early) return may_stream and sse.send(response, json.encode(early)) end,
    check_arguments = stateless and function(schema, args) check_parameter_headers(headers, schema, args) end or nil,
  }
  local job = task.spawn(visit.app.mcp.receive, visit.app.mcp, message, peer, stateless)
  -- No stream can be resumed here, so in either era a client that has left can never get its answer.
  local _ <close> = task.spawn(function()
    sse.attend(response, may_stream)
    job:cancel()
  end)
  local reply = job:wait()
  if response.status then return reply and sse.send(response, json.encode(reply)) end
  if reply then return response:json(status_of(reply, stateless), reply) end
  response:send(202)
end

---@param visit hippo.Visit
---@param caller hippo.McpCaller
function M.post(visit, caller)
  local response, headers = visit.response, visit.request.headers
  local message, err = body.decode(visit.request.body)
  if err then return response:json(400, protocol.error(json.null, ERROR.parse, err.message)) end
  local kind, revision = protocol.kind(message), headers["mcp-protocol-version"]
  if not kind then
    return response:json(400, protocol.error(json.null, ERROR.invalid_request, "expected one JSON-RPC message"))
  end
  local id = kind == "request" and message.id or json.null
  local stateless = mcp.revision_of(message) ~= nil or revision == protocol.STATELESS
  local problem = stateless and kind == "request" and header_problem(headers, message)
  if problem then return response:json(400, protocol.error(id, ERROR.header_mismatch, problem)) end
  if not stateless and revision and not protocol.has_handshake(revision) and message.method ~= "initialize" then
    return response:json(400, protocol.error(id, ERROR.invalid_request, "this protocol version is not supported"))
  end
  local session = stateless and mcp.session() or session_for(visit, message)
  if not session then return response:json(404, protocol.error(id, ERROR.invalid_request, "the session has ended")) end
  answer(visit, message, session, stateless, caller)
end

---@param visit hippo.Visit
---@return table
function M.delete(visit)
  local id = visit.request.headers["mcp-session-id"]
  if not id then errors.raise("method_not_allowed", "only a session can be deleted") end
  local session = visit.app.mcp.sessions:take(session_key(visit, id))
  if not session then errors.raise("not_found", "the session has ended") end
  for _, job in pairs(session.running) do
    job:cancel()
  end
  return {}
end

return M
