---A sound copy of a data folder that is in use.
---
---Each database is copied as it is at one moment. The journals come last, because they hold what the other files rely
---on: the fingerprints of masked values, and the erasures that are not finished. An erasure that overlaps the copy
---could leave it half erased, so then whatever has changed is copied again.
---
---A backup has a part for the agent, and one below it for each sub-agent that keeps its data elsewhere.
local database = require("hippodb_agent.core.database")
local defer = require("hippodb_agent.lib.defer")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local time = require("hippodb_agent.core.time")

---`STREAM` is the folder of a part's journal from JetStream.
local M = { STREAM = "jetstream" }

local SQLITE_HEADER = "SQLite format 3\0"
local MAX_PASSES = 50
---A file's modification time advances in ticks of up to this long, so a write within one tick may not change it.
local TICK_S = 0.02

---@class hippo.BackupPart
---@field below string its place in the backup: empty, or a path that ends in a slash
---@field from? string a data folder
---@field stream? hippo.StreamExport with workers, where its journal is

---@class hippo.Backup
---@field parts hippo.BackupPart[]
---@field to string
---@field copied table<string, string|false> the state in which each file was copied, by its relative path
---@field empty table<string, true> the databases that have no bytes

---@param path string
local function remove_tree(path)
  for _, name in ipairs((fs.stat(path, true) or {}).type == "directory" and fs.list(path) or {}) do
    remove_tree(path .. "/" .. name)
  end
  os.remove(path)
end

