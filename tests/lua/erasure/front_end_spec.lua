local agents = require("support.agents")
local memory = require("support.memory")
local serving = require("support.serving")

describe("a chat front end", function()
  local rig, steps, refunds

  -- The messages are the user's and the assistant's in turn. Gives the conversation, and what the model read.
  local function send(texts, headers)
    local messages = {}
    for i, text in ipairs(texts) do
      messages[i] = { role = i % 2 == 1 and "user" or "assistant", content = text }
    end
    local body = { model = "shop", user = "ann", messages = messages }
    local response = rig:fetch("POST", "/v1/chat/completions", body, { key = serving.OPERATOR, headers = headers })
    assert.equal(200, response.status, response.body)
    return response.headers["x-conversation-id"], memory.text_of(rig.agent.asks[#rig.agent.asks])
  end

  local function call(method, path, body) return rig:call(method, path, body, { key = serving.OPERATOR }) end

  local function remembered() return rig.agent:request("memory_export", { user = "ann" }).text end

  before_each(function()
    steps, refunds = {}, {}
    local role = { tools = { agents.recorder("refund", refunds) } }
    rig = serving.start({ role = role, model = function() return table.remove(steps, 1) or "Ok" end })
  end)

  after_each(function() rig:close() end)

  for name, headers in pairs({
    ["names no conversation"] = {},
    ["names its chat"] = { ["x-openwebui-chat-id"] = "c1" },
    ["names a conversation"] = { ["x-conversation-id"] = "c1" },
  }) do
    it("that " .. name .. " takes back an edited message and a regenerated reply, but not their effects", function()
      local first = send({ "Hello" }, headers)
      steps = { { call = "refund" }, "Booked for Lyon" }
      send({ "Hello", "Ok", "A train to Lyon" }, headers)
      steps = { "A poor answer" }
      local conversation, request = send({ "Hello", "Ok", "A train to Nantes" }, headers)
      assert.same({ first, "refund done" }, { conversation, request:match("refund done"), request:match("Lyon") })
      request = select(2, send({ "Hello", "Ok", "A train to Nantes" }, headers))
      assert.not_matches("poor", request)
      assert.same(
        { "to Nantes" },
        { remembered():match("to Nantes"), remembered():match("Lyon"), remembered():match("poor") }
      )
    end)
  end

  it("that names its chat can edit the first message, and return to a branch that it left", function()
    local headers = { ["x-openwebui-chat-id"] = "c1" }
    send({ "To Lyon" }, headers)
    assert.not_matches("Lyon", (select(2, send({ "To Metz" }, headers))))
    send({ "To Metz", "Ok", "By train" }, headers)
    send({ "To Metz", "Ok", "By bus" }, headers)
    local _, request = send({ "To Metz", "Ok", "By train", "Ok", "When?" }, headers)
    assert.same({ "By train" }, { request:match("By train"), request:match("By bus") })
  end)

  it("that sends only its latest messages loses nothing by repeating itself", function()
    local headers = { ["x-conversation-id"] = "c1" }
    for _, texts in ipairs({
      { "One" },
      { "Go on" },
      { "Go on" },
      { "Go on", "Ok", "Go on" },
      { "Go on", "Ok", "Go on" },
    }) do
      send(texts, headers)
    end
    assert.equal(10, #rig.agent:history({ user = "ann", conversation = "c1" }))
  end)

  it("never rewinds another chat that began alike", function()
    send({ "Hello" })
    send({ "Hello", "Ok", "First chat" })
    local second = send({ "Hello" })
    assert.equal(second, (send({ "Hello", "Ok", "Second chat" })))
    assert.not_equal(second, (send({ "Hello", "Ok", "First chat, edited" })))
    assert.matches("Second chat", remembered())
  end)

  it("continues when it returns our reply with its reasoning before it", function()
    for i, reasoning in ipairs({
      "<think>Hm.</think>\n\n",
      ":::thinking\nHm.\n:::\n",
      '<details type="reasoning" done="true">\n> Hm\n</details>\n',
    }) do
      steps = { { call = "refund" }, "Done" }
      local first = send({ "Refund " .. i })
      local conversation, request = send({ "Refund " .. i, reasoning .. "Done", "Thanks" })
      assert.same({ first, "refund done" }, { conversation, request:match("refund done") })
    end
  end)

  it("can regenerate a reply while the memory server is down", function()
    local server, store = memory.serve()
    local settings = { hippodb_url = server.url, memory_recall_timeout_ms = 60000 }
    rig:close()
    rig = serving.start({ agent = { settings = settings }, model = function() return "Ok" end })
    send({ "Hello" })
    local first = send({ "Hello", "Ok", "To Lyon" })
    assert.matches("To Lyon", remembered())
    server:close()
    local conversation, request = send({ "Hello", "Ok", "To Metz" })
    assert.same({ first }, { conversation, request:match("Lyon") })
    memory.serve({ store = store, port = tonumber(server.url:match("%d+$")) })
    require("support.processes").wait_until(function() return not remembered():find("Lyon") end)
    memory.close_all()
  end)

  it("can list, fork, rewind and delete over HTTP", function()
    for _, text in ipairs({ "To Metz", "To Lyon" }) do
      call("POST", "conversations/a/messages", { text = text, user = "ann" })
    end
    assert.same(
      { conversation = "b", turn = 1 },
      (call("POST", "conversations/a/fork", { to = "b", turn = 1, user = "ann" }))
    )
    assert.same(
      { "a" },
      agents.pluck(call("GET", "conversations?user=ann&query=lyon&limit=5").conversations, "conversation")
    )
    assert.equal(400, select(2, call("GET", "conversations?user=ann&limit=many")))
    assert.equal(404, select(2, call("POST", "conversations/a/rewind", { turn = 1, user = "bob" })))
    assert.equal(1, call("DELETE", "memory?user=ann&text=Lyon&preview=true").erased.turns)
    assert.equal(1, call("POST", "conversations/a/rewind", { turn = 1, user = "ann" }).erased.turns)
    assert.equal(1, call("DELETE", "conversations/a?user=ann").erased.conversations)
    assert.same({ "To Metz" }, agents.pluck(call("GET", "conversations?user=ann").conversations, "title"))
  end)
end)
