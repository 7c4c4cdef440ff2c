---The words that people use for one thing or about one subject: those of topics.txt, and the role's `topics`.
local assets = require("hippodb_agent.core.assets")
local retrieval = require("hippodb_agent.core.retrieval")

local M = {}

-- What a topic's name, and another of its words, are worth beside the word that was said.
local SUBJECT, SYNONYMS, OWN = { name = 0.45, word = 0.2 }, { name = 0.6, word = 0.3 }, { name = 0.9, word = 0.6 }

---@alias hippo.Topics table<string, { names: string[], words: string[], worth: table }[]> by each of their terms

---@param topics hippo.Topics
local function add(topics, names, words, worth)
  local topic = { names = retrieval.terms(names), words = retrieval.terms(words), worth = worth }
  for _, term in ipairs(retrieval.terms(names .. " " .. words)) do
    topics[term] = topics[term] or {}
    table.insert(topics[term], topic)
  end
end

---@type hippo.Topics?
local standard

---@param own? table<string, string[]> the role's
---@return fun(term: string, visit: fun(other: string, weight: number)) each_neighbour of a term, in any of its topics
function M.new(own)
  if not standard then
    standard = {}
    for names, sign, words in assets.get("features/discovery/topics.txt"):gmatch("\n([^#:=\n]+)([:=])([^\n]+)") do
      add(standard, names, words, sign == "=" and SYNONYMS or SUBJECT)
    end
  end
  local added = {}
  for name, words in pairs(own or {}) do
    add(added, name, table.concat(words, " "), OWN)
  end
  return function(term, visit)
    for _, topics in ipairs({ standard, added }) do
      for _, topic in ipairs(topics[term] or {}) do
        for _, name in ipairs(topic.names) do
          visit(name, topic.worth.name)
        end
        for _, word in ipairs(topic.words) do
          visit(word, topic.worth.word)
        end
      end
    end
  end
end

return M
