---What C calls in order to open an agent or a service, and to run each of its requests.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---What a module's `open(config, host)` returns. `open` cannot wait, and raises on failure. Besides its own requests
---the object gets "start" (before a reload lets it serve), "retire" (no more new requests will come) and, after the
---last request, "close". These three may wait.
---@class hippo.Server
---@field handle fun(self: any, method: string, args: table, request: hippo.Request): any, any a result or `nil, err`
---@field encode? fun(result: any): string in place of json.encode; it may wait

---@param module string
---@param config string|table
---@param host hippo.Host
---@return hippo.Server
function M.open(module, config, host)
  if type(config) == "string" then config = assert(json.decode(config)) end
  return require(module).open(config, host)
end

---@param server hippo.Server
---@param method string
---@param args string
---@param request hippo.Request
---@return string json empty if the request holds it already
local function answer(server, method, args, request)
  local result, err = server:handle(method, assert(json.decode(args)), request)
  if result == nil and err ~= nil then error(errors.from(err, "error")) end
  local encoded = (server.encode or json.encode)(result == nil or result)
  return request:hold_result(encoded) and "" or encoded
end

---@param server hippo.Server
---@param method string
---@param args string JSON
---@param request hippo.Request
---@return string json, string? code, string? message
function M.serve(server, method, args, request)
  local answered, result = pcall(answer, server, method, args, request)
  if answered then return result end
  local err = errors.from(result)
  local encoded, whole = pcall(json.encode, err)
  return encoded and whole or json.encode({ code = err.code, message = err.message }), err.code, err.message
end

return M
