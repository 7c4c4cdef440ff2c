local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local AGENT = [[return { name = "busy", tools = {
  { name = "work", effect = "read", run = function() hippo.sleep(5) return "worked" end } } }]]

local function resident_kib()
  collectgarbage()
  return tonumber(require("hippodb_agent.lib.files").read("/proc/self/status"):match("VmRSS:%s*(%d+)"))
end

describe("a thousand reloads under load", function()
  it("drop no turn, and leave memory and descriptors flat", function()
    local server <close> = provider.start(
      function(request) return request.messages[#request.messages].role == "tool" and "Done" or { call = "work" } end
    )
    local settings = server:settings(nil, { history_window = 1, memory = false })
    local agent <close> = hippo.open(folders.with({ ["agent.lua"] = AGENT }), { settings = settings })
    local is_over, users, total = false, {}, 0
    for number = 1, 4 do
      users[number] = hippo.spawn(function()
        local count = 0
        repeat
          local turn = agent:chat("Go", { user = "u" .. number })
          count, total, server.requests = count + 1, total + 1, {}
          assert.same({ "completed", count, "worked" }, { turn.status, turn.turn_id, turn.calls[1].result })
        until is_over
      end)
    end
    local function reload(times)
      for _ = 1, times do
        assert(agent:reload())
      end
      return resident_kib(), #fs.list("/proc/self/fd")
    end
    local kib, descriptors = reload(300)
    local kib_after, descriptors_after = reload(700)
    is_over = true
    for _, user in ipairs(users) do
      user:wait()
    end

    assert.is_true(total > 20)
    assert.is_true(descriptors_after - descriptors < 12)
    -- A state is several hundred KiB, so leaking them would add hundreds of MiB. A sanitizer holds on to what is freed.
    if not os.getenv("ASAN_OPTIONS") then assert.is_true(kib_after - kib < 20000, kib_after - kib) end
  end)
end)
