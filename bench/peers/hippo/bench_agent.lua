-- The agent of both hippo drivers. BENCH_WORKLOAD_FILE and BENCH_MODE come from the environment.
local hippo = require("hippodb_agent")

local lines = {}
for line in io.lines(os.getenv("BENCH_WORKLOAD_FILE")) do
  lines[#lines + 1] = line
end
local system, result, definitions = lines[2], lines[5], hippo.json.decode(lines[6])
local is_bare = os.getenv("BENCH_MODE") ~= "full"

local tools = {}
for i, definition in ipairs(definitions) do
  local declared = definition["function"]
  tools[i] = hippo.tool({
    name = declared.name,
    description = declared.description,
    parameters = declared.parameters,
    run = function() return result end,
  })
end

return hippo.agent({
  name = "bench",
  system_prompt = system,
  tools = tools,
  builtins = is_bare and {} or nil,
  settings = is_bare and {
    memory = false,
    journal = false,
    logs = false,
    enable_data_gateway = false,
    enable_tool_discovery = false,
  } or nil,
})
