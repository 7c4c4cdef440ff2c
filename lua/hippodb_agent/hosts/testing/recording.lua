-- Records what the model, the backends and remote tools answered in each scenario, and plays it back.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local schema = require("hippodb_agent.lib.schema")
local script = require("hippodb_agent.hosts.testing.script")

local M = {}

local FORMAT = 1
local REMOTE_SOURCES = { mcp = true, hub = true, subagent = true }

---@class hippo.Take one run's part of a recording
---@field message string its messages, a line each
---@field verdicts { statement: string, reason: string? }[]? the judge's, with a reason if it was found false
---@field model hippo.Step[]
---@field exchanges { backend: string, request: string, status: integer, body: string, headers: table? }[]
---@field results { tool: string, result: any, error: string? }[] of remote tools

local LIST = { type = "array", items = { type = "object" } }
local validate = schema.compile({
  type = "object",
  required = { "format", "takes", "remote_tools" },
  properties = {
    format = { const = FORMAT },
    remote_tools = LIST,
    takes = {
      type = "array",
      items = {
        type = "object",
        required = { "message", "model", "exchanges", "results" },
        properties = { model = LIST, exchanges = LIST, results = LIST, verdicts = LIST },
      },
    },
  },
})

---@class hippo.Recorder
---@field takes hippo.Take[]
---@field remote_tools table[]
---@field private is_watched table<string, true>
local Recorder = {}
Recorder.__index = Recorder

-- Masks all that the gateway masks but contacts: cards, secrets, national ids and sensitive fields.
local function secret_masker(runtime)
  local gateway = require("hippodb_agent.features.gateway").new(runtime.settings, runtime.role.gateway)
  return function(text)
    local vault <close> = require("hippodb_agent.core.vault").new()
    return (vault:restore(gateway:masker():mask(vault, text), "contacts"))
  end
end

---@param scenario hippo.Scenario
local function messages_of(scenario)
  local messages = {}
  for i, step in ipairs(scenario.steps) do
    messages[i] = step.message
  end
  return table.concat(messages, "\n")
end

local function step_of(reply)
  local calls = {}
  for i, call in ipairs(reply.calls or {}) do
    calls[i] = { id = call.id, name = call.name, arguments = call.arguments, cut = call.cut }
  end
  local usage = reply.usage and { input = reply.usage.input, output = reply.usage.output }
  return { text = reply.text, calls = calls[1] and calls, finish = reply.finish, usage = usage, cost = reply.cost }
end

