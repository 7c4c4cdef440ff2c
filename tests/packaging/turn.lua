-- Runs a program with a model to talk to, and checks that its turn called the agent's tool.
-- usage: hippo lua turn.lua NAME PROGRAM [ARGUMENT...]   (the agent's folder and a message are added)
local hippo = require("hippodb_agent")

local provider <close> = require("support.provider").start({
  { call = "encode" },
  function(request) return "The tool says " .. request.messages[#request.messages].text end,
})
local lines = {}
for name, value in pairs(provider:settings()) do
  lines[#lines + 1] = ("%s=%s\n"):format(name:upper(), value)
end
local agent = require("support.folders").with({
  [".env"] = table.concat(lines),
  ["agent.lua"] = [[return { name = "packaged", tools = {
    { name = "encode", run = function() return require("cjson").encode({ _VERSION }) end } } }]],
})
local argv = table.move(arg, 2, #arg, 1, {})
table.insert(argv, agent)
if argv[2] == "chat" then table.insert(argv, "-m") end
table.insert(argv, "Hello")
local result = assert(hippo.exec(argv))
assert(
  result.ok and result.stdout:find('The tool says ["Lua 5.4"]', 1, true),
  arg[1] .. ": " .. result.stdout .. result.stderr
)
print("ok: " .. arg[1])
