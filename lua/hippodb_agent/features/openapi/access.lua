-- Where an API is, and how it wants to be told who is calling.
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")
local uri = require("hippodb_agent.lib.schema.uri")

local list, object = documents.list, documents.object

local M = {}

local MAX_URL_BYTES = 2000
local MAX_REQUIREMENTS = 50 -- of one operation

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

---Chooses the security requirement that the most operations accept, and counts each credential's uses.
---@param credentials hippo.OpenApiCredential[]
---@param securities any[] each operation's `security` list
---@return hippo.OpenApiCredential[] usual all of which are sent together
---@return boolean optional whether every operation also works with none
function M.usual(credentials, securities)
  local by_scheme, counts, best, best_count = {}, {}, { credentials[1] }, 0
  for _, credential in ipairs(credentials) do
    by_scheme[credential.scheme] = credential
  end
  local optional = true
  for _, security in ipairs(securities) do
    local is_open = list(security)[1] == nil
    for i = 1, math.min(#list(security), MAX_REQUIREMENTS) do
      local schemes, together = json.keys(object(security[i])), {}
      for _, scheme in ipairs(schemes) do
        together[#together + 1] = by_scheme[scheme]
        if by_scheme[scheme] then by_scheme[scheme].uses = by_scheme[scheme].uses + 1 end
      end
      local key = table.concat(schemes, "\0")
      counts[key] = (counts[key] or 0) + 1
      if together[1] and counts[key] > best_count then
        best, best_count = together, counts[key]
      end
      is_open = is_open or not schemes[1]
    end
    optional = optional and is_open
  end
  return best, optional
end

return M
