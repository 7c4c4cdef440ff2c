---@meta hippodb_agent.core.bignum

local bignum = {}

---Exact arithmetic on integers written in decimal. `//` and `%` round down. Raises on division by zero.
---@param operator "+"|"-"|"*"|"//"|"%"|"**"
---@param a string
---@param b string not negative for a power
---@return string
function bignum.apply(operator, a, b) end

return bignum
