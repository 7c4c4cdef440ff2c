-- Where an API is, and how it wants to be told who is calling.
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local uri = require("hippodb_agent.lib.schema.uri")

local list, object = documents.list, documents.object

local M = {}

local MAX_URL_BYTES = 2000
local MAX_REQUIREMENTS = 50 -- of one operation
local DISLIKE = { bearer = 1, authorization = 2, header = 3, cookie = 4, query = 4, basic = 5 }
local NEARLY_ALL = 0.75

---@class hippo.OpenApiCredential
---@field scheme string its name in the document
---@field kind "bearer"|"basic"|"header"|"query"|"cookie"
---@field name string? of the header, query parameter or cookie
---@field description string?
---@field uses integer how many operations accept it

local function finish_url(document, url)
  if documents.is_url(document.source) then url = uri.resolve(documents.shown(document.source), url) end
  url = prose.line(url, MAX_URL_BYTES)
  return url and url:match("^(.*[^/])")
end

---The first of a `servers` list, with its variables' defaults. It is relative if the document gives no host.
---@param document hippo.OpenApiDocument
---@param servers any
---@return string?
function M.server(document, servers)
  local server = object(list(servers)[1])
  if type(server.url) ~= "string" or #server.url > MAX_URL_BYTES then return nil end
  local url = server.url:gsub("{([^{}]*)}", function(name)
    local default = object(object(server.variables)[name]).default
    return math.type(default) and json.encode(default) or type(default) == "string" and default
  end)
  return finish_url(document, url)
end

---@param document hippo.OpenApiDocument
---@return string?
function M.base_url(document)
  local root = document.root
  if not document.swagger then return M.server(document, root.servers) or finish_url(document, "/") end
  local base_path = type(root.basePath) == "string" and root.basePath or "/"
  if type(root.host) ~= "string" then return finish_url(document, base_path) end
  local plain_only = #list(root.schemes) == 1 and root.schemes[1] == "http"
  return finish_url(document, (plain_only and "http://" or "https://") .. root.host .. base_path)
end

local function read_scheme(scheme)
  local http_scheme = scheme.type == "http" and type(scheme.scheme) == "string" and scheme.scheme:lower()
  if scheme.type == "basic" or http_scheme == "basic" then return "basic" end
  if scheme.type == "oauth2" or scheme.type == "openIdConnect" or http_scheme == "bearer" then return "bearer" end
  if http_scheme then return "header", "Authorization" end
  local place = scheme["in"]
  if scheme.type == "apiKey" and (place == "header" or place == "query" or place == "cookie") then
    if type(scheme.name) == "string" and scheme.name:find("^[%w_.-]+$") then return place, scheme.name end
  end
end

---The security schemes that a backend can satisfy.
---@param document hippo.OpenApiDocument
---@return hippo.OpenApiCredential[]
function M.credentials(document)
  local root, credentials = document.root, {}
  local schemes = object(root.securityDefinitions or object(root.components).securitySchemes)
  for _, name in ipairs(json.keys(schemes)) do
    local scheme = documents.attempt(document.resolve, document, schemes[name], name) or {}
    local kind, field = read_scheme(scheme)
    if kind then
      local description = prose.line(scheme.description, 300)
      table.insert(credentials, { scheme = name, kind = kind, name = field, description = description, uses = 0 })
    end
  end
  return credentials
end

---How little a way in is liked. A password gives the whole account away, and a query ends up in logs.
---@param together hippo.OpenApiCredential[]
local function dislike(together)
  local worst = 0
  for _, credential in ipairs(together) do
    local is_authorization = (credential.name or ""):lower() == "authorization"
    worst = math.max(worst, DISLIKE[is_authorization and "authorization" or credential.kind])
  end
  return worst
end

---Chooses a security requirement: of those that nearly the most operations accept, a token before a password. Also
---counts each credential's uses.
---@param credentials hippo.OpenApiCredential[]
---@param securities any[] each operation's `security` list
---@return hippo.OpenApiCredential[] usual all of which are sent together
---@return boolean optional whether every operation also works with none
function M.usual(credentials, securities)
  local by_scheme, ways, by_key, most, optional = {}, {}, {}, 0, true
  for _, credential in ipairs(credentials) do
    by_scheme[credential.scheme] = credential
  end
  for _, security in ipairs(securities) do
    local is_open = list(security)[1] == nil
    for i = 1, math.min(#list(security), MAX_REQUIREMENTS) do
      local schemes, together = json.keys(object(security[i])), {}
      for _, scheme in ipairs(schemes) do
        together[#together + 1] = by_scheme[scheme]
        if by_scheme[scheme] then by_scheme[scheme].uses = by_scheme[scheme].uses + 1 end
      end
      local key = table.concat(schemes, "\0")
      if together[1] and not by_key[key] then
        by_key[key] = { credentials = together, count = 0 }
        ways[#ways + 1] = by_key[key]
      end
      if by_key[key] then
        by_key[key].count = by_key[key].count + 1
        most = math.max(most, by_key[key].count)
      end
      is_open = is_open or not schemes[1]
    end
    optional = optional and is_open
  end
  for i, credential in ipairs(ways[1] and {} or credentials) do -- no operation names any
    ways[i] = { credentials = { credential }, count = 0 }
  end
  local best, least = {}, math.huge
  for _, way in ipairs(ways) do
    local rank = dislike(way.credentials) - way.count / (most + 1)
    if way.count >= most * NEARLY_ALL and rank < least then
      best, least = way.credentials, rank
    end
  end
  return best, optional
end

return M
