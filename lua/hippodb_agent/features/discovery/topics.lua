---The words that people use about the same subject, from topics.txt.
local assets = require("hippodb_agent.core.assets")
local retrieval = require("hippodb_agent.core.retrieval")

local M = {}

-- What a topic's name, and another word of the topic, are worth beside the word that was said.
local NAME_WEIGHT, NEIGHBOUR_WEIGHT = 0.45, 0.2

---@type table<string, { names: string[], words: string[] }[]>?
local topics_by_term

local function load_topics()
  local found = {}
  for names, words in assets.get("features/discovery/topics.txt"):gmatch("\n([^#:\n]+):([^\n]+)") do
    local topic = { names = retrieval.terms(names), words = retrieval.terms(words) }
    for _, terms in pairs(topic) do
      for _, term in ipairs(terms) do
        found[term] = found[term] or {}
        table.insert(found[term], topic)
      end
    end
  end
  return found
end

---Calls `visit` with each term that shares a topic with `term`.
---@param term string
---@param visit fun(other: string, weight: number)
function M.each_neighbour(term, visit)
  topics_by_term = topics_by_term or load_topics()
  for _, topic in ipairs(topics_by_term[term] or {}) do
    for _, name in ipairs(topic.names) do
      visit(name, NAME_WEIGHT)
    end
    for _, word in ipairs(topic.words) do
      visit(word, NEIGHBOUR_WEIGHT)
    end
  end
end

return M
