---The starts and ends of an agent's turns, sent to whoever has a stream open: for one user, or for all.
local json = require("hippodb_agent.core.json")
local sse = require("hippodb_agent.http.sse")
local views = require("hippodb_agent.hosts.views")

local M = {}

---Stands for all users where one is expected.
M.EVERYONE = {}

---@class hippo.Feed
---@field package streams table<string|table, table<hippo.Responder, hippo.Caller>> by user; "" is the local one
local Feed = {}
Feed.__index = Feed

---@return hippo.Feed
function M.new() return setmetatable({ streams = {} }, Feed) end

---@param response hippo.Responder
---@param event hippo.Event
local function send(response, event)
  sse.write(response, ("event: %s\ndata: %s\n\n"):format(event.type, json.encode(event)))
end

---@param event hippo.Event
function Feed:publish(event)
  for _, key in ipairs({ event.user or "", M.EVERYONE }) do
    for response, caller in pairs(self.streams[key] or {}) do
      send(response, event.approvals and views.result(event --[[@as table]], caller) or event)
    end
  end
end

---Answers a request with a stream, and returns when its client has left.
---@param user string|table|nil
---@param response hippo.Responder
---@param caller hippo.Caller
function Feed:attend(user, response, caller)
  local key = user or ""
  local streams = self.streams[key] or {}
  self.streams[key], streams[response] = streams, caller
  send(response, { type = "ready" })
  sse.attend(response, true)
  streams[response] = nil
  self.streams[key] = next(streams) and streams
end

return M
