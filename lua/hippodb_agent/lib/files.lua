---Paths and whole files.
local errors = require("hippodb_agent.lib.errors")

local M = {}

local ENOENT = 2

---@param path string
---@return string? bytes, hippo.Error? err
function M.read(path)
  local file <close>, problem, number = io.open(path, "rb")
  if not file then return nil, errors.new(number == ENOENT and "not_found" or "io", "cannot read " .. problem) end
  local bytes, failure = file:read("a")
  if not bytes then return nil, errors.new("io", ("cannot read %s: %s"):format(path, failure)) end
  return bytes
end

---Reads a file that a person wrote: UTF-8, without its byte order mark, and with LF line ends.
---@param path string
---@return string? text, hippo.Error? err
function M.read_text(path)
  local text, err = M.read(path)
  if not text then return nil, err end
  if text:sub(1, 3) == "\239\187\191" then text = text:sub(4) end
  if text:find("\r", 1, true) then text = text:gsub("\r\n?", "\n") end
  local _, bad = utf8.len(text)
  bad = text:find("\0", 1, true) or bad
  if not bad then return text end
  local _, lines_before = text:sub(1, bad):gsub("\n", "")
  return nil, errors.new("invalid", ("%s:%d: this is not UTF-8 text; save it as UTF-8"):format(path, lines_before + 1))
end

---@param folder string
---@param path string kept as it is if absolute
---@return string
function M.join(folder, path)
  if path:sub(1, 1) == "/" or folder == "." then return path end
  return folder:gsub("/+$", "") .. "/" .. path
end

---@param path string
---@return string
function M.parent(path)
  local folder = path:match("^(.*)/[^/]*$")
  return folder == "" and "/" or folder or "."
end

return M
