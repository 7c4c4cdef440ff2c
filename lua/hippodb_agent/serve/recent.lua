---A map that forgets: it holds at least the latest `size` entries to be set or read, and at most twice as many.
local M = {}

---@class hippo.Recent
---@field package size integer
---@field package count integer
---@field package young table
---@field package old table
local Recent = {}
Recent.__index = Recent

---@param size integer
---@return hippo.Recent
function M.new(size) return setmetatable({ size = size, count = 0, young = {}, old = {} }, Recent) end

---@param key any
---@param value any
function Recent:set(key, value)
  if self.count >= self.size then
    self.count, self.young, self.old = 0, {}, self.young
  end
  if self.young[key] == nil then self.count = self.count + 1 end
  self.young[key], self.old[key] = value, nil
end

---@param key any
---@return any
function Recent:get(key)
  local aged = self.old[key]
  if aged ~= nil then self:set(key, aged) end
  return self.young[key]
end

---Removes an entry.
---@param key any
---@return any value
function Recent:take(key)
  local value = self.young[key] or self.old[key]
  self.young[key], self.old[key] = nil, nil
  return value
end

return M
