local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local openapi = require("hippodb_agent.features.openapi")
local schema = require("hippodb_agent.schema")
local time = require("hippodb_agent.core.time")

local TARGET_MS, RUNS = 2000, 3
local ROW = "%-20s %6s %9s %15s %4s %12s %14s %15s"
local program = arg[1]

local function median(values)
  table.sort(values)
  return values[#values // 2 + 1]
end

local function cpu_ms(fn)
  local times = {}
  for i = 1, RUNS do
    local start = os.clock()
    fn()
    times[i] = (os.clock() - start) * 1000
  end
  return median(times)
end

-- The shell's `times` ends with the CPU time of its children, and of theirs.
local function create_ms(path)
  local cpu, wall = {}, {}
  for i = 1, RUNS do
    local folder, start = assert(fs.mkdtemp()), time.monotonic_ms()
    local argv = { "sh", "-c", '"$@" && times', "sh", program, "create", folder, "--openapi", path, "--yes" }
    local result = assert(hippo.exec(argv, { timeout_ms = 600000 }))
    wall[i], cpu[i] = time.monotonic_ms() - start, 0
    hippo.exec({ "rm", "-r", folder })
    assert(result.ok, result.stderr)
    for minutes, seconds in result.stdout:match("([^\n]*)\n$"):gmatch("(%d+)m([%d.]+)s") do
      cpu[i] = cpu[i] + (minutes * 60 + seconds) * 1000
    end
  end
  return math.floor(median(cpu)), math.floor(median(wall))
end

print(
  ROW:format("document", "tools", "left out", "largest schema", "cut", "read CPU ms", "create CPU ms", "create wall ms")
)
local slowest = 0
for i = 2, #arg do
  local api
  local read = math.floor(cpu_ms(function() api = assert(openapi.read(arg[i])) end))
  local largest, cut = 0, 0
  for _, operation in ipairs(api.operations) do
    largest, cut = math.max(largest, #hippo.json.encode(operation.parameters)), cut + (operation.cut and 1 or 0)
  end
  local cpu, wall = create_ms(arg[i])
  slowest = math.max(slowest, wall)
  print(ROW:format(arg[i]:match("[^/]*$"), #api.operations, #api.skipped, largest, cut, read, cpu, wall))
end
print(("slowest create: %d ms (target: under %d ms)"):format(slowest, TARGET_MS))

local FIELDS = { id = "string", amount = { "number", minimum = 0 }, note = "string?", tags = "string[]?" }
local ARGS, COUNT = { id = "1042", amount = 19.99, tags = { "a", "b" } }, 5000
local validate = schema.compile(assert(schema.normalize(FIELDS)))
for _, job in ipairs({
  { "load", function() schema.compile(assert(schema.normalize(FIELDS))) end },
  { "validate", function() assert(validate(ARGS)) end },
}) do
  local ms = cpu_ms(function()
    for _ = 1, COUNT do
      job[2]()
    end
  end)
  print(("a schema of four fields, %s: %.1f us"):format(job[1], ms * 1000 / COUNT))
end
