---The content of stored entries: what a user, a model or a tool said, apart from the structure that holds it.
local json = require("hippodb_agent.core.json")
local phrases = require("hippodb_agent.core.phrases")

local M = {}

local STRUCK = "[erased]"
M.STRUCK = STRUCK

---The fields of an entry that are visited as content, or hold none.
local KNOWN = {}
for name in
  (
    "text texts replaced error calls context shown read note said compacted native role id name origin options "
    .. "started ended cut_short correction model tools usage trace images media"
  ):gmatch("%S+")
do
  KNOWN[name] = true
end

---Gives the text to keep. `is_name` marks what is seldom content: a key, a number, or a field of unknown meaning.
---@alias hippo.TextVisitor fun(text: string, is_name?: boolean): string

---Visits the texts in a JSON value, and in any JSON that those hold. Tables are changed in place.
---@param value any
---@param visit hippo.TextVisitor
---@return any value, boolean changed
function M.walk(value, visit)
  local kind = json.kind(value)
  if kind == "object" or kind == "array" then
    local changed = false
    for _, key in ipairs(kind == "object" and json.keys(value) or {}) do
      if visit(key, true) ~= key then
        value[key], changed = nil, true
      end
    end
    for key, member in pairs(value) do
      local kept, is_other = M.walk(member, visit)
      if is_other then
        value[key], changed = kept, true
      end
    end
    return value, changed
  elseif kind == "number" then
    local text = json.encode(value)
    local is_struck = visit(text, true) ~= text
    return is_struck and STRUCK or value, is_struck
  elseif kind ~= "string" then
    return value, false
  end
  local inner = value:find("^%s*[%[{]") and json.decode(value)
  if inner then
    local kept, changed = M.walk(inner, visit)
    return changed and json.encode(kept) or value, changed
  end
  local kept = visit(value)
  return kept, kept ~= value
end

---Visits what an entry says, and keeps what `visit` gives. Its context, which memory and hooks added, is left out.
---@param entry table
---@param visit hippo.TextVisitor
---@return boolean changed
function M.visit(entry, visit)
  local changed = false
  local function at(holder, key, visitor)
    if not holder or holder[key] == nil then return end
    local kept, is_other = M.walk(holder[key], visitor or visit)
    holder[key], changed = kept, changed or is_other
  end
  at(entry, "text")
  at(entry, "texts")
  at(entry, "replaced")
  at(entry.error, "message")
  for _, call in ipairs(entry.calls or {}) do
    at(call, "arguments")
  end
  local function visit_name(text) return visit(text, true) end
  for _, files in pairs({ entry.images, entry.media }) do
    for _, file in ipairs(files) do
      at(file, "name", visit_name) -- no phrase can be found in its base64, which may be megabytes
    end
  end
  for name, value in pairs(entry) do
    local has_text = type(value) == "string" or type(value) == "table"
    if has_text and not KNOWN[name] then at(entry, name, visit_name) end
  end
  return changed
end

---Puts a mark in place of each phrase. A text that still holds one, in some other spelling, goes whole.
---@param text string
---@param folded_phrases string[]
---@return string
function M.strike(text, folded_phrases)
  for _, phrase in ipairs(folded_phrases) do
    local pattern = phrase:gsub("%p", "%%%0"):gsub(" ", "%%s+"):gsub(
      "%%?%l",
      function(letter) return #letter == 1 and ("[%s%s]"):format(letter, letter:upper()) or nil end
    )
    pattern = (phrase:find("^%w") and "%f[%w]" or "") .. pattern .. (phrase:find("%w$") and "%f[%W]" or "")
    local ran, struck = pcall(string.gsub, text, pattern, STRUCK) -- a phrase of many words is too complex a pattern
    text = ran and struck or text
    if phrases.holds(phrases.fold(text), phrase) then return STRUCK end
  end
  return text
end

return M
