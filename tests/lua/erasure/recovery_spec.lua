local erasing = require("support.erasing")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local rig = require("support.memory")

-- A store that fails as often as it is told to. It comes after memory, which by then has erased its part.
local FOLDER = {
  ["agent.lua"] = 'return hippo.agent({ name = "shop", features = { "flaky" } })',
  ["flaky.lua"] = [[
    local failure
    return { name = "flaky", setup = function(runtime)
      runtime:method("fail", function(args) failure = args.how end)
      runtime:on("erase", function(_, erasure)
        if erasure.preview or not failure then return end
        if failure == "crash" then hippo.exec({ "kill", "-9", tostring(require("hippodb_agent.core.fs").pid()) }) end
        error("the disk is full")
      end)
    end }]],
  -- No file may grow past arg[3] bytes during the first attempt.
  ["full.lua"] = [[
    local hippo = require("hippodb_agent")
    local agent <close> = hippo.open(arg[1], { data_dir = arg[2], model = "ollama/none", logs = false })
    local function erase_within(limit)
      local pid = tostring(require("hippodb_agent.core.fs").pid())
      assert(hippo.exec({ "prlimit", "--pid", pid, "--fsize=" .. limit .. ":" }).ok)
      return agent:erase({ user = "ann", concept = "birthday" })
    end
    assert(agent:history())
    local first = erase_within(arg[3])
    local reply = first or assert(erase_within("unlimited"))
    io.write(first and "at once" or "again", " ", reply.erased.turns)]],
  ["crash.lua"] = [[
    local hippo = require("hippodb_agent")
    local agent = hippo.open(arg[1], { data_dir = arg[2], model = "ollama/none" })
    agent:request("fail", { how = "crash" })
    agent:erase({ user = "ann", concept = "birthday" })]],
}

local function prepared()
  local desk = erasing.open()
  desk:say("one", "I like marzipan")
  desk:say("one", "I was born on 12 March 1990", erasing.remember("birthday", "date", "1990-03-12"))
  erasing.close_all()
  return desk, folders.with(FOLDER)
end

local function assert_finished(desk)
  assert.same({ {}, {} }, { desk:files_with("12 March"), desk:files_with("1990-03-12") })
  assert.same({ "I like marzipan" }, desk:said("one"))
end

describe("an erasure that was cut short", function()
  after_each(erasing.close_all)

  it("is finished when it is sent again, with its true counts", function()
    local desk, folder = prepared()
    desk.agent = rig.agent(desk.settings, folder)
    desk.agent:request("fail", { how = "raise" })
    assert.matches("disk is full", select(2, desk.agent:erase({ user = "ann", concept = "birthday" })).message)
    desk.agent:request("fail", {})
    local erased = desk:erase({ concept = "birthday" })
    assert.same({ 1, 1 }, { erased.concepts, erased.turns })
    assert_finished(desk)
    assert.equal("not_found", select(2, desk.agent:erase({ user = "ann", concept = "birthday" })).code)
  end)

  it("is finished in the background", function()
    local desk, folder = prepared()
    desk.agent = rig.agent(desk.settings, folder)
    desk.agent:request("fail", { how = "raise" })
    assert.is_nil(desk.agent:erase({ user = "ann", concept = "birthday" }))
    desk.agent:request("fail", {})
    require("support.processes").wait_until(function() return not desk:files_with("1990")[1] end)
    assert_finished(desk)
  end)

  it("is finished after a full disk, at whichever write that comes", function()
    local outcomes = {}
    for limit = 0, 120000, 8000 do
      local desk, folder = prepared()
      local script = 'trap "" XFSZ; exec "$HIPPO" lua "$0/full.lua" "$0" "$1" "$2"'
      local run = hippo.exec({ "sh", "-c", script, folder, desk.dir, tostring(limit) })
      assert.is_true(run.ok, run.stderr)
      assert.same({}, rig.files_holding(desk.dir, "1990"), limit)
      outcomes[run.stdout] = true
    end
    assert.same({ ["again 1"] = true, ["at once 1"] = true }, outcomes)
  end)

  it("is finished at the next start after kill -9", function()
    local desk, folder = prepared()
    assert.is_false(hippo.exec({ os.getenv("HIPPO"), "lua", folder .. "/crash.lua", folder, desk.dir }).ok)
    local journal <close> = require("hippodb_agent.core.journal").open(desk.dir .. "/journal/shop.db")
    assert.equal(1, #journal:find("erasure:"))
    assert_finished(erasing.open(desk.settings))
  end)
end)
