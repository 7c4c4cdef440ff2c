---The client's side of OAuth 2.1: registration, the authorization code with PKCE, client credentials and refresh.
---It keeps nothing. Failures are raised, and never quote a secret.
local crypto = require("hippodb_agent.core.crypto")
local encoding = require("hippodb_agent.lib.encoding")
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")

local M = {}

---Strings may hold `${VAR}`. What is left out is discovered, and a client without an id registers itself.
---@class hippo.OAuthOptions
---@field grant? "authorization_code"|"client_credentials" the first, by default, signs each user in
---@field client_id? string
---@field client_secret? string
---@field client_metadata_url? string stands for the id at a server that accepts that
---@field scopes? string[]
---@field issuer? string
---@field authorize_url? string
---@field token_url? string
---@field params? table<string, string> more for the link, or for a request of client credentials

---@class hippo.OAuthClient
---@field id string
---@field secret? string
---@field method string how it proves itself at `token_url`
---@field token_url string
---@field resource? string

---@class hippo.Tokens
---@field access string
---@field refresh? string
---@field renew_at? number in seconds, a little before the access token expires

---What must be kept from the making of a link until its answer.
---@class hippo.OAuthFlow
---@field state string
---@field verifier string
---@field redirect_url string
---@field issuer? string
---@field needs_issuer? boolean

local EARLY_S = 60
local URL_SAFE = { ["+"] = "-", ["/"] = "_", ["="] = "" }

---@param bytes string
---@return string
local function base64url(bytes) return (crypto.base64(bytes):gsub("[+/=]", URL_SAFE)) end

---@param fields table<string, string?>
---@return string
local function form(fields)
  local function pair(name) return encoding.escape(name) .. "=" .. encoding.escape(tostring(fields[name])) end
  return table.concat(tables.map(json.keys(fields), pair), "&")
end

---A server's error code, but not its description, which may quote what it was sent.
---@param code any
---@return string
local function code_of(code) return type(code) == "string" and #code <= 64 and code:match("^[%a_]+$") or "no reason" end

---@param fetch hippo.Fetch
---@param options hippo.HttpOptions
---@param field string one that a good answer has
---@return table answer
local function post(fetch, options, field)
  options.headers = tables.with(options.headers or {}, { accept = "application/json" })
  local response = assert(fetch(options))
  local answer = response:json()
  answer = json.kind(answer) == "object" and answer or {}
  if response.ok and type(answer[field]) == "string" then return answer end
  local is_passing = response.status >= 500 or response.status == 429
  local message = ("%s refused: %s (HTTP %d)"):format(options.url, code_of(answer.error), response.status)
  error(errors.new(is_passing and "overloaded" or "auth", message, { cause = code_of(answer.error) }), 0)
end

---@param server hippo.OAuthServer
---@param ... string methods, the best first
---@return string
local function method_among(server, ...)
  local supported = tables.by_key(server.token_endpoint_auth_methods_supported or { ... })
  return tables.only({ ... }, function(method) return supported[method] end)[1] or (...)
end

---The client as the author has described it, if they have.
---@param server hippo.OAuthServer
---@param options hippo.OAuthOptions
---@return hippo.OAuthClient?
function M.known_client(server, options)
  local id = options.client_id or server.client_id_metadata_document_supported and options.client_metadata_url
  local method = options.client_secret and method_among(server, "client_secret_basic", "client_secret_post") or "none"
  return id and { id = id, secret = options.client_secret, method = method, token_url = server.token_endpoint } or nil
end

---Registers a client (RFC 7591).
---@param fetch hippo.Fetch
---@param server hippo.OAuthServer
---@param name string
---@param redirect_url string
---@return hippo.OAuthClient
function M.register(fetch, server, name, redirect_url)
  if not server.registration_endpoint then
    errors.raise(
      "config",
      "clients cannot register themselves here: set oauth.client_id, with the redirect %s",
      redirect_url
    )
  end
  local method = method_among(server, "none", "client_secret_basic", "client_secret_post")
  local answer = post(fetch, {
    url = server.registration_endpoint,
    json = {
      client_name = name,
      application_type = redirect_url:find("^https:") and "web" or "native",
      redirect_uris = { redirect_url },
      grant_types = { "authorization_code", "refresh_token" },
      response_types = { "code" },
      token_endpoint_auth_method = method,
    },
  }, "client_id")
  local secret, given = answer.client_secret, answer.token_endpoint_auth_method
  secret = type(secret) == "string" and secret or nil
  method = not secret and "none" or type(given) == "string" and given or method
  return { id = answer.client_id, secret = secret, method = method, token_url = server.token_endpoint }
