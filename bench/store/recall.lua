local json = require("hippodb_agent.core.json")

local environment = require("hippodb_agent.core.fs").environment()
local _, means = require("support.recall_score")(environment.HIPPO, arg[1], environment)
for _, group in ipairs(json.keys(means)) do
  print(("%-12s recall@10 %.3f"):format(group, means[group]))
end
