-- Scores recall@10 on a folder of turns.jsonl and queries.jsonl, through `hippo memory import` and `think`.
local by_conversation = require("support.by_conversation")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")

local function run(argv, lines, env)
  local result =
    assert(hippo.exec(argv, { stdin = table.concat(lines, "\n") .. "\n", env = env, timeout_ms = 3600000 }))
  assert(result.code == 0 and result.stderr:gsub("embedding: [^\n]*\n", "") == "", result.stderr)
  return result.stdout
end

-- Returns the mean recall, and the means by conversation and by category.
return function(program, folder, env)
  local turns, queries = by_conversation(folder .. "/turns.jsonl"), by_conversation(folder .. "/queries.jsonl")
  local data, sums, counts = assert(fs.mkdtemp()), {}, {}
  for conversation, questions in pairs(queries) do
    local lines, asked = {}, {}
    for index, turn in ipairs(turns[conversation]) do
      local text = turn.text .. (turn.caption and " " .. turn.caption or "")
      lines[index] = hippo.json.encode({
        id = turn.id,
        text = text,
        speaker = turn.speaker,
        time = turn.time,
        session = turn.session,
      })
    end
    for index, question in ipairs(questions) do
      asked[index] = question.query:gsub("\n", " ")
    end
    run({ program, "memory", "import", "-", "--data", data, "--fabric", conversation }, lines, env)
    local answers = run({ program, "memory", "think", "--json", "--data", data, "--fabric", conversation }, asked, env)
    local next_answer = answers:gmatch("[^\n]+")
    for _, question in ipairs(questions) do
      local results, returned, found = hippo.json.decode(next_answer()).results, {}, 0
      assert(#results <= 10)
      for _, result in ipairs(results) do
        returned[result.id] = true
      end
      for _, id in ipairs(question.gold) do
        found = found + (returned[id] and 1 or 0)
      end
      for _, group in ipairs({ "all", conversation, "category " .. question.category }) do
        sums[group], counts[group] = (sums[group] or 0) + found / #question.gold, (counts[group] or 0) + 1
      end
    end
  end
  hippo.exec({ "rm", "-r", data })
  for group, count in pairs(counts) do
    sums[group] = sums[group] / count
  end
  return sums.all, sums
end
