---@meta hippodb_agent.core.fs

---A missing path gives the code "not_found".
local fs = {}

---@param path string
---@param keep_link? boolean describe a link, not its target
---@return { type: "file"|"directory"|"link"|"other", size: integer, mode: integer, modified: number }?, hippo.Error?
function fs.stat(path, keep_link) end

---@param path string
---@return string[]? names sorted
---@return hippo.Error?
function fs.list(path) end

---@param path string
---@return string?, hippo.Error?
function fs.realpath(path) end

---Makes a folder and those above it, owner-only.
---@param path string
---@return true?, hippo.Error?
function fs.mkdir(path) end

---Makes a new temporary folder.
---@return string?, hippo.Error?
function fs.mkdtemp() end

---Replaces a file in one step, synced and owner-only, making its folders.
---@param path string
---@param bytes string
---@param keep_existing? boolean succeed without a change if the file exists
---@return true?, hippo.Error?
function fs.write_private(path, bytes, keep_existing) end

---Takes the advisory lock of an open file or folder, which holds until it is closed. Does not wait.
---@param file file*
---@return boolean taken false if another has it
function fs.try_lock(file) end

---The room that this process can still use on the file system of a path. Nil if the file system does not say.
---@param path string
---@return number?, hippo.Error?
function fs.free_bytes(path) end

---@return table<string, string>
function fs.environment() end

---@return integer
function fs.pid() end

return fs
