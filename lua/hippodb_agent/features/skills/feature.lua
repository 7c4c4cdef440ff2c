---Skills: instructions in the agent's skills/ folder, which the model loads when a task calls for them.
local fs = require("hippodb_agent.core.fs")

---@type hippo.Feature
return {
  name = "skills",
  after = { "gateway" },
  when = function(runtime) return runtime.is_folder and fs.stat(runtime.dir .. "/skills") end,
  setup = function(runtime) require("hippodb_agent.features.skills.setup").setup(runtime) end,
}
