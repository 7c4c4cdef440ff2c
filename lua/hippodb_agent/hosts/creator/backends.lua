-- The backends of a planned agent, and the variables that they read.
local prose = require("hippodb_agent.lib.prose")
local source = require("hippodb_agent.hosts.creator.source")

local M = {}

---@class hippo.PlannedVariable
---@field name string
---@field value string?
---@field help string

---@class hippo.PlannedBackends
---@field fields table the role's `backends`, for source.value
---@field names string[]
---@field by_server table<string, string> the backend of each server but the usual one
---@field variables hippo.PlannedVariable[]

---Whether a URL can be written into .env as it is. One with `$` in it could read any other variable.
---@param url string?
---@return boolean
function M.is_plain_url(url) return url ~= nil and url:find("^https?://[%w.:%[%]_-]+[%w%-._~:/%%+,=]*$") ~= nil end

local function url_variable(name, url, help)
  if M.is_plain_url(url) then return { name = name, value = url, help = help } end
  return { name = name, help = help .. (url and ". The document gives only " .. url or ", such as https://host/path") }
end

local function credential_fields(plan, variables, prefix)
  local fields = {}
  local function variable(suffix, help, credential)
    local name = prefix .. suffix
    variables[#variables + 1] = { name = name, help = prose.join(help, credential.description) }
    return "${" .. name .. (plan.is_open and ":-}" or "}")
  end
  for i, credential in ipairs(plan.credentials) do
    local kind, suffix = credential.kind, i == 1 and "TOKEN" or "TOKEN_" .. i
    if kind == "bearer" then
      fields.bearer = fields.bearer or variable(suffix, "The bearer token", credential)
    elseif kind == "basic" then
      fields.basic = fields.basic
        or source.record({
          { "user", variable("USER", "The user name", {}) },
          { "password", variable("PASSWORD", "The password", credential) },
        })
    else
      local value = variable(suffix, ("The whole value of the %s %s"):format(kind, credential.name), credential)
      local place = kind == "query" and "query" or "headers"
      fields[place] = fields[place] or {}
      if kind == "cookie" then
        local earlier = fields.headers.Cookie and fields.headers.Cookie .. "; " or ""
        fields.headers.Cookie = earlier .. credential.name .. "=" .. value
      else
        fields[place][credential.name] = value
      end
    end
  end
  return fields
end

---@param url string?
---@return string?
local function origin_of(url) return url and url:lower():match("^%a+://[^/]+") end

-- `https://upload.example.com/v2` gives `upload`.
local function server_name(server, taken)
  local stem = prose.snake(server:match("^%a+://([^./]*)") or server):sub(1, 24)
  stem = stem:find("^%a") and stem or "server" .. stem
  local name, number = stem, 1
  while taken[name] do
    number = number + 1
    name = stem .. "_" .. number
  end
  taken[name] = true
  return name
end

---@param plan hippo.Plan with at least one chosen operation
---@return hippo.PlannedBackends
function M.of(plan)
  local variables = { url_variable(plan:variable_prefix() .. "URL", plan.url, "Where the API is") }
  local usual = credential_fields(plan, variables, plan:variable_prefix())
  local function backend(variable, credentials)
    local fields = { { "url", "${" .. variable.name .. "}" } }
    for _, field in ipairs({ "bearer", "basic", "headers", "query" }) do
      fields[#fields + 1] = { field, credentials[field] }
    end
    return source.record(fields)
  end
  local fields, by_server, taken = { { plan.name, backend(variables[1], usual) } }, {}, { default = true }
  for _, operation in ipairs(plan:chosen()) do
    local server = operation.server
    if server and not by_server[server] then
      local name = server_name(server, taken)
      local prefix = plan:variable_prefix(plan.name .. "_" .. name)
      local url = url_variable(prefix .. "URL", server, ("Where %s and some other tools go"):format(operation.name))
      variables[#variables + 1] = url
      -- A document can name any server, so one on another origin gets only the credentials that are filled in for it.
      local is_same = origin_of(server) and origin_of(server) == origin_of(plan.url)
      local own = backend(url, is_same and usual or credential_fields(plan, variables, prefix))
      by_server[server], fields[1][1], fields[#fields + 1] = name, "default", { name, own }
    end
  end
  local names = {}
  for i, field in ipairs(fields) do
    names[i] = field[1]
  end
  return { fields = source.record(fields), names = names, by_server = by_server, variables = variables }
end

return M
