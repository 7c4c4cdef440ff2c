---Standard input, a line at a time, while other tasks run.
local errors = require("hippodb_agent.lib.errors")
local terminal = require("hippodb_agent.core.terminal")

local M = {}

local MAX_LINE_BYTES = 64 * 1024 * 1024

---@class hippo.Lines
---@field private input hippo.Input
---@field private chunk string
---@field private at integer the first unread byte of `chunk`
---@field private edits? boolean
---@field private begun? boolean
local Lines = {}
Lines.__index = Lines

---@param edits? boolean with line editing and history, for a terminal
---@return hippo.Lines
function M.open(edits)
  return setmetatable({ input = assert(terminal.input(edits)), edits = edits, chunk = "", at = 1 }, Lines)
end

---The next line without its LF or CRLF, or a byte order mark at the start. Raises beyond 64 MiB. When editing, the
---lines of a paste come as one.
---@param prompt? string when editing
---@return string? line nil at the end
function Lines:read(prompt)
  if self.edits then
    local entry = self.input:read(prompt)
    return entry and (entry:gsub("\n+$", ""))
  end
  local pieces, size = {}, 0
  while true do
    local line_end = self.chunk:find("\n", self.at, true)
    pieces[#pieces + 1] = self.chunk:sub(self.at, (line_end or 0) - 1)
    size = size + #pieces[#pieces]
    if size > MAX_LINE_BYTES then errors.raise("too_large", "a line of the input is longer than 64 MiB") end
    if line_end then
      self.at = line_end + 1
      break
    end
    self.chunk, self.at = self.input:read() or "", 1
    if self.chunk == "" and size == 0 then return nil end
    if self.chunk == "" then break end
  end
  local line = table.concat(pieces)
  if not self.begun and line:sub(1, 3) == "\239\187\191" then line = line:sub(4) end
  self.begun = true
  return line:byte(-1) == 13 and line:sub(1, -2) or line
end

---Also ends a `read` that is waiting.
function Lines:close() self.input:close() end
Lines.__close = Lines.close

return M
