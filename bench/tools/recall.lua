local json = require("hippodb_agent").json

local groups = require("support.discovery_score")(arg[1], { examples = arg[2] == "examples", use_environment = true })
for _, name in ipairs(json.keys(groups)) do
  local group = groups[name]
  print(("%-14s %5d queries  recall@5 %.3f  recall@12 %.3f"):format(name, group.count, group[5], group[12]))
end
