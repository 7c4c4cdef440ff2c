local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local processes = require("support.processes")
local provider = require("support.provider")

local ROLE = 'return hippo.agent({ name = "live", builtins = {} })'
local QUIET = { memory = false, journal = false, logs = false }

local function tool(body)
  return ('return hippo.tool({ name = "version", run = function(args, ctx) %s end })'):format(body)
end

-- An agent that watches a new folder. `save` writes or deletes a file and gives the reload event that follows.
local function watched(contents, settings)
  contents["agent.lua"] = contents["agent.lua"] or ROLE
  local folder, events = folders.with(contents), {}
  local agent = hippo.open(
    folder,
    { watch = true, settings = settings or QUIET, on_event = function(event) events[#events + 1] = event end }
  )
  local function save(path, text)
    local count = #events
    assert(text and fs.write_private(folder .. "/" .. path, text) or os.remove(folder .. "/" .. path))
    return processes.wait_until(function() return events[count + 1] end)
  end
  return agent, save, folder, events
end

describe("hot reload", function()
  it("keeps the old version through a bad edit, loads the correction, and lets a running turn finish", function()
    local server <close> =
      provider.start({ { call = "version" }, { call = "version" }, { text = "Done" }, { text = "Again" } })
    local waits = 'while not io.open(ctx.data.flag) do hippo.sleep(2) end return "one"'
    local agent <close>, save, folder = watched({ ["tools/a.lua"] = tool(waits) }, server:settings())
    local running <close> = agent:start("Go", { data = { flag = folder .. "/flag" } })
    processes.wait_until(function() return server.requests[1] end)

    local event = save("tools/a.lua", "\nreturn hippo.tool({ name = = })")
    assert.same({ "reload", false }, { event.type, event.ok })
    assert.matches("tools/a.lua:2:", event.error)
    assert.equal("one", agent:call("version", {}, { data = { flag = folder .. "/agent.lua" } }))
    assert.is_true(save("tools/a.lua", tool('return "two"')).ok)
    assert.equal("two", agent:call("version"))

    fs.write_private(folder .. "/flag", "")
    local turn = running:wait()
    assert.same({ "completed", "one", "one" }, { turn.status, turn.calls[1].result, turn.calls[2].result })
    assert.equal(2, agent:chat("More").turn_id)
    assert.matches("Done", server.requests[4].raw)
  end)

  it("runs the newest code once after fifty edits, and forgets what is deleted", function()
    local function script(number)
      return ([[local fired = 0
        return {
          tool = hippo.tool({ name = "version", run = function() return { number = %d, fired = fired } end }),
          hook = hippo.hook({ name = "count", on = "before_tool", run = function() fired = fired + 1 end }),
        }]]):format(number)
    end
    local agent <close>, save = watched({
      ["script.lua"] = script(0),
      ["tools/a.lua"] = 'return require("script").tool',
      ["hooks/a.lua"] = 'return require("script").hook',
    })
    for number = 1, 50 do
      assert.is_true(save("script.lua", script(number)).ok)
      assert.same({ number = number, fired = 1 }, agent:call("version"))
    end
    assert.is_true(save("tools/a.lua", nil).ok)
    assert.same({}, agent:request("describe").tools)
    assert.equal("unknown_tool", select(2, agent:call("version")).code)
  end)

  it("sees the role, .env, a new folder of tools and a save in place", function()
    local agent <close>, save, folder, events = watched({})
    save("agent.lua", 'return { name = "live", display_name = "New", builtins = {} }')
    assert.equal("New", agent:request("describe").display_name)
    assert.matches("MAX_ROUNDS", save(".env", "MAX_ROUNDS=many").error)
    assert.is_true(save(".env", nil).ok)
    save("tools/a.lua", tool("return 1"))
    assert.equal(1, agent:call("version"))
    local count = #events
    assert(io.open(folder .. "/tools/a.lua", "w")):write(tool("return 2")):close()
    processes.wait_until(function() return #events > count and agent:call("version") == 2 end)
  end)

  it("sees a new, a broken and a deleted file of rules", function()
    local script = tool("return 1"):gsub("run =", 'parameters = { pass = "string?" }, %0')
    local agent <close>, save = watched({ ["tools/a.lua"] = script })
    local rule = [[
      id: stop
      trigger: {tool: version, phase: gate}
      condition: {op: is_null, field: pass}
      action: {type: reject, message: Not today}
    ]]
    assert.is_nil(save("rules/stop.yaml", rule).error)
    assert.matches("Not today", select(2, agent:call("version")).message)
    assert.matches("rules/more.json", save("rules/more.json", "[{").error)
    assert.is_true(save("rules/more.json", nil).ok)
    assert.is_true(save("rules/stop.yaml", nil).ok)
    assert.equal(1, agent:call("version"))
  end)

  it("recovers when the cure is a module that the running version never read", function()
    local agent <close>, save = watched({ ["tools/a.lua"] = tool("return 1") })
    assert.is_false(save("tools/a.lua", 'local n = require("lib.n")\n' .. tool("return n")).ok)
    assert.is_true(save("lib/n.lua", "return 2").ok)
    assert.equal(2, agent:call("version"))
  end)

  it("sees a module that a tool requires only when it runs", function()
    local agent <close>, save =
      watched({ ["tools/a.lua"] = tool('return require("lib.n")'), ["lib/n.lua"] = "return 1" })
    assert.equal(1, agent:call("version"))
    save("lib/n.lua", "return 2")
    assert.equal(2, agent:call("version"))
  end)

  it("is on in hippo chat", function()
    local server <close> = provider.start(function(request) return request.system end)
    local function role(prompt) return ("return { name = 'live', system_prompt = %q }"):format(prompt) end
    local folder, env = folders.with({ ["agent.lua"] = role("First") }), {}
    for name, value in pairs(server:settings()) do
      env[name:upper()] = tostring(value)
    end
    local chat <close> =
      assert(hippo.exec({ os.getenv("HIPPO"), "chat", folder, "--json" }, { stream = true, env = env }))
    local function next_event(kind)
      repeat
        local event = hippo.json.decode(assert(chat:read_line(20000), chat:stderr()))
        if event.type == kind then return event end
      until false
    end
    chat:write("Hello\n")
    assert.equal("First", next_event("response").content:match("^%a+")) -- features add to the prompt
    fs.write_private(folder .. "/agent.lua", role("Second"))
    assert.is_true(next_event("reload").ok)
    chat:write("Hello\n")
    assert.equal("Second", next_event("response").content:match("^%a+"))
  end)

  it("ignores other files, and a save that changes nothing", function()
    local agent <close>, save, folder, events = watched({ ["tools/a.lua"] = tool("return 1") })
    for path, text in pairs({
      ["agent.lua"] = ROLE,
      ["notes.txt"] = "x",
      ["tools/.#a.lua"] = "(",
      ["tools/a.lua~"] = "(",
    }) do
      fs.write_private(folder .. "/" .. path, text)
    end
    hippo.sleep(300)
    save("tools/a.lua", tool("return 2"))
    assert.same({ 1, 2 }, { #events, (agent:call("version")) })
  end)
end)
