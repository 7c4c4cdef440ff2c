local folders = require("support.folders")
local hippo = require("hippodb_agent")
local nats = require("support.nats")
local network = require("support.network")
local wait_until = require("support.processes").wait_until

local AGENT, OTHER = "acme.support.front", "acme.support.other"

local TOOLS = [[return {
  hippo.tool({ name = "crm_get", effect = "read", sensitive_fields = { nickname = "redact" },
    parameters = { type = "object", required = { "id" }, properties = { id = { type = "integer" } } },
    run = function(args, ctx)
      if args.id == 0 then return nil, { code = "not_found", message = "no such customer" } end
      return { id = args.id, asker = ctx.user, card = "4111 1111 1111 1111", nickname = "Walrus" }
    end }),
  hippo.tool({ name = "hr_salary", run = function() return 1 end }),
}]]

local function start()
  return network.start({
    hub = folders.with({ ["tools.lua"] = TOOLS }),
    grants = {
      [AGENT] = { secret = "secret of " .. AGENT, tools = { "crm_" } },
      [OTHER] = { secret = "s", tools = { "hr_" } },
    },
  })
end

local function hub_tools(agent)
  local names = {}
  for _, tool in ipairs(agent:request("describe").tools) do
    if tool.source == "hub" then names[tool.name] = tool.description end
  end
  return names
end

-- A Hub of someone else's making, whose catalog the test can change.
local function foreign_hub(rig, catalog)
  local client = rig:client()
  client:subscribe("enterprise.catalog.>", function(message) client:respond(message, catalog.entries) end)
  assert(client:flush())
  return function(names) return rig:control(AGENT, { command = "TOOLS_SYNC", allocated_tools = names }) end
end

describe("Hub tools", function()
  it("are there for the first turn, and pass through validation, hooks and the gateway", function()
    local rig <close> = start()
    local agent = rig:agent(AGENT, {
      hooks = {
        {
          name = "no_7",
          on = "before_tool",
          tools = { "crm_" },
          run = function(call) return call.args.id == 7 and { reject = "Not that one" } or nil end,
        },
      },
    })
    assert.same({ crm_get = "" }, hub_tools(agent))
    local result = assert(agent:call("crm_get", { id = 1 }))
    assert.same({ 1, AGENT }, { result.id, result.asker })
    assert.not_matches("4111 1111", hippo.json.encode(result))
    assert.not_matches("Walrus", hippo.json.encode(result))
    assert.matches("id", select(2, agent:call("crm_get", { id = "one" })).message)
    assert.matches("Not that one", select(2, agent:call("crm_get", { id = 7 })).message)
    assert.matches("no such customer", select(2, agent:call("crm_get", { id = 0 })).message)
  end)

  it("obey the role's scopes and overrides", function()
    local rig <close> = start()
    local scoped = rig:agent(AGENT, { tool_scopes = { "order_" } })
    assert.same({}, hub_tools(scoped))
    scoped:close()
    local agent = rig:agent(
      AGENT,
      { tool_overrides = { crm_ = { approval = true } }, model = { { call = "crm_get", args = { id = 1 } } } }
    )
    assert.equal("waiting", agent:chat("Look").status)
  end)

  it("can run in the background", function()
    local rig <close> = start()
    local completions = nats.listen(rig:client(), "enterprise.completed." .. AGENT)
    local agent = rig:agent(AGENT, { network = { async_tools = { "crm_" } } })
    assert.equal(5, agent:call("crm_get", { id = 5 }).id)
    assert.matches("no such customer", select(2, agent:call("crm_get", { id = 0 })).message)
    wait_until(function() return completions[2] end)
    assert.same(
      { "completed", "failed", "crm_get" },
      { completions[1].status, completions[2].status, completions[1].tool }
    )
  end)

  it("go to an SDK agent at its first heartbeat, and to nobody without the grant", function()
    local rig <close> = start()
    local client = rig:client()
    local commands = nats.listen(client, "network.control." .. OTHER)
    rig:agent(AGENT)
    assert.equal(201, rig:register(OTHER).status)
    client:publish("network.heartbeat." .. OTHER, "{}")
    assert.same(
      { command = "TOOLS_SYNC", allocated_tools = { "hr_salary" } },
      wait_until(function() return commands[1] end)
    )
    assert.equal(1, #client:ask("enterprise.catalog", { hostname = OTHER }, 10000))
    local function invoke(tool, hostname)
      return client:ask("enterprise.invoke." .. tool, { hostname = hostname, input = { id = 1 }, async = false }, 10000)
    end
    assert.same({ result = 1 }, invoke("hr_salary", OTHER))
    assert.equal("forbidden", invoke("crm_get", OTHER).error)
    assert.equal("forbidden", invoke("crm_get", AGENT).error)
    assert.equal("unregistered", invoke("crm_get", "nobody").error)
  end)

  it("follow each sync, which refreshes changed ones and never touches local or built-in names", function()
    local rig <close> = network.start()
    local agent = rig:agent(AGENT, { tools = { { name = "local_tool", run = function() return "mine" end } } })
    local catalog = {
      entries = { { name = "a" }, { name = "b" }, { name = "local_tool" }, { name = "memory_dump" }, { name = "x y" } },
    }
    local sync = foreign_hub(rig, catalog)
    assert.same({
      command = "TOOLS_SYNC",
      hostname = AGENT,
      added = { "a", "b" },
      removed = {},
      total_allocated = 6,
      skipped_local_name = { "local_tool", "memory_dump" },
      not_in_catalog = { "c" },
      invalid = { "x y" },
    }, sync({ "a", "b", "c", "local_tool", "memory_dump", "x y" }))
    catalog.entries[1].description = "Changed"
    assert.same(
      { command = "TOOLS_SYNC", hostname = AGENT, added = {}, removed = { "b" }, total_allocated = 1 },
      sync({ "a" })
    )

    catalog.entries = { error = "down" }
    for _, allocation in ipairs({ { "b" }, "a", { 1 }, {}, hippo.null }) do
      assert.is_string(sync(allocation).error)
    end
    assert.is_string(sync(nil).error)
    assert.same({ a = "Changed" }, hub_tools(agent))
    assert.same({ "a" }, sync(hippo.array()).removed)
    assert.equal("mine", agent:call("local_tool"))
  end)

  it("are all offered up to the threshold, and discovered beyond it", function()
    local rig <close> = network.start()
    local agent = rig:agent(AGENT, {
      builtins = {}, -- so that only the Hub's tools are counted
      model = { "One", "Two" },
      settings = { enterprise_always_on_threshold = 20, discovery_max_tools = 2 },
    })
    local catalog, names = { entries = {} }, {}
    local sync = foreign_hub(rig, catalog)
    for count = 20, 21 do
      for i = 1, count do
        names[i], catalog.entries[i] = "hub_" .. i, { name = "hub_" .. i }
      end
      sync(names)
      agent:chat("Hello", { conversation = tostring(count) })
    end
    assert.is_true(#agent.asks[1].tools >= 23)
    assert.is_true(#agent.asks[2].tools < 10)
  end)
end)
