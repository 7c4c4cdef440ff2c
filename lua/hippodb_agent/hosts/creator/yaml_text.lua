-- Writes JSON values as block YAML. Only the plainest words go without quotes.
local json = require("hippodb_agent.core.json")
local prose = require("hippodb_agent.lib.prose")

local M = {}

local MAX_INLINE_BYTES = 80

-- Words that some YAML reader takes for a boolean or for null.
local AMBIGUOUS = { y = true, n = true, yes = true, no = true, on = true, off = true, null = true }
AMBIGUOUS["true"], AMBIGUOUS["false"] = true, true

local function scalar(value)
  if type(value) == "string" and value:find("^[A-Za-z][A-Za-z0-9_. -]*$") and not value:find(" $") then
    if not AMBIGUOUS[value:lower()] then return value end
  end
  return prose.escape_invisible(json.encode(value), "\\u%04X")
end

local function is_block(value)
  local kind = json.kind(value)
  return (kind == "object" or kind == "array") and next(value) ~= nil
end

local function inline(value)
  if not is_block(value) then return scalar(value) end
  if json.kind(value) == "object" then return nil end
  local texts = {}
  for i, item in ipairs(value) do
    if is_block(item) then return nil end
    texts[i] = scalar(item)
  end
  local text = "[" .. table.concat(texts, ", ") .. "]"
  return #text <= MAX_INLINE_BYTES and text or nil
end

-- The first line is not indented, so that it can follow a dash.
local function block(value, indent)
  local lines, inner = {}, indent .. "  "
  if json.kind(value) == "array" then
    for i, item in ipairs(value) do
      lines[i] = "- " .. (inline(item) or block(item, inner))
    end
  else
    for i, key in ipairs(json.keys(value)) do
      local text = inline(value[key])
      lines[i] = scalar(key) .. (text and ": " .. text or ":\n" .. inner .. block(value[key], inner))
    end
  end
  return table.concat(lines, "\n" .. indent)
end

---@param value any
---@return string
function M.encode(value) return (is_block(value) and block(value, "") or scalar(value)) .. "\n" end

return M
