---Reloads an agent when its files change. Folders are watched, since editors save by renaming, and contents are
---compared, since a save makes many events and other files share those folders.
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local loader = require("hippodb_agent.agent.loader")
local time = require("hippodb_agent.core.time")
local watch = require("hippodb_agent.core.watch")

local M = {}

-- A save counts as finished after QUIET_MS without an event, or at the latest after MAX_SETTLE_MS.
local QUIET_MS, MAX_SETTLE_MS = 40, 200
local MAX_SEARCHED_FOLDERS = 200

---What a load of the agent depends on.
---@class hippo.Inputs
---@field fingerprints table<string, integer|false> by path; false for a file that is not there
---@field folders table<string, true>

local function add_file(inputs, path)
  loader.note(inputs.fingerprints, path)
  inputs.folders[files.parent(path)] = true
  local target = fs.realpath(path) -- differs if the file is a link
  if target and assert(fs.stat(path, true)).type == "link" then inputs.folders[files.parent(target)] = true end
end

---Adds a folder's Lua files, and returns its other entries.
local function add_scripts(inputs, folder)
  local others = {}
  inputs.folders[folder] = true
  for _, name in ipairs(fs.list(folder) or {}) do
    if name:find("^[^.].*%.lua$") then
      add_file(inputs, folder .. "/" .. name)
    elseif name:find("^[^.]") and name ~= "node_modules" then
      others[#others + 1] = folder .. "/" .. name
    end
  end
  return others
end

---A load that failed may have wanted a module that the running one never read, so any Lua file could be the cure.
local function add_all_scripts(inputs, dir)
  local queue, at = { dir }, 1
  while queue[at] and at <= MAX_SEARCHED_FOLDERS do
    for _, path in ipairs(add_scripts(inputs, queue[at])) do
      if (fs.stat(path) or {}).type == "directory" then queue[#queue + 1] = path end
    end
    at = at + 1
  end
end

---@param runtime hippo.Runtime
---@param has_failed boolean
---@return hippo.Inputs
local function read_inputs(runtime, has_failed)
  local inputs = { fingerprints = {}, folders = {} }
  if has_failed then add_all_scripts(inputs, runtime.dir) end
  for _, kind in ipairs(runtime.is_folder and { "tools", "hooks" } or {}) do
    add_scripts(inputs, files.join(runtime.dir, kind))
  end
  for _, path in ipairs(runtime.is_folder and add_scripts(inputs, files.join(runtime.dir, "rules")) or {}) do
    if path:lower():find("%.ya?ml$") or path:lower():find("%.json$") then add_file(inputs, path) end
  end
  for _, path in ipairs(runtime.is_folder and add_scripts(inputs, files.join(runtime.dir, "skills")) or {}) do
    add_file(inputs, path .. "/SKILL.md")
  end
  for path in pairs(runtime.files) do
    if inputs.fingerprints[path] == nil then add_file(inputs, path) end
  end
  return inputs
end

---@param known table<string, integer|false>
---@param fingerprints table<string, integer|false>
local function differ(known, fingerprints)
  for path, fingerprint in pairs(fingerprints) do
    if fingerprint ~= (known[path] or false) then return true end
  end
  for path, fingerprint in pairs(known) do
    if fingerprint and fingerprints[path] == nil then return true end
  end
  return false
end

---@param runtime hippo.Runtime
---@param folders table<string, true>
---@return hippo.Watcher
local function watch_folders(runtime, folders)
  local watcher = watch.new()
  for folder in pairs(folders) do
    local _, err = watcher:add(folder)
    if err and err.code ~= "not_found" then runtime:warn("edits may go unnoticed: %s", err.message) end
  end
  return watcher
end

---Returns once the files differ from `failed`, which are those of a load that failed, or else from those in use.
---@param runtime hippo.Runtime
---@param failed? table<string, integer|false>
local function wait_for_edit(runtime, failed)
  while true do
    -- Watch first and read second, so that nothing falls between. Folders come and go, so each pass starts afresh.
    local watcher <close> = watch_folders(runtime, read_inputs(runtime, failed ~= nil).folders)
    -- A tool may require a module for the first time long after the load.
    setmetatable(runtime.files, {
      __newindex = function(known, path, fingerprint)
        rawset(known, path, fingerprint)
        watcher:add(files.parent(path))
      end,
    })
    if differ(failed or runtime.files, read_inputs(runtime, failed ~= nil).fingerprints) then return end
    watcher:wait()
    local deadline_ms = time.monotonic_ms() + MAX_SETTLE_MS
    while watcher:wait(QUIET_MS) and time.monotonic_ms() < deadline_ms do
    end
  end
end

---@param runtime hippo.Runtime
local function reload_on_edits(runtime)
  local failed
  while true do
    wait_for_edit(runtime, failed)
    failed = read_inputs(runtime, true).fingerprints
    local reloaded, err = runtime.host:submit("reload"):wait()
    if reloaded then return end -- the new state watches from here on
    runtime.log:error("the edit was not loaded, and the last good version goes on: %s", tostring(err))
  end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local job
  runtime:on("ready", function() job = runtime:background({}, reload_on_edits, runtime) end)
  runtime:on("retire", function()
    if job then job:cancel() end
  end)
end

return M
