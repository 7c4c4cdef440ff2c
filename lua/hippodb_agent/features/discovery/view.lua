---An agent's tools as discovery sees them at one moment: those that are always on, and the rest, to pick from.
local catalogue = require("hippodb_agent.agent.catalogue")
local groups = require("hippodb_agent.features.discovery.groups")
local json = require("hippodb_agent.core.json")
local seed_feature = require("hippodb_agent.features.memory.seed.feature")

local MAX_CACHED_SCOPES = 64
---Without DISCOVERY_MAX_TOOLS, an agent with no more tools of its own than this sends them all.
local WHOLE_TOOLS = 24
local INDEX = "You have more tools than you are shown, and %s finds them. Their groups: %s."
local INDEX_BYTES = 1000

local function keep_going() end

---@class hippo.ToolScope the tools that a turn may call, each list in order of name
---@field always hippo.Tool[]
---@field rest hippo.Tool[]
---@field fixed hippo.Tool[] the tool list: `always`, then any of `rest` that need no picking
---@field is_fixed table<string, true>
---@field own_fit boolean all but the rare built-ins are fixed
---@field lists_own? boolean `fixed` has a tool that the role defined or asked for
---@field is_whole boolean nothing is left to pick
---@field mask? string for the ranking
---@field index? string for the system prompt: the groups of a large catalogue

---@class hippo.ToolView
---@field version integer the catalogue's
---@field always hippo.Tool[]
---@field rest hippo.Tool[]
---@field vectors? hippo.ToolVectors
---@field private runtime hippo.Runtime
---@field private ranked? hippo.ToolRanking
---@field private building? hippo.Task
---@field private scopes table<string, hippo.ToolScope>
---@field private personal hippo.Tool[] those that only some users may know of
---@field private scope_count integer
local View = {}
View.__index = View

View.SEARCH_TOOL = "discover_more_tools"

---Whether a tool that is not always on is a built-in that the role did not ask for.
---@param tool hippo.Tool
---@return boolean
function View.is_rare(tool) return tool.builtin == true and not tool.is_granted end

---@param runtime hippo.Runtime
---@param pace? fun() lets other tasks run, which may change the catalogue
---@return hippo.ToolView
function View.new(runtime, pace)
  pace = pace or keep_going
  local names, prefixes = {}, {}
  for _, entry in ipairs(runtime.role.always_on_tools or {}) do
    names[entry] = true
    prefixes[#prefixes + 1] = entry:match("^(.*)%*$") or entry:match("^.*_$")
  end
  local always, rest, personal, version = {}, {}, {}, runtime.catalogue.version
  for _, tool in ipairs(runtime.catalogue:list()) do
    pace()
    local is_always = tool.always_on or names[tool.name] or catalogue.matches(tool.name, prefixes)
    table.insert(is_always and always or rest, tool)
    personal[#personal + 1] = tool.traits.is_for and tool or nil
  end
  local self = { runtime = runtime, version = version, always = always, rest = rest }
  self.scopes, self.scope_count, self.personal = {}, 0, personal
  return setmetatable(self, View)
end

---The ranking is built when first needed, in slices, and once for all who wait for it.
---@return hippo.ToolRanking
function View:ranking()
  if self.ranked then return self.ranked end
  local runtime = self.runtime
  self.building = self.building
    or runtime:background({}, function()
      local ranking = require("hippodb_agent.features.discovery.ranking")
      self.ranked = ranking.new(self.rest, seed_feature.of(runtime), runtime.role.topics)
    end)
  self.building:join()
  self.building = nil
  return self.ranked or error("the tools could not be indexed; the agent's log says why", 0)
end

---Names the groups that fit, preferring the largest.
---@param tools hippo.Tool[]
---@param pace? fun()
---@return string
function View.groups_of(tools, pace)
  local sizes, kept, bytes = {}, {}, 0
  for _, tool in ipairs(tools) do
    if pace then pace() end
    local group = groups.of(tool)
    sizes[group] = (sizes[group] or 0) + 1
  end
  local names = json.keys(sizes)
  table.sort(names, function(a, b) return sizes[a] > sizes[b] or sizes[a] == sizes[b] and a < b end)
  for _, name in ipairs(names) do
    bytes = bytes + #name + 2
    kept[#kept + 1] = bytes <= INDEX_BYTES and name or nil
  end
  table.sort(kept)
  return table.concat(kept, ", ") .. (#kept < #names and " and more" or "")
end

---@private
---@param is_hidden table<hippo.Tool, true>
---@param pace fun()
---@return hippo.ToolScope
function View:build_scope(prefixes, is_hidden, pace)
  local scope, mask, own, unlisted = { always = {}, rest = {}, fixed = {}, is_fixed = {} }, {}, {}, {}
  for number, tool in ipairs(self.rest) do
    pace()
    local is_in = not is_hidden[tool] and catalogue.in_scope(tool, prefixes)
    mask[number] = is_in and "\1" or "\0"
    if is_in then
      table.insert(scope.rest, tool)
      table.insert(View.is_rare(tool) and unlisted or own, tool)
    end
  end
  scope.mask = (prefixes or next(is_hidden)) and table.concat(mask)
  scope.own_fit = #own <= (self.runtime.settings.discovery_max_tools or WHOLE_TOOLS)
  scope.is_whole = scope.own_fit and not unlisted[1]
  scope.index = not scope.own_fit and INDEX:format(View.SEARCH_TOOL, View.groups_of(own, pace)) or nil
  for _, tool in ipairs(self.always) do
    local is_needless = scope.is_whole and tool.builtin and tool.name == View.SEARCH_TOOL
    if catalogue.in_scope(tool, prefixes) and not is_needless and not is_hidden[tool] then
      table.insert(scope.always, tool)
    end
  end
  for _, list in ipairs({ scope.always, scope.own_fit and own or nil }) do
    for _, tool in ipairs(list) do
      scope.fixed[#scope.fixed + 1], scope.is_fixed[tool.name] = tool, true
      scope.lists_own = scope.lists_own or not View.is_rare(tool)
    end
  end
  return scope
end

---@param prefixes? string[] a turn's `tool_scopes`
---@param turn? hippo.Turn whose user may know only some of the tools
---@param pace? fun() only while no other task knows this view
---@return hippo.ToolScope
function View:scope(prefixes, turn, pace)
  local is_hidden, hidden = {}, {}
  for number, tool in ipairs(self.personal) do
    if turn and not tool.traits.is_for(turn.user) then
      is_hidden[tool], hidden[#hidden + 1] = true, number
    end
  end
  local key = prefixes and #prefixes .. "\0" .. table.concat(prefixes, "\0") or ""
  if hidden[1] then key = table.concat(hidden, ",") .. "\1" .. key end
  if not self.scopes[key] then
    if self.scope_count == MAX_CACHED_SCOPES then
      self.scopes, self.scope_count = {}, 0
    end
    self.scopes[key], self.scope_count = self:build_scope(prefixes, is_hidden, pace or keep_going), self.scope_count + 1
  end
  return self.scopes[key]
end

return View
