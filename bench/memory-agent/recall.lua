local json = require("hippodb_agent.core.json")

local found, tokens, chatter = require("support.agent_recall_score")(arg[1])
for _, group in ipairs(json.keys(found)) do
  print(("%-12s evidence %.3f  tokens %.0f"):format(group, found[group], tokens[group]))
end
print(("small talk   recalls for %.3f, %.1f tokens a message"):format(chatter.share, chatter.tokens))
