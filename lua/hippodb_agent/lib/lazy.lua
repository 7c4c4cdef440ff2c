---Keeps code out of a Lua state until it is needed, since each agent has its own copy of all that it loads.
---
---    local lock = lazy(NAME_OF_THE_MODULE)
---
---The type checker and scripts/check-imports.lua treat this as a `require`. It suits a module that is a table of
---functions. What it gives only stands for the module, so it cannot be iterated, compared or written to.
local loaded = package.loaded

local NAME = {}

local StandIn = {
  __index = function(stand_in, field)
    local name = stand_in[NAME]
    return (loaded[name] or require(name))[field]
  end,
  __newindex = function(stand_in) error(("%s is loaded lazily, so it cannot be changed"):format(stand_in[NAME]), 2) end,
}

---@param name string
---@return any
return function(name) return setmetatable({ [NAME] = name }, StandIn) end
