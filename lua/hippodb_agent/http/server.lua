---An HTTP server in which each request is a task.
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.http_server")
local json = require("hippodb_agent.core.json")
local router = require("hippodb_agent.http.router")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---@class hippo.ListenOptions
---@field handler fun(request: hippo.HttpRequest, response: hippo.Responder)
---@field host? string
---@field port? integer 0 picks a free one
---@field max_connections? integer past it, the connection that has waited longest without a request is dropped
---@field max_body_bytes? integer past it, 413
---@field max_upload_bytes? integer of all the bodies over 64 KiB that are arriving; past it, 503 for those
---@field max_queued_bytes? integer of a stream that its client has not read; past it, the client is dropped
---@field request_timeout_ms? integer to send a request, plus a second for each 32 KB of body
---@field idle_timeout_ms? integer between requests, and for a client that reads nothing

local DEFAULTS = {
  host = "127.0.0.1",
  port = 0,
  max_connections = 10000,
  max_body_bytes = 16 << 20,
  max_upload_bytes = 256 << 20,
  max_queued_bytes = 16 << 20,
  request_timeout_ms = 10000,
  idle_timeout_ms = 75000,
}

local FIELDS = { handler = "function" }
for name, default in pairs(DEFAULTS) do
  FIELDS[name] = type(default) == "string" and "string?" or "integer?"
end

local JSON_TYPE = "application/json"
local NO_HEADERS = {}

---@class hippo.HttpRequest
---@field method string
---@field target string the path and the query, as sent
---@field path string as sent
---@field query table<string, string> decoded; of a repeated name, the last
---@field headers table<string, string> with names in lower case
---@field body string
local Request = {}
Request.__index = Request

---@return any value, hippo.Error? err
function Request:json() return json.decode(self.body) end

---@param text string
---@return table<string, string>
local function decode_query(text)
  local query = {}
  for name, value in text:gsub("%+", " "):gmatch("([^&=]+)=?([^&]*)") do
    query[router.unescape(name)] = router.unescape(value)
  end
  return query
end

---Only `flush` and `wait_closed` wait. Once the client has left, the rest do nothing.
---@class hippo.Responder
---@field closed boolean the response is all sent, or the client has left
---@field status? integer once the response has begun
---@field headers? table<string, string> headers to add to the response, whichever way it begins
---@field package exchange hippo.Exchange
---@field package aborted? boolean
local Response = {}

local RESPONSE = {
  __index = function(self, name)
    if name == "closed" then return (self.exchange:state()) end
    return Response[name]
  end,
}

---@param response hippo.Responder
---@param status integer
---@param headers? table<string, string|number>
---@param body? string
---@param content_type? string
local function respond(response, status, headers, body, content_type)
  ---@type table<string, string|number>
  local all = {}
  if content_type then all["content-type"] = content_type end
  for name, value in pairs(response.headers or NO_HEADERS) do
    all[name:lower()] = value
  end
  for name, value in pairs(headers or NO_HEADERS) do
    all[name:lower()] = value
  end
  response.exchange:respond(status, all, body)
  response.status = status
end

---Sends a whole response.
---@param status integer
---@param body? string
---@param headers? table<string, string|number>
function Response:send(status, body, headers) respond(self, status, headers, body or "") end

---@param status integer
---@param value any
---@param headers? table<string, string|number>
function Response:json(status, value, headers) respond(self, status, headers, json.encode(value), JSON_TYPE) end

---Begins a streamed response.
---@param status integer
---@param headers? table<string, string|number>
function Response:start(status, headers) respond(self, status, headers) end

---@param bytes string
---@return boolean queued false if the client has left, or was dropped for being too far behind
function Response:write(bytes)
  if not self.status then error("write: the response has not been started", 2) end
  return self.exchange:write(bytes)
end

---Waits until all that was written has gone to the socket.
---@return boolean connected
function Response:flush()
  local closed, flushed = self.exchange:state()
  while self.status and not flushed do
    self.exchange:wait(true)
    closed, flushed = self.exchange:state()
  end
  return not closed
end

---Ends a stream. Returning from the handler does the same.
function Response:finish() self.exchange:finish() end

---Breaks the connection, after what a stream has queued.
function Response:abort()
  self.aborted = true
  self.exchange:abort()
end

---Waits until the client has left, or the response is all sent.
---@param timeout_ms? number
---@return boolean closed false if the time ran out
function Response:wait_closed(timeout_ms)
  local deadline = timeout_ms and time.monotonic_ms() + timeout_ms
  while not self.closed do
    local left = deadline and deadline - time.monotonic_ms()
    if left and left <= 0 then return false end
    self.exchange:wait(false, left and math.ceil(left))
  end
  return true
end

---A handler that raised or gave no answer is a 500. A stream that it left unfinished is cut.
---@param response hippo.Responder
function RESPONSE.__close(response)
  local _ <close> = response.exchange
  if not response.status and not response.aborted then
    response.headers = nil -- which may be what failed
    response:json(500, { error = { code = "internal", message = "the server failed to answer this request" } })
  end
end

---@param handler fun(request: hippo.HttpRequest, response: hippo.Responder)
---@param exchange hippo.Exchange
---@param request hippo.HttpRequest
local function serve(handler, exchange, request)
  local response <close> = setmetatable({ exchange = exchange }, RESPONSE)
  request.body = request.body or exchange:take_body()
  handler(request, response)
  if response.status then exchange:finish() end
end

---@param listener hippo.Listener
---@param handler fun(request: hippo.HttpRequest, response: hippo.Responder)
local function accept_all(listener, handler)
  while true do
    local exchange, method, target, headers, body = listener:accept()
    if not exchange then return end
    local path, query = target:match("^([^?]*)%??(.*)$")
    local request =
      { method = method, target = target, path = path, query = decode_query(query), headers = headers, body = body }
    task.spawn(serve, handler, exchange, setmetatable(request, Request))
  end
end

---@class hippo.HttpServer
---@field url string such as "http://127.0.0.1:8080"
---@field host string the address that was bound
---@field port integer
---@field package listener hippo.Listener
---@field package task hippo.Task
local Server = {}
Server.__index = Server

---@return integer connections, integer requests those whose responses are not yet all sent
function Server:load()
  local info = self.listener:describe()
  return info.connections, info.exchanges
end

---Drops every connection and cancels the handlers.
function Server:close()
  self.listener:close()
  self.task:cancel()
end
Server.__close = Server.close

---Serves until `close`, whenever the loop runs.
---@param options hippo.ListenOptions
---@return hippo.HttpServer? server, hippo.Error? err
function M.listen(options)
  check.fields("listen", options, FIELDS)
  local settings = {}
  for name, default in pairs(DEFAULTS) do
    settings[name] = options[name] or default
  end
  local listener, err = core.listen(settings)
  if not listener then return nil, err end
  local info = listener:describe()
  local server = {
    url = (info.host:find(":") and "http://[%s]:%d" or "http://%s:%d"):format(info.host, info.port),
    host = info.host,
    port = info.port,
    listener = listener,
    task = task.detach(accept_all, listener, options.handler),
  }
  return setmetatable(server, Server), nil
end

return M
