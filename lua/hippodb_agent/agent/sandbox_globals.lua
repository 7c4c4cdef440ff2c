---The globals of a sandboxed agent's files. The sandbox itself is C (src/bindings/grants.c). These keep the agent's
---code apart from our own Lua in the same state, which holds its model's key and runs the host's hooks.
local hippo = require("hippodb_agent")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local PLAIN = "_VERSION assert error ipairs next pairs pcall print rawequal rawget rawlen rawset select tonumber "
  .. "tostring type warn"
local HIDDEN = { open = true, memory = true }

---An xpcall whose handler runs under the watchdog. Lua's own runs it with hooks off if the watchdog raised the error.
local function metered_xpcall(fn, handler, ...)
  local results = table.pack(pcall(fn, ...))
  if results[1] then return table.unpack(results, 1, results.n) end
  return false, (select(2, pcall(handler, results[2])))
end

---@param name string
---@return any
local function from_hippo(_, name)
  local value = not HIDDEN[name] and hippo[name] or nil
  return name == "json" and tables.with(hippo.json) or value
end

---@return table
function M.new()
  local globals = { xpcall = metered_xpcall } ---@type table<string, any>
  local own_metatables = setmetatable({}, { __mode = "k" })
  for name in PLAIN:gmatch("%S+") do
    globals[name] = _G[name]
  end
  for name in ("io math os string table utf8"):gmatch("%S+") do
    globals[name] = tables.with(_G[name])
  end
  globals._G, globals.hippo = globals, setmetatable({}, { __index = from_hippo })

  function globals.setmetatable(object, metatable)
    if metatable ~= nil then own_metatables[metatable] = true end
    return setmetatable(object, metatable)
  end

  function globals.getmetatable(object)
    local metatable = getmetatable(object)
    return own_metatables[metatable] and metatable or nil
  end

  function globals.load(source, name, _, environment) return load(source, name, "t", environment or globals) end

  return globals
end

return M
