local agents = require("support.agents")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local ROLE = 'return hippo.agent({ name = "a", builtins = {} })'

local function tool(name, result)
  return ("hippo.tool({ name = %q, run = function() return %s end })"):format(name, result)
end

local function failure(files)
  local ok, err = pcall(hippo.open, folders.with(files), { offline = true })
  assert.is_false(ok)
  return (tostring(err):gsub("/[^ ]*/hippo%-%w+/", ""))
end

describe("loading an agent", function()
  it("gathers tools from the role and the folder, and modules from beside them", function()
    local dir = folders.with({
      ["agent.lua"] = ('\239\187\191return hippo.agent({\r\n name = "a", tools = { %s } })'):format(tool("inline", 1)),
      ["tools/one.lua"] = "return " .. tool("one", 'require("lib.answer")'),
      ["tools/many.lua"] = ("return { %s, { %s } }"):format(tool("two", 2), tool("three", 3)),
      ["tools/.#one.lua"] = "an editor's lock file",
      ["lib/answer.lua"] = "return 42",
    })
    local agent <close> = hippo.open(dir, { offline = true })
    assert.same({ 1, 42, 2, 3 }, { agent:call("inline"), agent:call("one"), agent:call("two"), (agent:call("three")) })
  end)

  it("gives each path a state of its own", function()
    local dir = folders.with({ ["agent.lua"] = ROLE, ["tools/t.lua"] = "string.leaked = true return " .. tool("t", 1) })
    local _ <close> = hippo.open(dir, { offline = true })
    assert.is_nil(rawget(string, "leaked"))
  end)

  it("names the file and line of a mistake", function()
    for expected, files in pairs({
      ['agent.lua:3: agent "a": unknown field "system_promt"; did you mean "system_prompt"?'] = {
        ["agent.lua"] = 'return hippo.agent({\n  name = "a",\n  system_promt = "x",\n})',
      },
      ['agent.lua:2: agent "a": MAX_ROUNDS: expected a whole number, got "lots"'] = {
        ["agent.lua"] = 'return hippo.agent({ name = "a",\n  settings = { max_rounds = "lots" } })',
      },
      ['tools/t.lua:4: tool "b": effect: expected one of idempotent, read, write, got "reed"'] = {
        ["agent.lua"] = ROLE,
        ["tools/t.lua"] = 'return {\n  hippo.tool({ name = "a", effect = "read", run = print }),\n'
          .. '  hippo.tool({ name = "b", run = print,\n effect = "reed" }),\n}',
      },
      ["tools/t.lua:2: unexpected symbol near '}'"] = { ["agent.lua"] = ROLE, ["tools/t.lua"] = "return {\n a = }" },
      ["tools/t.lua: expected hippo.tool{...} or a list of them, got nil"] = {
        ["agent.lua"] = ROLE,
        ["tools/t.lua"] = "",
      },
      ['tools/b.lua: there is already a tool named "t", in tools/a.lua'] = {
        ["agent.lua"] = ROLE,
        ["tools/a.lua"] = "return " .. tool("t", 1),
        ["tools/b.lua"] = "return " .. tool("t", 2),
      },
      ["agent.lua: it must end with `return hippo.agent{...}`"] = { ["agent.lua"] = "local x = 1" },
    }) do
      assert.equal(expected, failure(files))
    end
  end)

  it("names a schema keyword that is not enforced", function()
    local parameters = { type = "object", properties = { n = { type = "number", minimun = 1 } } }
    local agent <close> = agents.open({ tools = { agents.recorder("t", {}, { parameters = parameters }) } })
    assert.matches('tool "t": not enforced in its parameters: minimun', agent:request("describe").warnings[1])
  end)

  it("touches no disk with memory, the journal and logs off", function()
    local dir = folders.with({ ["agent.lua"] = 'return hippo.agent({ name = "a" })' })
    local agent =
      testing.open(dir, { data_dir = dir .. "/data", memory = false, journal = false, logs = false, model = { "Hi" } })
    assert.equal("completed", agent:chat("Write to pat@example.com").status)
    agent:close()
    assert.same({ "agent.lua" }, fs.list(dir))
  end)

  it("keeps its files from other users of the machine, and content out of its log", function()
    local dir = folders.with({})
    do
      local agent <close> = agents.open({}, { "plum-41" }, { data_dir = dir .. "/data" })
      agent:chat("plum-41", { user = "plum-41" })
    end
    assert.equal(tonumber("700", 8), fs.stat(dir .. "/data").mode)
    assert.equal(tonumber("600", 8), fs.stat(dir .. "/data/journal/test.db").mode)
    assert.equal(tonumber("600", 8), fs.stat(dir .. "/data/logs/test.log").mode)
    local log = assert(require("hippodb_agent.lib.files").read(dir .. "/data/logs/test.log"))
    assert.matches("%[INFO %] turn=%x+%.1 CHAT TURN 1 END status=completed rounds=1", log)
    assert.not_matches("plum", log)
  end)

  it("rotates a log, and keeps each message on one line", function()
    local dir = folders.with({})
    local log = require("hippodb_agent.lib.log").open(
      { logs = true, log_dir = dir, log_max_bytes = 100, log_backup_count = 2 },
      "x"
    )
    for n = 1, 10 do
      log:info("line %d\nforged", n)
    end
    log:close()
    assert.same({ "x.log", "x.log.1", "x.log.2" }, fs.list(dir))
    assert.matches("line 10\\nforged\n$", require("hippodb_agent.lib.files").read(dir .. "/x.log"))
  end)
end)

describe("the module", function()
  it("runs in plain Lua, which may end with a turn still running #native", function()
    if os.getenv("HIPPO_SANITIZED") then return pending("plain Lua cannot load a sanitized module") end
    local script = [[
      local hippo = require("hippodb_agent")
      local nap = hippo.tool({ name = "nap", run = function() hippo.sleep(60000) end })
      local model = { "Hello", { call = "nap" } }
      local agent = require("hippodb_agent.testing").open({ name = "a", tools = { nap } }, { model = model })
      print(agent:chat("Hi").text)
      agent:start("Sleep"):wait(20)]]
    local env = { LUA_CPATH = os.getenv("HIPPO_BUILD") .. "/lua/?.so", PATH = os.getenv("PATH") }
    local result = hippo.exec({ "lua5.4", "-" }, { stdin = script, env = env })
    assert.same({ 0, "Hello\n", "" }, { result.code, result.stdout, result.stderr })
  end)
end)