end

---Makes the link at which a user signs in.
---@param server hippo.OAuthServer
---@param client hippo.OAuthClient
---@param wanted { scopes: string[], redirect_url: string, params: table? }
---@return string url, hippo.OAuthFlow flow
function M.link(server, client, wanted)
  local endpoint, methods = server.authorization_endpoint, server.code_challenge_methods_supported
  if not endpoint then errors.raise("config", "there is no address at which to sign in; set oauth.authorize_url") end
  if methods and not tables.by_key(methods).S256 then
    errors.raise("auth", "the server does not offer PKCE with S256")
  end
  ---@cast endpoint -?
  local flow = {
    state = base64url(crypto.random(24)),
    verifier = base64url(crypto.random(32)),
    redirect_url = wanted.redirect_url,
    issuer = server.issuer,
    needs_issuer = server.authorization_response_iss_parameter_supported == true,
  }
  local scope = table.concat(wanted.scopes, " ")
  local may_refresh = tables.by_key(server.scopes_supported).offline_access
  if may_refresh and scope ~= "" and not scope:find("offline_access") then scope = scope .. " offline_access" end
  local query = form(tables.with(wanted.params or {}, {
    response_type = "code",
    client_id = client.id,
    redirect_uri = flow.redirect_url,
    state = flow.state,
    code_challenge = base64url(crypto.sha256(flow.verifier)),
    code_challenge_method = "S256",
    scope = scope ~= "" and scope or nil,
    resource = client.resource,
  }))
  return endpoint .. (endpoint:find("?", 1, true) and "&" or "?") .. query, flow
end

---@param fetch hippo.Fetch
---@param client hippo.OAuthClient
---@param fields table<string, string?>
---@return hippo.Tokens
local function request_tokens(fetch, client, fields)
  local headers = { ["content-type"] = "application/x-www-form-urlencoded" }
  if client.method == "client_secret_basic" then
    local pair = encoding.escape(client.id) .. ":" .. encoding.escape(client.secret or "")
    headers.authorization = "Basic " .. crypto.base64(pair)
  else
    fields.client_id, fields.client_secret = client.id, client.method ~= "none" and client.secret or nil
  end
  fields.resource = fields.resource or client.resource
  local answer = post(fetch, { url = client.token_url, headers = headers, body = form(fields) }, "access_token")
  local life_s = tonumber(answer.expires_in)
  return {
    access = answer.access_token,
    refresh = type(answer.refresh_token) == "string" and answer.refresh_token or fields.refresh_token,
    renew_at = life_s and time.now() + life_s - math.min(EARLY_S, life_s / 2),
  }
end

---Turns the answer that the user's browser brought back into tokens.
---@param fetch hippo.Fetch
---@param client hippo.OAuthClient
---@param flow hippo.OAuthFlow
---@param answer { code: string?, iss: string?, error: string? }
---@return hippo.Tokens
function M.redeem(fetch, client, flow, answer)
  if flow.issuer and (answer.iss or flow.needs_issuer) and answer.iss ~= flow.issuer then -- RFC 9207
    errors.raise("auth", "the answer does not come from %s, which was asked", flow.issuer)
  end
  if not answer.code then errors.raise("denied", "the sign-in was refused: %s", code_of(answer.error)) end
  return request_tokens(fetch, client, {
    grant_type = "authorization_code",
    code = answer.code,
    code_verifier = flow.verifier,
    redirect_uri = flow.redirect_url,
  })
end

---@param fetch hippo.Fetch
---@param client hippo.OAuthClient
---@param refresh_token string
---@return hippo.Tokens
function M.refresh(fetch, client, refresh_token)
  return request_tokens(fetch, client, { grant_type = "refresh_token", refresh_token = refresh_token })
end

---@param fetch hippo.Fetch
---@param client hippo.OAuthClient
---@param scopes string[]
---@param params? table<string, string>
---@return hippo.Tokens
function M.client_credentials(fetch, client, scopes, params)
  local fields = { grant_type = "client_credentials", scope = scopes[1] and table.concat(scopes, " ") }
  return request_tokens(fetch, client, tables.with(params or {}, fields))
end

return M
