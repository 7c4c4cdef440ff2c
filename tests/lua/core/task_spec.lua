local hippo = require("hippodb_agent")
local task = require("hippodb_agent.core.task")

describe("a task", function()
  it("gives its results to all who wait, and raises its error", function()
    local sum = hippo.spawn(function(a, b)
      hippo.sleep(1)
      return a + b, "more"
    end, 1, 2)
    assert.same({ 3, "more" }, { sum:wait() })
    assert.same({ 3, "more" }, { sum:wait() })
    assert.error_matches(function() hippo.spawn(error, "boom"):wait() end, "boom")
  end)

  it("keeps its results, however many, while later tasks run", function()
    local tasks = {}
    for count = 0, 6 do
      tasks[count] = hippo.spawn(table.unpack, { "a", nil, {}, 4, false, 6 }, 1, count)
      tasks[count]:wait()
    end
    collectgarbage()
    for count = 0, 6 do
      assert.same(table.pack(table.unpack({ "a", nil, {}, 4, false, 6 }, 1, count)), table.pack(tasks[count]:wait()))
      assert.equal(tasks[count], tasks[count]:guard(1))
    end
  end)

  it("has a coroutine that no other task is seen in, so that it can be a key", function()
    local seen = {}
    for _ = 1, 5 do
      local thread = hippo.spawn(coroutine.running):wait()
      assert.is_nil(seen[thread])
      seen[thread] = true
    end
  end)

  it("runs beside others, switching only at waits", function()
    local order, signal = {}, task.signal()
    local first = hippo.spawn(function()
      order[#order + 1] = "first waits"
      signal:wait()
      order[#order + 1] = "first goes on"
    end)
    hippo.spawn(function()
      signal:notify()
      order[#order + 1] = "second ends"
    end)
    first:wait()
    assert.same({ "first waits", "second ends", "first goes on" }, order)
  end)

  it("closes its variables and its children when cancelled, whatever it catches", function()
    local closed, begun = {}, task.signal()
    local function sleeper(name)
      local _ <close> = setmetatable({}, { __close = function() closed[#closed + 1] = name end })
      begun:notify()
      while true do
        pcall(hippo.sleep, 60000)
      end
    end
    local parent = hippo.spawn(function()
      hippo.spawn(sleeper, "child")
      sleeper("parent")
    end)
    begun:wait()
    parent:cancel()
    assert.same({ "child", "parent" }, closed)
    assert.equal("cancelled", select(2, parent:wait()).code)
  end)

  it("lets a wait time out and leaves the task running", function()
    local sleeper <close> = hippo.spawn(hippo.sleep, 60000)
    assert.is_nil(sleeper:join(1))
    assert.is_false(sleeper:done())
  end)

  for name, spin in pairs({
    ["in a plain loop"] = function()
      repeat
      until false
    end,
    ["inside pcall"] = function()
      repeat
        pcall(function()
          repeat
          until false
        end)
      until false
    end,
    ["inside a comparator"] = function()
      repeat
        pcall(table.sort, { 1, 2, 3 }, function()
          repeat
          until false
        end)
      until false
    end,
    ["inside a coroutine"] = function()
      repeat
        coroutine.resume(coroutine.create(function()
          repeat
          until false
        end))
      until false
    end,
    ["in a task that it spawned"] = function()
      error(select(
        2,
        hippo
          .spawn(function()
            repeat
            until false
          end)
          :wait()
      ))
    end,
  }) do
    it("is killed by its watchdog " .. name, function()
      local ok, err = hippo.spawn(spin):guard(20):join()
      assert.is_false(ok)
      assert.equal("timeout", err.code)
    end)
  end

  local function forever()
    repeat
    until false
  end

  it("closes its variables wherever the watchdog finds it", function()
    local function in_comparator() table.sort({ 1, 2 }, forever) end
    local function in_coroutine() coroutine.wrap(forever)() end
    for _, spin in ipairs({ forever, in_comparator, in_coroutine }) do
      local closed = false
      local job = hippo.spawn(function()
        local _ <close> = setmetatable({}, { __close = function() closed = true end })
        spin()
      end)
      assert.equal("timeout", select(2, job:guard(5):join()).code)
      assert.is_true(closed)
    end
  end)

  it("cannot hold the loop from a variable that is being closed", function()
    for _, work in ipairs({ forever, function() hippo.sleep(60000) end }) do
      local job = hippo.spawn(function()
        local _ <close> = setmetatable({}, {
          __close = function()
            repeat
            until pcall(forever)
          end,
        })
        work()
      end)
      job:guard(5):join(1)
      job:cancel()
      assert.is_true(job:done())
    end
  end)

  it("refuses to wait where the engine could not resume it", function()
    local inner = hippo.spawn(function() return coroutine.wrap(hippo.sleep)(1) end)
    assert.matches("cannot wait here", select(2, inner:join()))
  end)

  it("reports a wait that nothing can end", function()
    local script = "require('hippodb_agent.core.task').signal():wait()"
    local result = hippo.exec({ os.getenv("HIPPO"), "lua", "-" }, { stdin = script })
    assert.matches("can never end", result.stderr)
  end)

  it("does not starve timers by spawning for ever", function()
    local _ <close> = hippo.spawn(function()
      repeat
      until hippo.spawn(function() end):wait()
    end)
    assert.equal("woke", hippo.spawn(function() return hippo.sleep(1) or "woke" end):wait())
  end)
end)
