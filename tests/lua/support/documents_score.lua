-- The share of a folder's questions whose gold passages are all within the first five results, up to 6,000 bytes.
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")

local function letters(text) return (text:lower():gsub("%W", "")) end

return function(folder, use_environment)
  local role = hippo.agent({ name = "score", knowledge = { docs = assert(fs.realpath(folder .. "/docs")) } })
  local options = { offline = true, use_environment = use_environment == true, settings = { data_dir = ":memory:" } }
  local agent <close> = hippo.open(role, options)
  local found, asked = 0, 0
  for line in io.lines(folder .. "/questions.jsonl") do
    local question, texts, room, has_all = hippo.json.decode(line), {}, 6000, true
    for i, result in ipairs(assert(agent:request("knowledge_search", { query = question.query, limit = 5 })).results) do
      texts[i], room = letters(result.text:sub(1, room)), math.max(room - #result.text, 0)
    end
    for _, gold in ipairs(question.gold) do
      has_all = has_all and table.concat(texts, "|"):find(letters(gold), 1, true) ~= nil
    end
    found, asked = found + (has_all and 1 or 0), asked + 1
  end
  return found / asked
end
