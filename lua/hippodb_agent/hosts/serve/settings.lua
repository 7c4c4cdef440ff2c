---The settings of a server, which are those of its first agent.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local DIFFERS = "%s sets %s, but a server takes that from its first agent, %s"

---@param path string
---@return hippo.Settings
local function settings_of(path)
  local loaded = require("hippodb_agent.agent.loader").load({ path = path })
  local sources = { dir = loaded.dir, role = loaded.role.settings, use_environment = true }
  return (require("hippodb_agent.agent.settings").load(sources))
end

---Raises if a later agent asks for anything else, such as keys that would not be honoured.
---@param paths string[]
---@return hippo.Settings
return function(paths)
  local first = settings_of(paths[1])
  for i = 2, #paths do
    local own = settings_of(paths[i])
    for _, setting in ipairs(require("hippodb_agent.agent.settings.declared.serve")) do
      local name = setting.name:lower()
      local differs = own[name] ~= setting.default and json.encode({ own[name] }) ~= json.encode({ first[name] })
      if name:find("^serve_") and differs then errors.raise("config", DIFFERS, paths[i], setting.name, paths[1]) end
    end
  end
  return first
end
