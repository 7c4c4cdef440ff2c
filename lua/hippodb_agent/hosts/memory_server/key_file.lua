---Reads the YAML file that `hippo memory serve --keys` takes. No message quotes a key.
local access = require("hippodb_agent.hosts.memory_server.access")
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local json = require("hippodb_agent.core.json")
local tables = require("hippodb_agent.lib.tables")
local time = require("hippodb_agent.core.time")
local yaml = require("hippodb_agent.lib.yaml")

local M = {}

local MIN_KEY_BYTES = 16
local FIELDS = {
  key = "string",
  name = "string?",
  scopes = "strings",
  fabrics = "strings?",
  max_fabrics = "integer?",
  expires = "string?",
}

---@param entry any
---@param seen table<string, boolean>
---@return string? problem, string? field
local function problem_of(entry, seen)
  if json.kind(entry) ~= "object" then return "expected a mapping with `key` and `scopes`" end
  for name, value in pairs(entry) do
    -- Reading an empty limit as no limit would grant more than was meant.
    if value == json.null then return name .. " is empty; give it a value or remove the line", name end
  end
  local problem, field = check.fields_problem(entry, FIELDS)
  if problem then return problem, field end
  if #entry.key < MIN_KEY_BYTES or entry.key:find("%G") then
    return ("a key must have at least %d characters and no spaces"):format(MIN_KEY_BYTES), "key"
  end
  if seen[entry.key] then return "this key is listed twice", "key" end
  seen[entry.key] = true
  local known = tables.by_key(access.SCOPES)
  for _, scope in ipairs(entry.scopes) do
    if not known[scope] then return "a scope is one of " .. table.concat(access.SCOPES, ", "), "scopes" end
  end
  if entry.expires and not time.parse(entry.expires) then
    return "expires must be a date such as 2030-01-31, or an ISO 8601 time", "expires"
  end
end

---@param path string
---@return hippo.MemoryKey[]? keys, hippo.Error? err
function M.read(path)
  local text, err = files.read_text(path)
  if not text then return nil, err end
  local entries, line_of = yaml.decode(text, { name = path, lines = true })
  if entries == nil then
    return nil, errors.new("invalid", line_of --[[@as string]])
  end
  if json.kind(entries) ~= "array" or not entries[1] then
    return nil, errors.new("invalid", path .. ":1: expected a list of keys, each with `key` and `scopes`")
  end
  ---@cast line_of hippo.YamlLines
  local seen = {}
  for index, entry in ipairs(entries) do
    local problem, field = problem_of(entry, seen)
    if problem then
      local line = field and line_of(entry, field) or line_of(entries, index)
      return nil, errors.new("invalid", ("%s:%d: %s"):format(path, line, problem))
    end
    entry.expires = entry.expires and time.parse(entry.expires --[[@as string]])
  end
  return entries
end

return M
