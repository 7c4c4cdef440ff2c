local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local task = require("hippodb_agent.core.task")
local wait_until = require("support.processes").wait_until

local USERS = { "ann", "bob", "cy", "di" }

local function agent_folder(model)
  local lines = {}
  for name, value in pairs(model and model:settings(nil, {}) or {}) do
    lines[#lines + 1] = ("%s=%s\n"):format(name:upper(), value)
  end
  return folders.with({ ["agent.lua"] = 'return hippo.agent({ name = "desk" })', [".env"] = table.concat(lines) })
end

local function run(...) return hippo.exec({ os.getenv("HIPPO"), ... }) end

local function holds(folder, text) return hippo.exec({ "grep", "-rlaF", "--", text, folder }).ok end

describe("hippo backup", function()
  local model
  lazy_setup(function()
    model = provider.start(function() return "Noted." end)
  end)
  lazy_teardown(function() model:close() end)

  it("copies a folder under load, and the copy holds every turn that had ended and carries on", function()
    local folder = agent_folder(model)
    local agent <close> = hippo.open(folder)
    local ended, talkers, is_over = {}, {}, false
    assert(agent:request("schedule", { text = "Ping", user = "ann", conversation = "later", after_s = 3600 }))
    assert(fs.write_private(folder .. "/.hippo/gateway.key", "a key"))
    for i, user in ipairs(USERS) do
      talkers[i] = task.spawn(function()
        while not is_over do
          local number = (ended[user] or 0) + 1
          local where = { user = user, conversation = "c" .. number % 3 }
          assert(agent:chat(("Note %d of %s is about zebras"):format(number, user), where).status == "completed")
          ended[user] = number
        end
      end)
    end
    wait_until(function() return (ended.ann or 0) > 3 and (ended.di or 0) > 3 end)
    local copies = {}
    for i = 1, 4 do
      copies[i] = { path = folder .. "/copies/" .. i, ann = ended.ann }
      local result = run("backup", folder, copies[i].path)
      assert(result.ok, result.stderr)
    end
    is_over = true
    for _, talker in ipairs(talkers) do
      talker:wait()
    end
    assert.is_true(ended.ann > copies[1].ann)

    for _, copy in ipairs(copies) do
      assert.equal("a key", files.read(copy.path .. "/gateway.key"))
      assert.equal(tonumber("700", 8), fs.stat(copy.path).mode)
      assert.equal(tonumber("600", 8), fs.stat(copy.path .. "/journal/desk.db").mode)
      local restored <close> = hippo.open(folder, { data_dir = copy.path })
      local where, said = { user = "ann", conversation = "c" .. copy.ann % 3 }, ("Note %d of ann"):format(copy.ann)
      assert.matches(said, hippo.json.encode(assert(restored:history(where))), 1, true)
      assert.equal("completed", restored:chat("And now?", where).status)
      assert.matches("Note 1 of ann", run("memory", "export", folder, "--user", "ann").stdout, 1, true)
      assert.is_true(holds(copy.path .. "/memory", "Note 1 of ann"))
      assert.matches("Ping", hippo.json.encode(assert(restored:request("schedules", { user = "ann" }))))
      assert.same({}, restored:request("describe").warnings)
    end
  end)

  it("never holds half of an erasure that overlaps it", function()
    local folder = agent_folder(model)
    local agent <close> = hippo.open(folder)
    agent:chat("My pet is a quetzalcoatlus", { user = "ann" })
    wait_until(function() return holds(folder .. "/.hippo/memory", "quetzalcoatlus") end)
    local core = require("hippodb_agent.core.backup")
    local copy = core.copy
    finally(function() core.copy = copy end)
    function core.copy(parent, from, to)
      if from:find("desk.db$") then
        core.copy = copy
        assert(agent:request("erase", { user = "ann", text = "quetzalcoatlus" }))
      end
      return copy(parent, from, to)
    end
    require("hippodb_agent.hosts.backup").run({ { below = "", from = folder .. "/.hippo" } }, folder .. "/copy")
    assert.equal(copy, core.copy)
    assert.is_false(holds(folder .. "/copy", "quetzalcoatlus"))
  end)

  it("says why it cannot, and leaves nothing behind", function()
    local folder = agent_folder(model)
    assert.matches("there is no data folder", run("backup", folder, folder .. "/copy").stderr)
    assert(run("chat", folder, "-m", "Hello").ok)
    assert.matches("inside the data folder", run("backup", folder, folder .. "/.hippo/a/b/").stderr)
    assert.matches("not an empty folder", run("backup", folder, folder).stderr)
    do
      local journal <close> = assert(io.open(folder .. "/.hippo/journal/desk.db", "r+"))
      journal:seek("set", 4096)
      journal:write(("\255"):rep(4096))
    end
    assert.matches("desk.db.*malformed", run("backup", folder, folder .. "/copy").stderr)
    assert.same({ ".env", ".hippo", "agent.lua" }, fs.list(folder))
    assert(fs.write_private(folder .. "/.env", "WORKER_NATS_URL=nats://127.0.0.1:1\n"))
    assert.matches("127.0.0.1:1", run("backup", folder, folder .. "/copy").stderr)
  end)

  it("warns of a journal or a fabric that was cut to nothing, as check and chat do", function()
    local folder = agent_folder(model)
    assert.not_matches("is empty", run("chat", folder, "-m", "Hello").stderr)
    local fabric = folder .. "/.hippo/memory/" .. fs.list(folder .. "/.hippo/memory")[1]
    for _, path in ipairs({ folder .. "/.hippo/journal/desk.db", fabric }) do
      assert(io.open(path, "w")):close()
    end
    for _, command in ipairs({
      { "backup", folder, folder .. "/copy" },
      { "check", folder },
      { "chat", folder, "-m", "Hi" },
    }) do
      local result = run(table.unpack(command))
      assert.matches("desk.db is empty", result.stdout .. result.stderr)
      assert.matches("%.fabric is empty", result.stdout .. result.stderr)
    end
  end)
end)
