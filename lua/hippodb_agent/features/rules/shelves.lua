---Where an agent's stored rules and proposals are kept, as one JSON text: in a file, with the workers, or nowhere.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")

local M = {}

---@class hippo.RuleShelf
---@field place string for a message
---@field load fun(): { text: string?, revision: any }?, hippo.Error?
---@field save fun(text: string, revision: any): any, hippo.Error? gives "conflict" if another wrote after `load`

---A file's revision is its text. The folder is locked from the comparison to the write, against other processes.
---@param path string
---@return hippo.RuleShelf
local function in_file(path)
  local shelf = { place = path }
  function shelf.load()
    local text, err = files.read(path)
    return (text or err and err.code == "not_found") and { text = text, revision = text } or nil, err
  end
  function shelf.save(text, revision)
    local made, err = fs.mkdir(files.parent(path))
    if not made then return nil, err end
    local folder <close> = assert(io.open(files.parent(path)))
    if fs.try_lock(folder) and files.read(path) == revision then return fs.write_private(path, text) end
    return nil, errors.new("conflict", "another process keeps changing " .. path)
  end
  return shelf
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
