---A tool's `fields`: the paths of its result to keep.
local json = require("hippodb_agent.core.json")
local paths = require("hippodb_agent.lib.conditions.paths")

local M = {}

---The paths as a tree of names, in which `true` keeps all below.
---@param fields string[]
---@return table
local function tree_of(fields)
  local root = {}
  for _, field in ipairs(fields) do
    local node, names = root, {}
    for _, name in ipairs(assert(paths.parse(field))) do
      if name ~= "*" then names[#names + 1] = name end -- a name goes into every row anyway
    end
    for i, name in ipairs(names) do
      if node == true then break end
      node[name] = i == #names or node[name] or {}
      node = node[name]
    end
  end
  return root
end

---@param found table gains `any` when a field is there, and `objects` when there is something to look in
local function keep(value, tree, found)
  local kind = json.kind(value)
  if kind == "array" then
    local rows = json.array()
    for i, row in ipairs(value) do
      rows[i] = keep(row, tree, found)
    end
    return rows
  elseif kind ~= "object" then
    return value
  end
  local kept = {}
  found.objects = found.objects or next(value) ~= nil
  for name, below in pairs(tree) do
    found.any = found.any or value[name] ~= nil
    if below == true then
      kept[name] = value[name]
    elseif value[name] ~= nil then
      kept[name] = keep(value[name], below, found)
    end
  end
  return kept
end

---A failure that is told in the result's `error` is left whole.
---@param call hippo.Call
function M.apply(call)
  local result, found = call.result, {}
  if type(result) == "string" and result:find("^%s*[%[{]") then result = json.decode(result) end -- as from MCP
  if type(result) ~= "table" or result.error and result.error ~= json.null then return end
  call:answer(keep(result, tree_of(call.tool.fields), found))
  if found.objects and not found.any then
    call.turn.runtime:warn("tool %q: fields: its result has none of them, so the model gets nothing", call.name)
  end
end

return M