---@private
function Recorder:watch_tool(tool, mask)
  local watched = { name = tool.name, description = tool.description, parameters = tool.parameters }
  watched.effect, watched.source, watched.approval = tool.effect, tool.source, tool.approval == true or nil
  if not self.is_watched[tool.name] then table.insert(self.remote_tools, watched) end
  self.is_watched[tool.name] = true
  local run = tool.run
  function tool.run(...)
    local result, err = run(...)
    local entry = { tool = tool.name, error = result == nil and err and mask(errors.from(err).message) or nil }
    if result ~= nil then entry.result = json.decode(mask(json.encode(result))) end
    table.insert(self.takes[#self.takes].results, entry)
    return result, err
  end
end

---@private
function Recorder:watch_model(model)
  return setmetatable({
    complete = function(ask, turn)
      local reply, err = model.complete(ask, turn)
      if self.takes[1] then
        table.insert(self.takes[#self.takes].model, reply and step_of(reply) or { error = err and err.code })
      end
      return reply, err
    end,
  }, { __index = model })
end

---The `extend` option that makes an agent report to this recorder.
---@param runtime hippo.Runtime
function Recorder:attach(runtime)
  local mask = secret_masker(runtime)
  runtime:on("start", function() runtime.model = self:watch_model(runtime.model) end)
  function runtime.on_exchange(backend, method, target, status, body, headers)
    local exchange = { backend = backend, request = method .. " " .. mask(target), status = status, body = mask(body) }
    -- Of a link only the query is kept, since the rest is never used.
    local link = headers.link and mask((headers.link:gsub("<[^?>]*", "<")))
    exchange.headers = { link = link, ["x-total-count"] = headers["x-total-count"] or headers["x-total"] }
    exchange.headers["content-type"] = headers["content-type"]
    table.insert(self.takes[#self.takes].exchanges, exchange)
  end
  runtime:on("ready", function()
    for _, tool in ipairs(runtime.catalogue:list()) do
      if REMOTE_SOURCES[tool.source] then self:watch_tool(tool, mask) end
    end
  end)
end

---@param scenario hippo.Scenario
function Recorder:begin(scenario)
  local take =
    { message = messages_of(scenario), model = json.array(), exchanges = json.array(), results = json.array() }
  table.insert(self.takes, json.order(take, { "message", "model", "exchanges", "results", "verdicts" }))
end

---@param judge hippo.ScenarioJudge
---@return hippo.ScenarioJudge recorded
function Recorder:watch_judge(judge)
  return function(statement, transcript)
    local take, reason = self.takes[#self.takes], judge(statement, transcript)
    take.verdicts = take.verdicts or json.array()
    table.insert(take.verdicts, { statement = statement, reason = reason })
    return reason
  end
end

---@param path string
---@return true?, hippo.Error?
function Recorder:save(path)
  local recording = { format = FORMAT, takes = self.takes, remote_tools = self.remote_tools }
  return require("hippodb_agent.core.fs").write_private(path, json.encode(recording, { pretty = true }) .. "\n")
end

---@return hippo.Recorder
function M.recorder()
  return setmetatable({ takes = json.array(), remote_tools = json.array(), is_watched = {} }, Recorder)
end

---@class hippo.Player
---@field private recording { takes: hippo.Take[], remote_tools: table[] }
---@field private take hippo.Take what is left of the current one
---@field private departures string[]
local Player = {}
Player.__index = Player

-- Removes and returns the first entry that has the given fields.
local function claim(entries, wanted)
  for i, entry in ipairs(entries) do
    local fits = true
    for field, value in pairs(wanted) do
      fits = fits and entry[field] == value
    end
    if fits then return table.remove(entries, i) end
  end
end

---@private
---@return nil, string
function Player:depart(what)
  table.insert(self.departures, "not in the recording: " .. what)
  return nil, self.departures[#self.departures]
end

---@private
---@param runtime hippo.Runtime
function Player:attach(runtime)
  local mask = secret_masker(runtime)
  runtime.options.backends, runtime.role.mcp = {}, nil
  for name in pairs(runtime.role.backends or {}) do
    runtime.options.backends[name] = function(request)
      local line = request.method .. " " .. mask(request.target)
      local exchange = claim(self.take.exchanges, { backend = name, request = line })
      if not exchange then return self:depart(line) end
      return exchange.body, exchange.status, exchange.headers
    end
  end
  for _, tool in ipairs(self.recording.remote_tools) do
    function tool.run()
      local entry = claim(self.take.results, { tool = tool.name })
      if not entry then return self:depart("a call of " .. tool.name) end
      return entry.result, entry.error
    end
    runtime:remove_tool(tool.name)
    runtime:add_tool(tool)
  end
end

---Opens an agent offline, with this recording in place of its model and backends.
---@param path string
---@param extend fun(runtime: hippo.Runtime)
---@return hippo.Agent
function Player:open(path, extend)
  local scripted = script.new(function() return table.remove(self.take.model, 1) end)
  local function complete(ask, turn)
    local step = self.take.model[1]
    local reply, err = scripted.complete(ask, turn)
    if reply then reply.cost = step.cost end -- an unknown price stays unknown
    return reply, err
  end
  return require("hippodb_agent.hosts.testing").open(path, {
    model = { complete = complete, describe = scripted.describe },
    extend = function(runtime)
      self:attach(runtime)
      extend(runtime)
    end,
  })
end

---@param scenario hippo.Scenario
---@return string? problem
function Player:begin(scenario)
  self.take, self.departures = claim(self.recording.takes, { message = messages_of(scenario) }), {}
  return not self.take and "it is not in the recording; run with --record" or nil
end

---What the judge said of a statement when it was recorded.
---@param statement string
---@return string? reason why it is false
function Player:judge(statement)
  local verdict = claim(self.take.verdicts or {}, { statement = statement })
  return not verdict and "no verdict is in the recording; run with --record" or verdict and verdict.reason
end

---How the scenario that has just run differed from its recording.
---@return string[]
function Player:differences()
  for _, exchange in ipairs(self.take.exchanges) do
    table.insert(self.departures, "recorded, but not sent: " .. exchange.request)
  end
  if self.take.model[1] then table.insert(self.departures, "the turn ended before its recording did") end
  return self.departures
end

---@param path string
---@return hippo.Player? player, (hippo.Error|string)? err
function M.player(path)
  local text, err = files.read_text(path)
  if not text then return nil, err end
  local recording, malformed = json.decode(text)
  local problem = malformed and malformed.message or select(2, validate(recording))
  if problem then return nil, ("%s: %s; record it again with --record"):format(path, problem) end
  return setmetatable({ recording = recording }, Player), nil
end

return M
