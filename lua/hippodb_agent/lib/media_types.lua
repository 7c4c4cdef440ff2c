---The media types of the files that an agent can read or show, by the endings of their names.
local M = {}

M.DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
M.UNKNOWN = "application/octet-stream"

local BY_ENDING = {
  csv = "text/csv",
  docx = M.DOCX,
  gif = "image/gif",
  htm = "text/html",
  html = "text/html",
  jpeg = "image/jpeg",
  jpg = "image/jpeg",
  markdown = "text/markdown",
  md = "text/markdown",
  mdx = "text/markdown",
  pdf = "application/pdf",
  png = "image/png",
  tsv = "text/tab-separated-values",
  webp = "image/webp",
  xhtml = "text/html",
}

---Every provider that takes pictures takes these.
M.PICTURES = { ["image/png"] = true, ["image/jpeg"] = true, ["image/gif"] = true, ["image/webp"] = true }

---Browsers guess a file's type badly, so a known ending counts for more than the type that was declared.
---@param name string?
---@param declared string? such as a Content-Type header
---@return string
function M.of(name, declared)
  declared = (declared or ""):lower():match("^%s*([%w.+-]+/[%w.+-]+)")
  return BY_ENDING[((name or ""):match("%.(%w+)$") or ""):lower()] or declared or M.UNKNOWN
end

return M
