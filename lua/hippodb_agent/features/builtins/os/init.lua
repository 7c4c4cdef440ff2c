---The tools that reach the operating system. Each family is off until the role's `builtins` grants it.
local M = { name = "os", after = { "gateway" } }

---@class hippo.Tool
---@field is_granted? boolean a built-in that the role asked for, which discovery treats as one of its own

---@param runtime hippo.Runtime
function M.when(runtime)
  local builtins = runtime.role.builtins --[[@as table]]
  return builtins.system or builtins.files or builtins.desktop
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  for _, family in ipairs({ "system", "files", "desktop" }) do
    local options = runtime.role.builtins[family]
    local tools = options and require("hippodb_agent.features.builtins.os." .. family)(runtime, options)
    for _, tool in ipairs(tools or {}) do
      tool.builtin, tool.is_granted = true, true
      runtime:add_tool(tool)
    end
  end
end

return M
