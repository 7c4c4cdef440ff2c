---Who may do what on a memory server: keys, their scopes, and the fabrics that each can see.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local keys = require("hippodb_agent.http.keys")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")
local time = require("hippodb_agent.core.time")

local M = {}

---@class hippo.MemoryKey
---@field key string
---@field scopes? string[] of "fabric:read", "fabric:write" and "fabric:delete"; all by default
---@field fabrics? string[] names, or prefixes that end in "*"; all by default
---@field max_fabrics? integer how many of those may exist before it can make no more
---@field expires? number seconds since 1970

M.SCOPES = { "fabric:read", "fabric:write", "fabric:delete" }

local SCOPE_OF = {}
for _, operation in ipairs(require("hippodb_agent.core.memory").operations()) do
  SCOPE_OF[operation.name] = "fabric:" .. operation.scope
end

---@class hippo.MemoryGrant
---@field package key hippo.MemoryKey
---@field package scopes table<string, string>
---@field package creating? hippo.Task
local Grant = {}
Grant.__index = Grant

---@param key hippo.MemoryKey|{}
---@return hippo.MemoryGrant
local function new_grant(key)
  local scopes = tables.by_key(key.scopes or M.SCOPES)
  return setmetatable({ key = key, scopes = scopes }, Grant)
end

---@param fabric string
function Grant:covers(fabric)
  for _, pattern in ipairs(self.key.fabrics or { "*" }) do
    local prefix = pattern:match("^(.*)%*$")
    if fabric == pattern or prefix and fabric:sub(1, #prefix) == prefix then return true end
  end
  return false
end

---A batch needs the scope of each call in it.
---@return string? scope
function Grant:missing_scope(name, args)
  if SCOPE_OF[name] and not self.scopes[SCOPE_OF[name]] then return SCOPE_OF[name] end
  if name ~= "batch" or type(args) ~= "table" or type(args.calls) ~= "table" then return nil end
  for _, call in pairs(args.calls) do
    if type(call) == "table" then
      -- Check the name only as far as a NUL, since that is how the C store will read it.
      local missing = self:missing_scope(tostring(call.op):match("^[^\0]*"), call.args)
      if missing then return missing end
    end
  end
end

---@param store hippo.Memory
function Grant:list(store)
  local reply, err = store:call("list_fabrics")
  if not reply then return nil, err end
  return { fabrics = tables.only(reply.fabrics, function(entry) return self:covers(entry.name) end) }
end

---@param store hippo.Memory
---@param previous? hippo.Task
function Grant:create_within_limit(store, args, previous)
  if previous then previous:join() end
  local listing, err = self:list(store)
  if not listing then return nil, err end
  local is_there = tables.only(listing.fabrics, function(entry) return entry.name == args.name end)[1]
  local has_room = is_there or #listing.fabrics < self.key.max_fabrics
  if has_room then return store:call("create_fabric", args) end
  return nil, errors.new("forbidden", ("this key may have at most %d fabrics"):format(self.key.max_fabrics))
end

---Makes the call if the key allows it.
---@param store hippo.Memory
---@param operation { name: string }
---@param fabric? string from the path
---@param args table
---@return table? reply, hippo.Error? err
function Grant:call(store, operation, fabric, args)
  local name = operation.name
  local missing = name ~= "health" and self:missing_scope(name, args)
  if missing then return nil, errors.new("forbidden", "this key lacks the scope " .. missing) end

  local target = fabric or name == "create_fabric" and args.name
  if target and (type(target) ~= "string" or target:find("%c")) then
    return nil, errors.new("invalid", "a fabric's name must be text without control characters")
  elseif target and not self:covers(target) then
    return nil, errors.new("forbidden", ("this key may not use the fabric %s"):format(json.encode(target)))
  end

  if name == "list_fabrics" then return self:list(store) end
  if name == "create_fabric" and self.key.max_fabrics then
    -- One at a time, or two could both take the last place.
    self.creating = task.detach(self.create_within_limit, self, store, args, self.creating)
    return self.creating:wait()
  end
  return (fabric and store:fabric(fabric, { create = false }) or store):call(name, args)
end

---@class hippo.MemoryAccess
---@field package ring hippo.Keyring
---@field package anyone? hippo.MemoryGrant
local Access = {}
Access.__index = Access

---The messages are the codes of the HippoDb manager, which clients read.
---@param request hippo.HttpRequest
---@return hippo.MemoryGrant? grant, hippo.Error? err
function Access:identify(request)
  if self.anyone then return self.anyone end
  local key = keys.bearer(request)
  if not key then return nil, errors.new("unauthorized", "missing_credential") end
  local grant = self.ring:find(key)
  if grant and time.now() < (grant.key.expires or math.huge) then return grant end
  return nil, errors.new("unauthorized", "invalid_credential")
end

---@param list hippo.MemoryKey[] with none, everyone may do everything
---@return hippo.MemoryAccess
function M.new(list)
  local ring = keys.ring()
  for _, key in ipairs(list) do
    ring:add(key.key, new_grant(key))
  end
  return setmetatable({ ring = ring, anyone = not list[1] and new_grant({}) or nil }, Access)
end

return M
