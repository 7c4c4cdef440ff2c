local hippo = require("hippodb_agent")
local serving = require("support.serving")

local ANN, BOB = { key = "ann-key-0123456789" }, { key = "bob-key-0123456789" }
local KIM, APP = { key = serving.OPERATOR }, { key = "app-key-0123456789" }

local function start(options)
  options.serve_user_keys, options.serve_app_keys = { "ann:" .. ANN.key, "bob:" .. BOB.key }, { APP.key }
  return serving.start(options)
end

local function payer(name)
  local pay = hippo.tool({ name = "pay", approval = true, run = function() return { receipt = "internal-7" } end })
  return { name = name, tools = { pay } }
end

local function pays(ask)
  return ask.messages[#ask.messages].role == "user" and { call = "pay", args = { amount = 987654 } } or "Done"
end

describe("the routes of the console", function()
  it("give an operator every agent's waits, and a user only their own, without what is the approver's", function()
    local rig <close> = start({ roles = { payer("shop"), payer("depot") }, model = pays })
    local id = rig:call("POST", "conversations/c/messages", { text = "Pay" }, ANN).approvals[1].id
    rig:call("POST", "/api/agents/depot/conversations/c/messages", { text = "Pay" }, BOB)
    assert.equal(2, #rig:call("GET", "/api/inbox", nil, KIM).waiting)
    assert.equal("depot", rig:call("GET", "/api/inbox", nil, BOB).waiting[1].agent)
    assert.not_matches("987654", rig:fetch("GET", "/api/inbox", nil, ANN).body)

    rig:call("POST", "approvals/" .. id, { approve = true }, KIM)
    assert.equal("kim", rig:call("GET", "/api/inbox", nil, KIM).settled[1].outcome.by)
    assert.same({}, rig:call("GET", "/api/inbox", nil, BOB).settled)
    for _, path in ipairs({ "/api/inbox", "conversations/c/turns" }) do
      local body = rig:fetch("GET", path, nil, ANN).body
      assert.matches('"approved"', body)
      assert.is_nil(body:match("987654") or body:match("internal") or body:match("kim"))
    end
    assert.matches("internal", rig:fetch("GET", "conversations/c/turns?user=ann", nil, KIM).body)
  end)

  it("refuse one user another's data, and a guest all lists", function()
    local rig <close> = start({ model = {} })
    for _, path in ipairs({
      "/api/inbox",
      "/api/changes",
      "users",
      "memory/concepts",
      "memory/messages",
      "memory/rules",
    }) do
      assert.same({ path, 403 }, { path, rig:fetch("GET", path .. "?user=ann", nil, BOB).status })
      assert.same({ path, 403 }, { path, rig:fetch("GET", path, nil, APP).status })
    end
    assert.equal(403, rig:fetch("GET", "conversations/c/turns?user=ann", nil, BOB).status)
    assert.equal(403, rig:fetch("DELETE", "memory/rules?user=ann&label=x", nil, BOB).status)
    assert.equal(400, rig:fetch("GET", "memory/concepts?limit=-1", nil, BOB).status)
  end)

  it("tell a user where their own data has changed, and an operator anyone's", function()
    local rig <close> = start({ model = function() return "Marzipan" end })
    local anns, kims =
      rig:stream("GET", "/api/changes", nil, { key = ANN.key }),
      rig:stream("GET", "/api/changes", nil, { key = KIM.key })
    rig:call("POST", "conversations/his/messages", { text = "Hi" }, BOB)
    rig:call("DELETE", "conversations/hers?user=ann", nil, KIM)
    assert.same({ type = "change", agent = "shop", user = "ann", conversation = "hers" }, anns:until_type("change"))
    assert.same({ type = "change", agent = "shop", user = "bob", conversation = "his" }, kims:until_type("change"))
    anns:close()
    kims:close()
  end)

  it("let a detached turn outlast its readers, as the user's own message", function()
    local state = { held = true }
    local rig <close> = start({
      role = { tools = { serving.held_tool(state) } },
      model = { { call = "work" }, "Done" },
      serve_grace_s = 0,
    })
    local accepted, status = rig:call("POST", "conversations/c/messages", { text = "Go", detach = true }, ANN)
    assert.equal(202, status)
    local function join()
      return rig:stream(
        "GET",
        "conversations/c/events",
        nil,
        { key = ANN.key, headers = { ["last-event-id"] = accepted.run .. ":0" } }
      )
    end
    local first = join()
    first:until_type("tool_start")
    first:close()
    assert.is_false(rig:call("GET", "conversations/c/turns", nil, ANN).runs[1].has_ended)
    state.held = false
    assert.equal("completed", join():until_type("result").status)
    assert.is_nil(rig:call("GET", "conversations/c/turns", nil, ANN).turns[1].cause)
  end)

  it("only count what deleting a conversation would take, when asked for a preview", function()
    local rig <close> = start({ model = { "Hello" } })
    rig:call("POST", "conversations/c/messages", { text = "Hi" }, ANN)
    assert.equal(1, rig:call("DELETE", "conversations/c?preview=true", nil, ANN).erased.turns)
    assert.equal(400, rig:fetch("DELETE", "conversations/c?preview=1", nil, ANN).status)
    assert.equal(1, #rig:call("GET", "conversations/c/turns", nil, ANN).turns)
  end)
end)
