-- Writes an agent, its documents and 1,000 questions. The words follow Zipf's law, as those of prose do, so that each
-- question has some which a large share of the passages hold.
local fs = require("hippodb_agent.core.fs")

local folder, pages, pages_a_file = arg[1], tonumber(arg[2]), tonumber(arg[3])
local PAGE_BYTES, VOCABULARY, QUESTIONS = 3000, 200000, 1000
local FUNCTION_WORDS = { "the", "of", "and", "to", "in", "is", "that", "for", "with", "was" }
local SYLLABLES =
  { "ba", "ker", "lo", "min", "su", "tra", "vel", "or", "pe", "dan", "gi", "ru", "fal", "no", "ses", "tion" }

math.randomseed(1)

local words = setmetatable({}, {
  __index = function(known, rank)
    local word, left = "", rank
    while left > 0 do
      word, left = word .. SYLLABLES[left % 16 + 1], left // 16
    end
    known[rank] = word
    return word
  end,
})

-- In English the 50 commonest words are function words, and make up two fifths of a text.
local function sentence()
  local said = {}
  for i = 1, math.random(8, 28) do
    said[i] = math.random() < 0.4 and FUNCTION_WORDS[math.random(10)]
      or words[math.floor(50 * (VOCABULARY / 50) ^ (math.random() ^ 1.5))]
  end
  return "The " .. table.concat(said, " ") .. ". "
end

local function write(path, text) assert(assert(io.open(folder .. "/" .. path, "w")):write(text)):close() end

local questions = {}
for file = 1, pages // pages_a_file do
  local parts = {}
  for _ = 1, pages_a_file do
    local bytes = 0
    parts[#parts + 1] = ("\n\n## %s\n\n"):format(sentence():sub(1, 30))
    while bytes < PAGE_BYTES do
      parts[#parts + 1] = sentence() .. (math.random(5) == 1 and "\n\n" or "")
      bytes = bytes + #parts[#parts]
    end
    if math.random(pages) <= 2 * QUESTIONS then questions[#questions + 1] = parts[#parts]:sub(1, 80):gsub("\n", "") end
  end
  assert(fs.mkdir(("%s/docs/%d"):format(folder, file // 100)))
  write(("docs/%d/%d.md"):format(file // 100, file), table.concat(parts))
end
write("questions", table.concat(questions, "\n", 1, math.min(#questions, QUESTIONS)))
write("agent.lua", 'return hippo.agent({ name = "bench", knowledge = { docs = "docs" } })')
