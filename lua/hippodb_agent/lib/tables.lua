---Shallow copies of tables and lists.
local json = require("hippodb_agent.core.json")

local M = {}

local NONE = {}

---A copy of `base` with the fields of `changes` over it.
---@param base table
---@param changes? table
---@return table
function M.with(base, changes)
  local copy = {}
  for key, value in pairs(base or NONE) do
    copy[key] = value
  end
  for key, value in pairs(changes or NONE) do
    copy[key] = value
  end
  return copy
end

---The items that pass, as a list that is written as a JSON array even when it is empty.
---@generic T
---@param list T[]?
---@param is_kept fun(item: T): any
---@return T[]
function M.only(list, is_kept)
  local kept = json.array()
  for _, item in ipairs(list or kept) do
    if is_kept(item) then kept[#kept + 1] = item end
  end
  return kept
end

---What `convert` makes of each item, as a JSON array. An item of which it makes nil is left out.
---@generic T, U
---@param list T[]?
---@param convert fun(item: T): U?
---@return U[]
function M.map(list, convert)
  local made = json.array()
  for _, item in ipairs(list or made) do
    made[#made + 1] = convert(item)
  end
  return made
end

---The items of a list by their keys. Without `key_of`, an item is its own key.
---@generic T
---@param list T[]?
---@param key_of? fun(item: T): any
---@return table<any, T>
function M.by_key(list, key_of)
  local set = {}
  for _, item in ipairs(list or set) do
    set[key_of and key_of(item) or item] = item
  end
  return set
end

return M
