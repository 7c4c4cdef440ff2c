-- Runs a bare agent against the mock in each dialect, and checks that it did the work. See `run`.
local hippo = require("hippodb_agent")

local url, folder, runs = arg[1], arg[2], tonumber(arg[3] or 5)
local TARGET = 1.5
local MODELS = {
  chat = "openai/gpt-4o-mini",
  anthropic = "anthropic/claude-haiku-4-5",
  responses = "openai/gpt-5.5",
  gemini = "gemini/gemini-2.5-flash",
  cohere = "cohere/command-a-03-2025",
  ollama = "ollama/qwen3:4b",
}
local dialects = arg[4] and { "chat", table.unpack(arg, 4) }
  or { "chat", "anthropic", "responses", "gemini", "cohere", "ollama" }

local function read_workload(name)
  local file <close> = assert(io.open(folder .. "/" .. name))
  local counts, system, warm_up, prompt, result, definitions = file:read("l", "l", "l", "l", "l", "l")
  local tools = {}
  for i, definition in ipairs(hippo.json.decode(definitions)) do
    local tool = definition["function"]
    tool.effect, tool.run = "read", function() return result end
    tools[i] = hippo.tool(tool)
  end
  return {
    turns = tonumber(counts:match("%d+")),
    rounds = tonumber(prompt:match("rounds=(%d+)")),
    deltas = tonumber(prompt:match("deltas=(%d+)")),
    role = hippo.agent({ name = "bench", system_prompt = system, builtins = {}, tools = tools }),
    warm_up = warm_up,
    prompt = prompt,
  }
end

---@return number seconds of CPU for one turn
local function measure(workload, dialect)
  local agent <close> = hippo.open(workload.role, {
    use_environment = false,
    settings = {
      model = MODELS[dialect],
      llm_base_url = url .. "/v1",
      llm_context_tokens = 200000,
      memory = false,
      journal = false,
      logs = false,
      enable_data_gateway = false,
      enable_tool_discovery = false,
    },
  })
  agent:chat(workload.warm_up)
  hippo.http({ url = url .. "/reset", method = "POST" })
  collectgarbage()
  local deltas, started = 0, os.clock()
  local function count(event) deltas = deltas + (event.type == "text_delta" and 1 or 0) end
  for i = 1, workload.turns do
    local turn = agent:chat(workload.prompt, { conversation = "c" .. i, on_event = count })
    assert(turn.status == "completed" and turn.rounds == workload.rounds, turn.error)
  end
  local seconds = os.clock() - started
  local stats = assert(hippo.http(url .. "/stats")):json()
  assert(deltas == workload.turns * workload.deltas and stats.max_tools == #workload.role.tools)
  assert(workload.rounds == 1 or stats.max_result_bytes >= 2048, "results were cut")
  return seconds / workload.turns
end

local burst, loop = read_workload("burst"), read_workload("loop")
local us_a_delta, ms_a_round, within = {}, {}, true
for _ = 1, runs do -- in rotation, so that a busy moment does not fall on one dialect
  for _, dialect in ipairs(dialects) do
    us_a_delta[dialect] = math.min(us_a_delta[dialect] or math.huge, measure(burst, dialect) / burst.deltas * 1e6)
    ms_a_round[dialect] = math.min(ms_a_round[dialect] or math.huge, measure(loop, dialect) / loop.rounds * 1e3)
  end
end

print(("Best of %d runs. The target is at most %g times Chat Completions.\n"):format(runs, TARGET))
print("| Dialect | burst: CPU us a delta | ratio | loop: CPU ms a round | ratio |\n|---|--:|--:|--:|--:|")
for _, dialect in ipairs(dialects) do
  local on_burst, on_loop = us_a_delta[dialect] / us_a_delta.chat, ms_a_round[dialect] / ms_a_round.chat
  print(
    ("| %s | %.2f | %.2f | %.3f | %.2f |"):format(dialect, us_a_delta[dialect], on_burst, ms_a_round[dialect], on_loop)
  )
  within = within and on_burst <= TARGET and on_loop <= TARGET
end
os.exit(within)
