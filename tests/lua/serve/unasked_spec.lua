local crypto = require("hippodb_agent.core.crypto")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local providers = require("support.provider")
local serving = require("support.serving")
local wait_until = require("support.processes").wait_until

local ANN, BOB, APP = { key = "ann-key-0123456789" }, { key = "bob-key-0123456789" }, { key = "app-key-0123456789" }

describe("a server's turns that no client waits for", function()
  local rig, state

  before_each(function()
    state = {}
    rig = serving.start({
      role = { tools = { serving.held_tool(state) } },
      model = function() return table.remove(state, 1) or "Done." end,
      agent = { announce_turns = "all" },
      serve_user_keys = { "ann:" .. ANN.key, "bob:" .. BOB.key },
      serve_app_keys = { APP.key },
      serve_grace_s = 0,
    })
  end)

  after_each(function() rig:close() end)

  local function listen(path, options)
    local stream = rig:stream("GET", path, nil, { key = options.key })
    assert.equal("ready", stream:next().type)
    return stream
  end

  it("start and end on their user's stream, and on an operator's, as all others do", function()
    local ann, bob = listen("events", ANN), listen("events", BOB)
    local all = listen("events/all", { key = serving.OPERATOR })
    assert.equal(403, select(2, rig:call("GET", "events/all", nil, APP)))
    assert.equal(201, select(2, rig:call("POST", "schedules", { text = "Report", user = "ann", after_s = 0 }, APP)))
    assert.equal("turn_started", ann:next().type)
    local event = ann:next()
    assert.same({ "turn_finished", "schedule", "Done." }, { event.type, event.cause, event.text })
    rig:call("POST", "conversations/c/messages", { text = "Hi" }, BOB)
    assert.same({ type = "turn_started", user = "bob", conversation = "c", turn_id = 1 }, bob:next())
    assert.same(
      { type = "turn_finished", user = "bob", conversation = "c", turn_id = 1, status = "completed" },
      bob:next()
    )
    assert.same({ "ann", "bob" }, { all:until_type("turn_finished").user, all:until_type("turn_finished").user })
  end)

  it("in the background get 202, and go on when a client that looked in has left", function()
    local ann = listen("events", ANN)
    state.held, state[1] = true, { call = serving.held_tool({}).name }
    local accepted, status = rig:call("POST", "conversations/c/messages", { text = "Go", background = true }, ANN)
    assert.equal(202, status)
    local look = rig:stream("GET", "conversations/c/events", nil, { key = ANN.key })
    look:until_type("tool_start")
    look:close()
    rig:call("GET", "/health")
    state.held = false
    local event = ann:until_type("turn_finished")
    assert.same({ "completed", "background", accepted.request_id }, { event.status, event.cause, event.request_id })
  end)

  it("are scheduled by an application, and listed and removed by their own user alone", function()
    local wanted = { text = "Report", cron = "@daily" }
    assert.equal(403, select(2, rig:call("POST", "schedules", wanted, ANN)))
    local id = rig:call("POST", "schedules?user=ann", wanted, APP).id
    assert.equal(0, #rig:call("GET", "schedules", nil, BOB).schedules)
    assert.equal(404, select(2, rig:call("DELETE", "schedules/" .. id, nil, BOB)))
    assert.equal(id, rig:call("GET", "schedules", nil, ANN).schedules[1].id)
    assert.is_true(rig:call("DELETE", "schedules/" .. id, nil, ANN).removed)
  end)

  it(
    "tell a browser that comes with an unknown link so",
    function() assert.matches("has expired", rig:fetch("GET", "sign-in?state=x&code=y", nil, ANN).body) end
  )
end)

describe("the webhook", function()
  it("gets a signed post for each unasked turn, again until it takes it, also after a restart", function()
    local posts, provider = {}, providers.start(function() return "Call <EMAIL_1>." end)
    local receiver = assert(http.listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(request, response)
        posts[#posts + 1] = { headers = request.headers, body = request.body }
        response:send(#posts == 1 and 503 or 204)
      end,
    }))
    local secret = "whsec_" .. crypto.base64("the key")
    local settings =
      provider:settings(nil, { data_dir = folders.with(), webhook_url = receiver.url, webhook_secret = secret })
    local function open()
      return hippo.open(hippo.agent({ name = "desk" }), { settings = settings, use_environment = false })
    end
    local first = open()
    first:chat("Asked", { conversation = "other" })
    assert(first:schedule({ text = "Remind me of ann@example.com", user = "ann", after_s = 0 }))
    wait_until(function() return posts[1] end)
    first:close()
    local _ <close> = open()
    local post = wait_until(function() return posts[2] end)
    local body, headers = hippo.json.decode(post.body), post.headers
    assert.same({ "desk", "ann", "Call ann@example.com." }, { body.agent, body.user, body.text })
    assert.equal(posts[1].headers["webhook-id"], headers["webhook-id"])
    local signed = table.concat({ headers["webhook-id"], headers["webhook-timestamp"], post.body }, ".")
    assert.equal("v1," .. crypto.base64(crypto.hmac("the key", signed)), headers["webhook-signature"])
    receiver:close()
    provider:close()
  end)
end)
