---Every setting, declared once. This feeds the checks, the help and the docs.

---@class hippo.Setting
---@field name string
---@field type "string"|"integer"|"number"|"boolean"|"list"|"json"|"url"|"path"
---@field default? any
---@field min? number
---@field max? number
---@field choices? string[]
---@field secret? boolean its value is never shown
---@field callable? boolean in Lua it may also be a function
---@field per_turn? boolean a call to `chat` may set it; read it from `turn.settings`
---@field help string

local M = {
  ---@type { title: string, settings: hippo.Setting[] }[]
  areas = {},
  ---@type table<string, hippo.Setting> by name in lower case
  by_name = {},
}

for _, area in ipairs({
  { "models", "Models" },
  { "core", "Turns, files and transport" },
  { "memory", "Memory" },
  { "tools", "Tools" },
  { "safety", "Safety" },
  { "schedule", "Schedules, events and sign-ins" },
  { "serve", "Serving" },
  { "network", "Network" },
}) do
  local module = "hippodb_agent.agent.settings.declared." .. area[1]
  local settings = require(module)
  package.loaded[module] = nil -- so that the settings go when this module is unloaded
  M.areas[#M.areas + 1] = { title = area[2], settings = settings }
  for _, setting in ipairs(settings) do
    M.by_name[setting.name:lower()] = setting
  end
end

return M
