---The client's side of MCP's Streamable HTTP transport, with the sessions and resumable streams of earlier revisions.
local errors = require("hippodb_agent.lib.errors")
local http = require("hippodb_agent.http.client")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.mcp.protocol")
local sse = require("hippodb_agent.core.sse")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")
local uri = require("hippodb_agent.lib.schema.uri")

local MAX_BODY_BYTES, MAX_REDIRECTS = 64 << 20, 5
-- The redirects that say to send the same request again, method and body included.
local KEEPS_REQUEST = { [307] = true, [308] = true }
local RESUME_DELAY_MS, MAX_RESUME_DELAY_MS, MAX_FRUITLESS_RESUMES = 1000, 30000, 3
local NOTICE_TIMEOUT_MS, GOODBYE_TIMEOUT_MS = 10000, 500

-- With HTTP 400, what a stateless request gets from a server that has been replaced by one of another revision.
local WANTS_ANOTHER_REVISION =
  { [-32000] = true, [protocol.ERROR.invalid_request] = true, [protocol.ERROR.unsupported_version] = true }

---@class hippo.McpStreamable: hippo.McpTransport
---@field private server hippo.McpServer
---@field private on_message fun(message: table)
---@field private session? string
---@field private has_listened? boolean
local Streamable = {}
Streamable.__index = Streamable

---@param server hippo.McpServer
---@param on_message fun(message: table) takes what comes outside any request; it must not wait
---@return hippo.McpStreamable
function Streamable.open(server, on_message)
  return setmetatable({ server = server, on_message = on_message }, Streamable)
end

local function origin_of(url) return url:lower():match("^%a+://[^/?#]*") end

---@private
---@param options hippo.HttpOptions|{} without the URL and the headers that every request has
function Streamable:fetch(options)
  local server, headers = self.server, options.headers or {}
  for name, value in pairs(server.headers or {}) do
    headers[name:lower()] = value
  end
  if server.bearer then headers.authorization = "Bearer " .. server.bearer end
  for name, value in pairs(server.own_headers or {}) do
    headers[name] = value
  end
  headers.accept = options.json and "application/json, text/event-stream" or "text/event-stream"
  headers["mcp-session-id"], headers["mcp-protocol-version"] = self.session, self.revision
  options.url, options.headers, options.proxy, options.ca_file = server.url, headers, server.proxy, server.ca_file
  for _ = 1, MAX_REDIRECTS do
    local response, err = http(options)
    local moved = response and KEEPS_REQUEST[response.status] and response.headers.location
    local url = moved and uri.resolve(options.url, moved)
    if not response or not url then return response, err end
    response:close()
    -- The headers hold credentials, which go only to the server that they were given for.
    if origin_of(url) ~= origin_of(server.url) then
      local message = "the server redirects to another origin, %s; if you trust it, make that the url"
      return nil, errors.new("redirect", message:format(url:match("^[^?]*")), { sent = false })
    end
    options.url = url
  end
  return nil, errors.new("redirect", "the server redirects without end", { sent = false })
end

local function is_stream(response)
  return response.ok and (response.headers["content-type"] or ""):lower():find("^text/event%-stream") ~= nil
end

