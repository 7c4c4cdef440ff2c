---An agent's calls to the registry.
local address = require("hippodb_agent.features.network.address")
local encoding = require("hippodb_agent.lib.encoding")
local errors = require("hippodb_agent.lib.errors")
local http = require("hippodb_agent.http.client")
local json = require("hippodb_agent.core.json")
local protocol = require("hippodb_agent.features.network.protocol")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local TIMEOUT_MS, LEAVING_TIMEOUT_MS = 10000, 2000

---@param config hippo.MemberConfig
---@param path string
---@param expected integer the status of success
---@param request table
---@return string? body, hippo.Error? err
local function call(config, path, expected, request)
  request.url, request.ca_file = config.registry_url:gsub("/+$", "") .. path, config.ca_file
  request.timeout_ms, request.repeatable = request.timeout_ms or TIMEOUT_MS, true
  local response, err = http(request)
  if response and response.status == expected then return response.body end
  local shown = ("NETWORK_REGISTRY_URL (%s)"):format(address.without_credentials(config.registry_url))
  if not response then
    return nil, errors.new(err and err.code or "connection", ("cannot reach %s: %s"):format(shown, err))
  end
  local said = (protocol.decode_object(response.body) or {}).error
  said = text.cut(type(said) == "string" and said or response.body, 300)
  local refused = response.status == 401 or response.status == 403
  local hint = refused and "; check NETWORK_HOSTNAME and NETWORK_SECRET" or ""
  return nil,
    errors.new(refused and "auth" or "bad_request", ("%s answered %d: %s%s"):format(shown, response.status, said, hint))
end

---@param config hippo.MemberConfig
---@param profile table
---@return table? terms what our own registry adds: `extended` and `allocated_tools`
---@return hippo.Error? err
function M.register(config, profile)
  local body = tables.with({ hostname = config.hostname, secret = config.secret }, profile)
  local headers = { [protocol.EXTENSIONS_HEADER] = tostring(config.heartbeat_s) }
  local answer, err = call(config, "/agents/register", 201, { json = body, headers = headers })
  return answer and (protocol.decode_object(answer) or {}), err
end

---@param config hippo.MemberConfig
function M.deregister(config)
  local headers = { [protocol.PROOF_HEADER] = protocol.proof(config.hostname, config.secret) }
  local request = { method = "DELETE", headers = headers, timeout_ms = LEAVING_TIMEOUT_MS }
  call(config, "/agents/" .. config.hostname, 204, request)
end

---@param config hippo.MemberConfig
---@param capability? string
---@param department? string
---@return table[]? agents, hippo.Error? err
function M.discover(config, capability, department)
  local query =
    { capability = capability ~= "" and capability or nil, department = department ~= "" and department or nil }
  local body, err = call(config, assert(encoding.build("/agents/discover", { query = query })), 200, {})
  if not body then return nil, err end
  local listed = json.decode(body)
  if json.kind(listed) ~= "array" then return nil, errors.new("invalid", "the registry's answer is not a list") end
  return tables.map(listed, function(agent)
    if not (protocol.is_object(agent) and protocol.is_hostname(agent.hostname)) then return nil end
    return {
      hostname = agent.hostname,
      capabilities = json.kind(agent.capabilities) == "array" and agent.capabilities or json.array(),
      status = type(agent.status) == "string" and agent.status or "ACTIVE",
      display_name = type(agent.display_name) == "string" and agent.display_name or "",
    }
  end)
end

return M
