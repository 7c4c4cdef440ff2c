-- Runs every STRIDE-th seed from FIRST to LAST, and stops at the first that fails. With workers, it goes on.
-- usage: hippo lua main.lua FIRST LAST STRIDE [workers]
local simulation = require("simulation.seeds")

local cluster <close> = arg[4] == "workers" and require("support.nats").cluster(3)
local fleet = cluster and require("simulation.fleet")(cluster)

local count, failed = 0, 0
for seed = math.tointeger(arg[1]), math.tointeger(arg[2]), math.tointeger(arg[3]) do
  local report = simulation.run(seed, fleet)
  count, failed = count + 1, failed + (report and 1 or 0)
  if report or fleet then
    print(report or ("seed %d passes; %d NATS servers killed so far"):format(seed, cluster.kills))
  end
  io.stdout:flush()
  if report and not fleet then break end
end
print(("%d seeds ran, and %d failed"):format(count, failed))
assert(failed == 0, "the simulation failed")
