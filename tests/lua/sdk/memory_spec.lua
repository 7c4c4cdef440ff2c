-- What users of the Python SDK expect of memory, where no other spec holds us to it.
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local rig = require("support.memory")

describe("memory", function()
  after_each(rig.close_all)

  it("reads a date, or a time without a zone, as UTC, and says what it did not reconstruct", function()
    local memory <close> = assert(hippo.memory())
    memory:learn("Checkout bug")
    for given, instant in pairs({
      ["2999-09-15"] = "2999-09-15T00:00:00",
      ["2999-09-15T08:30:00"] = "2999-09-15T08:30:00",
    }) do
      local as_of = assert(memory:think({ about = "Checkout bug", asOf = given })).asOf
      assert.same({ instant, "Z" }, { as_of.instant:sub(1, 19), as_of.instant:sub(-1) })
      assert.is_string(as_of.doesNotReconstruct)
    end
  end)

  it("cannot be back-dated by the day of an event", function()
    local memory <close> = assert(hippo.memory())
    assert(memory:learn("Launch", { timeline = { { date = "2001-05-01", event = "went live" } } }))
    assert.same({}, assert(memory:think({ about = "Launch", asOf = "2002-01-01" })).concepts)
  end)

  it("takes a plan in any case, reports the one that ran, and refuses the reported spelling", function()
    local memory <close> = assert(hippo.memory())
    memory:learn("Checkout bug")
    local function think(plan) return memory:think({ about = "Checkout bug", plan = plan }) end
    assert.equal("resolve_exact > spread(2) > reserve(0.4)", assert(think("EXACT > Spread(2) > reserve(0.4)")).plan)
    assert.matches("spread", assert(think(nil)).plan)
    assert.equal("invalid", select(2, think("resolve_exact")).code)
  end)

  it("deletes one type of edge or all, by its ends or its id, and takes two unlinked concepts as no error", function()
    local memory <close> = assert(hippo.memory())
    local function link(kind) return assert(memory:link({ from = "Task 1", to = "Task 2", edge_type = kind })) end
    local function deleted(request) return assert(memory:delete_edges(request)).deletedCount end
    link("PRECEDES")
    link("RELATED_TO")
    assert.equal(1, deleted({ from = "Task 1", to = "Task 2", edge_type = "PRECEDES" }))
    assert.equal(1, deleted({ id = assert(memory:graph()).edges[1].id }))
    assert.equal(0, deleted({ from = "Task 1", to = "Task 2" }))
    link("PRECEDES")
    link("RELATED_TO")
    assert.equal(2, deleted({ from = "Task 1", to = "Task 2" }))
  end)

  it("lets the model ask what led up to a thing, and what followed", function()
    local agent = rig.agent()
    for _, pair in ipairs({ { "sowing", "sprouting" }, { "sprouting", "harvest" } }) do
      assert(agent:request("memory", { op = "link", args = { from = pair[1], to = pair[2], edge_type = "PRECEDES" } }))
    end
    local function found(direction)
      local shown = assert(agent:call("memory_think", { about = "sprouting", temporal_direction = direction }))
      return { shown:find("sowing") ~= nil, shown:find("harvest") ~= nil }
    end
    assert.same({ true, false }, found("BACKWARD"))
    assert.same({ false, true }, found("FORWARD"))
  end)

  it("sends an agent's HIPPODB_API_KEY with every request", function()
    local behind, keys = rig.serve(), {}
    local front = rig.own(assert(http.listen({
      port = 0,
      handler = function(request, response)
        keys[request.headers.authorization or "none"] = true
        local body = request.body ~= "" and request.body or nil
        local answer = assert(hippo.http({ url = behind.url .. request.target, method = request.method, body = body }))
        response:send(answer.status, answer.body, { ["content-type"] = "application/json" })
      end,
    })))
    local agent = rig.agent({ hippodb_url = front.url, hippodb_api_key = "the-agents-own-key" })
    rig.say(agent, "Hello")
    assert(agent:call("memory_remember", { label = "kiln" }))
    assert.same({ ["Bearer the-agents-own-key"] = true }, keys)
  end)
end)
