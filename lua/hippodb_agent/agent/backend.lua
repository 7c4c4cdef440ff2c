---ctx.api: a client for one backend, which adds that backend's credentials and nobody else's.
local backoff = require("hippodb_agent.lib.backoff")
local check = require("hippodb_agent.lib.check")
local encoding = require("hippodb_agent.lib.encoding")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")
local replay = require("hippodb_agent.agent.replay")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local text = require("hippodb_agent.core.text")

local credentials = lazy("hippodb_agent.agent.credentials")

local M = {}

local DEFAULT_TIMEOUT_MS = 30000
local ATTEMPTS, FIRST_RETRY_MS, LAST_RETRY_MS = 3, 200, 400
local QUOTED_BYTES = 2000
local REPLAYED = { __index = { json = function(response) return json.decode(response.body) end } }
local SAFE_METHODS = { GET = true, HEAD = true, OPTIONS = true }

---Strings may hold `${VAR}`. A token, header or query value that comes out empty is not sent.
---@class hippo.BackendOptions
---@field url? string
---@field handler? fun(request: hippo.BackendRequest): any, integer? answers in process when `url` is absent or empty
---@field bearer? string|fun(ctx: hippo.Context): string?, any
---@field oauth? hippo.OAuthOptions|true
---@field basic? { user: string, password: string }
---@field headers? table<string, string>|fun(ctx: hippo.Context): table<string, string>?, any
---@field query? table<string, string> added to every request
---@field timeout_ms? integer
---@field openapi? string|table
---@field sqlite? string makes it a `hippo.DatabaseOptions`

---@class hippo.BackendRequest
---@field method string
---@field path string with its values filled in
---@field target string the path and the query string
---@field query table
---@field headers table<string, string>
---@field body? string
---@field json? any

---@class hippo.BackendCall: hippo.RequestParts
---@field timeout_ms? integer
---@field raw? boolean give `{ status, ok, headers, body }` whatever the status

local CALL_FIELDS = {
  path = "table?",
  query = "table?",
  headers = "table?",
  cookies = "table?",
  json = "any?",
  form = "table?",
  multipart = "table?",
  body = "string|table?",
  content_type = "string?",
  styles = "table?",
  timeout_ms = "integer?",
  raw = "boolean?",
}

---@class hippo.ResolvedBackend
---@field url? string
---@field handler? function
---@field headers table<string, string>
---@field query string
---@field secrets string[] each in the forms in which an answer may quote it
---@field timeout_ms integer
---@field service? hippo.Service if its credentials depend on the call

