local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local provider = require("support.provider")

local FOLDER = {
  ["agent.lua"] = [[return hippo.agent({ name = "desk", tools = {
    hippo.subagent({ name = "archive", description = "Files things", path = "archive" }),
    { name = "pay", parameters = { amount = "number" }, approval = true, run = function() return "paid" end },
  } })]],
  ["archive/agent.lua"] = 'return hippo.agent({ name = "archive" })',
}
local CAP = {
  id = "cap",
  trigger = { tool = "pay", phase = "gate" },
  condition = { op = ">", field = "amount", value = 500 },
  action = { type = "reject", message = "Too much." },
}

local function script(request)
  local last = request.messages[#request.messages]
  if last.role == "tool" then return "Done." end
  if last.text:find("Pay$") then return { call = "pay", args = { amount = 5 } } end
  local word = last.text:match("File (%a+)$")
  return word and { call = "archive", args = { message = "Keep " .. word } } or "Noted."
end

describe("hippo backup", function()
  local model
  lazy_setup(function() model = provider.start(script) end)
  lazy_teardown(function() model:close() end)

  local function agent_folder(settings)
    local lines = {}
    for name, value in pairs(model:settings(nil, settings)) do
      lines[#lines + 1] = ("%s=%s\n"):format(name:upper(), value)
    end
    return folders.with(require("hippodb_agent.lib.tables").with(FOLDER, { [".env"] = table.concat(lines) }))
  end

  local function run(...) return hippo.exec({ os.getenv("HIPPO"), "backup", ... }) end

  local function succeed(...)
    local result = run(...)
    assert(result.ok, result.stderr)
    return result.stdout
  end

  local function archive_remembers(agent, word)
    agent:chat("File more", { user = "ann" })
    local asked = model.requests[#model.requests - 1]
    assert.matches("Keep more$", asked.messages[#asked.messages].text)
    return asked.raw:find("Keep " .. word, 1, true) ~= nil
  end

  it("takes along a sub-agent's own data folder, also from a copy that was restored", function()
    local copy, again, first = folders.with() .. "/copy", folders.with() .. "/copy", agent_folder({})
    do
      local agent <close> = hippo.open(first)
      agent:chat("File quinces", { user = "ann" })
      succeed(first, copy)
    end
    succeed(agent_folder({ data_dir = copy }), again)
    local agent <close> = hippo.open(agent_folder({ data_dir = again }))
    assert.is_true(archive_remembers(agent, "quinces"))
  end)

  it("copies the workers' journal under load, and puts it back into another NATS", function()
    local old <close> = nats.start({ jetstream = true, config = "max_payload: 16384" })
    local new <close> = nats.start({ jetstream = true, config = "max_payload: 16384" })
    local copy, from = folders.with() .. "/copy", agent_folder({ worker_nats_url = old.url })
    assert.matches("has no journal", run(from, copy).stderr)
    local agent <close> = hippo.open(from)
    agent:chat("File quinces", { user = "ann" })
    agent:chat("I am bob@example.org. " .. ("Long. "):rep(4000), { user = "bob", request_id = "r1" })
    local approval = agent:chat("Pay", { user = "cy" }).approvals[1]
    assert(agent:request("rule_add", { rules = { CAP } }))
    assert(agent:schedule({ text = "Ping", user = "ann", after_s = 3600 }))
    local is_over, ended = false, 0
    local load = hippo.spawn(function()
      while not is_over do
        agent:chat("Hello", { user = "di" })
        ended = ended + 1
        agent:chat("A secret", { user = "gone" })
        if ended % 5 == 0 then assert(agent:erase({ user = "gone", all = true })) end
      end
    end)
    require("support.processes").wait_until(function() return ended > 0 end)
    local before = ended
    succeed(from, copy)
    is_over = true
    load:wait()

    assert.matches("is not empty", run(from, copy, "--restore").stderr)
    local to = agent_folder({ worker_nats_url = new.url, worker_queue = "other", data_dir = copy })
    assert.matches("^Put %d+ conversations back", succeed(to, copy, "--restore"))
    local restored <close> = hippo.open(to)
    for _, user in ipairs({ "ann", "bob", "cy" }) do
      assert.same(agent:history({ user = user }), restored:history({ user = user }))
      assert.same(
        assert(agent:request("conversations", { user = user })),
        restored:request("conversations", { user = user })
      )
    end
    assert.is_true(#restored:history({ user = "di", turns = 1000 }) >= 2 * before)
    assert.is_true(
      restored:chat("I am bob@example.org. " .. ("Long. "):rep(4000), { user = "bob", request_id = "r1" }).repeated
    )
    assert.equal("Ping", restored:schedules({ user = "ann" })[1].text)
    assert.equal("paid", restored:decide(approval.id, { approve = true }).decided.call.result)
    assert.matches("Too much", select(2, restored:call("pay", { amount = 900 })).message)
    assert.is_true(archive_remembers(restored, "quinces"))
  end)
end)
