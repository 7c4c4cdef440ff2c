-- A server in this process, with a scripted model, and a client for it.
local hippo = require("hippodb_agent")
local serve = require("hippodb_agent.hosts.serve")
local sse = require("hippodb_agent.core.sse")
local testing = require("hippodb_agent.testing")

local M = { OPERATOR = "operator-key-0123456789" }

local Rig = {}
Rig.__index = Rig

-- Any field but these is a setting of the server: role, model, agent (its options), roles (more agents), host,
-- and live (the settings of an agent that reaches its provider and backends).
function M.start(options)
  local rig = setmetatable({ logged = {}, agents = {} }, Rig)
  local given = { serve_operator_keys = { "kim:" .. M.OPERATOR } }
  for name, value in pairs(options) do
    if name:find("^serve_") then given[name] = value end
  end
  local openers = {}
  for i, role in ipairs(options.roles or { options.role or {} }) do
    role.name, role.system_prompt = role.name or "shop", "Help."
    openers[i] = function(open_options)
      local settings = { model = options.model, on_event = open_options.on_event }
      for name, value in pairs(options.agent or {}) do
        settings[name] = value
      end
      rig.agents[i] = options.live
          and assert(hippo.open(hippo.agent(role), { settings = options.live, use_environment = false }))
        or testing.open(hippo.agent(role), settings)
      return rig.agents[i]
    end
  end
  rig.app = serve.open({
    agents = openers,
    settings = require("hippodb_agent.agent.settings").load({ options = given, use_dotenv = false }),
    address = { host = "127.0.0.1", port = 0, loopback = true },
    log = function(line) table.insert(rig.logged, line) end,
  })
  rig.url, rig.agent = rig.app.server.url, rig.agents[1]
  return rig
end

function Rig:close() self.app:close() end
Rig.__close = Rig.close

-- A path without a leading slash is under the agent "shop". Options: key, headers, stream, body.
function Rig:fetch(method, path, json, options)
  options = options or {}
  local headers = { authorization = options.key and "Bearer " .. options.key }
  for name, value in pairs(options.headers or {}) do
    headers[name] = value
  end
  local url = self.url .. (path:find("^/") and "" or "/api/agents/shop/") .. path
  return assert(hippo.http({
    url = url,
    method = method,
    json = json,
    body = options.body,
    headers = headers,
    stream = options.stream,
  }))
end

-- The decoded body and the status.
function Rig:call(...)
  local response = self:fetch(...)
  return response:json(), response.status
end

local Stream = {}
Stream.__index = Stream

function Rig:stream(method, path, json, options)
  options = options or {}
  options.stream, options.headers = true, options.headers or {}
  options.headers.accept = "text/event-stream, application/json"
  local response = self:fetch(method, path, json, options)
  return setmetatable({ response = response, status = response.status, parser = sse.parser(), ready = {} }, Stream)
end

-- The next event's data, decoded if it is JSON; nil at the end.
function Stream:next()
  while not self.ready[1] do
    local bytes = self.response:read()
    if not bytes then return nil end
    self.ready = assert(self.parser:feed(bytes))
  end
  local event = table.remove(self.ready, 1)
  self.last_id = event.id
  return hippo.json.decode(event.data) or event.data
end

function Stream:until_type(kind)
  for event in self.next, self do
    if event.type == kind then return event end
  end
  error("the stream ended without " .. kind)
end

function Stream:all()
  local events = {}
  for event in self.next, self do
    events[#events + 1] = event
  end
  return events
end

function Stream:close() self.response:close() end

-- A write tool that counts its runs, and waits while `state.held` is true.
function M.held_tool(state)
  state.runs = 0
  return hippo.tool({
    name = "work",
    run = function()
      state.runs = state.runs + 1
      while state.held do
        hippo.sleep(2)
      end
      return { note = "internal-7" }
    end,
  })
end

return M
