---Who is calling, and what they may do.
local check = require("hippodb_agent.lib.check")
local crypto = require("hippodb_agent.core.crypto")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local keys = require("hippodb_agent.http.keys")
local task = require("hippodb_agent.core.task")

local M = {}

local MIN_KEY_LENGTH = 16
local AUTHENTICATE_TIMEOUT_MS = 10000
local PROXY_HEADERS = { "forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via" }
local IDENTITY_FIELDS = { user = "string", data = "table?", operator = "boolean?" }

---@class hippo.Caller
---@field user? string the one user that the key, or `authenticate`, stands for
---@field source? string tells the key from others
---@field may_be_local? boolean may speak for the local user
---@field is_authenticated? boolean by the author's function
---@field data? table for `ctx.data`
---@field trusted? boolean may chat as any user, give `data`, and see what tools returned
---@field operator? boolean may also decide approvals, set rules and reach anyone's memory
---@field name? string of an operator, for the record

---@class hippo.Access
---@field made_key? string the operator key, unless the settings give some
---@field key_path? string where that is kept
---@field data_of? fun(user: string?): table? the author's, for a turn that resumes after a restart
---@field package ring hippo.Keyring
---@field package authenticate? function
---@field is_open boolean it is for the person at this machine: no key is needed, and none but an operator's is set
---@field package watchdog_ms integer
local Access = {}
Access.__index = Access

---@param ring hippo.Keyring
---@param setting string
---@param entries string[]?
---@param grant fun(name: string?): hippo.Caller? nil if the key needs a name
local function add_keys(ring, setting, entries, grant)
  for i, entry in ipairs(entries or {}) do
    local name, key = entry:match("^(.-)%s*:%s*([^:]*)$")
    key = key or entry
    local caller = grant(name ~= "" and name or nil)
    local is_weak = #key < MIN_KEY_LENGTH or key:find("%G")
    local problem = not caller and "expected USER:KEY"
      or is_weak and ("a key needs at least %d ASCII characters, and no space"):format(MIN_KEY_LENGTH)
      or ring:find(key) and "this key is given twice"
    if problem then errors.raise("config", "%s, entry %d: %s", setting, i, problem) end
    ---@cast caller -?
    caller.source = name and setting .. name or crypto.sha256(key) -- a named key can be changed, and keep its guests
    ring:add(key, caller)
  end
end

---@param name string?
---@return hippo.Caller
local function operator_named(name)
  return { trusted = true, operator = true, may_be_local = true, name = name or "operator", source = "operator" }
end

---@param path string
---@return function authenticate, function? data_of
local function load_authenticate(path)
  local source, err = files.read_text(path)
  if not source then errors.raise("config", "SERVE_AUTHENTICATE: %s", err) end
  local chunk, problem = load(source --[[@as string]], "@" .. path, "t")
  if not chunk then
    error(errors.new("script", problem --[[@as string]]))
  end
  local authenticate, data_of = chunk()
  if type(authenticate) ~= "function" or data_of ~= nil and type(data_of) ~= "function" then
    errors.raise("config", "%s must return the function authenticate(request), and perhaps data_of(user)", path)
  end
  return authenticate, data_of
end

