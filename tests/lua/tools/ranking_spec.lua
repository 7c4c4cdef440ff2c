local Ranking = require("hippodb_agent.features.discovery.ranking")
local groups = require("hippodb_agent.features.discovery.groups")
local hippo = require("hippodb_agent")

local function operation(name, route, description) return { name = name, route = route, description = description } end

local ISSUE = "/repos/{repo}/issues/{index}"
local FORGE = {
  operation("issue_create_attachment", "POST " .. ISSUE .. "/assets", "Create an issue attachment"),
  operation("issue_create_blocking", "POST " .. ISSUE .. "/blocks", "Create a block on an issue by another issue"),
  operation("issue_create_comment", "POST " .. ISSUE .. "/comments", "Create a comment on an issue"),
  operation(
    "issue_create_issue",
    "POST /repos/{repo}/issues",
    "Create an issue. " .. ("If a deadline is given, only its date counts, and the time of day is ignored. "):rep(6)
  ),
  operation("issues_1", "DELETE " .. ISSUE, "DELETE " .. ISSUE),
  operation("issues_2", "GET " .. ISSUE, "GET " .. ISSUE),
  operation("issues_3", "PATCH " .. ISSUE, "PATCH " .. ISSUE),
  operation("op_4", "GET /guilds", "Deprecated. List guilds"),
  operation("op_5", "GET /v2/guilds", "List guilds"),
  operation("op_6", "GET /users/{id}/keys", "List keys"),
  operation("op_7", "GET /users/me/keys", "List keys"),
}

local function best(query, topics)
  local first = Ranking.new(FORGE, nil, topics):rank({ text = query, limit = 5 })[1]
  return first and first.name
end

describe("the ranking of an API's operations", function()
  it("puts a resource before its parts, however long its description", function()
    assert.equal("issue_create_issue", best("create an issue"))
    assert.equal("issue_create_comment", best("create a comment on issue 4"))
  end)

  it("tells operations apart by their method when nothing else describes them", function()
    assert.equal("issues_1", best("Get rid of issue 4"))
    assert.equal("issues_2", best("What is in issue 4?"))
    assert.equal("issues_3", best("Could you please rename issue 4?"))
  end)

  it("prefers what is not deprecated, and the caller's own for a request about themself", function()
    assert.equal("op_5", best("list the guilds"))
    assert.equal("op_7", best("Show my keys"))
  end)

  it("learns a role's own words, which no other role sees", function()
    assert.equal("op_5", best("Which clans are there?", { guild = { "clan" } }))
    assert.is_nil(best("Which clans are there?"))
    assert.error_matches(function() hippo.agent({ name = "a", topics = { guild = "clan" } }) end, "topics.guild")
  end)

  it("lets other tasks run while it indexes a large catalogue", function()
    local tools, turns = {}, 0
    for number = 1, 5000 do
      tools[number] = operation("op_" .. number, ("GET /things%d/{id}"):format(number), "Gets thing" .. number)
    end
    local _ <close> = hippo.spawn(function()
      while true do
        turns = turns + 1
        hippo.sleep(0)
      end
    end)
    assert.equal("op_4321", Ranking.new(tools):rank({ text = "thing4321", limit = 1 })[1].name)
    assert.is_true(turns > 3, turns)
  end)
end)

it("a tool's group is its domain, or the noun of its name", function()
  for name, group in pairs({ order_get = "order", get_order = "order", getOrderStatus = "order", ping = "general" }) do
    assert.equal(group, groups.of({ name = name }))
  end
  assert.equal("billing", groups.of({ name = "order_get", domain = "billing" }))
end)
