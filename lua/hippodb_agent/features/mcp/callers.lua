---The clients of one MCP server's callers, for a server whose credentials depend on the call.
local Client = require("hippodb_agent.features.mcp.client")
local defer = require("hippodb_agent.lib.defer")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

local M = {}

local MAX_CLIENTS = 256

---@class hippo.McpUserClient
---@field client hippo.McpClient
---@field server hippo.McpServer the client's own copy, whose headers follow the caller's token
---@field running integer
---@field used integer

---@class hippo.McpCallers
---@field package server hippo.McpServer
---@field package by_identity table<string, hippo.McpUserClient>
---@field package header_paths table<string, table>
---@field package count integer
---@field package clock integer
local Callers = {}
Callers.__index = Callers

---@param server hippo.McpServer
---@return hippo.McpCallers
function M.new(server)
  return setmetatable({ server = server, by_identity = {}, header_paths = {}, count = 0, clock = 0 }, Callers)
end

---Ends the session that has been idle the longest.
---@package
function Callers:make_room()
  local oldest, its_identity
  for identity, caller in pairs(self.by_identity) do
    if caller.running == 0 and (not oldest or caller.used < oldest.used) then
      oldest, its_identity = caller, identity
    end
  end
  if not oldest then return end
  self.by_identity[its_identity], self.count = nil, self.count - 1
  task.detach(oldest.client.close, oldest.client)
end

---@param given hippo.Credentials
---@return hippo.McpClient client, table closable to be closed when the request is over
function Callers:take(given)
  local caller = self.by_identity[given.identity]
  if not caller then
    if self.count >= MAX_CLIENTS then self:make_room() end
    local server = tables.with(self.server)
    caller = { server = server, client = Client.new(server, self.header_paths), running = 0, used = 0 }
    self.by_identity[given.identity], self.count = caller, self.count + 1
  end
  self.clock, caller.server.own_headers = self.clock + 1, given.headers
  caller.running, caller.used = caller.running + 1, self.clock
  return caller.client, defer(function() caller.running = caller.running - 1 end)
end

function Callers:close()
  local closing = {}
  for _, caller in pairs(self.by_identity) do
    closing[#closing + 1] = task.spawn(caller.client.close, caller.client)
  end
  for _, job in ipairs(closing) do
    job:join()
  end
end

return M
