---The words that people use for one thing or about one subject: those of topics.txt, and the role's `topics`.
---They are kept as one string and searched, since tables of them would take a tenth of an agent's memory.
local assets = require("hippodb_agent.core.assets")
local retrieval = require("hippodb_agent.core.retrieval")

local M = {}

-- When a request has a word of a topic, the topic's names and its other words are searched for too, with these weights.
-- ":" marks a subject, "=" synonyms, and "!" a topic of the role's.
local WORTH = {
  [":"] = { name = 0.45, word = 0.2 },
  ["="] = { name = 0.6, word = 0.3 },
  ["!"] = { name = 0.9, word = 0.6 },
}
local SPACE = (" "):byte()

---A topic's line: its names' terms, a tab, its words' terms, a tab and its sign. Each term stands between spaces.
local function line_of(names, sign, words)
  return (" %s \t %s \t%s\n"):format(retrieval.joined_terms(names), retrieval.joined_terms(words), sign)
end

---@type string?
local standard

local function read_standard()
  local lines = {}
  for names, sign, words in assets.get("features/discovery/topics.txt"):gmatch("\n([^#:=\n]+)([:=])([^\n]+)") do
    lines[#lines + 1] = line_of(names, sign, words)
  end
  return table.concat(lines)
end

---@param topics string
---@param term string
---@param visit fun(other: string, weight: number)
local function each_in(topics, term, visit)
  local ending = term .. " " -- a search that began with a space would stop at every word
  local at = topics:find(ending, 1, true)
  while at do
    if topics:byte(at - 1) == SPACE then
      local line_at = at
      repeat
        line_at = line_at - 1
      until line_at == 1 or topics:byte(line_at - 1) == 10
      local names, words, sign = topics:match("^([^\t]*)\t([^\t]*)\t(.)", line_at)
      for name in names:gmatch("[^ ]+") do
        visit(name, WORTH[sign].name)
      end
      for word in words:gmatch("[^ ]+") do
        visit(word, WORTH[sign].word)
      end
    end
    at = topics:find(ending, at + #ending, true)
  end
end

---@param own? table<string, string[]> the role's
---@return fun(term: string, visit: fun(other: string, weight: number)) each_neighbour of a term, in any of its topics
function M.new(own)
  standard = standard or read_standard()
  local lines = { standard }
  for name, words in pairs(own or {}) do
    lines[#lines + 1] = line_of(name, "!", table.concat(words, " "))
  end
  local topics = lines[2] and table.concat(lines) or standard
  return function(term, visit) each_in(topics, term, visit) end
end

return M
