-- Run by scripts/check-live, which documents the arguments. Each scenario runs under default settings and, unless it
-- needs memory, "bare": with built-ins, memory, the gateway and discovery off.
local files = require("hippodb_agent.lib.files")
local handle = require("hippodb_agent.agent.handle")
local hippo = require("hippodb_agent")
local report = require("hippodb_agent.hosts.testing.report")
local scenarios = require("hippodb_agent.hosts.testing.scenarios")
local tables = require("hippodb_agent.lib.tables")
local trace = require("hippodb_agent.hosts.cli.trace")

local url, work = arg[1], arg[2]
local words = table.move(arg, 3, #arg, 1, {})
local SETTINGS = {
  model = "openai/local",
  llm_base_url = url,
  llm_context_tokens = 6144,
  llm_max_output_tokens = 160,
  llm_first_byte_timeout_s = 600,
  max_rounds = 5,
  journal = false,
  logs = false,
}
local BARE = { memory = false, enable_data_gateway = false, enable_tool_discovery = false }
local MEMORY_TARGET = 0.8

---Every scenario in each of its modes. Every third scenario is one of the unseen.
local function list_runs()
  local runs, count = {}, 0
  for _, suite in ipairs(dofile("tests/live/suites.lua")) do
    local path = ("tests/live/scenarios/%s.yaml"):format(suite.name)
    for _, scenario in ipairs(assert(scenarios.parse(assert(files.read_text(path)), path))) do
      count = count + 1
      for _, mode in ipairs({ "defaults", not suite.needs_memory and "bare" or nil }) do
        local part = count % 3 == 0 and "unseen" or "tuning"
        local name = ("%s/%s/%s/%s"):format(part, mode, suite.name, scenario.name)
        local file = ("%s/results/%s"):format(work, (name:gsub("%W+", "-")))
        runs[#runs + 1] = { name = name, file = file, part = part, mode = mode, suite = suite, scenario = scenario }
      end
    end
  end
  return runs
end

local function is_chosen(run)
  for _, word in ipairs(words) do
    if run.name:find(word) then return true end
  end
  return not words[1]
end

local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text, "\n"))
end

local function traces_of(agent, scenario)
  local turns, shown = {}, {}
  for _, step in ipairs(scenario.steps) do
    local conversation = step.conversation and "named-" .. step.conversation or "scenario"
    for turn = (turns[conversation] or 0) + 1, math.maxinteger do
      local rounds = agent:request("trace", { user = step.user, conversation = conversation, turn = turn })
      if not rounds then break end
      turns[conversation], shown[#shown + 1] = turn, trace.describe(rounds)
    end
  end
  return table.concat(shown, "\n\n")
end

local function perform(run)
  local options, revealed, is_summarised = run.suite.options(work), {}, false
  options.settings = tables.with(tables.with(SETTINGS, options.settings), run.mode == "bare" and BARE or {})
  options.ephemeral, options.use_environment = true, false
  function options.extend(runtime)
    runtime.role.rules = run.suite.rules or runtime.role.rules
    for name, handler in pairs(run.suite.backends or {}) do
      runtime.role.backends[name] = { handler = handler }
    end
    if run.mode == "bare" then runtime.role.builtins = {} end
    runtime:step("gate", function(call) table.insert(revealed, { name = call.name, args = call.args }) end)
    runtime:on("compacted", function(turn) is_summarised = turn.conversation.compacted.summary or is_summarised end)
  end
  local agent <close> = handle.open_here(options)
  local outcome = scenarios.run(agent, tables.with(run.scenario, { name = run.name }), nil, revealed)
  if run.suite.needs_summary and not is_summarised then table.insert(outcome.failures, "nothing was summarised") end
  write(
    run.file .. ".trace",
    traces_of(agent, run.scenario) .. (is_summarised and "\n\nSummary: " .. is_summarised or "")
  )
  write(run.file .. ".json", hippo.json.encode(outcome))
  io.stdout:write(report.line(outcome), "\n"):flush()
end

---One at a time, so that a verdict does not depend on what else the server is computing. Runs that share a system
---prompt follow one another, so that the server reads it once.
local function perform_all(runs)
  local queues, by_prompt = {}, {}
  for _, run in ipairs(runs) do
    local path = run.suite.options(work).path
    local key = path and run.mode .. path or run.suite.name -- the interview's prompt is the same in both modes
    if not by_prompt[key] then
      by_prompt[key] = {}
      table.insert(queues, by_prompt[key])
    end
    table.insert(by_prompt[key], run)
  end
  for _, queue in ipairs(queues) do
    for _, run in ipairs(queue) do
      perform(run)
    end
  end
end

---@return integer passed, integer finished, integer all
local function tally(runs, part, mode, needs_memory)
  local passed, finished, all = 0, 0, 0
  for _, run in ipairs(runs) do
    if (part == "all" or run.part == part) and run.mode == mode and run.suite.needs_memory == needs_memory then
      local kept = files.read(run.file .. ".json")
      all, finished = all + 1, finished + (kept and 1 or 0)
      passed = passed + (kept and not hippo.json.decode(kept).failures[1] and 1 or 0)
    end
  end
  return passed, finished, all
end

local runs, due = list_runs(), {}
for _, run in ipairs(runs) do
  if is_chosen(run) and (words[1] or not files.read(run.file .. ".json")) then due[#due + 1] = run end
end
if words[1] and not due[1] then error("no scenario matches " .. table.concat(words, " or "), 0) end
perform_all(due)

local ROW = "%-8s %-22s %-18s %s"
print("\n" .. ROW:format("", "No memory, defaults", "No memory, bare", "Memory"))
for _, part in ipairs({ "tuning", "unseen", "all" }) do
  local function cell(mode, needs_memory) return ("%d of %d"):format(tally(runs, part, mode, needs_memory)) end
  print(ROW:format(part, cell("defaults"), cell("bare"), cell("defaults", true)))
end
if words[1] then return end
local remembered, _, memory_runs = tally(runs, "all", "defaults", true)
local holds = tally(runs, "all", "defaults") >= tally(runs, "all", "bare") and remembered >= memory_runs * MEMORY_TARGET
print(holds and "Both targets hold." or "A target is missed.")
os.exit(holds and 0 or 1)
