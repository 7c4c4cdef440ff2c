local access = require("hippodb_agent.hosts.serve.access")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local serving = require("support.serving")

local MESSAGES = "conversations/c/messages"
local ANN, BOB, APP = { key = "ann-key-0123456789" }, { key = "bob-key-0123456789" }, { key = "app-key-0123456789" }
local OPERATOR = { key = serving.OPERATOR }

local function with_keys(options)
  options.serve_user_keys, options.serve_app_keys = { "ann:" .. ANN.key, "bob:" .. BOB.key }, { APP.key }
  return serving.start(options)
end

local AUTHENTICATE = [[
return function(request)
  local name = request.headers["x-name"]
  if name == "crash" then error("the secret is 42") end
  if name == "nobody" then return { data = {} } end
  if not name then return nil, "sign in first" end
  return { user = name, data = { plan = name .. "-plan" }, operator = name:find("^boss") ~= nil }
end
]]

local function as(name) return { headers = { ["x-name"] = name } } end

-- The model calls `refund`, which needs approval, and then says "Done".
local function refunding(options, paid)
  local refund = hippo.tool({
    name = "refund",
    approval = true,
    run = function(_, ctx) paid[#paid + 1] = { user = ctx.user, plan = ctx.data.plan } end,
  })
  options.role, options.model = { tools = { refund } }, { { call = "refund", args = { amount = 900 } }, "Done" }
  return options
end

describe("who is calling", function()
  it("takes a caller without a key on loopback as the local user, and as no more", function()
    local rig <close> = serving.start({ model = { "Hello", "Again" } })
    assert.equal(200, rig:fetch("POST", MESSAGES, { text = "Hi" }).status)
    assert.equal(200, rig:fetch("POST", MESSAGES, { text = "Hi" }, { key = "a-placeholder" }).status)
    for _, name in ipairs({ "x-forwarded-for", "x-forwarded-proto", "x-real-ip", "via" }) do
      assert.equal(401, rig:fetch("GET", "conversations", nil, { headers = { [name] = "x" } }).status)
    end
    for _, request in ipairs({
      { "POST", MESSAGES, { text = "Hi", user = "ann" } },
      { "POST", MESSAGES .. "?user=ann", { text = "Hi" } },
      { "POST", MESSAGES, { text = "Hi", data = { admin = true } } },
      {
        "POST",
        "/v1/chat/completions",
        { model = "shop", user = "ann", messages = { { role = "user", content = "Hi" } } },
      },
      { "GET", "conversations?user=ann" },
      { "GET", "conversations/c?user=ann" },
      { "GET", "conversations/c/events?user=ann" },
      { "POST", "conversations/c/stop?user=ann" },
      { "DELETE", "conversations/c?user=ann" },
      { "GET", "memory?user=ann" },
      { "GET", "memory/graph?shared=true" },
      { "DELETE", "memory?user=ann&all=true" },
      { "GET", "approvals" },
      { "POST", "approvals/x", { approve = true } },
      { "GET", "rules" },
      { "POST", "rules/x", { active = false } },
    }) do
      assert.equal(403, rig:fetch(table.unpack(request)).status, request[2])
    end
  end)

  it("wants a key for all but health and the console's files, once there are keys", function()
    local rig <close> = with_keys({})
    for _, route in ipairs(require("hippodb_agent.hosts.serve.routes")) do
      local path = route[2]:gsub("{file}", "app.js"):gsub("{agent}", "shop"):gsub("%b{}", "x")
      local is_open = path == "/" or path == "/health" or path == "/openapi.yaml" or path == "/console/app.js"
      -- A browser comes back from a sign-in with no key. Without the sign-in's own secret it is refused.
      local is_return = route[1] == "GET" and path == "/api/agents/shop/sign-in"
      assert.equal(
        is_open and 200 or is_return and 400 or 401,
        rig:fetch(route[1], path, nil, { key = "wrong" }).status,
        path
      )
    end
  end)

  it("keeps users with the same conversation id apart", function()
    local rig <close> = with_keys({ model = { { text = "For Ann", delay_ms = 60000 } } })
    local stream = rig:stream("POST", MESSAGES, { text = "plum-41", request_id = "r" }, { key = ANN.key })
    stream:until_type("text_delta")
    assert.equal(204, rig:fetch("GET", "conversations/c/events", nil, BOB).status)
    local resuming = { key = BOB.key, headers = { ["last-event-id"] = stream.last_id } }
    assert.equal(410, rig:fetch("GET", "conversations/c/events", nil, resuming).status)
    assert.is_false(rig:call("POST", "conversations/c/stop", nil, BOB).stopped)
    assert.is_true(rig:call("POST", "conversations/c/stop", nil, ANN).stopped)
    stream:all()
    assert.equal(0, #rig:call("GET", "conversations/c", nil, BOB).messages)
    assert.equal("plum-41", rig:call("GET", "conversations/c?user=ann", nil, APP).messages[1].text)
    assert.equal(403, rig:fetch("GET", "memory?user=ann", nil, APP).status)
    assert.equal(403, rig:fetch("GET", "approvals", nil, APP).status)
    assert.equal(403, rig:fetch("GET", "/metrics", nil, ANN).status)
  end)

  it("does not show an end user what tools returned", function()
    local failing = hippo.tool({ name = "fail", run = function() return nil, "internal-7 is down" end })
    local model = { { call = "work" }, { call = "fail" }, "Done" }
    local rig <close> = with_keys({ role = { tools = { serving.held_tool({}), failing } }, model = model })
    local events = rig:stream("POST", MESSAGES, { text = "Go" }, { key = ANN.key }):all()
    assert.equal("work", events[#events].calls[1].name)
    assert.no.matches("internal-7", hippo.json.encode(events), 1, true)
    assert.no.matches("internal-7", rig:fetch("GET", "conversations/c", nil, ANN).body, 1, true)
    assert.matches("internal-7", rig:fetch("GET", "conversations/c?user=ann", nil, APP).body, 1, true)
  end)

  it("lets an operator decide once, with the data that the turn had", function()
    local paid = {}
    local rig <close> = with_keys(refunding({}, paid))
    local turn = rig:call("POST", MESSAGES, { text = "Refund", user = "ann", data = { plan = "gold" } }, APP)
    local id = turn.approvals[1].id
    assert.same({ "waiting" }, { turn.status, turn.approvals[1].args })
    assert.equal(id, rig:call("GET", "conversations/c", nil, ANN).approvals[1].id)
    assert.equal(0, #rig:call("GET", "conversations/c", nil, APP).approvals)
    assert.equal(403, rig:fetch("POST", "approvals/" .. id, { approve = true }, ANN).status)
    assert.equal(400, rig:fetch("POST", "approvals/" .. id, { approve = "no" }, OPERATOR).status)
    assert.same({ amount = 900 }, rig:call("GET", "approvals", nil, OPERATOR).approvals[1].args)
    assert.equal("Done", rig:call("POST", "approvals/" .. id, { approve = true }, OPERATOR).text)
    assert.equal(404, rig:fetch("POST", "approvals/" .. id, { approve = true }, OPERATOR).status)
    assert.same({ { user = "ann", plan = "gold" } }, paid)
  end)

  it("takes the user and data from authenticate, and lets nobody approve their own call", function()
    local paid, file = {}, folders.with({ ["auth.lua"] = AUTHENTICATE }) .. "/auth.lua"
    local rig <close> = serving.start(refunding({ serve_authenticate = file }, paid))
    local path = "approvals/" .. rig:call("POST", MESSAGES, { text = "Refund" }, as("boss1")).approvals[1].id
    assert.equal(403, rig:fetch("POST", path, { approve = true }, as("boss1")).status)
    assert.equal(403, rig:fetch("POST", path, { approve = true }, as("ann")).status)
    assert.equal(200, rig:fetch("POST", path, { approve = true }, as("boss2")).status)
    assert.same({ { user = "boss1", plan = "boss1-plan" } }, paid)
  end)

  it("asks data_of for the data of a turn that another process began", function()
    local source = AUTHENTICATE .. ", function(user) return { plan = user .. '-later' } end"
    local paid, file = {}, folders.with({ ["auth.lua"] = source }) .. "/auth.lua"
    local rig <close> = serving.start(refunding({ serve_authenticate = file }, paid))
    local id = rig.agent:chat("Refund", { user = "ann" }).approvals[1].id
    rig:call("POST", "approvals/" .. id, { approve = true }, OPERATOR)
    assert.same({ { user = "ann", plan = "ann-later" } }, paid)
  end)

  it("lets nobody in when authenticate declines, fails or names no user", function()
    local rig <close> =
      serving.start({ serve_authenticate = folders.with({ ["auth.lua"] = AUTHENTICATE }) .. "/auth.lua" })
    local refusal, status = rig:call("GET", "conversations")
    assert.same({ 401, "sign in first" }, { status, refusal.error.message })
    local response = rig:fetch("GET", "conversations", nil, as("crash"))
    assert.equal(500, response.status)
    assert.no.matches("secret", response.body)
    assert.matches("auth.lua:3: the secret is 42", rig.logged[1], 1, true)
    assert.equal(500, rig:fetch("GET", "conversations", nil, as("nobody")).status)
  end)

  it("refuses a foreign Host or Origin, and shares with a listed origin", function()
    local rig <close> = serving.start({ serve_origins = { "https://shop.example" } })
    local function status(headers) return rig:fetch("GET", "/api/agents", nil, { headers = headers }).status end
    for _, host in ipairs({ "evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "localhost@evil" }) do
      assert.equal(403, status({ host = host }), host)
    end
    for _, origin in ipairs({ "http://evil.example", "null", "http://127.0.0.1:1", "https://shop.example.evil" }) do
      assert.equal(403, status({ origin = origin }), origin)
    end
    assert.equal(200, status({ host = "LOCALHOST:9", origin = "http://localhost:9" }))
    assert.equal(200, status({ host = "[::1]:9" }))
    local asking = { origin = "https://shop.example", ["access-control-request-headers"] = "authorization" }
    local leave = rig:fetch("OPTIONS", MESSAGES, nil, { headers = asking })
    assert.same({ 204, "https://shop.example" }, { leave.status, leave.headers["access-control-allow-origin"] })
  end)

  it("will not start within reach of others without a key, or with a weak one", function()
    local function problem(options, host)
      options.data_dir = folders.with()
      local settings = require("hippodb_agent.agent.settings").load({ options = options, use_dotenv = false })
      local address = require("hippodb_agent.hosts.daemon").parse_listen(host .. ":80")
      return tostring(select(2, pcall(access.new, settings, address)))
    end
    assert.matches("on 0.0.0.0, so it needs a key", problem({}, "0.0.0.0"))
    assert.matches("with SERVE_HOSTS set, so it needs a key", problem({ serve_hosts = "agents.example" }, "localhost"))
    assert.matches("SERVE_APP_KEYS, entry 1: a key needs at least 16", problem({ serve_app_keys = "short" }, "[::1]"))
    assert.matches("entry 1: expected USER:KEY", problem({ serve_user_keys = ANN.key }, "localhost"))
    assert.matches("given twice", problem({ serve_app_keys = APP.key, serve_operator_keys = APP.key }, "localhost"))
  end)
end)
