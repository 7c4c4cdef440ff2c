local hippo = require("hippodb_agent")
local serving = require("support.serving")
local time = require("hippodb_agent.core.time")

local ANN, OPERATOR = { key = "ann-key-0123456789" }, { key = serving.OPERATOR }

local function start(options)
  options.agent, options.serve_user_keys = { memory = true }, { "ann:" .. ANN.key }
  return serving.start(options)
end

local function remember(rig, user, value)
  local concepts = { { label = "Home", facts = { { attribute = "city", value = value } } } }
  assert(rig.agent:request("memory", { user = user, op = "ingest", args = { concepts = concepts } }))
end

describe("memory over HTTP", function()
  it("shows a user their own graph, now and as it was, with the history of its facts", function()
    local rig <close> = start({})
    remember(rig, "ann", "Lyon")
    remember(rig, "bob", "Oslo")
    hippo.sleep(3)
    local before = time.format(nil, 3)
    hippo.sleep(3)
    remember(rig, "ann", "Nantes")
    assert.equal("Nantes", rig:call("GET", "memory/graph", nil, ANN).concepts[1].facts.city)
    assert.equal("Lyon", rig:call("GET", "memory/graph?as_of=" .. before, nil, ANN).concepts[1].facts.city)
    assert.equal(0, #rig:call("GET", "memory/graph?query=Oslo", nil, ANN).concepts)
    assert.equal(2, #rig:call("GET", "memory/facts?concept=Home", nil, ANN).history)
    assert.matches("Oslo", rig:fetch("GET", "memory?user=bob", nil, OPERATOR).body)
    assert.equal(400, rig:fetch("GET", "memory/graph?as_of=soon", nil, ANN).status)
  end)

  it("erases one user, from the streams that it keeps too", function()
    local rig <close> = start({ model = { "Noted" } })
    remember(rig, "ann", "Lyon")
    remember(rig, "bob", "Oslo")
    local run = rig:stream("POST", "conversations/c/messages", { text = "plum-41" }, { key = ANN.key }):all()[1].run
    assert.equal(200, rig:fetch("DELETE", "memory?all=true", nil, ANN).status)
    assert.no.matches("Lyon", rig:fetch("GET", "memory", nil, ANN).body)
    assert.equal(0, #rig:call("GET", "conversations/c", nil, ANN).messages)
    local resuming = { key = ANN.key, headers = { ["last-event-id"] = run .. ":0" } }
    assert.equal(410, rig:fetch("GET", "conversations/c/events", nil, resuming).status)
    assert.matches("Oslo", rig:fetch("GET", "memory?user=bob", nil, OPERATOR).body)
  end)

  it("erases nothing for a request that could mean less than it would do", function()
    local rig <close> = start({})
    remember(rig, "ann", "Lyon")
    local queries = { "", "all=false", "concept=Home&atribute=zip", "concept=Home&attribute=", "all=true&user=" }
    for _, query in ipairs(queries) do
      assert.equal(400, rig:fetch("DELETE", "memory?" .. query, nil, ANN).status, query)
    end
    assert.matches("Lyon", rig:fetch("GET", "memory", nil, ANN).body)
  end)
end)

describe("rules over HTTP", function()
  it("are listed, retired and approved by an operator", function()
    local rig <close> = start({})
    local rule = { label = "Be brief", type = "RULE", description = "WHEN: always\nTHEN: be brief", tags = { "work" } }
    assert(rig.agent:request("memory", { shared = true, op = "ingest", args = { concepts = { rule } } }))
    for _, state in ipairs({ "retired", "active" }) do
      assert.equal(200, rig:fetch("POST", "rules/Be%20brief", { active = state == "active" }, OPERATOR).status)
      assert.equal(state, rig:call("GET", "rules", nil, OPERATOR).rules[1].state)
    end
    assert.equal(404, rig:fetch("POST", "rules/absent", { active = true }, OPERATOR).status)
  end)
end)
