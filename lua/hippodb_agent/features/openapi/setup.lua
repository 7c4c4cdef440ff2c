-- Gives a backend that has an `openapi` field its tools.
local catalogue = require("hippodb_agent.agent.catalogue")
local check = require("hippodb_agent.lib.check")
local documents = require("hippodb_agent.features.openapi.document")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local openapi = require("hippodb_agent.features.openapi")
local operations = require("hippodb_agent.features.openapi.operation")
local prose = require("hippodb_agent.lib.prose")

local M = {}

---The long form of a backend's `openapi`.
---@class hippo.OpenApiImport
---@field file string a path from the agent's folder, or a URL
---@field prefix string? for the tools' names
---@field only string[]? groups, or the starts of names (without the prefix)
---@field except string[]? the same
---@field servers table<string, string>? the backend for each server that an operation names for itself
---@field max_schema_bytes integer?

local FIELDS = {
  file = "string",
  prefix = "string?",
  only = "strings?",
  except = "strings?",
  servers = "table?",
  max_schema_bytes = "integer?",
}

local function import_problem(import, backends)
  local problem = check.fields_problem(import, FIELDS)
  if problem then return problem end
  if import.prefix and (#import.prefix > 32 or import.prefix:find("[^A-Za-z0-9_-]")) then
    return "prefix: expected up to 32 letters, digits, '_' or '-'"
  end
  for _, server in ipairs(json.keys(import.servers or {})) do
    local name = import.servers[server]
    if not backends[name] then
      return ("servers: there is no backend %q%s"):format(name, check.suggest(name, backends))
    end
  end
end

local function supplied_by(backend)
  local supplied = {}
  local headers = type(backend.headers) == "table" and backend.headers or nil
  for kind, values in pairs({ header = headers, query = backend.query }) do
    for name in pairs(values) do
      supplied[#supplied + 1] = { kind = kind, name = name }
    end
  end
  for header, value in pairs(headers or {}) do
    for name in (header == "cookie" and value or ""):gmatch("([^=; ]+)=[^;]*") do
      supplied[#supplied + 1] = { kind = "cookie", name = name }
    end
  end
  return supplied
end

-- The operations that `only` and `except` leave. A word that matches nothing is an error: it may be meant to keep
-- something out.
local function choose(api, import)
  local chosen, matched = {}, {}
  local function matches(operation, words)
    local name, found = operation.name:sub(#(import.prefix or "") + 1), false
    for _, word in ipairs(words) do
      if word == operation.group or catalogue.matches(name, { word }) then
        found, matched[word] = true, true
      end
    end
    return found
  end
  for _, operation in ipairs(api.operations) do
    local wanted, unwanted = not import.only or matches(operation, import.only), matches(operation, import.except or {})
    if wanted and not unwanted then chosen[#chosen + 1] = operation end
  end
  for _, field in ipairs({ "only", "except" }) do
    for _, word in ipairs(import[field] or {}) do
      if not matched[word] then return nil, ("%s: %q matches no group or operation"):format(field, word) end
    end
  end
  return chosen
end

local function add_tool(runtime, name, import, operation)
  local backend = (import.servers or {})[operation.server]
  if operation.server and not backend then
    runtime:warn(
      "backends.%s: operations for the server %s go to this backend's url; openapi.servers can name another",
      name,
      operation.server
    )
  end
  local tool_name = operation.name
  if runtime.tools[tool_name] then
    tool_name = (prose.snake(name) .. "_" .. tool_name):sub(1, 64)
    runtime:warn("backends.%s: the name %s was taken, so its tool is %s", name, operation.name, tool_name)
    if runtime.tools[tool_name] then return runtime:warn("backends.%s: %s was left out", name, operation.name) end
  end
  for _, input in ipairs(operation.inputs) do
    input.shape = nil -- lets go of the document
  end
  runtime:add_tool({
    name = tool_name,
    description = operation.description,
    parameters = operation.parameters,
    domain = operation.group,
    route = operation.route,
    effect = operation.effect,
    approval = operation.approval,
    backend = backend or name,
    source = "openapi",
    run = function(args, ctx)
      return ctx.api:request(operation.method, operation.template, operations.request(operation, args))
    end,
  })
end

---@return string? problem
local function add_tools(runtime, name, import, source)
  local backend = runtime.role.backends[name]
  local api, problem = openapi.read(source, {
    prefix = import.prefix,
    max_schema_bytes = import.max_schema_bytes,
    supplied = supplied_by(backend),
    settings = runtime.settings,
  })
  if not api then return problem end
  if not backend.url and not backend.handler then
    -- Whoever serves a document can change it, so it does not get to say where the credentials go.
    local origin = api.url and documents.is_url(api.url) and documents.origin(api.url)
    if not origin or (documents.is_url(source) and origin ~= documents.origin(source)) then
      return "the backend needs a url, since the document names no server, or another than its own"
    end
    backend.url = api.url and api.url:gsub("%$", "%%24")
  end
  local chosen, unmatched = choose(api, import)
  for _, operation in ipairs(chosen or {}) do
    add_tool(runtime, name, import, operation)
  end
  for _, message in ipairs(api.skipped) do
    runtime:warn("backends.%s: left out %s", name, message)
  end
  for _, message in ipairs(api.warnings) do
    runtime:warn("backends.%s: %s", name, message)
  end
  return unmatched
end

local function set_up_backend(runtime, name, import)
  local function report(problem, may_go_on)
    if problem and may_go_on then return runtime:warn("backends.%s.openapi: %s", name, problem) end
    if problem then errors.raise("config", "backends.%s.openapi: %s", name, problem) end
  end
  report(import_problem(import, runtime.role.backends))
  local mode = runtime.mode
  local source, unset = runtime.expand(import.file)
  if not source then return report(tostring(unset), not mode.is_live) end
  if not documents.is_url(source) then
    source = files.join(runtime.dir, source)
    if runtime.options.watch then require("hippodb_agent.agent.loader").note(runtime.files, source) end
    return report(add_tools(runtime, name, import, source))
  end
  if not mode.has_network then return report("a URL is not fetched in a spec", true) end
  local is_done = false -- a start that fails further on is run again
  runtime:on("start", function()
    if not is_done then report(add_tools(runtime, name, import, source), not mode.runs_turns) end
    is_done = true
  end)
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  for _, name in ipairs(json.keys(runtime.role.backends)) do
    local backend = runtime.role.backends[name]
    local import = type(backend) == "table" and backend.openapi
    if import then set_up_backend(runtime, name, type(import) == "string" and { file = import } or import) end
  end
end

return M
