---An agent's tools as discovery sees them at one moment: those that are always on, and the rest, to pick from.
local catalogue = require("hippodb_agent.agent.catalogue")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")

local MAX_CACHED_SCOPES = 64

---@class hippo.ToolScope the tools that a turn may call, each list in order of name
---@field always hippo.Tool[]
---@field rest hippo.Tool[]
---@field fixed hippo.Tool[] offered for every message: `always`, then any of `rest` that need no picking
---@field is_fixed table<string, true>
---@field own_fit boolean all but the default built-ins are fixed
---@field is_whole boolean nothing is left to pick
---@field mask? string for the ranking

---@class hippo.ToolView
---@field version integer the catalogue's
---@field always hippo.Tool[]
---@field rest hippo.Tool[]
---@field vectors? hippo.ToolVectors
---@field private runtime hippo.Runtime
---@field private ranked? hippo.ToolRanking
---@field private scopes table<string, hippo.ToolScope>
---@field private scope_count integer
local View = {}
View.__index = View

View.SEARCH_TOOL = "discover_more_tools"

---@param tool hippo.Tool
---@return string
function View.domain_of(tool) return tool.domain or tool.name:match("^([^_]+)_") or "general" end

---@param runtime hippo.Runtime
---@return hippo.ToolView
function View.new(runtime)
  local names, prefixes = {}, {}
  for _, entry in ipairs(runtime.role.always_on_tools or {}) do
    names[entry] = true
    prefixes[#prefixes + 1] = entry:match("^(.*)%*$") or entry:match("^.*_$")
  end
  local always, rest = {}, {}
  for _, tool in ipairs(runtime.catalogue:list()) do
    local is_always = tool.always_on or names[tool.name] or catalogue.matches(tool.name, prefixes)
    table.insert(is_always and always or rest, tool)
  end
  local self = { runtime = runtime, version = runtime.catalogue.version, always = always, rest = rest }
  self.scopes, self.scope_count = {}, 0
  return setmetatable(self, View)
end

---The index is built when first needed.
---@return hippo.ToolRanking
function View:ranking()
  self.ranked = self.ranked
    or require("hippodb_agent.features.discovery.ranking").new(self.rest, seed_feature.of(self.runtime))
  return self.ranked
end

---@private
---@return hippo.ToolScope
function View:build_scope(prefixes)
  local scope, mask, own = { always = {}, rest = {}, fixed = {}, is_fixed = {} }, {}, {}
  for number, tool in ipairs(self.rest) do
    local is_in = catalogue.in_scope(tool, prefixes)
    mask[number] = is_in and "\1" or "\0"
    if is_in then table.insert(scope.rest, tool) end
    if is_in and (not tool.builtin or tool.is_granted) then table.insert(own, tool) end
  end
  local limit = self.runtime.settings.discovery_max_tools
  scope.mask, scope.is_whole = prefixes and table.concat(mask), #scope.rest <= limit
  for _, tool in ipairs(self.always) do
    local is_needless = scope.is_whole and tool.builtin and tool.name == View.SEARCH_TOOL
    if catalogue.in_scope(tool, prefixes) and not is_needless then table.insert(scope.always, tool) end
  end
  -- The built-ins that are there by default must not push a small agent's tools into being picked by words.
  scope.own_fit = #own <= limit
  local unpicked = scope.is_whole and scope.rest or scope.own_fit and own or {}
  for _, list in ipairs({ scope.always, unpicked }) do
    for _, tool in ipairs(list) do
      scope.fixed[#scope.fixed + 1], scope.is_fixed[tool.name] = tool, true
    end
  end
  return scope
end

---@param prefixes? string[] a turn's `tool_scopes`
---@return hippo.ToolScope
function View:scope(prefixes)
  local key = prefixes and #prefixes .. "\0" .. table.concat(prefixes, "\0") or ""
  if not self.scopes[key] then
    if self.scope_count == MAX_CACHED_SCOPES then
      self.scopes, self.scope_count = {}, 0
    end
    self.scopes[key], self.scope_count = self:build_scope(prefixes), self.scope_count + 1
  end
  return self.scopes[key]
end

return View
