-- As host.c, through the Lua API.
local hippo = require("hippodb_agent")

local agent <close> = hippo.open(arg[1])
io.stdout:write("ok\n"):flush()
for line in io.lines() do
  local method, args = line:match("^(%S+) (.*)")
  local result, err = agent:request(method, hippo.json.decode(args))
  err = err or type(result) == "table" and result.error
  hippo.sleep(20) -- for what the request has left to do in the background
  io.stdout:write(err and err.message or "ok", "\n"):flush()
end
