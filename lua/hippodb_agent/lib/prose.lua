-- Small operations on the text of a document.
local cut = require("hippodb_agent.core.text").cut
local fold = require("hippodb_agent.core.text").fold

local M = {}

local MAX_NAME_BYTES = 1000

---One line, cut at a sentence or a word if it is longer than `limit` bytes.
---@param text any
---@param limit integer
---@return string? nil unless `text` is a string with something in it
function M.line(text, limit)
  if type(text) ~= "string" then return nil end
  text = cut(text, limit * 4):gsub("%[([^][]*)%]%([^()%s]*%)", "%1"):gsub("[%c ]+", " "):gsub("^ ", ""):gsub(" $", "")
  if #text <= limit then return text ~= "" and text or nil end
  local head = cut(text, limit - 3)
  local sentences = head:match("^(.*[.!?]) ")
  if sentences and #sentences > limit // 4 then return sentences end
  return (head:match("^(.+) ") or head) .. "..."
end

---Joins the texts that are given as sentences.
---@param first string?
---@param second string?
---@return string?
function M.join(first, second)
  if not (first and second) then return first or second end
  return first .. (first:find("[.!?:]$") and " " or ". ") .. second
end

---@param count integer
---@param noun string whose plural ends in "s"
---@return string
function M.count(count, noun) return ("%d %s%s"):format(count, noun, count == 1 and "" or "s") end

---The letters of Latin-1 that Unicode does not treat as a plain letter with an accent.
local UNACCENTED = { ["æ"] = "a", ["ð"] = "d", ["ø"] = "o", ["þ"] = "t" }

---`findPetsByID` and `Find pets/by ID` both give `find_pets_by_id`. Only Latin letters and digits are kept.
---@param text string
---@return string
function M.snake(text)
  text = text:sub(1, MAX_NAME_BYTES):gsub("([a-z0-9\128-\255])([A-Z])", "%1_%2")
  text = text:gsub("([a-z0-9])(\195[\128-\158])", "%1_%2") -- before an accented capital
  text = fold((text:gsub("([A-Z])([A-Z][a-z][a-z])", "%1_%2"))):gsub("\195.", UNACCENTED)
  return (text:gsub("[^A-Za-z0-9]+", "_"):gsub("^_", ""):gsub("_$", ""):lower())
end

local INVISIBLE = {
  { 0x7F, 0x9F },
  { 0x200B, 0x200F },
  { 0x2028, 0x202E },
  { 0x2060, 0x206F },
  { 0xFEFF, 0xFEFF },
  { 0xFFFE, 0xFFFF },
}

---Replaces the characters that an editor hides, or that reorder a line, so that generated text is what it seems.
---@param text string
---@param format string given the code point
---@return string
function M.escape_invisible(text, format)
  return (
    text:gsub("[\127\xC2\xE2\xEF][\128-\191]*", function(character)
      local code = utf8.len(character) == 1 and utf8.codepoint(character) or 0
      for _, range in ipairs(INVISIBLE) do
        if code >= range[1] and code <= range[2] then return format:format(code) end
      end
    end)
  )
end

return M