local function read_body(response)
  local pieces, size = {}, 0
  while size <= MAX_BODY_BYTES do
    local bytes, err = response:read()
    if err then return nil, err end
    if not bytes then return table.concat(pieces) end
    pieces[#pieces + 1], size = bytes, size + #bytes
  end
  return nil, errors.new("too_large", "the server's answer is over 64 MiB")
end

---Reads a stream until it ends or brings the response to `id`, and notes in `position` how to resume it.
---@return table? response, hippo.Error? err
local function read_stream(response, id, on_message, position)
  local parser <close> = sse.parser(MAX_BODY_BYTES)
  while true do
    local bytes, err = response:read()
    if not bytes then return nil, err end
    local events, bad = parser:feed(bytes)
    if not events then
      position.id = nil
      return nil, bad
    end
    local last_id, retry_ms = parser:position()
    position.id, position.retry_ms = last_id or position.id, retry_ms or position.retry_ms
    for _, event in ipairs(events) do
      local message = json.decode(event.data)
      local kind = protocol.kind(message)
      if kind == "response" and id and message.id == id then return message end
      if kind then on_message(message) end
    end
  end
end

local function pause(position) task.sleep(math.min(position.retry_ms or RESUME_DELAY_MS, MAX_RESUME_DELAY_MS)) end

---Follows a request's stream. Before the stateless revision a server may close it, for the client to poll.
---@private
function Streamable:follow(response, id, on_message)
  local position, fruitless = {}, 0
  local answer, err = read_stream(response, id, on_message, position)
  while not answer and position.id and self.revision ~= protocol.STATELESS and fruitless < MAX_FRUITLESS_RESUMES do
    pause(position)
    local from = position.id
    local resumed <close> = self:fetch({ stream = true, headers = { ["last-event-id"] = from } })
    if resumed and not is_stream(resumed) then break end
    if resumed then
      answer, err = read_stream(resumed, id, on_message, position)
    end
    fruitless = position.id == from and fruitless + 1 or 0
  end
  if answer then return answer end
  return nil, err or errors.new("connection", "the server closed the stream before it answered")
end

---The error for an HTTP answer that holds no JSON-RPC response. After a 3xx or 4xx, the call is known not to have run.
local function refusal(response, body)
  local status = response.status
  local code = (status == 401 or status == 403) and "auth" or status >= 500 and "overloaded" or "bad_request"
  local words = text.trim(text.cut(text.repair(body), 300))
  local message = ("the server answered HTTP %d%s"):format(status, words == "" and "" or ": " .. words)
  if code == "auth" then message = message .. " (check bearer, headers and oauth)" end
  local data = code == "auth" and { status = status, challenge = response.headers["www-authenticate"] } or nil
  return errors.new(code, message, { sent = status >= 500 or status < 300, data = data })
end

---@private
function Streamable:expire()
  self.session, self.failure = nil, errors.new("expired", "the server no longer knows this client", { sent = false })
  return self.failure
end

function Streamable:exchange(request, headers, on_message)
  local had_session = self.session ~= nil
  local options = { json = request, headers = headers, stream = true, repeatable = request.method ~= "tools/call" }
  local response <close>, err = self:fetch(options)
  if not response then return nil, err end
  if request.method == "initialize" then self.session = response.headers["mcp-session-id"] end
  if is_stream(response) then return self:follow(response, request.id, on_message or self.on_message) end

  local body, broken = read_body(response)
  if not body then return nil, broken end
  local status = response.status
  -- The specification says 404 for a forgotten session; many servers say 400.
  if had_session and (status == 404 or status == 400 and body:lower():find("session")) then
    return nil, self:expire()
  end
  local message = json.decode(body)
  if protocol.kind(message) ~= "response" or status == 401 or status == 403 then return nil, refusal(response, body) end
  local is_probe = request.method == "server/discover"
  local code = type(message.error) == "table" and message.error.code
  if status == 400 and self.revision == protocol.STATELESS and not is_probe and WANTS_ANOTHER_REVISION[code] then
    return nil, self:expire()
  end
  return message
end

function Streamable:send(message) self:fetch({ json = message, timeout_ms = NOTICE_TIMEOUT_MS }) end

---Reads the stream on which a server of an earlier revision speaks unasked, until it ends.
---@return boolean is_offered false if the server has no such stream
function Streamable:listen()
  local response <close> = self:fetch({ stream = true })
  if not response then return true end
  if response.status == 404 and self.has_listened then self:expire() end
  if not is_stream(response) then return response.status >= 500 or self.failure ~= nil end
  self.has_listened = true
  read_stream(response, nil, self.on_message, {})
  return true
end

---Ends the session, if there is one, which takes a moment.
function Streamable:close()
  if self.session then self:fetch({ method = "DELETE", timeout_ms = GOODBYE_TIMEOUT_MS }) end
  self.session = nil
end

return Streamable
