local json = require("hippodb_agent").json

local groups = require("support.api_requests_score")(arg[1], arg[2], os.getenv("TMPDIR"), true)
for _, name in ipairs(json.keys(groups)) do
  local group = groups[name]
  local line = "%-20s %4d requests  hit@1 %.3f  hit@5 %.3f  hit@12 %.3f"
  print(line:format(name, group.count, group[1], group[5], group[12]))
end
