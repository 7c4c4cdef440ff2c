---Encodes a value that holds long lists while other tasks go on. The text is the same as json.encode gives.
local json = require("hippodb_agent.core.json")
local slices = require("hippodb_agent.lib.slices")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local ITEMS_PER_PART, MAX_PARTS = 64, 4096

local function is_string(key) return type(key) == "string" end

---@param list any[]
---@param pace fun()
---@return string
local function encode_list(list, pace)
  local items, count = table.move(list, 1, #list, 1, {}), 0 -- a copy, since its owner may change it meanwhile
  for _ in next, list do
    count = count + 1
  end
  if count ~= #items then return json.encode(list) end -- which says what is wrong with it
  local parts, step = { "[" }, math.max(ITEMS_PER_PART, count // MAX_PARTS)
  for first = 1, count, step do
    local part = json.encode(table.move(items, first, math.min(first + step - 1, count), 1, {}))
    parts[#parts + 1] = (first > 1 and "," or "") .. part:sub(2, -2)
    pace()
  end
  parts[#parts + 1] = "]"
  return text.join(parts)
end

---@param value table
---@param depth integer
---@param pace fun()
---@return string
local function encode(value, depth, pace)
  if rawlen(value) >= slices.LONG_LIST then return encode_list(value, pace) end
  local copy, keys = {}, getmetatable(value) and json.keys(value) -- a decoded object keeps its order
  for key, member in next, value do
    copy[key] = member
  end
  for key, member in next, copy do
    if slices.has_long_list(member, depth - 1) then copy[key] = json.raw(encode(member, depth - 1, pace)) end
  end
  return json.encode(keys and json.order(copy, tables.only(keys, is_string)) or copy)
end

---@param value table
---@param depth integer how deep its long lists may lie
---@return string
function M.encode(value, depth) return encode(value, depth, slices.pacer()) end

return M
