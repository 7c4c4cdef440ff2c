---Paths into JSON values: `stay.nights`, `rows.0.id`, `rows.*.pay`. A name that meets a list goes into every row.
local json = require("hippodb_agent.core.json")

local M = {}

local kind, null = json.kind, json.null

---@param text any
---@return string[]? segments
function M.parse(text)
  if type(text) ~= "string" then return nil end
  local segments = {}
  for segment in (text:gsub("%[%*?%]", ".*"):gsub("^%.%*", "*") .. "."):gmatch("(.-)%.") do
    if segment ~= "*" and not segment:find("^[%w_\128-\255$@ -]+$") then return nil end
    segments[#segments + 1] = segment
  end
  return segments
end

---@param segment string
---@return integer? index from 1
local function index_of(segment)
  local number = segment:find("^%d+$") and math.tointeger(tonumber(segment))
  return number and number + 1 or nil
end

---Calls `visit(value, extra)` on each value at the path, with null for a missing one. Gives true as soon as one visit
---does; otherwise nil if any gave nil, and else false.
---@param node any
---@param path string[]
---@param at integer
---@param visit fun(value: any, extra: any): boolean?
---@param extra any
---@return boolean?
function M.any(node, path, at, visit, extra)
  local segment = path[at]
  if not segment then return visit(node == nil and null or node, extra) end
  if type(node) ~= "table" then return visit(null, extra) end
  local member = segment ~= "*" and node[segment] or nil
  if member ~= nil or segment ~= "*" and kind(node) ~= "array" then
    return M.any(node[segment], path, at + 1, visit, extra)
  end
  local index = index_of(segment)
  if index then return M.any(node[index], path, at + 1, visit, extra) end
  local verdict = false ---@type boolean?
  for _, row in pairs(node) do
    local found = M.any(row, path, segment == "*" and at + 1 or at, visit, extra)
    if found then return true end
    if found == nil then verdict = nil end
  end
  return verdict
end

---@param value any
---@param values any[]
---@return boolean
local function collect(value, values)
  values[#values + 1] = value
  return false
end

---@param node any
---@param path string[]
---@param at? integer
---@return any[] values with null for a missing one
function M.all(node, path, at)
  local values = json.array()
  M.any(node, path, at or 1, collect, values)
  return values
end

---The value at a path; a list if there are several.
---@param node any
---@param path string[]
---@param at? integer
---@return any
function M.get(node, path, at)
  local values = M.all(node, path, at)
  if #values == 1 then return values[1] end
  return #values == 0 and null or values
end

---Replaces each value at the path with `change(old)`. With `create`, missing objects on the way are made.
---@param node table
---@param path string[]
---@param at integer
---@param change fun(old: any): any
---@param create? boolean
function M.update(node, path, at, change, create)
  local segment, is_list = path[at], kind(node) == "array"
  local function step(key)
    local old = node[key]
    if old == nil and (is_list or not create) then return end
    local container = kind(old) == "object" or kind(old) == "array"
    if at == #path then
      node[key] = change(old)
    elseif container or create then
      node[key] = container and old or {}
      M.update(node[key], path, at + 1, change, create)
    end
  end
  if segment == "*" then
    for key in pairs(node) do
      step(key)
    end
  elseif not is_list or index_of(segment) then
    step(is_list and index_of(segment) or segment)
  else
    for _, row in ipairs(node) do
      if kind(row) == "object" or kind(row) == "array" then M.update(row, path, at, change, create) end
    end
  end
end

return M
