---The four rule tools as the model sees them.
local lazy = require("hippodb_agent.lib.lazy")

local actions = lazy("hippodb_agent.features.rules.actions")

local M = {}

local LABEL = { type = "string", minLength = 1, maxLength = 120, description = "The rule's name" }
local BY_LABEL = { type = "object", required = { "label" }, properties = { label = LABEL } }

---@type table<string, [string, table]> the description and the parameters
local TOOLS = {
  memory_learn_rule = {
    "Save a rule that the user states for you to follow from now on, always or never.",
    {
      type = "object",
      required = { "label", "when", "then" },
      properties = {
        label = LABEL,
        when = { type = "string", maxLength = 1000, description = "The situation" },
        ["then"] = { type = "string", maxLength = 1000, description = "What to do in it" },
        tools = {
          type = "array",
          maxItems = 20,
          items = { type = "string", maxLength = 128 },
          description = "Names of the tools that it concerns",
        },
        enforcement = {
          type = "string",
          enum = { "soft", "hard" },
          description = "hard is enforced by code, once approved",
        },
        shared = { type = "boolean", description = "For every user; needs approval" },
        safety_key = { type = "string", description = "Only if the user asks to lock the agent with this key" },
      },
    },
  },
  memory_forget_rule = { "Stop following a saved rule.", BY_LABEL },
  memory_promote_rule = { "Propose that a saved soft rule be enforced by code, as a hard rule.", BY_LABEL },
  memory_approve_rule = { "Ask a person to approve a pending hard rule.", BY_LABEL },
}

---@param rules hippo.Rules
function M.add(rules)
  for name, tool in pairs(TOOLS) do
    rules.runtime:add_tool({
      name = name,
      description = tool[1],
      parameters = tool[2],
      builtin = true,
      domain = "rules",
      traits = { memory = name:sub(#"memory_" + 1) },
      run = function(args, _, call) return actions.run(rules, name, args, call) end,
    })
  end
end

return M
