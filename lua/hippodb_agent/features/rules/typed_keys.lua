---Finds a key in what a user typed, by the words around it and never by its value. If right keys were recognised
---anywhere, one message could try thousands of guesses.
local tables = require("hippodb_agent.lib.tables")
local trim = require("hippodb_agent.core.text").trim

local M = {}

local MAX_KEY_BYTES, MIN_WORD_BYTES = 1024, 5
local ANSWERS =
  require("hippodb_agent.features.gateway.names").set("cancel hello later never nevermind please sorry thanks")
local NO_KEYS = require("hippodb_agent.features.gateway.names").set(
  "a again all an everything for it me my now our please that the these this those your yourself"
)

---@param book hippo.RuleBook
---@return string[] patterns for the names of its keys
local function names_of(book)
  local names = { "safety key", "unlock key" }
  for _, key in pairs(book.keys) do
    names[#names + 1] = key.label:lower():gsub("[ _-]key$", ""):gsub("%p", "%%%0") .. " key"
  end
  return names
end

---Whether a text, the model's or a tool's, asks for a key.
---@param book hippo.RuleBook
---@param text string
---@return boolean
function M.asks(book, text)
  text = text:lower()
  for _, name in ipairs(names_of(book)) do
    if text:find(name) then return true end
  end
  return text:find("/unlock", 1, true) ~= nil
end

---The ways to read what follows a cue, longest first: all of it, a quotation or a clause, and its first word.
---@param rest string
---@return { key: string, after: string }[]
local function readings(rest)
  rest = trim(rest)
  local start = rest:sub(1, MAX_KEY_BYTES)
  local _, clause, clause_end = start:match("^([\"'`])(.-)%1()")
  if not clause then
    clause, clause_end = (start .. " "):match("^(.-)[,;.!?]() ")
  end
  local all, word = { { key = start, after = "" } }, start:match("^%S*")
  if clause then all[2] = { key = clause, after = rest:sub(clause_end) } end
  if word ~= start and not word:find("[,;.!?\"'`]$") then
    all[#all + 1] = { key = word, after = rest:sub(#word + 1) }
  end
  return all
end

---@param line string
---@param cues string[]
---@return integer? from, integer? to
local function first_cue(line, cues)
  local lower, first, last = line:lower(), nil, nil
  for _, cue in ipairs(cues) do
    local from, to = lower:find(cue)
    if from and (not first or from < first) and line:find("%S", to + 1) then
      first, last = from, to
    end
  end
  return first, last
end

---Finds "unlock KEY", typed without its slash. "Unlock the door for me" holds no key.
---@param line string
---@param expected "asked"|"locked"
---@return integer? from, integer? to
local function bare_unlock(line, expected)
  local lower = line:lower()
  local from, to = lower:find("%f[%a]unlock%f[%s:]:?")
  if not from then return nil end
  for _, filler in ipairs({ "it", "me", "please", "with", "using" }) do
    to = select(2, lower:find("^%s+" .. filler .. "%f[%s:]:?", to + 1)) or to
  end
  local word, after = lower:match("^%s*(%S+)(.*)", to + 1)
  if not word or NO_KEYS[word:match("^(%a+)%p*$") or ""] then return nil end
  local is_command = not lower:sub(1, from - 1):gsub("please", ""):find("%w")
  if word:find("^%a+%p*$") and not is_command and (after:find("%S") or expected ~= "asked") then return nil end
  return from, to
end

---Takes the keys out of a message, each with the rest of its line unless it is right.
---@param book hippo.RuleBook
---@param text string
---@param expected "asked"|"locked"|nil a key was just asked for, or is needed
---@param check? fun(keys: string[]): string, integer? gives the verdict, and which is right; only the first is checked
---@return string
function M.remove(book, text, expected, check)
  local function stand_in(rest)
    if not check then return "[The user typed a key.]" end
    local all = readings(rest)
    local verdict, right = check(tables.map(all, function(reading) return reading.key end))
    check = nil
    return ("[The user typed a key. %s]%s"):format(verdict, right and all[right].after or "")
  end

  local word = expected and trim(text) or ""
  if #word >= MIN_WORD_BYTES and #word <= MAX_KEY_BYTES and not word:find("[%s?]") and not word:find("^/") then
    local plain = word:lower():match("^([%a\128-\255]+)%p*$")
    if not plain or expected == "asked" and not ANSWERS[plain] then return stand_in(word) end
  end
  local cues, names = { "%f[^%s\0]/unlock%f[%s:]:?" }, names_of(book)
  names[#names + 1] = expected and "%f[%a]key"
  for _, name in ipairs(names) do
    table.move({ name .. " is%f[%s:]:?", name .. " ?[:=]" }, 1, 2, #cues + 1, cues)
  end
  local lines = {}
  for line in text:gsub("^%s*/unlock%s+", "/unlock "):gmatch("[^\n]*") do -- the key may be on the next line
    local from, to = first_cue(line, cues)
    if not from and expected then
      from, to = bare_unlock(line, expected)
    end
    lines[#lines + 1] = from and line:sub(1, from - 1) .. stand_in(line:sub(to + 1)) or line
  end
  return table.concat(lines, "\n")
end

return M
