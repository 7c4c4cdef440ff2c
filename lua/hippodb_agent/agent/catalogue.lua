---An agent's tools, from every source, and which of them are in scope.
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local define = lazy("hippodb_agent.agent.define")

local M = {}

local STAR = ("*"):byte()

---@param name string
---@param prefixes string[] each may end in a star, which changes nothing
---@return boolean
function M.matches(name, prefixes)
  for _, prefix in ipairs(prefixes) do
    if prefix:byte(-1) == STAR then prefix = prefix:sub(1, -2) end
    if name:sub(1, #prefix) == prefix then return true end
  end
  return false
end

---@param tool hippo.Tool
---@param scopes string[]? nil allows all
---@return boolean
function M.in_scope(tool, scopes) return not scopes or tool.builtin or M.matches(tool.name, scopes) end

---@class hippo.Catalogue
---@field by_name table<string, hippo.Tool> only the tools in the role's scope
---@field version integer grows with each change
---@field has_private? boolean some tool has had the trait `is_for`
---@field private role hippo.Role
---@field private override_keys string[] shorter first, so that the more exact wins
---@field private sorted? hippo.Tool[]
local Catalogue = {}
Catalogue.__index = Catalogue

---@param role hippo.Role
---@return hippo.Catalogue
function M.new(role)
  local keys = json.keys(role.tool_overrides or {})
  return setmetatable({ by_name = {}, version = 0, role = role, override_keys = keys }, Catalogue)
end

---A tool replaces one of the same name and source. Otherwise the first keeps the name, but for the host's own tools,
---which replace built-ins.
---@param tool hippo.Tool
---@return hippo.Tool? tool as it was stored, or would have been were it in scope
---@return string? problem
function Catalogue:add(tool)
  local overrides = {}
  for _, key in ipairs(self.override_keys) do
    if M.matches(tostring(tool.name), { key }) then overrides[#overrides + 1] = self.role.tool_overrides[key] end
  end
  local adopted, problem = define.adopt(tool, overrides)
  if not adopted then return nil, problem end
  if adopted.builtin then adopted.source = "builtin" end
  local holder = self.by_name[adopted.name]
  if holder and holder.source ~= adopted.source and not (holder.builtin and adopted.source == "c") then
    return nil, "another tool has that name"
  end
  if M.in_scope(adopted, self.role.tool_scopes) then self:set(adopted.name, adopted) end
  return adopted
end

---@param name string
---@param tool hippo.Tool? nil removes it
function Catalogue:set(name, tool)
  self.by_name[name], self.version, self.sorted = tool, self.version + 1, nil
  if tool and tool.traits.is_for then self.has_private = true end
end

---The tools that are not hidden, in order of name. The list is shared, and is the same table until the tools change.
---@return hippo.Tool[]
function Catalogue:list()
  if not self.sorted then
    self.sorted = {}
    for _, name in ipairs(json.keys(self.by_name)) do
      if not self.by_name[name].hidden then table.insert(self.sorted, self.by_name[name]) end
    end
  end
  return self.sorted
end

---The tools that every user may know of.
---@param tools hippo.Tool[]
---@return hippo.Tool[]
function M.public(tools)
  return require("hippodb_agent.lib.tables").only(tools, function(tool) return not tool.traits.is_for end)
end

return M
