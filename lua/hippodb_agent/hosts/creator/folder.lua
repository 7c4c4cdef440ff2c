-- The folder that the creator writes to. It knows which files are its own, and replaces no other unasked.
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")
local fs = require("hippodb_agent.core.fs")
local text = require("hippodb_agent.core.text")

local VERIFY_TIMEOUT_MS = 300000

---@class hippo.ProjectFolder
---@field path string
---@field written table<string, string> the text that this run put in each file
local Folder = {}
Folder.__index = Folder

---@private
---@param path string
---@return boolean
function Folder:is_untouched(path)
  return self.written[path] ~= nil and files.read(files.join(self.path, path)) == self.written[path]
end

---The files that writing would destroy: those that exist, differ, and are not as this run left them.
---@param project hippo.ProjectFile[]
---@return string[] paths
function Folder:conflicts(project)
  local found = {}
  for _, file in ipairs(project) do
    local path = files.join(self.path, file.path)
    if fs.stat(path, true) and files.read(path) ~= file.text and not self:is_untouched(file.path) then
      found[#found + 1] = file.path
    end
  end
  return found
end

-- By way of a new file, so that a full disk leaves the old one whole and a link is replaced rather than followed.
local function write_file(path, content)
  local made, err = fs.mkdir(files.parent(path))
  if not made then return nil, err end
  local draft = ("%s/.hippo-create-%d"):format(files.parent(path), fs.pid())
  local file, problem = io.open(draft, "wb")
  if file then
    local _, unwritten = file:write(content)
    local _, unflushed = file:close()
    problem = unwritten or unflushed
  end
  problem = problem or select(2, os.rename(draft, path))
  if not problem then return true end
  os.remove(draft)
  return nil, errors.new("io", ("cannot write %s: %s"):format(path, problem))
end

---Writes all the files or, if there is a conflict and no leave to `overwrite`, none. Files that this run wrote earlier
---and that are no longer part of the project are removed.
---@param project hippo.ProjectFile[]
---@param overwrite boolean?
---@return true?, hippo.Error?
function Folder:write(project, overwrite)
  local conflicts = overwrite and {} or self:conflicts(project)
  if conflicts[1] then
    local listed = table.concat(conflicts, ", ", 1, math.min(#conflicts, 8)) .. (conflicts[9] and " and more" or "")
    return nil, errors.new("exists", ("nothing was written: %s already has %s"):format(self.path, listed))
  end
  local kept = {}
  for _, file in ipairs(project) do
    local done, err = write_file(files.join(self.path, file.path), file.text)
    if not done then return nil, err end
    self.written[file.path], kept[file.path] = file.text, true
  end
  for path in pairs(self.written) do
    if not kept[path] and self:is_untouched(path) then os.remove(files.join(self.path, path)) end
    if not kept[path] then self.written[path] = nil end
  end
  return true
end

---Replaces the one place where `old` occurs in a file that this run wrote.
---@param path string
---@param old string
---@param new string
---@return true?, (hippo.Error|string)?
function Folder:edit(path, old, new)
  if not self:is_untouched(path) then return nil, path .. " is not a file as the creator wrote it" end
  local content = self.written[path]
  local first, last = content:find(old, 1, true)
  if not first or content:find(old, first + 1, true) then return nil, "the old text must occur exactly once" end
  content = content:sub(1, first - 1) .. new .. content:sub(last + 1)
  local done, err = write_file(files.join(self.path, path), content)
  if done then self.written[path] = content end
  return done, err
end

---Runs `hippo check` and `hippo test` on the folder, as the user would. It stops at the first that fails.
---@return { ok: boolean, check: string?, test: string? } with what each printed
function Folder:verify()
  local report = {} ---@type table<string, any>
  for _, command in ipairs({ "check", "test" }) do
    local argv = { assert(fs.realpath("/proc/self/exe")), command, "--", self.path }
    local result, err = require("hippodb_agent.lib.exec")(argv, { timeout_ms = VERIFY_TIMEOUT_MS })
    report[command] = result and text.trim(result.stdout .. result.stderr) or tostring(err)
    report.ok = result ~= nil and result.ok
    if not report.ok then break end
  end
  return report
end

local M = {}

---@param path string
---@return hippo.ProjectFolder
function M.new(path) return setmetatable({ path = path, written = {} }, Folder) end

return M
