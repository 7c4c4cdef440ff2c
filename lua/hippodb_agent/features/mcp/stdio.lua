---The client's side of MCP's stdio transport: a child process that exchanges a JSON-RPC message a line.
local Process = require("hippodb_agent.lib.process")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.mcp.protocol")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local STDERR_TAIL_BYTES, LINGER_MS = 2000, 500
-- What a child gets of our environment: enough to find its programs and its files, and no credentials.
local INHERITED = { "HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER" }

---@class hippo.McpStdio: hippo.McpTransport
---@field private process hippo.Process
---@field private pending table<any, { done: hippo.Signal, response?: table }>
local Stdio = {}
Stdio.__index = Stdio

---@return hippo.Error
local function exit_error(process)
  local result, err = process:wait(0)
  if not result then
    return err --[[@as hippo.Error]]
  end
  local how = result.code and "exited with status " .. result.code or "was ended by signal " .. tostring(result.signal)
  local tail = text.trim(text.repair(result.stderr))
  return errors.new("connection", "the server " .. how .. (tail == "" and "" or ": " .. tail))
end

---@private
function Stdio:read_all(on_message)
  for line in function() return self.process:read_line() end do
    local message = json.decode(line)
    local kind = protocol.kind(message) -- nil for what a careless server logs to stdout
    local waiter = kind == "response" and self.pending[message.id]
    if waiter then
      waiter.response = message
      waiter.done:notify()
    elseif kind then
      on_message(message)
    end
  end
  self:close(exit_error(self.process))
end

---@param server hippo.McpServer
---@param on_message fun(message: table) takes all that answers no request; it must not wait
---@return hippo.McpStdio? transport, hippo.Error? err
function Stdio.open(server, on_message)
  local env, ours = {}, require("hippodb_agent.core.fs").environment()
  for _, name in ipairs(INHERITED) do
    env[name] = ours[name]
  end
  for name, value in pairs(server.env or {}) do
    env[name] = value
  end
  local process, err = Process.start({ server.command, table.unpack(server.args or {}) }, {
    env = env,
    cwd = server.cwd,
    max_stderr_bytes = STDERR_TAIL_BYTES,
    linger_ms = LINGER_MS,
  })
  if not process then return nil, err end
  local self = setmetatable({ process = process, pending = {} }, Stdio)
  task.detach(self.read_all, self, on_message)
  return self
end

function Stdio:send(message) self.process:write(json.encode(message) .. "\n") end

function Stdio:exchange(request)
  local waiter = { done = task.signal() }
  self.pending[request.id] = waiter
  local _ <close> = defer(function() self.pending[request.id] = nil end)
  self:send(request)
  while not waiter.response and not self.failure do
    waiter.done:wait()
  end
  if waiter.response then return waiter.response end
  return nil, self.failure
end

---@param failure? hippo.Error what the requests in flight are told
function Stdio:close(failure)
  self.failure = self.failure or failure or errors.new("cancelled", "the connection was closed")
  self.process:close()
  for _, waiter in pairs(self.pending) do
    waiter.done:notify()
  end
end

return Stdio
