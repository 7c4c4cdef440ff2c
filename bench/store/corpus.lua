-- Invented text whose words follow Zipf's law, and a graph whose edges do: the commonest word is in half of the texts,
-- and the largest hub has about one edge in fifty.
local M = {}

local SYLLABLES = { "ba", "ko", "mi", "ru", "te", "zo", "la", "ni", "pu", "da", "vo", "ki", "fa", "go", "hu", "ja" }
local VOCABULARY = 60000

math.randomseed(7)

local function zipf(most) return math.floor(most ^ math.random()) end

function M.word(rank)
  local word = ""
  for _ = 1, 4 do
    word, rank = word .. SYLLABLES[rank % 16 + 1], rank // 16
  end
  return word
end

local words = {}
for rank = 1, VOCABULARY do
  words[rank] = M.word(rank)
end

function M.text(count)
  local chosen = {}
  for index = 1, count do
    chosen[index] = words[zipf(VOCABULARY)]
  end
  return table.concat(chosen, " ")
end

function M.concept(number)
  local label = M.text(2) .. " " .. number
  return { label = label, description = M.text(10), value = M.text(1) }
end

-- The fabric as an export, with a fact and five edges for each concept.
function M.export(concepts)
  local lines = { '{"record":"hippo_memory_export","version":1}' }
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  for n, concept in ipairs(concepts) do
    add(
      '{"record":"concept","n":%d,"id":"c%09d","label":"%s","type":"THING","description":"%s"}',
      n,
      n,
      concept.label,
      concept.description
    )
  end
  for n, concept in ipairs(concepts) do
    add('{"record":"fact","concept":%d,"attribute":"kind","value":"%s"}', n, concept.value)
  end
  for n = 1, 5 * #concepts do
    local from = n % 3 == 0 and zipf(#concepts) or math.random(#concepts)
    local to = n % 3 == 1 and zipf(#concepts) or math.random(#concepts)
    add('{"record":"edge","n":%d,"from":%d,"to":%d,"weight":%.2f}', n, from, to, 0.3 + 0.7 * math.random())
  end
  add('{"record":"end"}')
  return table.concat(lines, "\n"), #lines - 2
end

-- Lists of queries by kind.
function M.queries(concepts, count)
  local makers = {
    ["a label"] = function() return concepts[math.random(#concepts)].label end,
    ["a hub"] = function() return concepts[math.random(10)].label end,
    ["three words"] = function() return concepts[math.random(#concepts)].description:match("%S+ %S+ %S+") end,
    ["common words"] = function() return words[math.random(5)] .. " " .. words[math.random(6, 20)] end,
    ["twelve words"] = function() return M.text(12) end,
  }
  local queries = {}
  for _, kind in ipairs({ "a label", "a hub", "three words", "common words", "twelve words" }) do
    local list = { kind = kind }
    for index = 1, count do
      list[index] = makers[kind]()
    end
    queries[#queries + 1] = list
  end
  return queries
end

return M
