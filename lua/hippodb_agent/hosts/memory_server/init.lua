---Serves a memory store over the HippoDb protocol, with routes of our own for what the protocol lacks.
local access = require("hippodb_agent.hosts.memory_server.access")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local guard = require("hippodb_agent.http.guard")
local http = require("hippodb_agent.http.server")
local json = require("hippodb_agent.core.json")
local operations = require("hippodb_agent.core.memory").operations()
local router = require("hippodb_agent.http.router")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local MAX_BODY_BYTES = 64 << 20
local OPEN_PROBE = "/admin/manager/health"

local HTTP_STATUS = {
  invalid = 400,
  unauthorized = 401,
  forbidden = 403,
  foreign_host = 403,
  foreign_origin = 403,
  not_found = 404,
  fabric_not_found = 404,
  embedding_mismatch = 409,
  unsupported = 501,
  busy = 503,
  full = 507,
}

local function new_router()
  local routes, by_name = {}, tables.by_key(operations, function(operation) return operation.name end)
  for index, operation in ipairs(operations) do
    -- The Python client leaves the slashes of a label as they are.
    routes[index] = { operation.method, (operation.route:gsub("{label}", "{label...}")), operation }
  end
  -- Our client sends `multi` and `replace` here, so that an engine refuses them rather than ignores them.
  routes[#routes + 1] = { "POST", "/fabrics/{fabric}/ingest/extended", by_name.ingest }
  routes[#routes + 1] = { "GET", "/fabrics/{fabric}/versions/{label...}", by_name.fact_history }
  return router.new(routes)
end

---`code` lets our own client rebuild the error exactly; the rest is what the Python client looks for.
---@param response hippo.Responder
---@param err hippo.Error
---@param fabric? string
local function refuse(response, err, fabric)
  local body = tables.with(err.details or {}, { code = err.code, error = err.message })
  if err.code == "fabric_not_found" then
    body.error, body.title = "fabric_not_found", ("Fabric '%s' not found"):format(fabric)
  end
  response:json(
    HTTP_STATUS[err.code] or 500,
    body,
    err.code == "unauthorized" and { ["www-authenticate"] = "Bearer" } or nil
  )
end

---@param request hippo.HttpRequest
---@param params table<string, string>
---@return table? args, hippo.Error? err
local function arguments(request, params)
  local args = request.query
  if request.body ~= "" then
    local body, err = request:json()
    if err then return nil, errors.new("invalid", "the body is not JSON: " .. err.message) end
    if json.kind(body) ~= "object" then return nil, errors.new("invalid", "the body must be a JSON object") end
    args = body
  end
  args.label, args.id = params.label or args.label, params.id or args.id
  return args
end

---@param store hippo.Memory
---@param gate hippo.MemoryAccess
---@param admit fun(request: hippo.HttpRequest): true?, hippo.Error?
local function new_handler(store, gate, admit)
  local routes = new_router()
  return function(request, response)
    local _, foreign = admit(request)
    if foreign then return refuse(response, foreign) end
    if request.path == OPEN_PROBE then return response:json(200, { status = "ok" }) end
    local grant, unknown = gate:identify(request)
    if not grant then return refuse(response, assert(unknown)) end

    local operation, params = routes:match(request.method, request.path)
    if not operation then
      local text = ("Endpoint %s %s not found"):format(request.method, request.path)
      return response:send(404, text, { ["content-type"] = "text/plain", ["x-content-type-options"] = "nosniff" })
    end
    local args, err = arguments(request, params)
    local reply
    if args then
      reply, err = grant:call(store, operation, params.fabric, args)
    end
    if err then return refuse(response, err, params.fabric) end
    response:json(operation.name == "create_fabric" and 201 or 200, reply)
  end
end

---@class hippo.MemoryServerOptions
---@field store hippo.Memory what to serve; it stays the caller's to close
---@field host? string 127.0.0.1
---@field port? integer a free one
---@field keys? hippo.MemoryKey[] with none, no key is asked for and `host` must be a loopback address
---@field hosts? string[] other names that the server is reached by
---@field origins? string[] sites whose pages may call it

local FIELDS =
  { store = "table", host = "string?", port = "integer?", keys = "table?", hosts = "strings?", origins = "strings?" }

---@param options hippo.MemoryServerOptions
---@return hippo.HttpServer? server, hippo.Error? err
function M.listen(options)
  check.fields("memory server", options, FIELDS)
  local host, keys = options.host or "127.0.0.1", options.keys or {}
  if not keys[1] and not guard.is_loopback(host) then
    return nil,
      errors.new("config", ("serving memory on %s needs a key: set HIPPODB_API_KEY or pass --keys"):format(host))
  end
  local admit = guard.new({ host = host, hosts = options.hosts, origins = options.origins })
  local handler = new_handler(options.store, access.new(keys), admit)
  return http.listen({ host = host, port = options.port, max_body_bytes = MAX_BODY_BYTES, handler = handler })
end

return M
