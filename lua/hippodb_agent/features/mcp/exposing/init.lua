---The agent's side of an MCP client's call: only exposed tools run, and they find the client in `ctx.client`.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local cluster_feature = require("hippodb_agent.features.network.cluster.feature")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

local CAPABILITY_FOR =
  { ["elicitation/create"] = "elicitation", ["sampling/createMessage"] = "sampling", ["roots/list"] = "roots" }

---@class hippo.McpClient
---@field capabilities table
---@field log fun(level: string, message: string) sends the client a log message, masked
---@field ask fun(requests: table<string, { method: string, params: table? }>): table<string, table>?, hippo.Error?

---@param runtime hippo.Runtime
---@return hippo.Handle
local function answers(runtime)
  local state = runtime:state(M)
  state.answers = state.answers or runtime:service("mcp_answers", "hippodb_agent.features.mcp.answers", {})
  return state.answers
end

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
---@return hippo.McpClient
local function client_of(turn, capabilities)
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
    local id = crypto.hex(crypto.random(8))
    local waiting <close> = answers(turn.runtime):submit("wait", { id = id })
    turn.request:emit({ type = "client_request", id = id, requests = masked(turn, requests) })
    local reply, err = waiting:wait()
    if not reply then return nil, err end
    if reply.error then
      return nil, errors.new("refused", "the client refused: " .. errors.from(reply.error).message)
    end
    return reply.answers
  end

  return client
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local shared, capabilities_of = cluster_feature.of(runtime), setmetatable({}, { __mode = "k" })

  runtime:method("mcp_call", function(args, request)
    if not catalogue.matches(args.name, runtime.role.expose) then
      return nil, errors.new("not_found", "it is not exposed")
    end
    capabilities_of[request], args.capabilities = args.capabilities, nil
    return require("hippodb_agent.agent.turn.host_call").call(runtime, args, request)
  end)

  -- An answer comes to any worker, which may not be the one whose tool asked.
  runtime:method("mcp_answer", function(args)
    local giving <close> = answers(runtime):submit("answer", args)
    if not giving:wait() and shared then shared:announce("mcp answer", args) end
    return true
  end)
  if shared then
    shared:listen("mcp answer", function(reply)
      if reply then answers(runtime):submit("answer", reply) end
    end)
  end

  runtime:step("gate", function(call, turn)
    local capabilities = capabilities_of[turn.request]
    if capabilities then call:context().client = client_of(turn, capabilities) end
  end)
end

return M
