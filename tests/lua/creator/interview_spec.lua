local api_mock = require("support.api_mock")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local interviews = require("hippodb_agent.hosts.creator.interview")
local json = require("hippodb_agent.core.json")
local plans = require("hippodb_agent.hosts.creator.plan")
local testing = require("hippodb_agent.testing")
local yaml = require("hippodb_agent.lib.yaml")

local DOCUMENT = [[
openapi: 3.0.3
info: {title: Bikes}
paths:
  /bikes: {get: {operationId: listBikes}, post: {operationId: addBike}}
  /bikes/{id}: {delete: {operationId: scrapBike}}
  /staff: {get: {operationId: listStaff}}
]]

describe("the creator's interview", function()
  local folder, interview, agent, steps

  before_each(function()
    folder = folders.with({ ["api.yaml"] = DOCUMENT })
    interview = interviews.new(plans.new(folder .. "/out"))
    agent = testing.open(interview:role(), { model = function() return table.remove(steps, 1) end })
  end)

  after_each(function() agent:close() end)

  -- The user says something, and the model calls one tool.
  local function say(message, tool, args)
    steps = { { call = "creator_" .. tool, args = args }, "Next question." }
    local turn = agent:chat(message)
    return turn.calls[1] and turn.calls[1].result, turn
  end

  local function decide(turn, approve)
    assert.equal("waiting", turn.status)
    return assert(agent:decide(turn.approvals[1].id, { approve = approve })).calls[1].result
  end

  local function written(path) return files.read(folder .. "/out/" .. path) end

  it("tells the model each next step once the last is recorded, and the identity until that is", function()
    local function note()
      local messages = agent.asks[#agent.asks].messages
      return messages[#messages].notes
    end
    say("A key", "set_backend", { auth = "bearer" })
    assert.matches("^%[Ask what the agent is for.*should know at the start", note())
    say("A rental desk", "set_identity", { name = "desk", system_prompt = "You rent bikes." })
    assert.matches("^%[Show the system prompt. Next is the API", note())
    say("Here", "import_openapi", { source = folder .. "/missing.yaml" })
    assert.is_nil(note())
  end)

  it("goes from questions to an agent that passes its checks", function()
    say(
      "A rental desk",
      "set_identity",
      { name = "Bike Desk", display_name = "Desk", system_prompt = "You rent bikes." }
    )
    local imported = say("It is at " .. folder .. "/api.yaml.", "import_openapi", { source = folder .. "/api.yaml" })
    assert.equal("bikes (3 of 3 chosen), staff (1 of 1 chosen)", imported.groups)
    say("And locks", "add_endpoint", {
      method = "POST",
      path = "/locks/{id}",
      summary = "Open a lock",
      name = "lock_open",
      fields = { { name = "minutes", ["in"] = "body", type = "integer", required = true } },
    })
    assert.equal(
      3,
      say("No staff", "select_endpoints", { only = { "bikes", "locks" }, remove = { "add_bike" } }).chosen
    )
    assert.matches("[ ] add_bike: POST /bikes", say("Show me", "show_endpoints", {}), 1, true)
    say("A key", "set_backend", { url = "https://bikes.example.test/v2", auth = "header", name = "X-Key" })
    local seed = {
      concepts = { { label = "tandem", description = "A bike for two: no more" } },
      intents = { { phrases = { "what is free" }, tools = { "list_bikes" } } },
    }
    say("Tandems", "set_seed", seed)
    say("Test it", "add_test_scenario", { scenarios = { { message = "What is free?", tools = { "list_bikes" } } } })
    assert.matches(
      'headers = { ["X-Key"] = "${BIKE_DESK_API_TOKEN}" }',
      say("Preview", "preview", { file = "agent.lua" }),
      1,
      true
    )
    assert.is_nil(fs.stat(folder .. "/out"))

    local report = say("Write it", "generate", {})
    assert(report.ok, json.encode(report))
    assert.matches("3 successes", report.test)
    assert.is_true(say("Done?", "show_status", {}).written_and_verified)
    assert.same({ "bikes.lua", "locks.lua" }, fs.list(folder .. "/out/tools"))
    assert.equal("You rent bikes.\n\n{manifest}", dofile(folder .. "/out/agent.lua").system_prompt)
    assert.matches("BIKE_DESK_API_URL=https://bikes.example.test/v2", written(".env.example"), 1, true)
    assert.same(seed, (yaml.decode(written("seed.yaml"))))
    assert.equal("What is free?", yaml.decode(written("spec/scenarios.yaml"))[1].message)

    say("Drop the locks", "select_endpoints", { remove = { "locks" } })
    assert.is_true(say("Again", "generate", {}).ok)
    assert.same({ "bikes.lua" }, fs.list(folder .. "/out/tools"))
  end)

  it("tells the model what is wrong with its answers", function()
    say(folder .. "/api.yaml", "import_openapi", { source = folder .. "/api.yaml" })
    assert.matches('did you mean "bikes"', say("x", "select_endpoints", { only = { "bike" } }).error)
    assert.matches(
      'did you mean "list_bikes"',
      say("x", "set_seed", { bridges = { { concept = "c", tools = { "list_bike" } } } }).error
    )
    assert.matches(
      "no tool",
      say("x", "add_test_scenario", { scenarios = { { message = "m", tools = { "ride" } } } }).error
    )
    say("x", "set_seed", { intents = { { phrases = { "who works here" }, tools = { "list_staff" } } } })
    say("x", "select_endpoints", { remove = { "staff" } })
    assert.matches('"list_staff" is not a chosen tool', say("x", "generate", {}).error)
  end)

  it("finds a server's document", function()
    local mock <close> = api_mock.listen({ ["/v3/api-docs"] = DOCUMENT }, true)
    assert.same({ 4, mock.url }, {
      say("It runs on " .. mock.url .. "/", "probe_api", { base_url = mock.url }).operations,
      interview.plan.url,
    })
  end)

  it("asks before reading an address that the user did not give", function()
    local _, turn = say("Use " .. folder .. "/api.yaml.bak", "import_openapi", { source = folder .. "/api.yaml" })
    decide(turn, false)
    assert.same({}, interview.plan.operations)
  end)

  it("asks before replacing a file of the user's", function()
    assert(fs.write_private(folder .. "/out/README.md", "mine"))
    local _, turn = say("Write it", "generate", {})
    assert.matches("replaces your files: README.md", turn.approvals[1].reason)
    decide(turn, false)
    assert.same({ "README.md" }, fs.list(folder .. "/out"))
    assert.is_true(decide(select(2, say("Go on", "generate", {})), true).ok)
  end)

  it("reports a failure, and mends it with edits that the user approves", function()
    local function edit(old, new)
      decide(select(2, say("Change it", "edit_file", { file = "tools/words.lua", old = old, new = new })), true)
      return (say("Check it", "verify", {}))
    end
    assert.is_true(say("Write it", "generate", {}).ok)
    local report = edit("words = count", "words = count + 1")
    assert.same({ false, false }, { report.ok, interview.verified })
    assert.matches("counts words when the model asks", report.test)
    assert.is_true(edit(" + 1", "").ok)
    local _, turn = say("And this", "edit_file", { file = "../api.yaml", old = "Bikes", new = "x" })
    assert.matches("not a file as the creator wrote it", decide(turn, true).error)
  end)
end)
