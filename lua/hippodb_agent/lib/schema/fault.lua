-- Why a value failed, and where.
local json = require("hippodb_agent.core.json")

local M = {}

---@class hippo.SchemaFault
---@field message string
---@field expected string? for a wrong type or constant: what would have been right
---@field constant boolean? it is not the constant, or one of the values, that was asked for
---@field brief string? the message to use within another
---@field [integer] string|integer the path, innermost key first

local MAX_LISTED = 30

---Adds the key under which the faulty value lies.
---@param fault hippo.SchemaFault
---@param key string|integer
---@return hippo.SchemaFault
function M.under(fault, key)
  fault[#fault + 1] = key
  return fault
end

---Writes values as JSON, separated by commas. A long list is cut.
---@param values any[]
---@return string
function M.list(values)
  local shown = {}
  for i = 1, math.min(#values, MAX_LISTED) do
    shown[i] = json.encode(values[i])
  end
  local more = #values - #shown
  return table.concat(shown, ", ") .. (more > 0 and (" and %d more"):format(more) or "")
end

---Writes a fault as `rows[0].sku: message`. Indices count from 0, as the author of the JSON would.
---@param fault hippo.SchemaFault
---@return string
function M.describe(fault)
  local place = ""
  for i = #fault, 1, -1 do
    local key = fault[i]
    if type(key) == "number" then
      place = ("%s[%d]"):format(place, key - 1)
    elseif key:find("^[%w_$-]+$") then
      place = (place == "" and "" or place .. ".") .. key
    else
      place = ("%s[%s]"):format(place, json.encode(key))
    end
  end
  return place == "" and fault.message or place .. ": " .. fault.message
end

return M
