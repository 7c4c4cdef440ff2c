---Keeps code out of a Lua state until it is needed, since each agent has its own copy of all that it loads.
---
---    local lock = lazy(NAME_OF_THE_MODULE)
---    local catalog = lazy(NAME_OF_THE_MODULE, "transient")
---
---The type checker and scripts/check-imports.lua treat this as a `require`. It suits a module that is a table of
---functions. What it gives only stands for the module, so it cannot be compared, written to or given to `pairs`.
---
---A transient module is collected as garbage between its uses, unless something else has required it. That suits one
---that an agent needs once or seldom. It must keep no state, and must not be known by its identity.
local loaded = package.loaded

local NAME = {}

---@type table<string, table>
local transient = setmetatable({}, { __mode = "v" })

local function refuse_change(stand_in)
  local problem = ("%s is loaded lazily, so it cannot be changed"):format(stand_in[NAME])
  error(problem, 2)
end

local Lasting = {
  __index = function(stand_in, field)
    local name = stand_in[NAME]
    return (loaded[name] or require(name))[field]
  end,
  __newindex = refuse_change,
}

local Transient = {
  __index = function(stand_in, field)
    local name = stand_in[NAME]
    local module = loaded[name] or transient[name]
    if not module then
      module = require(name)
      transient[name], loaded[name] = module, nil
    end
    return module[field]
  end,
  __newindex = refuse_change,
}

---@param name string
---@param life? "transient"
---@return any
return function(name, life) return setmetatable({ [NAME] = name }, life and Transient or Lasting) end
