local erasing = require("support.erasing")
local hippo = require("hippodb_agent")
local wait_until = require("support.processes").wait_until

-- Starts a turn whose model waits until the function given back is called, and then plays `steps`.
local function held(desk, options, text, ...)
  local is_asked, may_answer, steps = false, false, { ... }
  desk.agent.steps[1] = function()
    is_asked = true
    wait_until(function() return may_answer end)
    table.move(steps, 2, #steps, 1, desk.agent.steps)
    return steps[1]
  end
  local running = desk.agent:start(text, options)
  wait_until(function() return is_asked end)
  return function()
    may_answer = true
    return running:wait()
  end
end

describe("a turn that runs during an erasure", function()
  after_each(erasing.close_all)

  -- A second agent on the same folder knows as little of the first's turns as another process would.
  for _, place in ipairs({ "the same agent", "another process" }) do
    it("writes nothing back when its user is erased by " .. place, function()
      local desk = erasing.open()
      desk:say("old", "I like marzipan")
      local remember = erasing.remember("user", "likes", "marzipan")
      local finish = held(desk, { user = "ann", conversation = "new" }, "What do I like?", remember, "Marzipan")
      local eraser = place == "the same agent" and desk or erasing.open(desk.settings)
      eraser:erase({ all = true })
      local turn = finish()
      assert.same({ "failed", "conflict", "" }, { turn.status, turn.error.code, turn.text })
      assert.same({ {}, {}, {} }, { desk:files_with("arzipan"), desk:files_with("What do I like"), desk:listed() })
      assert.equal("completed", desk:say("new", "Hello").status)
    end)
  end

  it("goes on if it is another user's, or if nothing was found to erase", function()
    local desk = erasing.open()
    desk:say("old", "I like marzipan")
    local finish = held(desk, { user = "bob" }, "Hello", "Hi")
    desk:erase({ all = true })
    assert.equal("not_found", select(2, desk.agent:erase({ user = "bob", concept = "nothing" })).code)
    assert.equal("Hi", finish().text)
  end)

  it("is stopped in a shared memory only if it was shown the thing", function()
    local desk = erasing.open({ memory_scope = "agent" })
    desk:say("one", "The locker code is plum-41", erasing.remember("locker", "code", "plum-41"))
    local asking = held(desk, { user = "bob" }, "What is the locker code?", "plum-41")
    local idle = held(desk, { user = "cy" }, "Hello", "Hi")
    desk:erase({ concept = "locker" })
    assert.same({ "failed", "completed" }, { asking().status, idle().status })
    assert.same({}, desk:files_with("plum"))
  end)

  it("still tells the host of a call that took effect", function()
    local desk
    local pay = hippo.tool({
      name = "pay",
      run = function()
        desk:erase({ all = true })
        return "paid"
      end,
    })
    desk = erasing.open(nil, { tools = { pay } })
    local turn = desk:say("one", "Pay", { call = "pay" })
    assert.same({ "failed", "paid" }, { turn.status, turn.calls[1].result })
  end)
end)
