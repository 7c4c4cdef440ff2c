-- An MCP server for testing the client: over HTTP in this process, or over stdio as a child.
local hippo = require("hippodb_agent")
local json = hippo.json
local protocol = require("hippodb_agent.features.mcp.protocol")

local Mock = {}
Mock.__index = Mock

local function text(words) return { content = { { type = "text", text = words } } } end

local QUESTION = {
  message = "Which colour?",
  requestedSchema = { type = "object", properties = { colour = { type = "string" }, size = { default = 3 } } },
}

-- Each takes the mock, the call's params and a function that sends a message; nil leaves the call unanswered.
local TOOLS = {
  echo = function(_, params) return params.arguments.result or text(json.encode(params.arguments)) end,
  hang = function() end,
  drop = function() end, -- over HTTP, also closes the stream
  seen = function(self) return { structuredContent = { methods = self.seen } } end,
  environment = function() return { structuredContent = require("hippodb_agent.core.fs").environment() } end,
  pid = function() return text(tostring(require("hippodb_agent.core.fs").pid())) end,
  crash = function()
    io.stderr:write("out of tea\n")
    os.exit(7)
  end,
  noisy = function()
    io.stderr:write(("x"):rep(1 << 20))
    io.stdout:write("a stray log line\n")
    return text("done")
  end,
  count = function(_, params, send)
    local token = params._meta.progressToken
    for step = 1, 2 do
      send(protocol.notification("notifications/progress", { progressToken = token, progress = step, total = 2 }))
    end
    return text("counted")
  end,
  grow = function(self)
    table.insert(self.tools, { name = "extra", inputSchema = { type = "object" } })
    self.announce(protocol.notification("notifications/tools/list_changed"))
    return text("grown")
  end,
  ask = function(self, params, send, id)
    if params.inputResponses then return text(params.requestState .. json.encode(params.inputResponses.q)) end
    if self.stateless then
      local requests = { q = { method = "elicitation/create", params = QUESTION } }
      return { resultType = "input_required", requestState = "s1", inputRequests = requests }
    end
    self.on_answer = function(answer) send(protocol.result(id, text("s1" .. json.encode(answer)))) end
    send(protocol.request("q", "elicitation/create", QUESTION))
  end,
}

-- Options: stateless; page_size; endless (repeats a cursor); on_probe ("ignore" or "die"); tools; bearer; moved_to.
function Mock.new(options)
  local self = setmetatable({ seen = json.array(), announce = function() end }, Mock)
  self.tools = {}
  for _, name in ipairs(json.keys(TOOLS)) do
    table.insert(
      self.tools,
      { name = name, description = "The " .. name .. " tool", inputSchema = { type = "object" } }
    )
  end
  for name, value in pairs(options or {}) do
    self[name] = value
  end
  return self
end

function Mock:list(params)
  local first = tonumber(params.cursor) or 1
  local last = math.min(#self.tools, first + (self.page_size or 100) - 1)
  local cursor = self.endless and "again" or last < #self.tools and tostring(last + 1) or nil
  return { tools = table.move(self.tools, first, last, 1, json.array()), nextCursor = cursor }
end

function Mock:handle(message, send)
  local method, params = message.method, message.params or {}
  if not method then return self.on_answer(message.result) end
  table.insert(self.seen, method)
  if not message.id then return end
  local is_stateless = (params._meta or {})[protocol.META.version] == protocol.STATELESS
  local capabilities, result = { tools = { listChanged = true } }, nil
  if is_stateless ~= (self.stateless or false) then
    if self.on_probe == "die" then os.exit(1) end
    if self.on_probe == "ignore" then return end
    return send(protocol.error(message.id, protocol.ERROR.method_not_found, "Method not found"))
  elseif method == "server/discover" then
    result = { supportedVersions = { protocol.STATELESS }, capabilities = capabilities }
  elseif method == "initialize" then
    result = { protocolVersion = "2025-06-18", capabilities = capabilities }
  elseif method == "subscriptions/listen" then
    self.announce, self.is_heard = send, true
  elseif method == "tools/list" then
    result = self:list(params)
  else
    result = (TOOLS[params.name] or TOOLS.echo)(self, params, send, message.id)
  end
  if result then send(protocol.result(message.id, result)) end
end

function Mock:serve_stdio()
  local function send(message) io.stdout:write(json.encode(message), "\n"):flush() end
  if not self.stateless then self.announce = send end
  for line in io.lines() do
    self:handle(json.decode(line), send)
  end
end

-- The entry of a role's `mcp` that runs a mock as a child.
function Mock.child(options)
  return {
    command = os.getenv("HIPPO"),
    args = { "lua", "tests/lua/support/mcp_child.lua", json.encode(options or {}) },
  }
end

function Mock:on_http(request, response)
  self.headers = request.headers
  if self.moved_to and request.path == "/mcp" then
    response:start(307, { location = self.moved_to })
    return
  end
  if self.bearer and request.headers.authorization ~= "Bearer " .. self.bearer then return response:send(401, "no") end
  local message, session = request:json() or {}, request.headers["mcp-session-id"]
  if session and session ~= self.session then return response:send(404, "") end
  if request.method == "DELETE" then
    self.session = nil
    return response:send(200, "")
  end
  if not self.stateless and not session and message.method ~= "initialize" then
    return response:json(400, protocol.error(json.null, -32000, "Bad Request: Server not initialized"))
  end
  if message.method == "initialize" then
    assert(not session)
    self.session = tostring(math.random(1 << 30))
  end
  if request.method == "POST" and protocol.kind(message) ~= "request" then
    self:handle(message)
    return response:send(202, "")
  end
  if message.method == "tools/call" then self.call_headers = request.headers end
  response:start(200, { ["content-type"] = "text/event-stream", ["mcp-session-id"] = self.session })
  response:write(": open\n\n")
  local is_answered = false
  local function send(sent)
    is_answered = sent.id ~= nil and not sent.method
    response:write("data: " .. json.encode(sent) .. "\n\n")
  end
  if request.method == "GET" then
    self.announce, self.is_heard = send, true
  else
    self:handle(message, send)
  end
  if message.params and message.params.name == "drop" then return end
  while not is_answered and not response:wait_closed(5) do
  end
  if not is_answered and message.method == "tools/call" then self.was_abandoned = true end
end

-- Returns a mock that listens at `.url`, to be closed.
function Mock.http(options)
  local self = Mock.new(options)
  self.server = assert(require("hippodb_agent.serve.http").listen({
    host = "127.0.0.1",
    port = self.port or 0,
    handler = function(request, response) self:on_http(request, response) end,
  }))
  self.url = self.server.url .. "/mcp"
  return self
end

function Mock:count(method)
  local count = 0
  for _, seen in ipairs(self.seen) do
    count = count + (seen == method and 1 or 0)
  end
  return count
end

function Mock:__close() self.server:close() end

return Mock
