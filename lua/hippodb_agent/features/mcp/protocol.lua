---What the MCP client and server share: revisions, JSON-RPC messages, and the HTTP headers that mirror a request.
local crypto = require("hippodb_agent.core.crypto")

local M = {}

M.LEVELS = { debug = 1, info = 2, notice = 3, warning = 4, error = 5, critical = 6, alert = 7, emergency = 8 }

---The stateless revision: no handshake, and every request carries its version in `_meta`.
M.STATELESS = "2026-07-28"
---The revisions that begin with `initialize`, newest first.
M.HANDSHAKE = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" }

---Keys of `_meta`.
M.META = {
  version = "io.modelcontextprotocol/protocolVersion",
  client_info = "io.modelcontextprotocol/clientInfo",
  client_capabilities = "io.modelcontextprotocol/clientCapabilities",
  server_info = "io.modelcontextprotocol/serverInfo",
  log_level = "io.modelcontextprotocol/logLevel",
  subscription = "io.modelcontextprotocol/subscriptionId",
}

M.ERROR = {
  parse = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal = -32603,
  header_mismatch = -32020,
  missing_capability = -32021,
  unsupported_version = -32022,
}

---@param revision any
---@return boolean
function M.has_handshake(revision)
  for _, known in ipairs(M.HANDSHAKE) do
    if known == revision then return true end
  end
  return false
end

---@param id string|integer
---@param method string
---@param params? table
---@return table
function M.request(id, method, params) return { jsonrpc = "2.0", id = id, method = method, params = params } end

---@param method string
---@param params? table
---@return table
function M.notification(method, params) return { jsonrpc = "2.0", method = method, params = params } end

---@param id string|integer
---@param result table
---@return table
function M.result(id, result) return { jsonrpc = "2.0", id = id, result = result } end

---@param id any
---@param code integer
---@param message string
---@param data? any
---@return table
function M.error(id, code, message, data)
  return { jsonrpc = "2.0", id = id, error = { code = code, message = message, data = data } }
end

---Tells what a decoded value is, or nil if it is no JSON-RPC message.
---@param message any
---@return "request"|"notification"|"response"|nil
function M.kind(message)
  if type(message) ~= "table" or message.jsonrpc ~= "2.0" then return nil end
  if type(message.method) == "string" then
    if message.id == nil then return "notification" end
    return (type(message.id) == "string" or type(message.id) == "number") and "request" or nil
  end
  return (type(message.result) == "table" or type(message.error) == "table") and "response" or nil
end

local ENCODED = "^=%?base64%?(.*)%?=$"

---Writes a value for `Mcp-Name` or `Mcp-Param-*`, in Base64 unless it is safe as it stands.
---@param value string|number|boolean
---@return string
function M.encode_header(value)
  local text = tostring(type(value) == "number" and math.tointeger(value) or value)
  if text:find("[^ -~]") or text:find("^ ") or text:find(" $") or text:find(ENCODED) then
    return "=?base64?" .. crypto.base64(text) .. "?="
  end
  return text
end

---@param text string
---@return string? value nil if the Base64 is malformed
function M.decode_header(text)
  local encoded = text:match(ENCODED)
  if encoded then return crypto.unbase64(encoded) end
  return text
end

return M
