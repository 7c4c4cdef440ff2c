-- Writes to a user's memory. usage: hippo lua remember.lua AGENT USER FILE   (FILE is a JSON list of [op, args])
local hippo = require("hippodb_agent")

local agent <close> = hippo.open(arg[1])
for _, call in ipairs(hippo.json.decode(assert(require("hippodb_agent.lib.files").read(arg[3])))) do
  assert(agent:request("memory", { user = arg[2], op = call[1], args = call[2] }))
end
