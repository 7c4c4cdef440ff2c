-- usage: lua5.4 script.lua AGENT MESSAGE
local agent <close> = require("hippodb_agent").open(arg[1])
print(agent:chat(arg[2]).text)
