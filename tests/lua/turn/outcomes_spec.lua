local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.http.server")
local views = require("hippodb_agent.hosts.views")

local VICTIM = [[
  local pay = hippo.tool({ name = "pay", run = function()
    print("paying") io.stdout:flush() hippo.sleep(60000)
  end })
  local options = { data_dir = arg[1], model = { { call = "pay" } } }
  require("hippodb_agent.testing").open({ name = "test", tools = { pay } }, options)
    :chat("Pay", { request_id = "r1" })]]

-- A spec's usual agent has no network.
local function open_online(role, model)
  return require("hippodb_agent.agent.handle").open_here({
    role = agents.merge({ name = "test" }, role),
    ephemeral = true,
    scripted_model = require("hippodb_agent.hosts.testing.script").new(model),
    settings = { data_dir = folders.with() },
  })
end

describe("a write whose outcome is unknown", function()
  it("is listed when its request is repeated after a kill, each time", function()
    local dir, ran = folders.with({ ["victim.lua"] = VICTIM }), {}
    local victim <close> =
      assert(hippo.exec({ os.getenv("HIPPO"), "lua", dir .. "/victim.lua", dir }, { stream = true }))
    assert.equal("paying", victim:read_line(20000))
    victim:kill("KILL")
    victim:wait(20000)
    local agent <close> = agents.open(
      { tools = { agents.recorder("pay", ran) } },
      { "Please check" },
      { data_dir = dir }
    )
    local seen, on_event = agents.events()
    for _ = 1, 2 do
      local turn = agent:chat("Pay", { request_id = "r1", on_event = on_event })
      assert.same({ "pay", "unknown", true }, { turn.calls[1].name, turn.calls[1].outcome, turn.calls[1].is_error })
      assert.matches("outcome of pay is unknown", views.text(turn))
      assert.equal("unknown", views.result(turn, {}).calls[1].outcome)
    end
    assert.same({ "unknown", 0 }, { seen.tool_result.outcome, #ran })
  end)

  it("is told from one that surely failed, and from a read", function()
    local server <close> = assert(http.listen({ port = 0, handler = function(_, response) response:abort() end }))
    local function slow() hippo.sleep(60000) end
    local tools = {
      hippo.tool({ name = "late", timeout_ms = 1, run = slow }),
      hippo.tool({ name = "broken", run = function(_, ctx) return ctx.api:post("/pay") end }),
      hippo.tool({ name = "refused", run = function() return nil, "no funds" end }),
      hippo.tool({ name = "look", effect = "read", timeout_ms = 1, run = slow }),
    }
    local model =
      { { calls = { { call = "late" }, { call = "broken" }, { call = "refused" }, { call = "look" } } }, "Ok" }
    local agent <close> = open_online({ tools = tools, backends = { bank = server.url } }, model)
    assert.same({ "unknown", "unknown" }, agents.pluck(agent:chat("Go").calls, "outcome"))
    assert.equal("unknown", select(2, agent:call("late", {})).outcome)
  end)
end)

describe("a sub-agent's write whose outcome is unknown", function()
  it("makes that of the call to the sub-agent unknown", function()
    local helper = [[return hippo.agent({ name = "helper", tools = {
      hippo.tool({ name = "late", timeout_ms = 1, run = function() hippo.sleep(60000) end }),
    } })]]
    local path = folders.with({ ["agent.lua"] = helper })
    local tool = hippo.subagent({ name = "helper", description = "Helps", path = path })
    local model = { { call = "helper", args = { message = "Pay" } }, { call = "late" }, "Perhaps", "Ok" }
    local agent <close> = agents.open({ tools = { tool } }, model)
    assert.equal("unknown", agent:chat("Go").calls[1].outcome)
  end)
end)

describe("a hook that guards no tool", function()
  it("is among the warnings that hosts show at the start", function()
    local hook = hippo.hook({ name = "cap", on = "before_tool", tools = { "refnud" }, run = function() end })
    local agent <close> = agents.open({ hooks = { hook } }, {})
    assert.matches('"refnud" matches no tool', agent:request("describe", { brief = true }).warnings[1])
  end)
end)

describe("a request id", function()
  it("runs once, however many others have come since", function()
    local agent <close> = agents.open({}, function(_, number) return "Reply " .. number end)
    for i = 1, 520 do
      agent:chat("Go", { request_id = "r" .. i })
    end
    for _, i in ipairs({ 1, 256, 257, 513 }) do
      local turn = agent:chat("Go", { request_id = "r" .. i })
      assert.same({ true, i }, { turn.repeated, turn.turn_id })
    end
  end)
end)

describe("a decision without the turn's data", function()
  local function reopened(hooks, run)
    local dir = folders.with({})
    local role = { hooks = hooks, tools = { hippo.tool({ name = "pay", approval = true, run = run }) } }
    local id
    do
      local first <close> = agents.open(role, { { call = "pay" } }, { data_dir = dir })
      id = first:chat("Pay", { data = { token = "t", trace = 1 } }).approvals[1].id
    end
    return agents.open(role, { "Done" }, { data_dir = dir }), id
  end

  it("is refused if a hook needs it, and the approval still waits", function()
    for _, on in ipairs({ "before_tool", "before_model", "turn_end" }) do
      local paid = 0
      local hook = { name = "signed_in", on = on, run = function(_, ctx) return { reject = not ctx.data.token } end }
      local agent <close>, id = reopened({ hippo.hook(hook) }, function() paid = paid + 1 end)
      for _, data in ipairs({ false, {}, { other = 1 } }) do
        local turn, err = agent:decide(id, { approve = true, data = data or nil })
        assert.same({ nil, "invalid" }, { turn, err.code })
        assert.matches("still waits.*token", err.message)
      end
      assert.equal(id, agent:approvals()[1].id)
      assert.equal("completed", agent:decide(id, { approve = true, data = { token = "t" } }).status)
      assert.equal(1, paid)
    end
  end)

  it("is carried out if nothing needs it", function()
    local agent <close>, id = reopened({}, function(_, ctx) return ctx.data.absent or "paid" end)
    assert.equal("paid", agent:decide(id, { approve = true }).calls[1].result)
  end)

  it("does not let a tool act as if it had never been given", function()
    local agent <close>, id = reopened({}, function(_, ctx) return "paid as " .. (ctx.data.token or "admin") end)
    assert.matches("still waits.*must be given again", select(2, agent:decide(id, { approve = true })).message)
    assert.equal("paid as t", agent:decide(id, { approve = true, data = { token = "t" } }).calls[1].result)
  end)

  it("does not run a tool again that may have had an effect before it missed the data", function()
    local agent <close>, id = reopened({}, function(_, ctx)
      hippo.sleep(1)
      return ctx.data.token
    end)
    assert.matches("must be given again", agent:decide(id, { approve = true }).calls[1].result.error)
  end)
end)

describe("a call to a backend", function()
  it("keeps its own headers, cookies and query over the backend's", function()
    local seen
    local server <close> = assert(http.listen({
      port = 0,
      handler = function(request, response)
        local headers = request.headers
        seen = { headers.authorization, headers.cookie, headers["content-type"], request.query.key, request.query.v }
        response:json(200, {})
      end,
    }))
    local backend = { url = server.url, bearer = "admin", query = { key = "root", v = "2" } }
    backend.headers = { Cookie = "session=root; lang=en", ["Content-Type"] = "application/vnd.api+json" }
    local send = hippo.tool({ name = "send", run = function(_, ctx) return ctx.api:post("/", ctx.data) end })
    local agent <close> = open_online({ tools = { send }, backends = { bank = backend } }, {})
    agent:call("send", {}, { data = { json = {} } })
    assert.same({ "Bearer admin", "session=root; lang=en", "application/vnd.api+json", "root", "2" }, seen)
    local own = { headers = { Authorization = "Bearer ann" }, cookies = { session = "ann" }, query = { key = "ann" } }
    own.body, own.content_type = "x", "text/plain"
    agent:call("send", {}, { data = own })
    assert.same({ "Bearer ann", "session=ann; lang=en", "text/plain", "ann", "2" }, seen)
  end)
end)
