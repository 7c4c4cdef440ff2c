local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local rig = require("support.memory")

local say = rig.say

local SEED = { concepts = { { label = "returns", facts = { { attribute = "days", value = "30" } } } } }

describe("an agent on a memory server", function()
  local requests, answer

  -- Stands in front of a real server. `answer` may reply in its place, by returning true.
  local function open(settings, role)
    local server, store = rig.serve()
    requests, answer = 0, function() end
    local front = rig.own(assert(http.listen({
      handler = function(request, response)
        requests = requests + 1
        if answer(request, response) then return end
        local body = request.body ~= "" and request.body or nil
        local reply = assert(hippo.http({ url = server.url .. request.target, method = request.method, body = body }))
        response:send(reply.status, reply.body)
      end,
    })))
    settings.hippodb_url = front.url
    settings.memory_recall_timeout_ms = settings.memory_recall_timeout_ms or 60000
    return function() return rig.agent(settings, role) end, store
  end

  local function failing(status)
    return function(_, response)
      response:send(status, '{"error":"broken"}')
      return true
    end
  end

  after_each(rig.close_all)

  it("completes its turns while the server fails, and tells the model", function()
    local start = open({})
    local agent = start()
    say(agent, "Hello")
    answer = failing(500)
    agent.steps[1] = { call = "memory_remember", args = { label = "kiln" } }
    local _, ask = say(agent, "Remember the kiln", { conversation = "new" })
    assert.matches("memory cannot be reached", ask.messages[1].context)
    assert.is_true(ask.messages[3].is_error)
    assert.matches("HTTP 500", agent:request("describe").warnings[1])
  end)

  it("goes on without a server that hangs, and for a while does not wait for it again", function()
    local clock = require("hippodb_agent.core.time")
    local real, now = clock.monotonic_ms, 1000
    finally(function() clock.monotonic_ms = real end)
    clock.monotonic_ms = function() return now end
    local settings =
      rig.on_disk({ memory_recall_timeout_ms = 30, hippodb_timeout_ms = 100, memory_log_conversations = false })
    local start = open(settings)
    answer = function(_, response) return response:wait_closed() end
    local agent = start()
    say(agent, "Just after the start timed out")
    now = now + 6000
    say(agent, "After the pause")
    say(agent, "And again")
    local outcomes = {}
    for outcome in
      require("hippodb_agent.lib.files")
        .read(settings.data_dir .. "/logs/memory.log")
        :gmatch("PREPARE [^\n]* error=(%a+)")
    do
      outcomes[#outcomes + 1] = outcome
    end
    assert.same({ "paused", "timeout", "paused" }, outcomes)
  end)

  it("makes its fabric and writes its seed once the server is back", function()
    local start = open({}, { seed = SEED })
    answer = failing(500)
    local agent = start()
    assert.equal("", (say(agent, "How do returns work?")))
    answer = function() end
    assert.matches("days: 30", (say(agent, "And returns now?")))
  end)

  it("fails a turn whose shared fabric has been lost, instead of going on without its rules", function()
    local start, store = open({}, { seed = SEED })
    local agent = start()
    say(agent, "Hello")
    assert(store:fabric("shop"):delete_fabric())
    local turn = agent:chat("Hello again")
    assert.same({ "failed", "fabric_not_found" }, { turn.status, turn.error.code })
    assert.equal("fabric_not_found", select(2, store:fabric("shop", { create = false }):stats()).code)
  end)

  it("seeds, remembers and recalls on an engine that has none of our own routes", function()
    local start = open({ session_context_preload = 0 }, { seed = SEED })
    answer = function(request, response)
      for _, route in ipairs({ "/recall$", "/batch$", "/erase$", "/extended$" }) do
        if request.path:find(route) then
          response:send(404, ("Endpoint %s %s not found"):format(request.method, request.path))
          return true
        end
      end
    end
    local agent = start()
    assert(agent:call("memory_remember", { label = "parcel", facts = { { attribute = "status", value = "lost" } } }))
    local recalled = say(agent, "Do returns cover my parcel?")
    assert.matches("days: 30", recalled)
    assert.matches("status: lost", recalled)
    assert.matches("status: lost", agent:call("memory_think", { about = "parcel" }))
    assert.equal("unsupported", select(2, agent:erase({ concept = "parcel" })).code)
    assert.equal(1, agent:erase({ all = true }).erased.fabrics)
  end)

  it("is not reached by a spec whose role names one", function()
    requests = 0
    local server = rig.own(assert(http.listen({ handler = function() requests = requests + 1 end })))
    say(rig.agent({}, { settings = { hippodb_url = server.url } }), "Hello")
    assert.equal(0, requests)
  end)
end)

describe("an agent whose embedded memory is damaged", function()
  after_each(rig.close_all)

  it("goes on without it, and leaves the file alone", function()
    local settings = rig.on_disk()
    local path = ("%s/memory/%s.fabric"):format(
      settings.data_dir,
      require("hippodb_agent.features.memory").user_fabric("shop", nil)
    )
    assert(require("hippodb_agent.core.fs").write_private(path, ("not a database "):rep(100)))
    local agent = rig.agent(settings)
    assert.matches("memory cannot be reached", select(2, say(agent, "Hello")).messages[1].context)
    agent:close()
    assert.equal(("not a database "):rep(100), require("hippodb_agent.lib.files").read(path))
  end)
end)
