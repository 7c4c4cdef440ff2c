---Matches field names against lists of phrases, by whole words: `cardNumber` is "card number", `company` is no "pan".
local fold = require("hippodb_agent.core.text").fold

local M = {}

local LONGEST_PHRASE = 5

---@param words string
---@return table<string, true>
function M.set(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

---A last word that makes the field a fact about the thing, not the thing: `password_changed_at`, `token_count`.
local ABOUT = M.set([[at count enabled expired expires format id ids in kind length limit method ms name policy provider
  required source status template type types updated url usage used valid verified version]])

---Last words that change nothing: `phone_number_2` is a phone.
local NEUTRAL = M.set([[addr address addresses alt bcc cc e from home list no nr num number numbers personal primary
  secondary to value work]])

---@param name string
---@return string[] words in lower case, without numbers
function M.words(name)
  local spaced = name:sub(1, 200):gsub("([%l\128-\255])(%u)", "%1 %2"):gsub("(%u)(%u%l%l)", "%1 %2")
  local words = {}
  for word in fold(spaced):lower():gmatch("[%a\128-\255]+") do
    words[#words + 1] = word
  end
  return words
end

---@class hippo.NameRule: hippo.FieldPolicy
---@field alone? boolean must be the whole name
---@field unless_after? table<string, true> words that give it another meaning

---@alias hippo.NameIndex table<string, hippo.NameRule[]>

---Adds phrases to an index. A phrase that starts with "=" must be the whole name.
---@param index hippo.NameIndex
---@param phrases string[]
---@param rule hippo.NameRule
function M.add(index, phrases, rule)
  local alone = setmetatable({ alone = true }, { __index = rule })
  local just_rule, just_alone = { rule }, { alone } -- most phrases have one rule, and share these lists
  for _, phrase in ipairs(phrases) do
    local key = phrase:find("[^%l =]") and table.concat(M.words(phrase)) or phrase:gsub("[ =]", "")
    local earlier, own = index[key], phrase:byte() == 61 and just_alone or just_rule
    index[key] = earlier and table.move(earlier, 1, #earlier, 1, { [#earlier + 1] = own[1] }) or own
  end
end

---@param index hippo.NameIndex
---@param joined string
---@return hippo.NameRule[]? rules, boolean? plural
local function look_up(index, joined)
  if index[joined] or #joined < 6 or joined:byte(-1) ~= 115 or joined == "tokens" then return index[joined] end
  return index[joined:sub(1, -2)] or joined:byte(-2) == 101 and index[joined:sub(1, -3)] or nil, true
end

---@class hippo.NameMatch
---@field rule hippo.NameRule
---@field first integer
---@field last integer
---@field plural? boolean

---@param rule hippo.NameRule
---@param words string[]
---@param first integer
---@param last integer
---@return boolean
local function applies(rule, words, first, last)
  if rule.alone and (first > 1 or last < #words) then return false end
  if rule.unless_after and rule.unless_after[words[first - 1] or ""] then return false end
  if rule.strategy ~= "contact" then return last == #words or not ABOUT[words[#words]] end
  for i = last + 1, #words do
    if not NEUTRAL[words[i]] then return false end
  end
  return true
end

---The rules that match a name. The "address" of `email_address` is not a match of its own.
---@param index hippo.NameIndex
---@param words string[]
---@return hippo.NameMatch[]
function M.match(index, words)
  local matches, contact = {}, nil
  for first = 1, #words do
    local joined = ""
    for last = first, math.min(#words, first + LONGEST_PHRASE - 1) do
      joined = joined .. words[last]
      local rules, plural = look_up(index, joined)
      for i = 1, rules and #rules or 0 do
        local rule = rules and rules[i] --[[@as hippo.NameRule]]
        if applies(rule, words, first, last) and not (contact and first > contact and NEUTRAL[joined]) then
          if rule.strategy == "contact" then contact = contact or first end
          matches[#matches + 1] = { rule = rule, first = first, last = last, plural = plural }
        end
      end
    end
  end
  return matches
end

---@param word string
---@return boolean
function M.is_neutral(word) return NEUTRAL[word] == true end

return M