---Adds a secret to a list, in each of the forms in which an answer may quote it.
---@param secrets string[]
---@param value string
local function add_secret(secrets, value)
  local quoted = json.encode(value):sub(2, -2)
  for _, form in ipairs(#value >= 6 and { value, encoding.escape(value), quoted, (quoted:gsub("/", "\\/")) } or {}) do
    if form ~= secrets[#secrets] then table.insert(secrets, form) end
  end
end

---@param options hippo.BackendOptions
---@param expand fun(template: any): string
---@return hippo.ResolvedBackend
local function fill(options, expand)
  local backend = { headers = {}, secrets = {}, timeout_ms = options.timeout_ms or DEFAULT_TIMEOUT_MS }
  local function secret(template)
    local value = expand(template)
    add_secret(backend.secrets, value)
    return value
  end
  -- Values that come from a variable are taken to be credentials.
  local function value_of(template) return (tostring(template):find("${", 1, true) and secret or expand)(template) end
  local url = expand(options.url or "")
  if url == "" and options.handler then
    backend.handler, backend.query = options.handler, ""
    return backend
  end
  if not url:find("^[Hh][Tt][Tt][Pp][Ss]?://[^/?#]") or url:find("[?#%s]") then
    errors.raise("config", "url: expected one such as https://host/path, with no query")
  end
  backend.url = url:gsub("/+$", "")
  for name, template in
    pairs(type(options.headers) == "table" and options.headers --[[@as table]] or {})
  do
    local value = value_of(template)
    backend.headers[name:lower()] = value ~= "" and value or nil
  end
  local token = type(options.bearer) == "string" and secret(options.bearer) or ""
  if token ~= "" then backend.headers.authorization = "Bearer " .. token end
  if options.basic then
    local user, password = options.basic.user or options.basic[1], options.basic.password or options.basic[2]
    local pair = expand(user or "") .. ":" .. secret(password or "")
    backend.headers.authorization = "Basic " .. secret(require("hippodb_agent.core.crypto").base64(pair))
  end
  local query = {}
  for _, name in ipairs(json.keys(options.query or {})) do
    local value = value_of(options.query[name])
    if value ~= "" then query[#query + 1] = encoding.escape(name) .. "=" .. encoding.escape(value) end
  end
  backend.query = table.concat(query, "&")
  return backend
end

---A backend with its variables filled in. One that is unset is an error here, not when the agent loads.
---@param runtime hippo.Runtime
---@param name string
---@return hippo.ResolvedBackend?, hippo.Error?
function M.resolve(runtime, name)
  local resolved = runtime:state(M)
  if resolved[name] then return resolved[name] end
  local options, stand_in = runtime.role.backends[name], (runtime.options.backends or {})[name]
  if type(options) == "string" then options = { url = options } end
  if not runtime.mode.has_network then
    options = { handler = stand_in or options.handler }
    if not options.handler then
      return nil, errors.new("config", ("the backend %q has no stand-in; give one in `backends`"):format(name))
    end
  end
  local ran, backend = pcall(function()
    local filled = fill(options, function(template) return (assert(runtime.expand(tostring(template)))) end)
    local is_personal = options.oauth or type(options.bearer) == "function" or type(options.headers) == "function"
    filled.service = is_personal
        and filled.url
        and credentials.service(runtime, "backends." .. name, filled.url, options)
      or nil
    return filled
  end)
  if not ran then
    return nil, errors.new("config", ("the backend %q: %s"):format(name, errors.from(backend).message))
  end
  resolved[name] = backend
  return backend
end

---@class (partial) hippo.Call
---@field exchanges? hippo.Exchange[] the requests that its tool has made through `ctx.api`
---@field next_page? hippo.NextPage the change to make in one of them

---A request of a tool's, and the answer to it.
---@class hippo.Exchange
---@field backend string
---@field method string
---@field target string as the tool wrote it
---@field headers table<string, string> of the answer
---@field body? string for the last exchange only, as is `value`
---@field value any decoded

---@class hippo.Backend
---@field package runtime hippo.Runtime
---@field package name string
---@field package turn? hippo.Turn
---@field package call? hippo.Call
---@field package repeatable boolean the tool has declared that a repeat does no harm
local Backend = {}
Backend.__index = Backend

---Answers as a server would. The handler returns a body, a status and headers, or `nil, message, status` to fail.
---@param handler function
---@param request hippo.BackendRequest
---@return table response
local function ask_handler(handler, request)
  local body, status, more = handler(request)
  if body == nil and status ~= nil and type(status) ~= "number" then
    body, status = errors.from(status).message, more or type(status) == "table" and status.status or 400
  end
  status = status or body == nil and 204 or 200
  local is_text = type(body) == "string"
  local headers = { ["content-type"] = is_text and "text/plain" or "application/json" }
  for name, value in pairs(type(more) == "table" and more or {}) do
    headers[name:lower()] = tostring(value)
  end
  return {
    status = status,
    ok = status // 100 == 2,
    headers = headers,
    body = is_text and body or body == nil and "" or json.encode(body),
  }
end

---Only a request that never left, or that is safe to repeat, is sent again.
---@param request hippo.HttpOptions
---@return hippo.HttpResponse?, hippo.Error?
local function send(request)
  for attempt = 1, math.huge do
    local response, err = require("hippodb_agent.http.client")(request)
    local may_retry = err and err.code == "connection" and (request.repeatable or not err.sent)
    if not may_retry or attempt == ATTEMPTS then return response, err end
    task.sleep(backoff.delay(attempt, FIRST_RETRY_MS, LAST_RETRY_MS))
  end
end

---@param secrets string[]
---@param message string
---@return string
local function without_secrets(secrets, message)
  for _, secret in ipairs(secrets) do
    if message:find(secret, 1, true) then message = message:gsub(secret:gsub("%W", "%%%0"), "***") end
  end
  return message
end

---Sends a request with the credentials of whoever it is for, and takes them out of the answer.
---@param api hippo.Backend
---@param service hippo.Service? nil if the request already has all its credentials
---@param own table<string, string>? the headers that the call gave, which win
---@param request hippo.HttpOptions
---@return hippo.HttpResponse?, hippo.Error?
local function send_for(api, service, own, request)
  if not service then return send(request) end
  local kept = {}
  for name in pairs(own or {}) do
    kept[name:lower()] = request.headers[name:lower()]
  end
  if kept.authorization and not service.headers then return send(request) end
  return credentials.send(service, { turn = api.turn, call = api.call }, function(given)
    local response, err =
      send(tables.with(request, { headers = tables.with(tables.with(request.headers, given.headers), kept) }))
    if not response then return nil, err end
    local secrets = {}
    for _, secret in ipairs(given.secrets) do
      add_secret(secrets, secret)
    end
    response.body = without_secrets(secrets, response.body)
    for name, value in pairs(response.headers) do
      response.headers[name] = without_secrets(secrets, value)
    end
    return response, nil, response.status, response.headers["www-authenticate"]
  end)
end

---@param name string
---@param response table
---@return any value, hippo.Error? err
local function read(name, response)
  local body = response.body
  if not response.ok then
    local message = ("The backend %s answered HTTP %d: %s"):format(
      name,
      response.status,
      text.cut(text.trim(body), QUOTED_BYTES)
    )
    return nil, errors.new("http", message, { status = response.status, body = body })
  end
  if not body:find("%S") then return { ok = true, status = response.status } end
  local is_json = (response.headers["content-type"] or ""):find("json") or body:find("^%s*[%[{]")
  local value = is_json and json.decode((body:gsub("^\239\187\191", "")))
  if is_json and value ~= nil then return value end
  return body
end

---The `name=value` pairs of a query or a cookie header whose names are not among `own`.
---@param defaults string
---@param own string
---@param separator string
---@return string
local function pairs_not_in(defaults, own, separator)
  local pair, taken, kept = (" *(([^=%s]+)[^%s]*)"):format(separator:sub(1, 1), separator:sub(1, 1)), {}, {}
  for _, name in own:gmatch(pair) do
    taken[name] = true
  end
  for whole, name in defaults:gmatch(pair) do
    if not taken[name] then kept[#kept + 1] = whole end
  end
  return table.concat(kept, separator)
end

---What a call gives wins over what its backend sets, so a call made with a user's credential runs as that user.
---@param headers table<string, string> the call's
---@param defaults table<string, string>
---@param options hippo.BackendCall
local function add_defaults(headers, defaults, options)
  local has_own_type = options.content_type or options.multipart
  for name in pairs(options.headers or {}) do
    has_own_type = has_own_type or name:lower() == "content-type"
  end
  local cookies = headers.cookie and pairs_not_in(defaults.cookie or "", headers.cookie, "; ") or ""
  if cookies ~= "" then headers.cookie = headers.cookie .. "; " .. cookies end
  for name, value in pairs(defaults) do
    headers[name] = (name ~= "content-type" or has_own_type) and headers[name] or value
  end
  headers.accept = headers.accept or "application/json, */*;q=0.5"
end

---A hash that identifies a request. It is stored in place of the URL, which may hold unmasked values.
---@param exchange { backend: string, target: string }
---@return string
function M.digest(exchange)
  local crypto = require("hippodb_agent.core.crypto")
  return crypto.hex(crypto.sha256(exchange.backend .. " " .. exchange.target))
end

---The same request with some of its query's parameters replaced.
---@param changes table<string, string[]>
---@return string target, hippo.BackendCall options
local function turn_page(target, options, changes)
  local path, own = target:match("^([^?]*)%??(.*)")
  local changed, query = assert(encoding.build("", { query = changes })):sub(2), tables.with(options.query or {})
  for name, values in pairs(changes) do
    query[name] = values[2] and values or values[1]
  end
  local rest = pairs_not_in(own, changed, "&")
  return path .. "?" .. changed .. (rest ~= "" and "&" .. rest or ""), tables.with(options, { query = query })
end

---@param call hippo.Call
---@param exchange hippo.Exchange
local function note_exchange(call, exchange)
  call.exchanges = call.exchanges or {}
  local previous = call.exchanges[#call.exchanges]
  if previous then
    previous.body, previous.value = nil, nil
  end
  table.insert(call.exchanges, exchange)
end

---@private
---@param backend hippo.ResolvedBackend
---@param request { method: string, target: string, headers: table, body: string?, repeatable: boolean }
---@param options hippo.BackendCall
---@return table? response without the backend's secrets
---@return hippo.Error? err
function Backend:send(backend, request, options)
  local method, target, body = request.method, request.target, request.body
  local response, err
  if backend.handler then
    local asked = { method = method, path = target:match("^[^?]*"), target = target, headers = request.headers }
    asked.body, asked.query, asked.json =
      body, options.query or {}, body and options.json ~= nil and json.decode(body) or nil
    response = ask_handler(backend.handler, asked)
  else
    local own_query = target:match("%?(.*)")
    local query = pairs_not_in(backend.query, own_query or "", "&")
    if query ~= "" then query = (own_query and "&" or "?") .. query end
    response, err = send_for(self, backend.service, options.headers, {
      method = method,
      url = backend.url .. target .. query,
      headers = request.headers,
      body = body,
      timeout_ms = options.timeout_ms or backend.timeout_ms,
      repeatable = request.repeatable,
      proxy = self.runtime.settings.http_proxy_url,
      ca_file = self.runtime.settings.tls_ca_file,
    })
  end
  if not response then return nil, err end
  response.body = without_secrets(backend.secrets, response.body)
  if not options.raw then response.headers["set-cookie"] = nil end -- the response may be stored, if the call waits
  for name, value in pairs(response.headers) do
    response.headers[name] = without_secrets(backend.secrets, value)
  end
  return response
end

---Gives the decoded body, or `nil, err` with the backend's own words, ready to return from a tool.
---@param method string
---@param path string such as "/orders/{id}"
---@param options? hippo.BackendCall
---@return any value, hippo.Error? err
function Backend:request(method, path, options)
  check.type("method", method, "string")
  check.type("path", path, "string")
  options = options or {}
  check.fields("ctx.api", options, CALL_FIELDS)
  local backend, err = M.resolve(self.runtime, self.name)
  if not backend then return nil, err end
  local target, headers, body = encoding.build(path:find("^/") and path or path == "" and path or "/" .. path, options)
  if not target then
    return nil, errors.new("invalid", headers --[[@as string]])
  end
  ---@cast headers table
  add_defaults(headers, backend.headers, options)
  method = method:upper()
  local exchange = { backend = self.name, method = method, target = target }
  local page = self.call and self.call.next_page
  if page and method == "GET" and page.request == M.digest(exchange) then
    target, options = turn_page(target, options, page.query)
  end
  local repeatable = self.repeatable or SAFE_METHODS[method] == true
  local request = { method = method, target = target, headers = headers, body = body, repeatable = repeatable }
  local write = not SAFE_METHODS[method] and ("%s %s %s"):format(self.name, method, target) or nil
  local response
  response, err = replay.write(self.call, write, function() return self:send(backend, request, options) end)
  if not response then
    ---@cast err -?
    local outcome = not err.sent and " The request was not sent."
      or repeatable and ""
      or " The write may have happened, so check before repeating it."
    return nil, errors.new(err.code, ("The backend %s failed: %s.%s"):format(self.name, err.message, outcome), err)
  end
  if self.runtime.on_exchange then
    self.runtime.on_exchange(self.name, method, target, response.status, response.body, response.headers)
  end
  exchange.headers, exchange.body = response.headers, response.body
  if self.call then note_exchange(self.call, exchange) end
  if options.raw then return response.json and response or setmetatable(response, REPLAYED) end
  exchange.value, err = read(self.name, response)
  if err then return nil, err end
  return exchange.value
end

---@param method string
---@return fun(backend: hippo.Backend, path: string, options?: hippo.BackendCall): any, hippo.Error?
local function shorthand(method)
  return function(backend, path, options) return backend:request(method, path, options) end
end

Backend.get = shorthand("GET")
Backend.post = shorthand("POST")
Backend.put = shorthand("PUT")
Backend.patch = shorthand("PATCH")
Backend.delete = shorthand("DELETE")

---@param runtime hippo.Runtime
---@param tool hippo.Tool?
---@param call hippo.Call?
---@param turn hippo.Turn?
---@return table<string, hippo.Backend>
function M.all(runtime, tool, call, turn)
  local all = {}
  for name, options in pairs(runtime.role.backends or {}) do
    all[name] = options.sqlite and require("hippodb_agent.agent.database").new(runtime, name, tool, call)
      or setmetatable({
        runtime = runtime,
        name = name,
        turn = turn,
        call = call,
        repeatable = tool ~= nil and tool.effect ~= "write",
      }, Backend)
  end
  return all
end

---The tool's own backend, or the one named "default", or the only one. Raises rather than guess.
---@param runtime hippo.Runtime
---@param tool hippo.Tool?
---@param call hippo.Call?
---@param turn hippo.Turn?
---@return hippo.Backend
function M.default(runtime, tool, call, turn)
  local all = M.all(runtime, tool, call, turn)
  local first = next(all)
  local backend = all[tool and tool.backend or "default"] or first and not next(all, first) and all[first]
  if backend then return backend end
  error(
    first and "ctx.api: this agent has several backends; set the tool's `backend`, or use ctx.apis.NAME"
      or "ctx.api: this agent has no `backends`",
    0
  )
end

return M
