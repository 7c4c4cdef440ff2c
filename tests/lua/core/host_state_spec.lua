local folders = require("support.folders")
local hippo = require("hippodb_agent")

-- Runs a script in the system's own interpreter, which loads us as a module.
local function in_plain_lua(script)
  local path = folders.with({ ["host.lua"] = script }) .. "/host.lua"
  local env = { LUA_CPATH = os.getenv("HIPPO_BUILD") .. "/lua/?.so" }
  local result = assert(hippo.exec({ "lua5.4", path }, { env = env, timeout_ms = 60000 }))
  assert(result.ok, result.stderr)
  return result.stdout
end

describe("the watchdog in a Lua host's own state #native", function()
  it("ends a tool that resumes one of the host's coroutines, and leaves the others unhooked", function()
    if os.getenv("HIPPO_SANITIZED") then return pending("lua5.4 cannot load a sanitized module") end
    local printed = in_plain_lua([[
      local function spin() while true do end end
      local function count() for n = 1, math.huge do for _ = 1, 5000 do end coroutine.yield(n) end end
      local created, wrapped, inner = coroutine.create(spin), coroutine.wrap(spin), coroutine.wrap(spin)
      local outer, counter, resume = coroutine.wrap(function() inner() end), coroutine.create(count), coroutine.resume

      local hippo = require("hippodb_agent")
      local tools = {}
      for name, run in pairs({
        created = function() resume(created) end,
        wrapped = function() wrapped() end,
        nested = function() outer() end,
        counts = function() return select(2, resume(counter)) end,
      }) do
        tools[#tools + 1] = hippo.tool({ name = name, run = run })
      end
      local role = hippo.agent({ name = "host", tools = tools })
      local agent <close> = hippo.open(role, { data_dir = ":memory:", watchdog_ms = 20 })
      for _, name in ipairs({ "created", "wrapped", "nested" }) do
        print(select(2, agent:call(name)).message:match("without waiting"))
      end
      print(agent:call("counts"), select(2, resume(counter)), debug.gethook(counter), (debug.gethook()))
    ]])
    assert.equal(("without waiting\n"):rep(3) .. "1\t2\tnil\tnil\n", printed)
  end)
end)
