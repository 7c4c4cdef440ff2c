---Knows an erased value in other words: a date or a long number in another spelling, or most of a phrase's own words in
---another form or order. These tests are loose, so they are only for turns that were shown the value.
local content = require("hippodb_agent.agent.erasure.content")
local phrases = require("hippodb_agent.core.phrases")
local retrieval = require("hippodb_agent.core.retrieval")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local MIN_DIGITS = 7

---@param words string
---@return string[]
local function list(words)
  local items = {}
  for word in words:gmatch("%S+") do
    items[#items + 1] = word
  end
  return items
end

local MONTHS = list("january february march april may june july august september october november december")
local ORDINALS = list([[first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
  fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth first second third fourth fifth sixth
  seventh eighth ninth thirtieth first]])

---Says whether a folded sentence gives the value.
---@alias hippo.Retelling fun(sentence: string): boolean

---Two of a date's three parts give it away.
---@param year string
---@param month integer
---@param day integer
---@return hippo.Retelling
local function of_date(year, month, day)
  local function has_number(sentence, number) return sentence:find("%f[%d]0?" .. number .. "%f[%D]") ~= nil end
  return function(sentence)
    local name = MONTHS[month]
    local has_month = phrases.holds(sentence, name) or phrases.holds(sentence, name:sub(1, 3))
    local has_day = has_number(sentence, day) or phrases.holds(sentence, ORDINALS[day])
    local has_year = has_number(sentence, year)
    return has_month and (has_day or has_year) or has_day and has_year
  end
end

---A test for a long number, whatever stands between its digits. Nil for any other value.
---@param value string
---@return hippo.Retelling?
function M.of_number(value)
  local digits = value:find("^[%d ().+/-]+$") and value:gsub("%D", "")
  if not digits or #digits < MIN_DIGITS then return nil end
  return function(text) return text:gsub("(%d)[ ().,/-]+", "%1"):find(digits, 1, true) ~= nil end
end

---@param value string folded
---@param by_user string what the user said in the turn, whose words are no sign that the value was repeated
---@return hippo.Retelling?
function M.of(value, by_user)
  local year, month, day = value:match("^(%d%d%d%d)%-(%d%d)%-(%d%d)")
  month, day = math.tointeger(tonumber(month)) or 0, math.tointeger(tonumber(day)) or 0
  if MONTHS[month] and ORDINALS[day] then return of_date(year, month, day) end
  if not value:find("[%a\128-\255]") then return M.of_number(value) end
  local terms, theirs = retrieval.terms(value), tables.by_key(retrieval.terms(by_user))
  if not terms[1] then return nil end
  return function(sentence)
    local said, count, is_new = tables.by_key(retrieval.terms(sentence)), 0, false
    for _, term in ipairs(terms) do
      count, is_new = count + (said[term] and 1 or 0), is_new or said[term] and not theirs[term]
    end
    return is_new == true and count * 3 >= #terms * 2
  end
end

---Puts a mark in place of each sentence that one of the tests knows.
---@param text string
---@param tests hippo.Retelling[]
---@return string
function M.strike(text, tests)
  local parts, from = {}, 1
  while from <= #text do
    -- A full stop after a digit may be an ordinal's, as in "12. März".
    local line = text:match("^[^\n]*", from)
    local sentence = line:match("^.-[^%d][.!?]%f[%s]") or line
    local folded, kept = phrases.fold(sentence), sentence
    for _, test in ipairs(tests) do
      kept = test(folded) and content.STRUCK or kept
    end
    local gap = text:match("^%s*", from + #sentence)
    parts[#parts + 1], from = kept .. gap, from + #sentence + #gap
  end
  return table.concat(parts)
end

return M
