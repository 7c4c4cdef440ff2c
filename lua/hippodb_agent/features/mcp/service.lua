---The service that holds one MCP server's client, so that the connection outlives reloads.
local Client = require("hippodb_agent.features.mcp.client")
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

---How long a call is kept open for the user's answer.
local HOLD_MS = 600000

---@class hippo.McpService: hippo.Server
---@field private client hippo.McpClient
---@field private callers? hippo.McpCallers
---@field private secrets string[]
---@field private can_elicit boolean
---@field private questions table<integer, { answered: hippo.Signal, content?: table }>
---@field private held table<string, table> the calls of `relay`, by token
---@field private last_question integer
local Service = {}
Service.__index = Service

---Patterns for what may be credentials, which a server could quote in its stderr or in an error.
---@param server hippo.McpServer
---@return string[]
local function secrets_of(server)
  local patterns = {}
  for _, values in ipairs({ server.env or {}, server.headers or {}, { server.bearer } }) do
    for _, value in pairs(values) do
      local word = value:match("^%a+ (%S+)$") or value -- as in "Bearer TOKEN"
      if #word >= 8 and not word:find("^/") then patterns[#patterns + 1] = word:gsub("%p", "%%%0") end
    end
  end
  return patterns
end

---@param server hippo.McpServer
---@return hippo.McpService
function Service.open(server)
  local self = { client = Client.new(server), can_elicit = server.elicit == true, questions = {}, last_question = 0 }
  self.secrets, self.held = secrets_of(server), {}
  self.callers = server.is_personal and require("hippodb_agent.features.mcp.callers").new(server) or nil
  return setmetatable(self, Service)
end

---The server's tools; with `after`, waits for a later version than that.
---@private
function Service.tools(_, args, _, client)
  if not args.after then
    if client.listing then return client.listing end
    return client:list_tools()
  end
  if not client.listing then client:refresh() end
  while not client.listing or client.listing.version <= args.after do
    client.changed:wait()
  end
  return client.listing
end

---Sends its caller "progress" and "question" events. The caller replies to the second with an "answer" request.
---@private
function Service:call(args, request, client)
  local asked = {}
  local _ <close> = defer(function()
    for _, id in ipairs(asked) do
      self:answer({ id = id })
    end
  end)
  return client:call(args.name, args.args, {
    on_progress = function(params) request:emit({ type = "progress", params = params }) end,
    elicit = self.can_elicit and function(params)
      self.last_question = self.last_question + 1
      local id, question = self.last_question, { answered = task.signal() }
      self.questions[id], asked[#asked + 1] = question, id
      request:emit({ type = "question", id = id, params = params })
      question.answered:wait()
      return question.content
    end or nil,
  })
end

---Makes a call whose questions are for the user, or goes on with one. An older server asks while the call is open, so
---the call is held here, and the result is `{ held = token, question }`.
---@private
function Service:relay(args, request, client)
  local token = args.held or crypto.hex(crypto.random(12))
  local held = self.held[token]
  if args.held and not held then
    return nil, errors.new("expired", "it no longer waits for the answer", { sent = true })
  end
  held = held or self:hold(token, args, client)
  held.request, held.question, held.content = request, nil, args.content
  held.changed:notify()
  local _ <close> = defer(function()
    held.request = nil
    if not held.question then held.task:cancel() end
  end)
  while not (held.question or held.results) do
    held.changed:wait()
  end
  if held.question then return { held = token, question = held.question } end
  return held.results[1], held.results[2]
end

---@private
function Service:hold(token, args, client)
  local held = { changed = task.signal() }
  local options = { returns_input = true, input = args.input }
  function options.on_progress(params)
    if held.request then held.request:emit({ type = "progress", params = params }) end
  end
  function options.elicit(params)
    if held.question then return nil end
    held.question = params
    held.changed:notify()
    while held.question and held.changed:wait(HOLD_MS) do
    end
    if not held.question then return held.content end
    held.task:cancel()
  end
  self.held[token] = held
  held.task = task.detach(function()
    local _ <close> = defer(function() self.held[token] = nil end)
    local ran, result, err = pcall(client.call, client, args.name, args.args, options)
    held.results = ran and { result, err } or { nil, errors.from(result) }
    held.changed:notify()
    task.sleep(HOLD_MS) -- until it is collected
  end)
  return held
end

---@private
function Service:answer(args)
  local question = self.questions[args.id]
  if not question then return end
  self.questions[args.id], question.content = nil, args.content
  question.answered:notify()
end

function Service:handle(method, args, request)
  if method == "close" then return (self.callers or self.client):close() end
  if method ~= "tools" and method ~= "call" and method ~= "relay" and method ~= "answer" then return end
  local client, taken = self.client, nil
  if args.as then
    client, taken = self.callers:take(args.as)
  end
  local _ <close> = taken
  local result, err = self[method](self, args, request, client)
  for _, secret in ipairs(args.as and args.as.secrets or {}) do
    result = result
      and json.decode((json.encode(result):gsub(json.encode(secret):sub(2, -2):gsub("%p", "%%%0"), "[hidden]")))
    err = err and errors.new(err.code, (err.message:gsub(secret:gsub("%p", "%%%0"), "[hidden]")), err)
  end
  for _, secret in ipairs(err and self.secrets or {}) do
    err = errors.new(err.code, (err.message:gsub(secret, "[hidden]")), err)
  end
  return result, err
end

return Service
