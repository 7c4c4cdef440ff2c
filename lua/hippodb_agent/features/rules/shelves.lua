---Where an agent's stored rules and proposals are kept, as one JSON text: in a file, with the workers, or nowhere.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")

local M = {}

---@class hippo.RuleShelf
---@field place string for a message
---@field load fun(): { text: string?, revision: integer? }?, hippo.Error?
---@field save fun(text: string, revision: integer?): any, hippo.Error? gives "conflict" if another wrote after `load`

---Never waits, so nothing else in this process can come between a load and a save.
---@param path string
---@return hippo.RuleShelf
local function in_file(path)
  return {
    place = path,
    save = function(text) return fs.write_private(path, text) end,
    load = function()
      local text, err = files.read(path)
      return (text or err and err.code == "not_found") and { text = text } or nil, err
    end,
  }
end

---@return hippo.RuleShelf
local function in_process()
  local kept = {}
  return {
    place = "the rules",
    load = function() return kept end,
    save = function(text)
      kept = { text = text }
      return true
    end,
  }
end

---@param runtime hippo.Runtime
---@param shared hippo.Shared?
---@return hippo.RuleShelf shelf
---@return hippo.RuleShelf[] earlier where its rules may have been kept before
function M.choose(runtime, shared)
  local dir = runtime.settings.data_dir
  local common, earlier = in_file(files.join(dir, "rules.json")), {}
  local own = common
  -- Only a data folder inside the agent's own folder is sure to hold no other agent's.
  if not (runtime.is_folder and fs.realpath(files.parent((dir:gsub("/+$", "")))) == fs.realpath(runtime.dir)) then
    own, earlier = in_file(files.join(dir, ("rules.%s.json"):format(runtime.role.name))), { common }
  end
  if not runtime.mode.has_disk then
    own, earlier = in_process(), {}
  end
  if not shared then return own, earlier end
  return {
    place = "the workers' rules",
    load = function() return shared:load("rules") end,
    save = function(text, revision) return shared:save("rules", text, revision or 0) end,
  }, { own, earlier[1] }
end

return M
