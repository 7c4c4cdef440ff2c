---The tools of an MCP server: each agent as one, and those that its role exposes.
local call = require("hippodb_agent.hosts.mcp_server.call")
local callers = require("hippodb_agent.agent.callers")
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.mcp.protocol")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local views = require("hippodb_agent.hosts.views")

local M = {}

local ASK_SCHEMA = {
  type = "object",
  required = { "message" },
  properties = {
    message = { type = "string", description = "What to say to the agent." },
    conversation = { type = "string", description = "The id from an earlier answer, to carry on from it." },
  },
}

local ANNOTATIONS = {
  read = { readOnlyHint = true },
  idempotent = { readOnlyHint = false, idempotentHint = true },
  write = { readOnlyHint = false },
}

---@class hippo.McpOffer
---@field agent hippo.Served
---@field tool? string its name in the agent; nil for the agent itself
---@field definition table

---With several agents, an exposed tool's name starts with its agent's.
---@param server hippo.McpServer
---@param fresh boolean
---@return hippo.McpOffer[]
local function offers(server, fresh)
  local all, taken = {}, {}
  local function offer(agent, tool, definition)
    while taken[definition.name] do
      definition.name = definition.name .. "_"
    end
    taken[definition.name], all[#all + 1] = true, { agent = agent, tool = tool, definition = definition }
  end
  for _, agent in ipairs(server.agents) do
    local about = agent:describe(fresh)
    local title = about.display_name or agent.name
    local description = ("Sends a message to the agent %s, and gives its answer."):format(title)
    offer(agent, nil, { name = agent.name, title = title, description = description, inputSchema = ASK_SCHEMA })
    for _, tool in ipairs(about.tools) do
      if tool.exposed then
        offer(agent, tool.name, {
          name = server.agents[2] and agent.name .. "__" .. tool.name or tool.name,
          description = tool.description,
          inputSchema = tool.parameters,
          annotations = ANNOTATIONS[tool.effect],
        })
      end
    end
  end
  return all
end

---@param server hippo.McpServer
---@return table
function M.list(server)
  return { tools = tables.map(offers(server, true), function(offer) return offer.definition end) }
end

---@param agent hippo.Served
---@param args table
---@param request hippo.McpRequest
---@return table
local function ask(agent, args, request)
  if type(args.message) ~= "string" then return call.failure("message: expected string") end
  local caller, token, steps = request.peer.caller, request.meta.progressToken, 0
  local conversation = type(args.conversation) == "string" and args.conversation ~= "" and args.conversation
    or "mcp-" .. crypto.hex(crypto.random(8))
  local turn = agent:start(args.message, {
    user = callers.user_in(caller, conversation),
    data = caller.data,
    conversation = conversation,
    traceparent = type(request.meta.traceparent) == "string" and request.meta.traceparent or nil,
    on_event = function(event)
      if event.type ~= "tool_start" or not token then return end
      steps = steps + 1
      local params = { progressToken = token, progress = steps, message = event.status }
      request.peer.send(protocol.notification("notifications/progress", params))
    end,
  })
  -- A cancelled request stops the turn, which then takes its own time to end.
  local _ <close> = defer(function()
    token = nil
    turn.stop()
  end)
  local result = task.detach(turn.wait):wait()
  if result.status == "failed" then return call.failure(result.error.message) end
  local text = views.text(result)
  return {
    content = { { type = "text", text = text }, { type = "text", text = "conversation: " .. conversation } },
    structuredContent = { text = text, status = result.status, conversation = conversation },
  }
end

---@param server hippo.McpServer
---@param name any
---@return hippo.McpOffer
local function find(server, name)
  for _, fresh in ipairs({ false, true }) do
    for _, offer in ipairs(offers(server, fresh)) do
      if offer.definition.name == name then return offer end
    end
  end
  error(errors.new("invalid", "there is no tool of that name"))
end

---@param server hippo.McpServer
---@param request hippo.McpRequest
---@return table
function M.call(server, request)
  local offer, args = find(server, request.params.name), request.params.arguments
  if args == nil or args == json.null then args = {} end
  if json.kind(args) ~= "object" then errors.raise("invalid", "arguments: expected an object") end
  if request.peer.check_arguments then request.peer.check_arguments(offer.definition.inputSchema, args) end
  if offer.tool then return call.run(server, offer, args, request) end
  return ask(offer.agent, args, request)
end

return M
