-- Our side of scripts/check-network-sdk. usage: hippo lua network_sdk.lua PYTHON
local hippo = require("hippodb_agent")
local wait_until = require("support.processes").wait_until

local OURS, THEIRS = "acme.billing.lua", "acme.support.python"

local hub = require("support.folders").with({
  ["double.lua"] = 'return hippo.tool({ name = "double", run = function(args) return { n = args.n * 2 } end })',
})
local rig <close> = require("support.network").start({ hub = hub })
local agent = rig:agent(OURS, {
  network = { accept = { THEIRS }, capabilities = { "refunds" } },
  model = function(ask) return "Refunded " .. ask.messages[1].text:match('"order":"(.-)"') end,
})
local argv = { arg[1], "-B", "tests/peers/network_sdk.py", rig.nats.url, rig.server.url }
local python <close> = assert(hippo.exec(argv, { stream = true }))
for line in function() return python:read_line(120000) end do
  print(line)
  if line == "waiting for a request" then
    local found = assert(agent:call("network_discover", { capability = "greeting" })).agents
    assert(#found == 1 and found[1].hostname == THEIRS)
    local args = { to = THEIRS, intent = "greeting", payload = { name = "Zoë" }, wait = true, timeout_s = 20 }
    assert(assert(agent:call("network_send", args)).reply.text == "Hello, Zoë")
    print("ok: our agent finds the SDK's, asks it, and gets its reply")
    wait_until(function() return agent.heard[2] and agent.heard[2].type == "NOTIFY" end)
    print("ok: its message to the department arrived")
  end
end
local result = python:wait(20000)
assert(result.ok, result.stderr)
assert(#rig:discover() == 1, "the SDK's agent is still listed")
print("ok: it left the registry")
os.remove(hub .. "/double.lua")
os.remove(hub)
