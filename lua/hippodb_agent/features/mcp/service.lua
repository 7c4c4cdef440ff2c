---The service that holds one MCP server's client, so that the connection outlives reloads.
local Client = require("hippodb_agent.features.mcp.client")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local task = require("hippodb_agent.core.task")

---@class hippo.McpService: hippo.Server
---@field private client hippo.McpClient
---@field private secrets string[]
---@field private can_elicit boolean
---@field private questions table<integer, { answered: hippo.Signal, content?: table }>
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
  self.secrets = secrets_of(server)
  return setmetatable(self, Service)
end

---The server's tools; with `after`, waits for a later version than that.
---@private
function Service:tools(args)
  local client = self.client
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
function Service:call(args, request)
  local asked = {}
  local _ <close> = defer(function()
    for _, id in ipairs(asked) do
      self:answer({ id = id })
    end
  end)
  return self.client:call(args.name, args.args, {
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

---@private
function Service:answer(args)
  local question = self.questions[args.id]
  if not question then return end
  self.questions[args.id], question.content = nil, args.content
  question.answered:notify()
end

function Service:handle(method, args, request)
  if method == "close" then return self.client:close() end
  if method ~= "tools" and method ~= "call" and method ~= "answer" then return end
  local result, err = self[method](self, args, request)
  for _, secret in ipairs(err and self.secrets or {}) do
    err = errors.new(err.code, (err.message:gsub(secret, "[hidden]")), err)
  end
  return result, err
end

return Service
