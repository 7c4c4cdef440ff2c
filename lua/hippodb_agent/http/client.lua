---hippo.http: one HTTP request, which looks blocking but lets other tasks run.
local ambient = require("hippodb_agent.lib.ambient")
local check = require("hippodb_agent.lib.check")
local core = require("hippodb_agent.core.http")
local json = require("hippodb_agent.core.json")

local DEFAULT_TIMEOUT_MS = 30000
local SAFE_METHODS = { GET = true, HEAD = true, OPTIONS = true }

---@class hippo.HttpOptions: hippo.TransferOptions
---@field json? any sent as the body, with its content type

local OPTIONS = {
  url = "string",
  method = "string?",
  headers = "table?",
  body = "string?",
  json = "any?",
  stream = "boolean?",
  timeout_ms = "integer?",
  connect_timeout_ms = "integer?",
  first_byte_timeout_ms = "integer?",
  idle_timeout_ms = "integer?",
  max_bytes = "integer?",
  repeatable = "boolean?",
  proxy = "string?",
  ca_file = "string?",
}

---@class hippo.HttpResponse
---@field status integer
---@field ok boolean whether the status is 2xx
---@field headers table<string, string> with names in lower case
---@field body string empty when streamed
---@field package transfer? hippo.Transfer
local Response = {}
Response.__index = Response

---@return any value, hippo.Error? err
function Response:json() return json.decode(self.body) end

---The next bytes of a streamed body; nil at its end.
---@return string? bytes, hippo.Error? err
function Response:read()
  if not self.transfer then error("read: the request was not made with stream = true", 2) end
  return self.transfer:read()
end

---Drops the connection of a stream that has not ended.
function Response:close()
  if self.transfer then self.transfer:close() end
end
Response.__close = Response.close

---@param options hippo.HttpOptions
---@return hippo.TransferOptions
local function complete(options)
  local request = { headers = {} }
  for name, value in pairs(options) do
    if name ~= "headers" then request[name] = value end
  end
  for name, value in pairs(options.headers or {}) do
    request.headers[tostring(name):lower()] = value
  end
  if options.json ~= nil then
    request.body = json.encode(options.json)
    request.headers["content-type"] = request.headers["content-type"] or "application/json"
  end
  request.ca_file = options.ca_file or (ambient.settings() or {}).tls_ca_file
  request.method = (options.method or request.body and "POST" or "GET"):upper()
  if options.repeatable == nil then request.repeatable = SAFE_METHODS[request.method] end
  request.timeout_ms = options.timeout_ms or not options.stream and DEFAULT_TIMEOUT_MS or nil
  return request
end

---Any response is a result, whatever its status. Redirects are not followed.
---@param options string|hippo.HttpOptions a URL to get, or the request
---@return hippo.HttpResponse? response, hippo.Error? err
return function(options)
  if type(options) == "string" then options = { url = options } end
  check.fields("hippo.http", options, OPTIONS)
  local transfer, err = core.start(complete(options))
  if not transfer then return nil, err end
  local owner <close> = setmetatable({ transfer = transfer }, Response)
  local status, headers, body = (options.stream and transfer.head or transfer.wait)(transfer)
  if not status then return nil, headers end
  local response = { status = status, ok = status // 100 == 2, headers = headers, body = body }
  if options.stream then
    response.transfer, owner.transfer = transfer, nil
  end
  return (setmetatable(response, Response))
end
