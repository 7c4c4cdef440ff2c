---The agent's side of an MCP client's call: only exposed tools run, and they find the client in `ctx.client`.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

local M = { name = "exposing", after = { "hooks", "rules" } }

local CAPABILITY_FOR =
  { ["elicitation/create"] = "elicitation", ["sampling/createMessage"] = "sampling", ["roots/list"] = "roots" }

---@class hippo.McpClient
---@field capabilities table
---@field log fun(level: string, message: string) sends the client a log message, masked
---@field ask fun(requests: table<string, { method: string, params: table? }>): table<string, table>?, hippo.Error?

---A copy that may leave the agent.
---@param turn hippo.Turn
---@param value any
---@return any
local function masked(turn, value)
  if type(value) == "string" then return turn:mask(value) end
  if type(value) ~= "table" then return value end
  local copy = json.kind(value) == "array" and json.array() or {}
  for key, item in pairs(value) do
    copy[key] = masked(turn, item)
  end
  return copy
end

---@param requests table<string, table>
---@param capabilities table
---@return table? missing
local function lacking(requests, capabilities)
  local missing
  for key, request in pairs(requests) do
    local needed = CAPABILITY_FOR[request.method]
    if not needed then error(("ask: %s: a client cannot be asked for %s"):format(key, request.method), 3) end
    if not capabilities[needed] then
      missing = missing or {}
      missing[needed] = {}
    end
  end
  return missing
end

---@param turn hippo.Turn
---@param capabilities table
---@param waiting table<string, fun(reply: table)>
---@return hippo.McpClient
local function client_of(turn, capabilities, waiting)
  local client = { capabilities = capabilities }

  function client.log(level, message)
    check.type("message", message, "string")
    if not require("hippodb_agent.features.mcp.protocol").LEVELS[level] then
      error("log: unknown level " .. tostring(level), 2)
    end
    turn.request:emit({ type = "client_log", level = level, data = turn:mask(message) })
  end

  function client.ask(requests)
    check.type("requests", requests, "table")
    local missing = lacking(requests, capabilities)
    if missing then
      turn.request:emit({ type = "client_lacks", capabilities = missing })
      return nil, errors.new("missing_capability", "the client lacks: " .. table.concat(json.keys(missing), ", "))
    end
    local id, answered, reply = crypto.hex(crypto.random(8)), task.signal(), nil
    local _ <close> = defer(function() waiting[id] = nil end)
    waiting[id] = function(given)
      reply = given
      answered:notify()
    end
    turn.request:emit({ type = "client_request", id = id, requests = masked(turn, requests) })
    while not reply do
      answered:wait()
    end
    if reply.error then
      return nil, errors.new("refused", "the client refused: " .. errors.from(reply.error).message)
    end
    return reply.answers
  end

  return client
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.role.expose end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local waiting, capabilities_of = {}, setmetatable({}, { __mode = "k" })

  runtime:method("mcp_call", function(args, request)
    if not catalogue.matches(args.name, runtime.role.expose) then
      return nil, errors.new("not_found", "it is not exposed")
    end
    capabilities_of[request], args.capabilities = args.capabilities, nil
    return require("hippodb_agent.agent.turn.host_call").call(runtime, args, request)
  end)

  runtime:method("mcp_answer", function(args)
    if waiting[args.id] then waiting[args.id](args) end
    return true
  end)

  runtime:step("gate", function(call, turn)
    local capabilities = capabilities_of[turn.request]
    if capabilities then call:context().client = client_of(turn, capabilities, waiting) end
  end)
end

return M
