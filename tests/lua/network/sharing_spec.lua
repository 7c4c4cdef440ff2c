local folders = require("support.folders")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local nats = require("support.nats")
local script = require("hippodb_agent.hosts.testing.script")
local wait_until = require("support.processes").wait_until

local ELECTION_MS = 10500

local function cap(id)
  local condition, action = { op = ">", field = "amount", value = 500 }, { type = "reject", message = "Too much." }
  return { id = id, trigger = { tool = "pay", phase = "gate" }, condition = condition, action = action }
end

describe("an agent's workers", function()
  local server, queues = nil, 0
  lazy_setup(function() server = nats.start({ jetstream = true }) end)
  lazy_teardown(function() server:close() end)
  before_each(function() queues = queues + 1 end)
  after_each(memory.close_all)

  -- As on another machine: with a data folder of its own, and never looking for changes by the clock.
  local function worker(settings, steps)
    local pay = hippo.tool({
      name = "pay",
      parameters = { amount = "number" },
      sensitive_fields = { account = "hash" },
      run = function() return { account = "A-17" } end,
    })
    local function greet(_, ctx) return ctx.client.ask({ name = { method = "elicitation/create" } }).name.content end
    local role = { name = "till", expose = { "greet" }, tools = { pay, hippo.tool({ name = "greet", run = greet }) } }
    settings.worker_nats_url, settings.worker_queue = server.url, "q" .. queues
    settings.data_dir, settings.rules_refresh_s = settings.data_dir or folders.with(), 3600
    local model = script.new(function() return steps and table.remove(steps, 1) or "Done" end)
    local options = { role = role, scripted_model = model, settings = settings }
    return memory.own(require("hippodb_agent.agent.handle").open_here(options))
  end

  local function blocks(agent) return select(2, agent:call("pay", { amount = 900 })) ~= nil end

  it("all get a stored rule, with memory off or down", function()
    local stopped = memory.serve()
    stopped:close()
    for i, settings in ipairs({ { memory = false }, { hippodb_url = stopped.url, rules_when_unknown = "allow" } }) do
      local function copy() return hippo.json.decode(hippo.json.encode(settings)) end
      local first, second = worker(copy()), worker(copy())
      assert.is_false(blocks(second))
      assert(first:request("rule_add", { rules = { cap("cap" .. i) } }))
      wait_until(function() return blocks(second) end)
      assert.is_true(blocks(worker(copy())))
      assert(second:request("rule_retire", { label = "cap" .. i }))
      wait_until(function() return not blocks(first) end)
    end
  end)

  it("wait out an election in JetStream, rather than take the rules for unknown", function()
    local succession, served = require("hippodb_agent.features.network.cluster.succession"), memory.own(memory.serve())
    local append = succession.append
    finally(function() succession.append = append end)
    function succession.append(js, stream, subject, value)
      if subject:find("%.rules$") then hippo.sleep(ELECTION_MS) end
      return append(js, stream, subject, value)
    end
    assert(worker({ hippodb_url = served.url }):call("pay", { amount = 5 }))
  end)

  it("lose none of the rules that they add at once", function()
    local jobs, agents = {}, {}
    for i = 1, 4 do
      agents[i] = worker({ memory = false })
    end
    for i, agent in ipairs(agents) do
      jobs[i] = hippo.spawn(function() return assert(agent:request("rule_add", { rules = { cap("cap" .. i) } })) end)
    end
    for _, job in ipairs(jobs) do
      job:wait()
    end
    assert.equal(4, #agents[1]:request("rules"))
  end)

  it("share proposals, and erase them from JetStream's files with their user", function()
    local wish = { label = "cap", when = "quince", ["then"] = "refuse", tools = { "pay" }, enforcement = "hard" }
    local cases = { { payload = { amount = 900 }, expected_matched = true } }
    local steps =
      { { call = "memory_learn_rule", args = wish }, hippo.json.encode({ rule = cap("cap"), dry_run_cases = cases }) }
    local url = memory.serve().url
    local first, second = worker({ hippodb_url = url }, steps), worker({ hippodb_url = url })
    first:chat("Make a rule", { user = "ann" })
    assert.equal("pending", second:request("rules")[1].state)
    assert(second:erase({ user = "ann", all = true }))
    assert.equal(0, #first:request("rules"))
    assert.is_false(hippo.exec({ "grep", "-rlaF", "quince", server.folder }).ok)
  end)

  it("pass an MCP client's answer to the one whose tool asked", function()
    local first, second, question = worker({ memory = false }), worker({ memory = false }), nil
    local call =
      { name = "greet", capabilities = { elicitation = {} }, on_event = function(event) question = event end }
    local calling = hippo.spawn(first.request, first, "mcp_call", call)
    wait_until(function() return question end)
    assert(second:request("mcp_answer", { id = question.id, answers = { name = { content = "Zoe" } } }))
    assert.same({ true, "Zoe" }, { calling:join(20000) })
  end)

  it("give one digest for one value, which is the one that the first had given", function()
    local folder = folders.with({ ["gateway.key"] = ("k"):rep(64) })
    local digest = worker({ memory = false, data_dir = folder }):call("pay", { amount = 1 }).account
    assert.equal(digest, worker({ memory = false }):call("pay", { amount = 1 }).account)
    assert.equal(
      digest,
      worker({ memory = false, gateway_hash_key = ("k"):rep(64) }):call("pay", { amount = 1 }).account
    )
    assert.no.equal("A-17", digest)
  end)
end)
