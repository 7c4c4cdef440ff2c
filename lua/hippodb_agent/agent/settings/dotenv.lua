---Reads .env files. A message names the line but never its value, which may be a key.
local text = require("hippodb_agent.core.text")

local M = {}

---@class hippo.Variable
---@field name string
---@field value string
---@field literal boolean it was in single quotes, so `${VAR}` in it stays
---@field line integer

local ESCAPES = { n = "\n", r = "\r", t = "\t", ['"'] = '"', ["\\"] = "\\" }

---@param source string
---@param from integer just after the opening quote
---@param quote string
---@return integer? position of the closing quote
local function find_closing(source, from, quote)
  while true do
    local at = source:find(quote == '"' and '["\\]' or "'", from)
    if not at or source:sub(at, at) == quote then return at end
    from = at + 2
  end
end

---Reads what follows "=", which in quotes may span lines.
---@param source string
---@param from integer
---@return string? value, string|integer problem_or_line_end, boolean? literal
local function read_value(source, from)
  local quote, start = source:match("^[ \t]*([\"']?)()", from)
  if quote == "" then
    local rest, line_end = source:match("^([^\n]*)()", from)
    if rest:find("^%s*\226\128[\152\156]") then return nil, "the value is in curly quotes; use straight ones" end
    return text.trim(rest:sub(1, (rest:find("%s#") or #rest + 1) - 1)), line_end, false
  end
  local closing = find_closing(source, start, quote)
  if not closing then return nil, "a quote is never closed" end
  local rest, line_end = source:match("^([^\n]*)()", closing + 1)
  if rest:find("^%s*[^%s#]") then return nil, "there is more text after the closing quote" end
  local value = source:sub(start, closing - 1)
  return quote == '"' and value:gsub("\\(.)", ESCAPES) or value, line_end, quote == "'"
end

---@param source string with LF line ends
---@param path string for messages
---@return hippo.Variable[]? variables in order
---@return string? problem
function M.parse(source, path)
  source = source:gsub("\194\160", " ") -- no-break spaces, from copying out of a web page
  local variables, at, line = {}, 1, 1
  while at <= #source do
    local line_end = source:match("^[ \t]*#[^\n]*()", at)
      or source:match("^[ \t]*()\n", at)
      or source:match("^[ \t]*()$", at)
    if not line_end then
      local name, from = source:match("^[ \t]*([%a_][%w_.]*)[ \t]*=()", source:match("^[ \t]*export[ \t]+()", at) or at)
      if not name then return nil, ("%s:%d: expected NAME=value"):format(path, line) end
      local value, outcome, literal = read_value(source, from)
      if not value then return nil, ("%s:%d: %s"):format(path, line, outcome) end
      variables[#variables + 1] = { name = name, value = value, literal = literal, line = line }
      line_end = outcome
    end
    line = line + 1 + select(2, source:sub(at, line_end - 1):gsub("\n", ""))
    at = line_end + 1
  end
  return variables
end

return M
