-- Reads Swagger 2.0 and OpenAPI 3 documents into operations, each ready to be a tool.
local access = require("hippodb_agent.features.openapi.access")
local documents = require("hippodb_agent.features.openapi.document")
local json = require("hippodb_agent.core.json")
local names = require("hippodb_agent.features.openapi.names")
local operations = require("hippodb_agent.features.openapi.operation")
local prose = require("hippodb_agent.lib.prose")
local shapes = require("hippodb_agent.features.openapi.shapes")

local list, object = documents.list, documents.object

local M = {}

M.MAX_SCHEMA_BYTES = 16 * 1024

---@class hippo.OpenApi
---@field title string?
---@field description string?
---@field url string? relative if the document names no host
---@field credentials hippo.OpenApiCredential[] every scheme
---@field usual_credentials hippo.OpenApiCredential[] what most operations accept
---@field is_open boolean whether every operation also works with no credentials
---@field groups table<string, string> the description of each group that has one
---@field operations hippo.OpenApiOperation[] in the document's order
---@field skipped string[] for each operation that cannot be a tool, its place and the cause
---@field warnings string[]

---@class hippo.OpenApiOptions
---@field prefix string? for every tool's name
---@field max_schema_bytes integer?
---@field supplied { kind: "header"|"query", name: string }[]? parameters that the backend adds by itself
---@field document table? already decoded
---@field settings hippo.Settings? for the proxy and the certificate authorities

local function list_operations(document, api)
  local found, paths = {}, object(document.root.paths)
  for _, path in ipairs(json.keys(paths)) do
    local item, problem = {}, nil
    if not path:find("^x%-") and paths[path] ~= json.null then
      item, problem = documents.attempt(document.resolve, document, paths[path], "a path item")
    end
    if not item then
      table.insert(api.skipped, ("%s: %s: %s"):format(document:place(paths, path), prose.line(path, 200), problem))
    end
    for _, method in ipairs(json.keys(item or {})) do
      if operations.EFFECTS[method] then
        local source = object(item[method])
        local id = type(source.operationId) == "string" and source.operationId or nil
        local operation = {
          method = method:upper(),
          path = path,
          id = id,
          group = names.group(path, list(source.tags)[1]),
        }
        local server = access.server(document, source.servers) or access.server(document, item.servers)
        operation.server = server ~= api.url and server or nil
        found[#found + 1], found[operation] = operation, item
      end
    end
  end
  return found
end

local function read_groups(root)
  local groups = {}
  for _, tag in ipairs(list(root.tags)) do
    tag = object(tag)
    if type(tag.name) == "string" then groups[names.group("", tag.name)] = prose.line(tag.description, 200) end
  end
  return groups
end

local function read(source, options)
  local document = documents.load(source, options.document, options.settings)
  local root, info = document.root, object(document.root.info)
  local api = {
    title = prose.line(info.title, 80),
    description = prose.line(info.summary or info.description, 300),
    url = access.base_url(document),
    credentials = access.credentials(document),
    groups = read_groups(root),
    operations = {},
    skipped = {},
    warnings = {},
  }
  local found, securities = list_operations(document, api), {}
  names.assign(found, options.prefix or "")
  local reader = { shapes = shapes.new(document), credentials = api.credentials, supplied = options.supplied or {} }
  reader.max_schema_bytes = options.max_schema_bytes or M.MAX_SCHEMA_BYTES
  for _, operation in ipairs(found) do
    local item, method = found[operation], operation.method:lower()
    local warning, problem = documents.attempt(operations.read, operation, item, reader)
    if problem or warning then
      local where = document:place(item, method) .. ": " .. operation.method .. " " .. prose.line(operation.path, 200)
      table.insert(problem and api.skipped or api.warnings, where .. ": " .. (problem or warning))
    end
    if not problem then
      table.insert(api.operations, operation)
      securities[#securities + 1] = object(item[method]).security or root.security
    end
  end
  api.usual_credentials, api.is_open = access.usual(api.credentials, securities)
  if api.operations[1] then return api end
  local cause = api.skipped[1] and "no operation is usable; the first: " .. api.skipped[1]
  return documents.fail("%s", cause or documents.shown(source) .. ": the document has no operations")
end

---Waits if `source` is a URL.
---@param source string a path or a URL
---@param options hippo.OpenApiOptions?
---@return hippo.OpenApi? api, string? problem
function M.read(source, options) return documents.attempt(read, source, options or {}) end

return M
