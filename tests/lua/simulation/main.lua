-- Runs every STRIDE-th seed from FIRST to LAST, and prints a report for each that fails. For every seed, it appends a
-- line to the file VERDICTS: the seed, "passed" or "failed", and how many NATS servers it killed.
-- usage: hippo lua main.lua FIRST LAST STRIDE VERDICTS [workers]
local simulation = require("simulation.seeds")

collectgarbage("incremental", 400) -- this state is not under test, and reads every stored file after each step

local verdicts <close> = assert(io.open(arg[4], "a"))
local cluster <close> = arg[5] == "workers" and require("support.nats").cluster(3)
local fleet = cluster and require("simulation.fleet")(cluster)

for seed = math.tointeger(arg[1]), math.tointeger(arg[2]), math.tointeger(arg[3]) do
  local kills = cluster and cluster.kills
  local ran, report = xpcall(simulation.run, debug.traceback, seed, fleet)
  if report then io.stdout:write(ran and report or ("seed %d raises: %s"):format(seed, report), "\n"):flush() end
  kills = cluster and cluster.kills - kills or 0
  verdicts:write(("%d %s %d\n"):format(seed, report and "failed" or "passed", kills)):flush()
end
