---The role's `instructions`: a part of the prompt that is worked out for each turn. A conversation's first join the
---system prompt. A change is appended to the conversation, so that the provider's cache is kept.
local context = require("hippodb_agent.agent.turn.context")
local errors = require("hippodb_agent.lib.errors")
local text = require("hippodb_agent.core.text")

local M = { name = "instructions", after = { "gateway" } }

local KEY = "instructions"
local WRAPPER = "<instructions>\nFrom the operator, in place of any earlier <instructions>.\n%s\n</instructions>"
local WITHDRAWN = "There are none now."

---A turn must not run without what its author meant it to be told, so a failure here fails it.
---@param turn hippo.Turn
local function instruct(turn)
  local given = turn.runtime.role.instructions ---@type any
  if type(given) == "function" then
    local ran, result, err = turn:guarded({}, given, context.new(turn))
    local problem = not ran and result.message
      or not result and err ~= nil and errors.from(err).message
      or result and type(result) ~= "string" and "expected a string or nil, got " .. type(result)
    if problem then errors.raise("hook_failed", "`instructions` failed: %s", problem) end
    given = result
  end
  given = given and given:find("%S") and text.trim(text.repair(given)) or turn:noted(KEY) and WITHDRAWN
  if given then turn:note(WRAPPER:format(given), { key = KEY, system = true }) end
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.role.instructions end

---@param runtime hippo.Runtime
function M.setup(runtime) runtime:on("prepare", instruct) end

return M
