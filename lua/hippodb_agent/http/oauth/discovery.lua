---Finds who issues the tokens of a protected resource: from its challenge (RFC 6750), its own metadata (RFC 9728) and
---that of its authorization server (RFC 8414, or OpenID Connect's). Failures are raised.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---Makes a request with the agent's proxy and certificates.
---@alias hippo.Fetch fun(options: hippo.HttpOptions): hippo.HttpResponse?, hippo.Error?

---The fields of a WWW-Authenticate header.
---@class hippo.Challenge
---@field error? string
---@field scope? string
---@field resource_metadata? string

---@class hippo.OAuthServer
---@field issuer string
---@field authorization_endpoint? string
---@field token_endpoint string
---@field registration_endpoint? string
---@field scopes_supported? string[]
---@field token_endpoint_auth_methods_supported? string[]
---@field code_challenge_methods_supported? string[]
---@field client_id_metadata_document_supported? boolean
---@field authorization_response_iss_parameter_supported? boolean
---@field resource? string what a token is to be for, if the resource has said so
---@field resource_scopes? string[]

---@param header string?
---@return hippo.Challenge
function M.challenge(header)
  local fields, at = {}, 1
  header = header or ""
  while true do
    local name, from = header:match("([%w_]+)%s*=%s*()", at)
    if not name then return fields end
    local value, after = header:match('^"([^"]*)"()', from)
    if not value then
      value, after = header:match("^([^%s,]*)()", from)
    end
    fields[name:lower()], at = fields[name:lower()] or value, after
  end
end

---@param url string
---@return string origin, string path without its last slash
local function split(url)
  local origin, path = url:match("^(%a+://[^/?#]*)([^?#]*)")
  return (origin or ""):lower(), ((path or ""):gsub("/$", ""))
end

---Checks an address that a server gave. It must be https, unless the author's own address, `home`, is plain http.
---@param url any
---@param home string the author's
---@return string url
local function checked(url, home)
  local scheme = type(url) == "string" and not url:find("[%s%c]") and url:lower():match("^(https?)://[^/?#@]+%f[/?#%z]")
  if scheme == "https" or scheme and home:lower():find("^http:") then return url end
  error(errors.new("auth", "the server names an address that is not https: " .. tostring(url):sub(1, 200)))
end

---@param fetch hippo.Fetch
---@param urls string[]
---@param field string one that such a document has
---@return table? document the first that is found
local function first_document(fetch, urls, field)
  for _, url in ipairs(urls) do
    local response = assert(fetch({ url = url, headers = { accept = "application/json" } }))
    local document = response.ok and response:json()
    if json.kind(document) == "object" and document[field] then
      for name, value in pairs(document) do
        local is_list = name:find("_supported$") and type(value) ~= "boolean"
        if value == json.null or is_list and json.kind(value) ~= "array" then document[name] = nil end
      end
      return document
    end
  end
end

---@param fetch hippo.Fetch
---@param url string
---@param challenge hippo.Challenge
---@return table? metadata
local function resource_metadata(fetch, url, challenge)
  local origin, path = split(url)
  local root = origin .. "/.well-known/oauth-protected-resource"
  local named = challenge.resource_metadata and checked(challenge.resource_metadata, url)
  local found = first_document(fetch, named and { named } or { root .. path, path ~= "" and root or nil }, "resource")
  if not found then return nil end
  -- The metadata must describe this very server. Otherwise it could have us fetch a token for another, and send it
  -- that.
  local its_origin, its_path = split(tostring(found.resource))
  if its_origin == origin and (path .. "/"):sub(1, #its_path + 1) == its_path .. "/" then return found end
  errors.raise("auth", "the server's metadata is for another resource, %s", tostring(found.resource):sub(1, 200))
end

---@param fetch hippo.Fetch
---@param issuer string
---@return hippo.OAuthServer
local function server_metadata(fetch, issuer)
  local origin, path = split(issuer)
  local server = first_document(fetch, {
    origin .. "/.well-known/oauth-authorization-server" .. path,
    origin .. "/.well-known/openid-configuration" .. path,
    path ~= "" and origin .. path .. "/.well-known/openid-configuration" or nil,
  }, "token_endpoint")
  if not server then
    errors.raise("config", "%s has no OAuth metadata; set oauth.issuer, or authorize_url and token_url", issuer)
  end
  ---@cast server -?
  if tostring(server.issuer):gsub("/$", "") ~= issuer:gsub("/$", "") then
    errors.raise("auth", "the metadata of %s is for another issuer, %s", issuer, tostring(server.issuer):sub(1, 200))
  end
  return server
end

---@param fetch hippo.Fetch
---@param url string of the resource
---@param options hippo.OAuthOptions
---@param challenge hippo.Challenge
---@return hippo.OAuthServer
function M.find(fetch, url, options, challenge)
  if options.token_url then
    local server = { authorization_endpoint = options.authorize_url, token_endpoint = options.token_url }
    server.issuer = options.issuer
    return server
  end
  local resource = resource_metadata(fetch, url, challenge) or {}
  local offered = type(resource.authorization_servers) == "table" and resource.authorization_servers[1]
  local issuer = options.issuer or offered and checked(offered, url) or split(url)
  local server = server_metadata(fetch, issuer)
  for _, name in ipairs({ "authorization_endpoint", "token_endpoint", "registration_endpoint" }) do
    server[name] = server[name] and checked(server[name], issuer)
  end
  server.resource, server.resource_scopes = resource.resource, resource.scopes_supported
  return server
end

return M
