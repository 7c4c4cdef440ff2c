local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local openapi = require("hippodb_agent.openapi")
local schema = require("hippodb_agent.schema")
local time = require("hippodb_agent.core.time")

local TARGET_MS, RUNS = 2000, 3
local program = arg[1]

local function median_ms(fn)
  local times = {}
  for i = 1, RUNS do
    local start = time.monotonic_ms()
    fn()
    times[i] = time.monotonic_ms() - start
  end
  table.sort(times)
  return times[RUNS // 2 + 1]
end

local function create(path)
  local folder = assert(fs.mkdtemp())
  local result = assert(hippo.exec({ program, "create", folder, "--openapi", path, "--yes" }, { timeout_ms = 600000 }))
  hippo.exec({ "rm", "-r", folder })
  assert(result.ok, result.stderr)
end

print(("%-22s %6s %8s %15s %5s %8s %10s"):format("document", "tools", "left out", "largest schema", "cut", "read ms",
  "create ms"))
local slowest = 0
for i = 2, #arg do
  local api
  local read_ms = median_ms(function() api = assert(openapi.read(arg[i])) end)
  local create_ms, largest, cut = median_ms(function() create(arg[i]) end), 0, 0
  for _, operation in ipairs(api.operations) do
    largest, cut = math.max(largest, #hippo.json.encode(operation.parameters)), cut + (operation.cut and 1 or 0)
  end
  slowest = math.max(slowest, create_ms)
  local name = arg[i]:match("[^/]*$")
  print(("%-22s %6d %8d %15d %5d %8.0f %10.0f"):format(name, #api.operations, #api.skipped, largest, cut, read_ms,
    create_ms))
end
print(("slowest create: %.0f ms (target: under %d ms)"):format(slowest, TARGET_MS))

local FIELDS = { id = "string", amount = { "number", minimum = 0 }, note = "string?", tags = "string[]?" }
local ARGS, COUNT = { id = "1042", amount = 19.99, tags = { "a", "b" } }, 5000
local validate = schema.compile(assert(schema.normalize(FIELDS)))
for _, job in ipairs({
  { "load", function() schema.compile(assert(schema.normalize(FIELDS))) end },
  { "validate", function() assert(validate(ARGS)) end },
}) do
  local ms = median_ms(function()
    for _ = 1, COUNT do
      job[2]()
    end
  end)
  print(("a schema of four fields, %s: %.1f us"):format(job[1], ms * 1000 / COUNT))
end
