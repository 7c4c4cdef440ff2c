---A map that forgets. Entries live in two generations, and the older is dropped whole when the younger is full. So it
---holds at least the latest `size` of what was set or read, and at most about twice that.
local M = {}

---@class hippo.Cache
---@field package size number
---@field package weigh? fun(value: any): number
---@field package weight number of the younger generation
---@field package young table
---@field package old table
local Cache = {}
Cache.__index = Cache

---@param size number in entries, or in the units of `weigh`
---@param weigh? fun(value: any): number
---@return hippo.Cache
function M.new(size, weigh)
  local self = { size = size, weigh = weigh, weight = 0, young = {}, old = {} }
  return setmetatable(self, Cache)
end

---Drops the older generation, and makes the younger one old.
function Cache:age()
  self.weight, self.young, self.old = 0, {}, self.young
end

---@param key any
---@param value any
function Cache:set(key, value)
  if self.weight >= self.size then self:age() end
  if self.young[key] == nil then self.weight = self.weight + (self.weigh and self.weigh(value) or 1) end
  self.young[key], self.old[key] = value, nil
end

---@param key any
---@return any
function Cache:get(key)
  local aged = self.old[key]
  if aged ~= nil then self:set(key, aged) end
  return self.young[key]
end

---Counts more for an entry that has grown since it was set or read.
---@param weight number
function Cache:grow(weight)
  self.weight = self.weight + weight
  if self.weight >= self.size then self:age() end
end

---Removes an entry.
---@param key any
---@return any value
function Cache:take(key)
  local value = self.young[key] or self.old[key]
  self.young[key], self.old[key] = nil, nil
  return value
end

return M