---Raises for a bad setting, or if the server could be reached from elsewhere with nothing to tell callers apart.
---@param settings hippo.Settings
---@param address hippo.ListenAddress
---@return hippo.Access
function M.new(settings, address)
  local ring = keys.ring()
  add_keys(ring, "SERVE_USER_KEYS", settings.serve_user_keys, function(name) return name and { user = name } end)
  add_keys(ring, "SERVE_APP_KEYS", settings.serve_app_keys, function() return { trusted = true } end)
  add_keys(ring, "SERVE_OPERATOR_KEYS", settings.serve_operator_keys, operator_named)
  local has_callers = settings.serve_user_keys or settings.serve_app_keys or settings.serve_authenticate
  local is_private = address.loopback and not settings.serve_hosts
  if not (is_private or has_callers or settings.serve_operator_keys) then
    local exposure = address.loopback and "with SERVE_HOSTS set" or "on " .. address.host
    local remedy = "set SERVE_USER_KEYS, SERVE_APP_KEYS, SERVE_OPERATOR_KEYS or SERVE_AUTHENTICATE"
    errors.raise("config", "others can reach a server %s, so it needs a key: %s", exposure, remedy)
  end
  local access = { ring = ring, is_open = is_private and not has_callers, watchdog_ms = settings.watchdog_ms }
  if settings.serve_authenticate then
    access.authenticate, access.data_of = load_authenticate(settings.serve_authenticate)
  end
  if not settings.serve_operator_keys then
    local uses_disk = (settings.memory or settings.journal or settings.logs) and settings.data_dir ~= ":memory:"
    access.key_path = uses_disk and files.join(settings.data_dir, "operator.key") or nil
    access.made_key = access.key_path and assert(keys.load_or_create(access.key_path)) or keys.generate()
    ring:add(access.made_key, operator_named())
  end
  return setmetatable(access, Access)
end

---Runs a function of the author's. Its failure is ours to log, and is not for the caller to read.
---@param fn function
---@param argument any
---@return any result, any reason
function Access:run(fn, argument)
  local job <close> = task.spawn(fn, argument):guard(self.watchdog_ms)
  local ok, result, reason = job:join(AUTHENTICATE_TIMEOUT_MS)
  if ok then return result, reason end
  error("SERVE_AUTHENTICATE: " .. (ok == nil and "no answer in time" or errors.from(result).message), 0)
end

---@param request hippo.HttpRequest
---@return boolean
local function is_proxied(request)
  for _, name in ipairs(PROXY_HEADERS) do
    if request.headers[name] then return true end
  end
  return false
end

---Raises "unauthenticated".
---@param request hippo.HttpRequest
---@return hippo.Caller
function Access:identify(request)
  local caller, reason = self.ring:find(keys.bearer(request)), nil
  if caller then return caller end
  -- Some clients insist on sending a key, so an unknown one is as good as none. What a proxy passes on is not local.
  if self.is_open and not is_proxied(request) then return { may_be_local = true, source = "" } end
  if self.authenticate then
    caller, reason = self:run(self.authenticate, request)
  end
  if not caller then
    local message = type(reason) == "string" and reason or "send a valid key as Authorization: Bearer KEY"
    error(errors.new("unauthenticated", message))
  end
  local problem = check.fields_problem(caller, IDENTITY_FIELDS) or caller.user == "" and "user: is empty"
  if problem then error("SERVE_AUTHENTICATE: what authenticate returned: " .. problem, 0) end
  local user, operator = caller.user, caller.operator
  return {
    user = user,
    data = caller.data,
    operator = operator,
    trusted = operator,
    name = user,
    is_authenticated = true,
  }
end

---The user that a request is about. Raises unless the caller may name that one.
---@param caller hippo.Caller
---@param named any
---@param privilege "trusted"|"operator" what it takes to name another
---@return string? user
function M.user_for(caller, named, privilege)
  if named ~= nil and type(named) ~= "string" then errors.raise("invalid", "user: expected string") end
  if named == nil or named == "" or named == caller.user then return caller.user end
  if caller[privilege] then return named end
  local needed = privilege == "operator" and "an operator key" or "an app key (SERVE_APP_KEYS) or an operator key"
  error(errors.new("forbidden", "naming a user takes " .. needed))
end

---What `ctx.data` holds in a turn of `user`'s. Raises unless the caller may give it.
---@param caller hippo.Caller
---@param user string?
---@param given table?
---@return table?
function M.data_for(caller, user, given)
  if given and not caller.trusted then errors.raise("forbidden", "giving data takes an app key or an operator key") end
  return given or user == caller.user and caller.data or nil
end

return M
