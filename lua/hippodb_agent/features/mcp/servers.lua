---Reads a role's `mcp`, which has the shape of the usual `mcpServers` entries.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")

local M = {}

---How to reach a server, with its variables filled in.
---@class hippo.McpServer
---@field command? string
---@field args? string[]
---@field env? table<string, string>
---@field cwd? string
---@field url? string
---@field headers? table<string, string>
---@field bearer? string
---@field is_personal? boolean its credentials depend on the call
---@field own_headers? table<string, string> those of one caller
---@field proxy? string
---@field ca_file? string
---@field connect_timeout_ms? integer
---@field elicit? boolean whether its questions can be answered

local FIELDS = {
  type = "string?",
  command = "string?",
  args = "strings?",
  env = "table?",
  cwd = "string?",
  url = "string?",
  headers = "table|function?",
  bearer = "string|function?",
  oauth = "table|boolean?",
  disabled = "boolean?",
  optional = "boolean?",
  prefix = "string?",
  timeout_ms = "integer?",
  connect_timeout_ms = "integer?",
  elicit = "function?",
  only = "strings?",
  except = "strings?",
}
-- What other clients call our fields.
local OUR_NAMES = {
  serverUrl = "url",
  httpUrl = "url",
  transport = "type",
  transportType = "type",
  includeTools = "only",
  tools = "only",
  excludeTools = "except",
  disabledTools = "except",
}
-- Fields of other clients that mean nothing here. None of them forbids anything, and `timeout` has no agreed unit.
local IGNORED =
  { autoApprove = true, alwaysAllow = true, trust = true, timeout = true, description = true, name = true }
-- The field that each of these needs beside it.
local NEEDS = { args = "command", env = "command", cwd = "command", headers = "url", bearer = "url", oauth = "url" }
local TYPES =
  { stdio = "command", ["local"] = "command", http = "url", ["streamable-http"] = "url", streamableHttp = "url" }

local function entry_problem(entry)
  local problem = check.fields_problem(entry, FIELDS)
  if problem then return problem end
  if (entry.command == nil) == (entry.url == nil) then return "it needs either a command or a url" end
  if entry.type == "sse" then return "type: the deprecated HTTP+SSE transport is not supported" end
  if entry.type and not entry[TYPES[entry.type]] then
    return 'type: expected "stdio" with a command, or "http" with a url'
  end
  for _, field in ipairs(json.keys(NEEDS)) do
    if entry[field] and not entry[NEEDS[field]] then
      return ("%s: only for a server with a %s"):format(field, NEEDS[field])
    end
  end
  for name, value in pairs(entry.env or type(entry.headers) == "table" and entry.headers or {}) do
    problem = check.problem("a name in env or headers", name, "string") or check.problem(name, value, "string|number")
    if problem then return problem end
  end
  return entry.oauth and require("hippodb_agent.http.oauth.options").problem(entry) or nil
end

---An entry as another client has it, in our terms.
local function translated(entry)
  if type(entry) ~= "table" then return entry end
  local ours = {}
  for field, value in pairs(entry) do
    local name = entry[OUR_NAMES[field]] == nil and ours[OUR_NAMES[field]] == nil and OUR_NAMES[field] or field
    if not IGNORED[field] and value ~= json.null then ours[name] = value end
  end
  if type(ours.enabled) == "boolean" then
    ours.disabled, ours.enabled = ours.disabled or not ours.enabled, nil
  end
  return ours
end

---Whether the entry's `only` and `except` let the agent have a tool.
---@param entry table
---@param name string the server's own name for it
---@return boolean
function M.allows(entry, name)
  local function lists(names)
    for _, listed in ipairs(names or {}) do
      if listed == name or listed == "*" then return true end
    end
    return false
  end
  return (not entry.only or lists(entry.only)) and not lists(entry.except)
end

---The entries that are not disabled, by name. Raises if one is malformed.
---@param mcp table
---@return table<string, table>
function M.entries(mcp)
  local entries = {}
  for name, written in pairs(mcp.mcpServers or mcp) do
    local entry = translated(written)
    local problem = type(name) ~= "string" and "expected servers by name, as in mcp = { files = {...} }"
      or entry_problem(entry)
    if problem then errors.raise("invalid", "mcp.%s: %s", name, problem) end
    if not entry.disabled then entries[name] = entry end
  end
  return entries
end

---Fails if a variable is unset.
---@param runtime hippo.Runtime
---@param entry table
---@return hippo.McpServer? server, hippo.Error? err
function M.resolve(runtime, entry)
  local unset
  local function expand(value)
    if type(value) == "table" then
      local copy = {}
      for key, item in pairs(value) do
        copy[key] = expand(item)
      end
      return copy
    end
    if value == nil or type(value) == "function" then return nil end
    local filled, err = runtime.expand((tostring(value):gsub("%${env:", "${")))
    unset = unset or err
    return filled
  end
  ---@type table<string, any>
  local server = { connect_timeout_ms = entry.connect_timeout_ms, elicit = true }
  for _, field in ipairs({ "command", "args", "env", "cwd", "url", "headers", "bearer" }) do
    server[field] = expand(entry[field])
  end
  server.is_personal = (entry.oauth or type(entry.bearer) == "function" or type(entry.headers) == "function") and true
    or nil
  if unset then return nil, unset end
  if server.command then
    server.cwd = server.cwd and files.join(runtime.dir, server.cwd) or runtime.dir
  else
    server.proxy, server.ca_file = runtime.settings.http_proxy_url, runtime.settings.tls_ca_file
  end
  return server
end

return M
