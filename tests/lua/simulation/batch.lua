-- The seeds that CI runs, as two specs so that two cores share them. A sanitized build is slower, and runs fewer.
local seeds = require("simulation.seeds")

local LAST_SEED = os.getenv("HIPPO_SANITIZED") and 30 or 200

return function(first_seed)
  for seed = first_seed, LAST_SEED, 2 do
    local report = seeds.run(seed)
    if report then error(report, 0) end
  end
end
