---Turns a file's bytes into an outline: its text with its headings and pages, as src/knowledge/outline.h describes it.
local core = require("hippodb_agent.core.knowledge")
local errors = require("hippodb_agent.lib.errors")
local media_types = require("hippodb_agent.lib.media_types")

local M = {}

M.MAX_BYTES = 64 << 20

local PDF_TIMEOUT_MS = 120000
local HEADER = "\30(%d*)\31%d*\31%d*\31[^\30\31]*\31"

local FORMATS = {
  ["application/pdf"] = "pdf",
  ["text/csv"] = "csv",
  ["text/html"] = "html",
  ["text/markdown"] = "markdown",
  ["text/tab-separated-values"] = "csv",
  [media_types.DOCX] = "docx",
}

---Anything else is read as plain text, which fails if it is not.
---@param media_type string
---@return hippo.DocumentFormat|"pdf"
function M.format_of(media_type) return FORMATS[media_type] or "text" end

---Poppler runs as a program of its own, so that a malformed file can neither crash nor hang the host.
---@param path string an absolute one, or "-" for `bytes`
---@param bytes string?
---@return string? outline, hippo.Error? err with the code "invalid" if the fault is the file's
function M.pdf(path, bytes)
  local options = { stdin = bytes, timeout_ms = PDF_TIMEOUT_MS, max_bytes = M.MAX_BYTES }
  local result, err = require("hippodb_agent.lib.exec")({ "pdftotext", "-enc", "UTF-8", path, "-" }, options)
  ---@cast result hippo.ExecResult
  if err and err.code == "not_found" then
    return nil, errors.new("unsupported", "reading it needs pdftotext: install the package poppler-utils")
  elseif err then
    local is_files = err.code == "timeout" or err.code == "too_large"
    return nil, errors.new(is_files and "invalid" or err.code, "it could not be read: " .. err.message)
  elseif result.code ~= 0 then
    local is_locked = result.stderr:find("password") ~= nil
    return nil, errors.new("invalid", is_locked and "it has a password" or "it is not a PDF, or it is damaged")
  end
  local outline, problem = core.read("pages", require("hippodb_agent.core.text").repair(result.stdout))
  if outline and not outline:find("\30", 1, true) then
    return nil, errors.new("invalid", "it has no text, as with a scan: run it through OCR first")
  end
  return outline, problem
end

---An error's message calls the file "it".
---@param media_type string
---@param bytes string
---@return string? outline, hippo.Error? err
function M.outline(media_type, bytes)
  local format = bytes:find("^%%PDF%-") and "pdf" or M.format_of(media_type)
  if format == "pdf" then return M.pdf("-", bytes) end
  return core.read(format --[[@as hippo.DocumentFormat]], bytes)
end

---An outline as a model should read it, with a mark where each page after the first begins.
---@param outline string
---@return string
function M.plain(outline)
  local page, parts, title = "1", {}, outline:match("^[^\30]*")
  for number, text in outline:gmatch(HEADER .. "([^\30]*)") do
    if number ~= "0" and number ~= page then
      parts[#parts + 1], page = ("[page %s]\n"):format(number), number
    end
    parts[#parts + 1] = text:sub(-1) == "\n" and text or text .. "\n"
  end
  local body = table.concat(parts)
  return body:find(title:sub(1, 20), 1, true) and body or title .. "\n\n" .. body
end

return M
