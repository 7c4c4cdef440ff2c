---Credentials that depend on the call: `bearer` and `headers` as functions, and OAuth. Backends and MCP servers share
---this. A credential is sent to its own service, and goes nowhere else.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local store = require("hippodb_agent.agent.credentials.store")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local MAX_ATTEMPTS = 3
local MIN_SECRET_BYTES = 6

---@class hippo.Service
---@field runtime hippo.Runtime
---@field name string such as "backends.forge"
---@field url string
---@field bearer? fun(ctx: hippo.Context): string?, any
---@field headers? fun(ctx: hippo.Context): table<string, string>?, any
---@field oauth? hippo.OAuthOptions with its variables filled in
---@field is_resource? boolean it is an MCP server: it is first asked without a token, and says what it needs

---Whom a request is for. With no turn, that is the agent itself.
---@class hippo.Asker
---@field turn? hippo.Turn
---@field call? hippo.Call without one, nobody is asked to sign in

---@class hippo.Credentials
---@field headers table<string, string> with names in lower case
---@field secrets string[]
---@field identity string the same for requests that may share a session

---Makes a request. If the server turns it away with 401 or 403, it also gives that status and the header
---WWW-Authenticate.
---@alias hippo.Attempting fun(credentials: hippo.Credentials): any, hippo.Error?, integer?, string?

---Raises if a variable is unset.
---@param runtime hippo.Runtime
---@param name string
---@param url string
---@param entry table a backend's or a server's, as the author wrote it
---@return hippo.Service
function M.service(runtime, name, url, entry)
  local function expand(value)
    if type(value) ~= "table" then return (assert(runtime.expand(tostring(value)))) end
    local copy = {}
    for key, item in pairs(value) do
      local filled = expand(item)
      copy[key] = filled ~= "" and filled or nil
    end
    return copy
  end
  local service = {
    runtime = runtime,
    name = name,
    url = url,
    bearer = type(entry.bearer) == "function" and entry.bearer or nil,
    headers = type(entry.headers) == "function" and entry.headers or nil,
    oauth = entry.oauth and expand(entry.oauth == true and {} or entry.oauth) --[[@as table]],
  }
  runtime:state(M)[name] = service
  return service
end

---@param runtime hippo.Runtime
---@param name string
---@return hippo.Service? service if it has been used since the agent was loaded, or is an MCP server
function M.named(runtime, name) return runtime:state(M)[name] end

---Runs the author's `bearer` or `headers` function. If that gives nothing the request fails, since it must not be sent
---with anyone else's credentials.
---@param service hippo.Service
---@param field "bearer"|"headers"
---@param asker hippo.Asker
---@param kind type
---@return any
local function from_author(service, field, asker, kind)
  local turn = asker.turn or error(errors.new("auth", field .. ": it depends on the caller, and there is none"))
  local ctx = asker.call and asker.call:context() or turn:new_ctx()
  local ran, value, err = turn:guarded({}, service[field], ctx)
  if ran and type(value) == kind and value ~= "" then return value end
  local reason = not ran and value.message or err ~= nil and errors.from(err).message
  errors.raise("auth", "%s: %s", field, reason or "there is no credential for this user")
end

---@param service hippo.Service
---@param asker hippo.Asker
---@return hippo.Credentials
local function from_functions(service, asker)
  local headers, secrets = {}, {}
  for name, value in pairs(service.headers and from_author(service, "headers", asker, "table") or {}) do
    name, value = tostring(name):lower(), tostring(value)
    headers[name] = value ~= "" and value or nil
    -- Only headers that look like credentials are struck out of answers. Others may hold a tenant's or a user's name.
    if name:find("auth") or name:find("key") or name:find("token") or name:find("secret") or name == "cookie" then
      secrets[#secrets + 1] = value:match("^%a+ (%S+)$") or value
    end
  end
  if service.bearer then
    secrets[#secrets + 1] = from_author(service, "bearer", asker, "string")
    headers.authorization = "Bearer " .. secrets[#secrets]
  end
  for name, value in pairs(headers) do
    if value:find("%c") then
      errors.raise("auth", "the header %s has a line break or another control character", name)
    end
  end
  local is_shared = not (service.bearer or service.headers) and service.oauth.grant == "client_credentials"
  local identity = json.encode({ not is_shared and asker.turn and asker.turn.user or "", headers })
  secrets = tables.only(secrets, function(secret) return #secret >= MIN_SECRET_BYTES end)
  return { headers = headers, secrets = secrets, identity = identity }
end

---@param held? hippo.StoredTokens
---@param challenge hippo.Challenge
---@return boolean
local function lacks_scope(held, challenge)
  local asked = tables.by_key(held and held.scopes)
  for scope in (challenge.error == "insufficient_scope" and challenge.scope or ""):gmatch("%S+") do
    if not asked[scope] then return true end
  end
  return false
end

---@param service hippo.Service
---@param asker hippo.Asker
---@param attempt hippo.Attempting
---@return any result, hippo.Error? err
local function with_oauth(service, asker, attempt)
  local tokens = require("hippodb_agent.agent.credentials.tokens")
  local is_own, given = service.oauth.grant == "client_credentials", from_functions(service, asker)
  local owner = is_own and store.AGENT or asker.turn and store.owner_for(asker.turn.user)
  local held, challenge = owner and tokens.current(service, owner), {}
  local result, err, status, header
  for round = 1, (held or service.is_resource and (asker.call or not asker.turn)) and MAX_ATTEMPTS or 0 do
    if held then
      given.headers.authorization, given.secrets[#given.secrets + 1] = "Bearer " .. held.access, held.access
    end
    result, err, status, header = attempt(given)
    challenge = require("hippodb_agent.http.oauth.discovery").challenge(header)
    local wants_scope = status == 403 and lacks_scope(held, challenge)
    if status ~= 401 and not wants_scope or is_own and round == MAX_ATTEMPTS then return result, err end
    local may_renew = is_own or held and status == 401 and round == 1
    local fresh = owner and may_renew and tokens.renew(service, owner, held and held.access, challenge)
    if not fresh then break end
    held = fresh
  end
  if not asker.call then errors.raise("auth", "it needs a user who has signed in") end
  return require("hippodb_agent.agent.credentials.sign_in").ask(service, asker.call, challenge, held)
end

---Makes a request with the asker's credentials. One that is turned away is made again with new ones; if those take a
---sign-in, the call waits for that.
---@param service hippo.Service
---@param asker hippo.Asker
---@param attempt hippo.Attempting
---@return any result, hippo.Error? err
function M.send(service, asker, attempt)
  local ran, result, err = pcall(function()
    if service.oauth then return with_oauth(service, asker, attempt) end
    return attempt(from_functions(service, asker))
  end)
  if ran then return result, err end
  err = errors.from(result)
  return nil, errors.new(err.code, err.message, { sent = false })
end

return M
