-- Runs every STRIDE-th seed from FIRST to LAST, and stops at the first that fails.
-- usage: hippo lua main.lua FIRST LAST STRIDE
local simulation = require("simulation.seeds")

local count = 0
for seed = math.tointeger(arg[1]), math.tointeger(arg[2]), math.tointeger(arg[3]) do
  local report = simulation.run(seed)
  if report then
    print(report)
    os.exit(1)
  end
  count = count + 1
end
print(("%d seeds ran without a failure"):format(count))
