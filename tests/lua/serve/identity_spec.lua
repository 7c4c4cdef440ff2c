local crypto = require("hippodb_agent.core.crypto")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local serving = require("support.serving")

local V1 = "/v1/chat/completions"
local APP, OTHER_APP, ANN = "app-key-0123456789", "other-key-0123456789", "ann-key-0123456789"

local function start(options)
  options.agent = { memory = true, memory_scope = options.scope }
  options.role = options.role or { builtins = { "memory" } }
  options.model = options.model or function() return "Noted" end
  if not options.open then
    options.serve_app_keys, options.serve_user_keys = { APP, OTHER_APP }, { "ann:" .. ANN }
  end
  return serving.start(options)
end

local function last_sent(rig) return hippo.json.encode(rig.agent.asks[#rig.agent.asks].messages) end

-- Sends alternating messages to /v1. `how` has the key, the headers and more fields for the body.
local function say(rig, texts, how)
  local body = { model = "shop", messages = {} }
  for name, value in pairs(how.fields or {}) do
    body[name] = value
  end
  for i, text in ipairs(texts) do
    body.messages[i] = { role = i % 2 == 1 and "user" or "assistant", content = text }
  end
  return rig:fetch("POST", V1, body, { key = how.key, headers = how.headers })
end

local function token_for(user)
  local payload = crypto.base64(hippo.json.encode({ sub = user, name = "Zoë??>>" }))
  return "e30." .. payload:gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" }) .. ".c2ln"
end

describe("a request that names nobody", function()
  it("shares nothing with the local user or another, by any protocol or key", function()
    local roads = {
      function(rig, text, _, key) return say(rig, { text }, { key = key }) end,
      function(rig, text, id, key)
        return rig:fetch("POST", ("conversations/%s/messages"):format(id), { text = text }, { key = key })
      end,
      function(rig, text, _, key)
        local params = { name = "shop", arguments = { message = text } }
        return rig:fetch(
          "POST",
          "/mcp",
          { jsonrpc = "2.0", id = 1, method = "tools/call", params = params },
          { key = key }
        )
      end,
    }
    for _, case in ipairs({
      { 1, APP },
      { 2, APP },
      { 3, APP },
      { 1, serving.OPERATOR },
      { 2, serving.OPERATOR },
      { 1 },
    }) do
      local send, key = roads[case[1]], case[2]
      local rig <close> = start({ open = not key })
      rig.agent:chat("My orchard has a medlar")
      assert.equal(200, send(rig, "My orchard has a quince", "default", key).status)
      assert.no.matches("medlar", last_sent(rig))
      assert.equal(200, send(rig, "What is in my orchard?", "second", key).status)
      assert.no.matches("quince", last_sent(rig))
      rig.agent:chat("What is in my orchard?", { conversation = "new" })
      assert.matches("medlar", last_sent(rig))
      assert.no.matches("quince", last_sent(rig))
    end
  end)

  it("is one whose front end left the name or the chat's id unfilled", function()
    local rig <close> = start({})
    for _, blank in ipairs({
      " ",
      "{{LIBRECHAT_USER_ID}}",
      "${USER_ID}",
      "null",
      "undefined",
      "Anonymous",
      "<USER_ID>",
      "None",
    }) do
      local how = { key = APP, fields = { user = blank }, headers = { ["x-conversation-id"] = blank:match("%g+") } }
      assert.equal(200, say(rig, { "My orchard has a quince" }, how).status)
      say(rig, { "What is in my orchard?" }, how)
      assert.no.matches("quince", last_sent(rig))
    end
  end)

  it("keeps its conversation, which only its key and id reach", function()
    local rig <close> = start({})
    rig:call("POST", "conversations/c/messages", { text = "quince" }, { key = APP })
    assert.equal("quince", rig:call("GET", "conversations/c", nil, { key = APP }).messages[1].text)
    assert.equal(0, #rig:call("GET", "conversations/c", nil, { key = OTHER_APP }).messages)
    assert.equal(0, #rig:call("GET", "conversations", nil, { key = APP }).conversations)
    assert.equal(403, rig:fetch("GET", "memory", nil, { key = APP }).status)
    assert.equal(403, rig:fetch("DELETE", "memory?all=true", nil, { key = APP }).status)
    rig:call("DELETE", "conversations/c", nil, { key = APP })
    assert.equal(0, #rig:call("GET", "conversations/c", nil, { key = APP }).messages)
  end)

  it("does not carry on the conversation of another who said the same", function()
    local carts = 0
    local cart = hippo.tool({
      name = "cart",
      run = function()
        carts = carts + 1
        return "cart-" .. carts
      end,
    })
    local model = { { call = "cart" }, "Done", { call = "cart" }, "Done", "Ok" }
    local rig <close> = start({ role = { tools = { cart } }, model = model })
    say(rig, { "New cart" }, { key = APP })
    say(rig, { "New cart" }, { key = APP })
    say(rig, { "New cart", "Done", "Pay" }, { key = APP })
    assert.no.matches("cart%-%d", last_sent(rig))
  end)

  it("is the local user for the console, and on the API of a server with no keys", function()
    for _, key in ipairs({ false, serving.OPERATOR }) do
      local rig <close> = start({ open = not key })
      local how = key and { key = key, headers = { ["x-local-user"] = "true" } } or {}
      rig:call("POST", "conversations/c/messages", { text = "quince" }, how)
      assert.equal("quince", rig.agent:history("c")[1].text)
    end
    local rig <close> = start({})
    assert.equal(403, say(rig, { "Hi" }, { key = APP, headers = { ["x-local-user"] = "true" } }).status)
  end)
end)

describe("a front end", function()
  it("names its user in any of the usual ways, if its key may", function()
    for _, naming in ipairs({
      function(user) return { fields = { user = user } } end,
      function(user) return { fields = { user = { id = user, role = "user" } } } end,
      function(user) return { fields = { safety_identifier = user } } end,
      function(user) return { headers = { ["X-OpenWebUI-User-Id"] = user }, fields = { user = "bob" } } end,
      function(user) return { headers = { ["X-OpenWebUI-User-Jwt"] = token_for(user) } } end,
    }) do
      local rig <close> = start({})
      local function as(user, key)
        local how = naming(user)
        return { key = key, headers = how.headers, fields = how.fields }
      end
      say(rig, { "My orchard has a quince" }, as("ann", APP))
      say(rig, { "What is in my orchard?" }, as("bob", APP))
      assert.no.matches("quince", last_sent(rig))
      say(rig, { "What is in my orchard?" }, { key = ANN })
      assert.matches("quince", last_sent(rig))
      assert.equal(403, say(rig, { "Hi" }, as("bob", ANN)).status)
    end
  end)

  it("names a chat, unless the name stands for none", function()
    local rig <close> = start({})
    local function id_for(name, value)
      return say(rig, { "Hi" }, { key = APP, headers = { [name] = value } }).headers["x-conversation-id"]
    end
    assert.equal("c-17", id_for("X-OpenWebUI-Chat-Id", "c-17"))
    assert.matches("^chat%-", id_for("X-OpenWebUI-Chat-Id", "local:socket"))
    assert.matches("^chat%-", id_for("X-Conversation-Id", "{{LIBRECHAT_BODY_CONVERSATIONID}}"))
  end)

  it("has its housekeeping answered with no tools, no memory and no trace", function()
    for _, case in ipairs({
      { "### Task:\nGenerate a title for: quince", {} },
      { "Provide a concise, 5-word-or-less title for: quince", { fields = { stream = true } } },
      { "Analyze this conversation and provide a concise title: quince", {} },
      { "Tags for: quince", { headers = { ["X-Task"] = "tags_generation", ["X-OpenWebUI-Chat-Id"] = "c" } } },
      { "Tags for: quince", { fields = { model = "shop:task" } } },
    }) do
      local rig <close> = start({})
      say(rig, { "I grow quince and medlar" }, { key = ANN, headers = { ["X-OpenWebUI-Chat-Id"] = "c" } })
      case[2].key = ANN
      assert.matches("Noted", say(rig, { case[1] }, case[2]).body)
      assert.equal(0, #rig.agent.asks[2].tools)
      assert.no.matches("medlar", last_sent(rig))
      assert.equal(1, #rig:call("GET", "conversations", nil, { key = ANN }).conversations)
      say(rig, { "And my quince?" }, { key = ANN })
      assert.no.matches(": quince", last_sent(rig))
    end
  end)

  it("has a user's own message run as a turn, though it looks alike", function()
    local rig <close> = start({})
    for i, case in ipairs({
      { { "### Task: fix my order" }, { stream = true } },
      { { "Hi", "Hello", "### Task: fix my order" } },
      { { "### Task:\nRespond to the user query using the provided context" } },
      { { "Analyze this conversation with my landlord" } },
    }) do
      say(rig, case[1], { key = ANN, fields = case[2], headers = { ["X-Task"] = "" } })
      assert.is_true(#rig.agent.asks[i].tools > 0)
    end
  end)

  it("runs a later message's Idempotency-Key once, though the server has restarted", function()
    local state, folder = {}, folders.with({})
    local function answer(ask)
      local last = ask.messages[#ask.messages]
      return last.role == "user" and last.text == "Refund" and { call = "work" } or "Ok"
    end
    local tools = { serving.held_tool(state) }
    for run = 1, 2 do
      local agent = { journal = true, data_dir = folder }
      local rig <close> = serving.start({ role = { tools = tools }, model = answer, agent = agent })
      if run == 1 then say(rig, { "Hi" }, {}) end
      assert.equal(200, say(rig, { "Hi", "Ok", "Refund" }, { headers = { ["idempotency-key"] = "k" } }).status)
      assert.equal(1, state.runs)
    end
  end)
end)

describe("a memory that all users share", function()
  it("is erased from only by an operator, but each user can erase themself", function()
    local rig <close> =
      start({ scope = "agent", role = { seed = { concepts = { { label = "Hours", description = "Nine to five" } } } } })
    for _, query in ipairs({ "concept=Hours", "text=Nine" }) do
      assert.equal(403, rig:fetch("DELETE", "memory?" .. query, nil, { key = ANN }).status)
    end
    assert.equal(200, rig:fetch("DELETE", "memory?all=true", nil, { key = ANN }).status)
    assert.matches("Nine to five", rig:fetch("GET", "memory/graph", nil, { key = ANN }).body)
    assert.equal(200, rig:fetch("DELETE", "memory?concept=Hours", nil, { key = serving.OPERATOR }).status)
  end)
end)
