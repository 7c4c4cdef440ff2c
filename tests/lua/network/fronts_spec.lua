local fleets = require("support.fleet")
local hippo = require("hippodb_agent")
local memory = require("support.memory")
local nats = require("support.nats")

local KEY = "app-key-0123456789"

local function serve(fleet)
  local settings = require("hippodb_agent.agent.settings").load({ options = { serve_app_keys = { KEY } } })
  settings.memory, settings.journal, settings.logs = false, false, false -- so that it writes no operator key
  return require("hippodb_agent.hosts.serve").open({
    agents = { function() return fleet:front() end },
    settings = settings,
    address = { host = "127.0.0.1", port = 0, loopback = true },
    log = error,
  })
end

local function say(app, texts, headers, user)
  local messages = {}
  for i, text in ipairs(texts) do
    messages[i] = { role = i % 2 == 1 and "user" or "assistant", content = text }
  end
  headers.authorization = "Bearer " .. KEY
  local json = { model = "clerk", messages = messages, user = user }
  local response =
    assert(hippo.http({ url = app.server.url .. "/v1/chat/completions", json = json, headers = headers }))
  return assert(response:json().choices, response.body)[1].message.content
end

describe("servers in front of workers", function()
  after_each(memory.close_all)

  it("run a keyed request once between them, keep guests apart, and keep no housekeeping", function()
    local server <close> = nats.start({ jetstream = true })
    local fleet <close> = fleets.start(server.url, { memory = true, hippodb_url = memory.serve().url })
    fleet:add_worker()
    local first <close> = serve(fleet)
    local second <close> = serve(fleet)
    local heard
    function fleet.before_answer(request) heard = request.raw end

    local reply = say(first, { "I grow quince" }, {})
    for _, app in ipairs({ first, second }) do
      say(app, { "I grow quince", reply, "write w1" }, { ["idempotency-key"] = "k" })
    end
    assert.equal(1, fleet.runs.w1)

    say(second, { "What do I grow?" }, {})
    assert.no.matches("quince", heard)

    say(first, { "### Task:\nmedlar" }, {}, "ann")
    assert.no.matches('"tools"', heard)
    say(first, { "What was the task?" }, {}, "ann")
    assert.no.matches("medlar", heard)
  end)
end)
