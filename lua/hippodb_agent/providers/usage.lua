-- Sums of tokens and cost. A cost of nil is unknown, and makes every sum that includes it unknown.
local M = {}

---@class hippo.Spend
---@field usage hippo.Usage
---@field cost? number

---@return hippo.Spend
function M.none()
  return { usage = { input = 0, output = 0, cached = 0, cache_write = 0 }, cost = 0 }
end

---@param total hippo.Spend
---@param more hippo.Spend
---@return hippo.Spend total
function M.add(total, more)
  local sum, usage = total.usage, more.usage
  sum.input, sum.output = sum.input + usage.input, sum.output + usage.output
  sum.cached, sum.cache_write = sum.cached + usage.cached, sum.cache_write + usage.cache_write
  total.cost = total.cost and more.cost and total.cost + more.cost
  return total
end

return M
