---Chooses the function that writes what memory recalls: a built-in format, or the author's.
local check = require("hippodb_agent.lib.check")
local errors = require("hippodb_agent.lib.errors")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local TRUNCATED = "... (truncated)"
M.TRUNCATED = TRUNCATED
local BUILT_IN = { structured = true, narrative = true, xml = true, raw = true }

---@alias hippo.MemoryFormatter fun(_: hippo.Recalled, turn: hippo.Turn, max_bytes: integer): string, hippo.LineOwners?

---An author's formatter is guarded like a tool, and cannot drop the notes or pass the budget.
---@param name string
---@param format fun(recalled: hippo.Recalled): string
---@return hippo.MemoryFormatter
local function custom(name, format)
  return function(recalled, turn, max_bytes)
    local ran, result = turn:guarded({}, format, { query = recalled.query, entries = recalled.entries, notes = {} })
    if not ran or type(result) ~= "string" then
      local problem = ran and "it returned a " .. type(result) or turn:mask(result.message)
      turn.runtime:warn("the memory format %q failed, so the structured one was used: %s", name, problem)
      return require("hippodb_agent.features.memory.formats").structured(recalled)
    end
    if #result > max_bytes then result = text.cut(result, max_bytes - #TRUNCATED) .. TRUNCATED end
    return table.concat({ result, table.unpack(recalled.notes) }, "\n")
  end
end

---Raises for a name that is no format.
---@param runtime hippo.Runtime
---@return hippo.MemoryFormatter
function M.choose(runtime)
  local name, own = runtime.settings.memory_format, runtime.role.memory_formats or {}
  for key, format in pairs(own) do
    local problem = check.problem("memory_formats." .. tostring(key), format, "function")
    if problem then errors.raise("invalid", "%s", problem) end
  end
  if own[name] then return custom(name, own[name]) end
  if not BUILT_IN[name:lower()] then
    local hint = check.suggest(name, tables.with(BUILT_IN, own))
    errors.raise(
      "config",
      "MEMORY_FORMAT: %q is not structured, narrative, xml, raw or in memory_formats%s",
      name,
      hint
    )
  end
  return function(recalled) return require("hippodb_agent.features.memory.formats")[name:lower()](recalled) end
end

return M
