---Gets and renews the OAuth tokens for a service. Failures are raised.
local crypto = require("hippodb_agent.core.crypto")
local discovery = require("hippodb_agent.http.oauth.discovery")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local oauth = require("hippodb_agent.http.oauth")
local store = require("hippodb_agent.agent.credentials.store")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

local TIMEOUT_MS, MAX_ANSWER_BYTES = 15000, 1 << 20
local RENEWAL_LEASE_S, POLL_MS = 20, 25

---@class hippo.StoredTokens: hippo.Tokens
---@field client hippo.OAuthClient without the author's secret
---@field scopes string[] those that were asked for
---@field leased_until? number a process is renewing them

---@param runtime hippo.Runtime
---@return hippo.Fetch
function M.fetcher(runtime)
  local usual = { proxy = runtime.settings.http_proxy_url, ca_file = runtime.settings.tls_ca_file }
  usual.timeout_ms, usual.max_bytes = TIMEOUT_MS, MAX_ANSWER_BYTES
  return function(options) return require("hippodb_agent.http.client")(tables.with(usual, options)) end
end

---The key under which tokens are stored. It covers the service's address and client, so that pointing the same name at
---another server never sends the old tokens there.
---@param service hippo.Service
---@return string
function M.key_of(service)
  local options = service.oauth --[[@as hippo.OAuthOptions]]
  local identity = json.encode({ service.url, options.client_id or "", options.issuer or "", options.token_url or "" })
  return service.name .. " " .. crypto.hex(crypto.sha256(identity):sub(1, 12))
end

---A secret of the author's stays in their settings, and is not stored.
---@param service hippo.Service
---@param client hippo.OAuthClient
---@return hippo.OAuthClient
function M.with_secret(service, client) return tables.with(client, { secret = service.oauth.client_secret }) end

---@param service hippo.Service
---@param server hippo.OAuthServer
---@param redirect_url? string
---@return hippo.OAuthClient client without the author's secret
function M.client_for(service, server, redirect_url)
  local runtime, key = service.runtime, M.key_of(service) .. " client"
  local kept, client = store.read(runtime, store.AGENT, key), oauth.known_client(server, service.oauth)
  local is_same = kept and kept.issuer == server.issuer
  if client and service.oauth.client_id and kept and not is_same then
    local problem = "the server now names %s for its tokens, not %s; if the client is known there, set oauth.issuer"
    errors.raise("config", problem, server.issuer, kept.issuer)
  elseif client then
    client.secret = nil
    if not is_same then store.write(runtime, store.AGENT, key, { issuer = server.issuer }) end
  elseif kept and is_same and kept.redirect_url == redirect_url then
    client = kept.client
  else
    client = oauth.register(M.fetcher(runtime), server, runtime.role.display_name, assert(redirect_url))
    store.write(runtime, store.AGENT, key, { issuer = server.issuer, redirect_url = redirect_url, client = client })
  end
  return tables.with(client, { resource = server.resource or service.is_resource and service.url or nil })
end

---The scopes to ask for: the author's, or else those that the server names, and any that were asked for before.
---@param service hippo.Service
---@param server hippo.OAuthServer
---@param challenge hippo.Challenge
---@param held? hippo.StoredTokens
---@return string[]
function M.scopes_for(service, server, challenge, held)
  local own = service.oauth.scopes
  local is_named = challenge.scope and (not own or challenge.error == "insufficient_scope")
  local scopes = tables.by_key(own or not is_named and server.resource_scopes or {}, tostring)
  for scope in (is_named and challenge.scope or ""):gmatch("%S+") do
    scopes[scope] = true
  end
  return json.array(json.keys(tables.with(scopes, tables.by_key(held and held.scopes))))
end

---@param service hippo.Service
---@param held hippo.StoredTokens?
---@param challenge hippo.Challenge
---@return hippo.StoredTokens?
local function obtain(service, held, challenge)
  local fetch, options = M.fetcher(service.runtime), service.oauth --[[@as hippo.OAuthOptions]]
  if options.grant == "client_credentials" then
    local server = discovery.find(fetch, service.url, options, challenge)
    local client, scopes = M.client_for(service, server), M.scopes_for(service, server, challenge, held)
    local tokens = oauth.client_credentials(fetch, M.with_secret(service, client), scopes, options.params)
    return tables.with(tokens, { client = client, scopes = scopes })
  end
  ---@cast held -?
  local tokens, err = errors.catch(oauth.refresh, fetch, M.with_secret(service, held.client), held.refresh)
  if err and err.code ~= "auth" then error(err, 0) end
  return tokens and tables.with(tokens, { client = held.client, scopes = held.scopes })
end

---A refresh token may be good only once, so one process renews while the others wait for its result.
---@param service hippo.Service
---@param owner string
---@param stale? string the access token that will not do
---@param challenge hippo.Challenge
---@return hippo.StoredTokens?
local function renew(service, owner, stale, challenge)
  local runtime, key = service.runtime, M.key_of(service)
  while true do
    local held, revision = store.read(runtime, owner, key)
    if held and held.access and held.access ~= stale then return held end
    if owner ~= store.AGENT and not (held and held.refresh) then return nil end
    local is_free = not held or (held.leased_until or 0) < time.now()
    local lease = tables.with(held or {}, { leased_until = time.now() + RENEWAL_LEASE_S })
    local leased = is_free and store.write(runtime, owner, key, lease, revision)
    if leased then
      local ran, fresh = pcall(obtain, service, held, challenge)
      -- A conflict here means that the user was erased, or has signed in again.
      local is_kept = store.write(runtime, owner, key, ran and fresh or not ran and held or nil, leased)
      if not ran then error(fresh, 0) end
      if is_kept then return fresh end
    end
    task.sleep(POLL_MS)
  end
end

---Gives newer tokens than `stale`, or nil if only a sign-in can. It goes on if its caller is cancelled.
---@param service hippo.Service
---@param owner string
---@param stale? string
---@param challenge? hippo.Challenge
---@return hippo.StoredTokens?
function M.renew(service, owner, stale, challenge)
  local outcome, done = nil, task.signal()
  service.runtime:background({ finish = true }, function()
    outcome = { pcall(renew, service, owner, stale, challenge or {}) }
    done:notify()
  end)
  if not outcome then done:wait() end
  ---@cast outcome -?
  return outcome[1] and outcome[2] or not outcome[1] and error(outcome[2], 0) or nil
end

---@param service hippo.Service
---@param owner string
---@return hippo.StoredTokens? tokens that have not expired, as far as is known
function M.current(service, owner)
  local held = store.read(service.runtime, owner, M.key_of(service))
  if held and held.access and time.now() < (held.renew_at or math.huge) then return held end
  return (held or owner == store.AGENT) and M.renew(service, owner, held and held.access) or nil
end

return M