---@param root string
---@param below string
---@param found string[] gains the relative paths of the files, without those that SQLite keeps beside a database
---@return string[] found
local function list_files(root, below, found)
  for _, name in ipairs(assert(fs.list(root .. "/" .. below))) do
    local kind = (fs.stat(root .. "/" .. below .. name) or {}).type
    if kind == "directory" and name ~= "lost+found" and name ~= M.STREAM then
      list_files(root, below .. name .. "/", found)
    elseif kind == "file" and not (name:find("%-wal$") or name:find("%-shm$") or name:find("%-journal$")) then
      found[#found + 1] = below .. name
    end
  end
  return found
end

---@param backup hippo.Backup
---@return table<string, string> paths of the files to copy, by their paths in the backup
local function sources_of(backup)
  local sources = {}
  for _, part in ipairs(backup.parts) do
    for _, name in ipairs(part.from and list_files(part.from, "", {}) or {}) do
      sources[part.below .. name] = part.from .. "/" .. name
    end
  end
  return sources
end

---@param name string
---@return boolean
local function is_journal(name) return ("/" .. name):find("/journal/[^/]*%.db$") ~= nil end

---@param path string
---@return string|false state that differs after any write; false if that is not sure
local function state_of(path)
  local parts = {}
  for i, part in ipairs({ path, path .. "-wal" }) do
    local info = fs.stat(part) or { size = 0, modified = 0 }
    if time.now() - info.modified < TICK_S then return false end
    parts[i] = ("%d %.6f"):format(info.size, info.modified)
  end
  return table.concat(parts, " ")
end

---@param from string
---@param to string
---@return true?, hippo.Error?
local function copy_file(from, to)
  local file, problem = io.open(from, "rb")
  if not file then return nil, errors.new("io", "cannot read " .. problem) end
  local header = file:read(#SQLITE_HEADER)
  file:close()
  os.remove(to)
  if header == SQLITE_HEADER then return require("hippodb_agent.core.backup").copy(files.parent(from), from, to) end
  local bytes, err = files.read(from)
  if not bytes then return nil, err end
  return fs.write_private(to, bytes)
end

---Brings the copy of some of the files up to date.
---@param backup hippo.Backup
---@param journals boolean those, or all the others
local function copy_changed(backup, journals)
  local present = {}
  for name, from in pairs(sources_of(backup)) do
    local state = state_of(from)
    if is_journal(name) == journals and not (state and state == backup.copied[name]) then
      local _, err = copy_file(from, backup.to .. "/" .. name)
      if err and fs.stat(from) then error(err, 0) end
      backup.copied[name] = state
    end
    present[name] = fs.stat(from)
    backup.empty[name] = (is_journal(name) or name:find("%.fabric$")) and (present[name] or {}).size == 0 or nil
  end
  for name in pairs(backup.copied) do
    if not present[name] then
      remove_tree(backup.to .. "/" .. name)
      backup.copied[name] = nil
    end
  end
end

---Every erasure raises a fence in its journal, before and after it erases from the other files.
---@param folder string
---@return string fences the latest of each journal that has one
local function fences_in(folder)
  local fences = {}
  for _, name in ipairs(fs.list(folder .. "/journal") or {}) do
    local sql = "SELECT raised FROM fences ORDER BY raised DESC LIMIT 1"
    local rows = name:find("%.db$") and database.query(folder .. "/journal/" .. name, sql, "[]", 1, true)
    if rows and rows[1] then fences[#fences + 1] = name .. " " .. rows[1].raised end
  end
  return table.concat(fences, " ")
end

---@param backup hippo.Backup
---@param of_copy boolean reads the local journals in the copy, which is what counts once they are in it
---@return string
local function erasures_of(backup, of_copy)
  local marks = {}
  for _, part in ipairs(backup.parts) do
    local folder = part.from and of_copy and backup.to .. "/" .. part.below or part.from
    marks[#marks + 1] = folder and fences_in(folder)
    marks[#marks + 1] = part.stream and part.stream:erasures()
  end
  return table.concat(marks, "\n")
end

---@param backup hippo.Backup
local function copy_streams(backup)
  for _, part in ipairs(backup.parts) do
    if part.stream then part.stream:save(backup.to .. "/" .. part.below .. M.STREAM) end
  end
end

---@param backup hippo.Backup
local function copy_all(backup)
  copy_changed(backup, false) -- so that each pass has little to do
  copy_streams(backup)
  for _ = 1, MAX_PASSES do
    local erasures = erasures_of(backup, false)
    copy_changed(backup, false)
    copy_changed(backup, true)
    copy_streams(backup)
    if erasures_of(backup, true) == erasures then return end
  end
  errors.raise("busy", "each of %d attempts met an erasure; try again", MAX_PASSES)
end

---@param path string
---@param report { files: integer, bytes: integer }
local function measure(path, report)
  local info = assert(fs.stat(path))
  for _, name in ipairs(info.type == "directory" and assert(fs.list(path)) or {}) do
    measure(path .. "/" .. name, report)
  end
  if info.type == "file" then
    report.files, report.bytes = report.files + 1, report.bytes + info.size
  end
end

---@param folder string
---@return string path absolute and without links, also where its end does not exist yet
local function resolve(folder)
  folder = folder:gsub("(.)/+$", "%1")
  return fs.realpath(folder) or files.join(resolve(files.parent(folder)), folder:match("[^/]*$"))
end

---Copies an agent's data. `to` must be new or empty, and gets its contents only once they are whole. Raises.
---@param parts hippo.BackupPart[]
---@param to string
---@return { files: integer, bytes: integer, empty: string[] } report `empty` lists the databases that have no bytes
function M.run(parts, to)
  if to == "" then errors.raise("invalid", "the backup's folder needs a name") end
  to = resolve(to)
  for _, part in ipairs(parts) do
    local from = part.from and resolve(part.from)
    if from and (to .. "/"):sub(1, #from + 1) == from .. "/" then
      errors.raise("invalid", "%s is inside the data folder; put the backup elsewhere", to)
    end
  end
  if fs.stat(to) and (fs.list(to) or { "a file" })[1] then
    errors.raise("conflict", "%s exists and is not an empty folder; name a new one", to)
  end
  local backup = { parts = parts, to = ("%s.%d.partial"):format(to, fs.pid()), copied = {}, empty = {} }
  remove_tree(backup.to)
  assert(fs.mkdir(backup.to))
  local _ <close> = defer(function() remove_tree(backup.to) end)
  copy_all(backup)
  local report = { files = 0, bytes = 0, empty = require("hippodb_agent.core.json").keys(backup.empty) }
  measure(backup.to, report)
  local renamed, problem = os.rename(backup.to, to)
  if not renamed then errors.raise("io", "cannot make %s: %s; name a new folder inside it", to, problem) end
  return report
end

return M
