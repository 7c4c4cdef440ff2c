local folders = require("support.folders")
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local json = hippo.json

local SOURCE = [[
local hippo = require("hippodb_agent")
local tools = {}
for number = 1, 30 do
  tools[number] = hippo.tool({
    name = "w" .. number,
    description = "%s widget" .. number,
    effect = "read",
    run = function() return { mail = "bob@example.com", rows = ("row "):rep(150) } end,
  })
end
return hippo.agent({ name = "desk", system_prompt = "%s {manifest}", tools = tools })
]]

local function answer(request)
  if not request.tools[1] then return "A summary" end
  return request.messages[#request.messages].role == "user" and { thinking = "Hm", call = "w7" } or ("Fine. "):rep(50)
end

local function open(folder, server, model, more)
  local settings = server:settings(model, more)
  settings.data_dir = folder .. "/data"
  return hippo.open(folder, { use_environment = false, settings = settings })
end

local function desk() return folders.with({ ["agent.lua"] = SOURCE:format("Handles", "Be brief.") }) end

describe("a trace", function()
  it("gives the messages of a scripted turn, also in an agent that has a provider", function()
    local server <close>, folder = provider.start(answer), desk()
    local scripted = require("hippodb_agent.testing").open(folder, { model = { "Hi" }, data_dir = folder .. "/data" })
    assert.equal("Hi", scripted:chat("Hello").text)
    scripted:close()
    local agent <close> = open(folder, server)
    local round = assert(agent:request("trace", {}))[1]
    assert.same({ "Hello" }, { round.request.messages[1].text, round.missing })
  end)

  local cases = { { history_window = 2 }, { max_total_tools = 20 }, { enable_streaming = false } }
  for _, model in pairs(provider.models) do
    table.insert(cases, { model = model, history_max_tokens = 1500 })
  end
  for _, settings in ipairs(cases) do
    it("gives each request as it was sent, after the agent has changed: " .. json.encode(settings), function()
      local server <close>, folder = provider.start(answer), desk()
      local agent = open(folder, server, settings.model, settings)
      for number = 1, 8 do
        agent:chat(("I am ann@example.com; see widget%d"):format(number), { user = "ann", reasoning_effort = "low" })
      end
      agent:close()
      assert(io.open(folder .. "/agent.lua", "w")):write(SOURCE:format("Mends", "Be kind.")):close()
      local changed <close>, traced, sent = open(folder, server, settings.model), {}, {}
      for number = 1, 8 do
        for _, round in ipairs(assert(changed:request("trace", { user = "ann", turn = number }))) do
          traced[#traced + 1] = json.encode(round.request)
        end
      end
      for _, request in ipairs(server.requests) do
        sent[#sent + 1] = request.tools[1] and json.encode(json.decode(request.raw))
      end
      assert.equal(16, #traced)
      assert.same(sent, traced)
    end)
  end

  it("tells each round's model, usage, retries, masks, tools and calls, masked", function()
    local server <close> =
      provider.start({ { status = 503 }, { call = "w7" }, { text = "Fine", usage = { input = 50, output = 5 } } })
    local agent <close> = open(desk(), server)
    agent:chat("I am ann@example.com; see widget7")
    local rounds = assert(agent:request("trace"))
    local first, call = rounds[1], rounds[1].reply.calls[1]
    assert.same(
      { 1, "openai/gpt-4o-mini", 1, "w7" },
      { first.round, first.model, first.retries, first.tools[#first.tools] }
    )
    assert.same({ 1, 1 }, { first.masks.EMAIL, rounds[2].masks.EMAIL })
    assert.same({ "w7", "integer", "integer" }, { call.name, math.type(call.ms), math.type(first.ms) })
    assert.same({ "Fine", 50 }, { rounds[2].reply.text, rounds[2].usage.input })
    assert.is_true(rounds[2].cost > 0)
    assert.matches("<now>", first.added)
    assert.not_matches("@example", json.encode(rounds))
  end)

  it("shows the round that a running turn awaits, and one that failed", function()
    local agent, seen = nil, {}
    local server <close> = provider.start(function(request)
      local rounds = assert(agent:request("trace"))
      seen[#rounds] = rounds[#rounds].reply == json.null
        and json.encode(rounds[#rounds].request) == json.encode(request.body)
      return #rounds == 1 and { call = "w7" } or { status = 400 }
    end)
    agent = open(desk(), server)
    assert.equal("failed", agent:chat("Go").status)
    assert.same({ true, true }, seen)
    assert.equal("bad_request", agent:request("trace")[2].error)
    agent:close()
  end)

  it("loses what is erased, is nobody else's, and names a turn that is not there", function()
    local server <close> = provider.start(function() return "Fine" end)
    local agent <close> = open(desk(), server)
    agent:chat("I dream of Zanzibar", { user = "ann" })
    agent:chat("Hello", { user = "ann" })
    assert.matches("Zanzibar", json.encode((agent:request("trace", { user = "ann" }))))
    assert(agent:request("erase", { user = "ann", text = "Zanzibar" }))
    assert.not_matches("Zanzibar", json.encode((assert(agent:request("trace", { user = "ann" })))))
    assert.matches("has no turns", select(2, agent:request("trace", { user = "bob" })).message)
    for _, turn in ipairs({ 1, 9, -1 }) do
      assert.matches("has no turn", select(2, agent:request("trace", { user = "ann", turn = turn })).message)
    end
  end)

  it("is served to operators only", function()
    local serving = require("support.serving")
    local rig <close> = serving.start({ model = { "Hello" } })
    rig.agent:chat("Hi", { user = "ann", conversation = "c" })
    local function fetch(query, key) return rig:fetch("GET", "conversations/c/trace?" .. query, nil, { key = key }) end
    assert.equal("Hello", fetch("user=ann&turn=1", serving.OPERATOR):json().rounds[1].reply.text)
    assert.equal(400, fetch("user=ann&turn=x", serving.OPERATOR).status)
    assert.equal(404, fetch("user=bob", serving.OPERATOR).status)
    assert.is_true(fetch("user=ann").status >= 401 and fetch("user=ann").status <= 403)
  end)

  it("is printed by hippo trace, with no key", function()
    local server <close>, folder = provider.start(answer), desk()
    local agent = open(folder, server, provider.models.anthropic)
    agent:chat("See widget7", { user = "ann", conversation = "c" })
    agent:close()
    local function run(...)
      local command = { os.getenv("HIPPO"), "trace", folder, "--user", "ann", "--conversation", "c", ... }
      local result = assert(hippo.exec(command, { env = { DATA_DIR = folder .. "/data" } }))
      return result.stdout .. result.stderr
    end
    assert.matches("^Turn 1, round 1 .*user +See widget7.*call +w7 {}.*round 2 .*reply +Fine", run())
    assert.matches('has no turns; .*latest: "c"', run("--conversation", "other"))
    assert.matches("this user has no conversations", run("--user", "bob"))
    local line = json.decode(run("--json", "--turn", "1"):match("[^\n]*"))
    assert.same({ 1, "w7" }, { line.round, line.reply.calls[1].name })
    assert.equal(json.encode(server.requests[1].body), json.encode(line.request))
  end)
end)
