local agents = require("support.agents")
local base64 = require("hippodb_agent.core.crypto").base64
local documents = require("support.documents")
local erasing = require("support.erasing")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local providers = require("support.provider")
local serving = require("support.serving")
local text_of = require("support.memory").text_of

local LONG = documents.filler(900)
  .. "The deposit is 700 zorkmids. Pay with 4111 1111 1111 1111.\n\n"
  .. documents.filler(900)
local LEASE = { { name = "lease.txt", data = LONG } }
local ONE = { user = "ann", conversation = "one" }
local SEARCH = { call = "knowledge_search", args = { query = "deposit" } }

describe("an attachment", function()
  local function open_desk()
    local desk = erasing.open()
    finally(function() desk.agent:close() end)
    return desk
  end

  it("that is small goes to the model as masked text, whatever its format", function()
    local agent <close> = agents.open({}, { "Read" })
    local folder = folders.with({ ["a.pdf"] = documents.pdf("Call ann@example.com", "Second page") })
    local turn = agent:chat("Read these", {
      files = {
        { path = folder .. "/a.pdf" },
        { name = "b.docx", data = documents.docx(documents.paragraph("From Word")) },
        { name = "c", media_type = "text/csv", data = base64("a;b\n1;2\n") },
        { name = "d.png", data = documents.PNG },
      },
    })
    local message = agent.asks[1].messages[1]
    assert.matches('source="a.pdf">\nCall <EMAIL_1>.-%[page 2%]\nSecond page.-From Word.-a: 1 | b: 2', message.context)
    assert.same({ { media_type = "image/png", data = base64(documents.PNG) } }, message.images)
    assert.same({ "a.pdf", "b.docx", "c" }, agents.pluck(turn.sources, "source"))
  end)

  it("that is large is searched, in its conversation alone, and no card of it is stored", function()
    local desk = open_desk()
    desk:say({ user = "ann", conversation = "one", files = LEASE }, "Here is my lease", "Thanks")
    assert.is_true(#text_of(desk.agent.asks[1]) < 12000)
    assert.matches("700 zorkmids", desk:request_for("one", "How much is the deposit?"))
    assert.matches("700 zorkmids", desk:say("one", "Look again", SEARCH, "700").calls[1].result)
    assert.not_matches("zorkmids", desk:say("two", "How much is the deposit?", SEARCH, "No idea").calls[1].result)
    assert.not_matches(
      "zorkmids",
      desk:say({ user = "bob", conversation = "one" }, "Deposit?", SEARCH, "No").calls[1].result
    )
    assert.same({}, desk:files_with("4111 1111"))
  end)

  for name, take in pairs({
    ["its conversation is deleted"] = function(agent) return agent:request("delete", ONE) end,
    ["its turn is rewound"] = function(agent) return agent:rewind(ONE, { turn = 1 }) end,
    ["its user is erased"] = function(agent) return agent:request("erase", { user = "ann", all = true }) end,
    ["its text is erased"] = function(agent) return agent:request("erase", { user = "ann", text = "zorkmids" }) end,
  }) do
    it("is gone when " .. name, function()
      local desk = open_desk()
      desk:say("one", "Hello", "Hi")
      desk:say({ user = "ann", conversation = "one", files = LEASE }, "Here is my lease", "Thanks")
      assert.matches("zorkmids", desk:say("one", "Look", SEARCH, "Found").calls[1].result)
      assert(take(desk.agent))
      assert.same({}, desk:files_with("zorkmids"))
      assert.not_matches("zorkmids", desk:say("one", "Look", SEARCH, "Nothing").calls[1].result)
    end)
  end

  it("goes with a fork only if its turn does", function()
    local desk = open_desk()
    desk:say("one", "Hello", "Hi")
    desk:say({ user = "ann", conversation = "one", files = LEASE }, "Here is my lease", "Thanks")
    for turn, to in ipairs({ "before", "after" }) do
      assert(desk.agent:fork(ONE, { turn = turn, to = to }))
    end
    assert.not_matches("zorkmids", desk:say("before", "Look", SEARCH, "No").calls[1].result)
    assert.matches("zorkmids", desk:say("after", "Look", SEARCH, "Yes").calls[1].result)
    assert(desk.agent:rewind({ user = "ann", conversation = "after" }, { turn = 1 }))
    assert.not_matches("zorkmids", desk:say("after", "Look", SEARCH, "No").calls[1].result)
  end)

  it("is not kept when its turn comes to nothing", function()
    local desk = open_desk()
    local files = { LEASE[1], { name = "song.mp3", data = "\255\251\0\0" } }
    local turn = desk.agent:chat("Here", { user = "ann", files = files })
    assert.matches("song.mp3 was refused: it is not text", turn.error.message)
    assert.same({}, desk:files_with("zorkmids"))
  end)

  it("can be searched by an agent that has no tools", function()
    local agent <close> = agents.open({ builtins = {} }, { "Read" })
    agent:chat("Here", { files = LEASE })
    assert.same({ "knowledge_read", "knowledge_search" }, agents.pluck(agent.asks[1].tools, "name"))
  end)

  it("leaves each request beginning with the one before, in every dialect", function()
    for dialect, model in pairs(providers.models) do
      local provider <close> = providers.start({ "Hi", "A dot", "Read", "700" })
      local settings = provider:settings(model, { data_dir = folders.with({}) })
      for _, said in ipairs({
        { "Hello" },
        { "What is it?", { files = { { name = "d.png", data = documents.PNG } } } },
        { "Here", { files = LEASE } },
        { "How much is the deposit?" },
      }) do
        local agent <close> = hippo.open(hippo.agent({ name = "a", builtins = {} }), { settings = settings })
        assert.equal("completed", agent:chat(table.unpack(said)).status, dialect)
      end
      local function parts(number)
        local body = hippo.json.decode((provider.requests[number].raw:gsub(',"cache_control":%b{}', "")))
        return body.messages or body.input or body.contents, body.tools
      end
      for number = 2, 4 do
        local before, after, tools = parts(number - 1), parts(number)
        assert.same({ table.unpack(before) }, { table.unpack(after, 1, #before) }, dialect)
        assert.is_nil(tools, dialect)
      end
      assert.matches(base64(documents.PNG), provider.requests[4].raw, 1, true)
      assert.matches("700 zorkmids", provider.requests[4].raw)
      assert.not_matches("knowledge_search", provider.requests[4].raw)
    end
  end)

  it("that is a picture is erased with its turn, and does not end a conversation with a model that is blind", function()
    local refusal = { status = 400, body = { error = { message = "image input is not supported" } } }
    local provider <close> = providers.start({ "Hi", "A dot", refusal, "Yes" })
    local folder = folders.with({})
    local settings = provider:settings(providers.models.chat, { data_dir = folder })
    local agent <close> = hippo.open(hippo.agent({ name = "a" }), { settings = settings })
    local function is_stored() return hippo.exec({ "grep", "-rqF", base64(documents.PNG), folder }).ok end
    agent:chat("Hello")
    agent:chat("What is it?", { files = { { name = "d.png", data = documents.PNG } } })
    assert.equal("Yes", agent:chat("Sure?").text)
    assert.is_true(is_stored())
    assert(agent:rewind({}, { turn = 1 }))
    assert.is_false(is_stored())
  end)

  it("stays when a later one is rewound", function()
    local desk = open_desk()
    desk:say({ user = "ann", conversation = "one", files = LEASE }, "Here is my lease", "Thanks")
    local files = { { name = "more.txt", data = documents.filler(1800) } }
    desk:say({ user = "ann", conversation = "one", files = files }, "And this", "Thanks")
    assert(desk.agent:rewind(ONE, { turn = 1 }))
    assert.matches("zorkmids", desk:say("one", "Look", SEARCH, "Yes").calls[1].result)
  end)

  it("of many slices comes whole, and before the message after it", function()
    local picture = documents.PNG .. ("0123456"):rep(300000)
    local agent <close> = agents.open({}, function() return "Seen" end)
    local files = { { path = folders.with({ ["a.png"] = picture }) .. "/a.png" }, { data = picture } }
    local first, second = agent:start("First", { files = files }), agent:start("Second")
    assert.same({ 1, 2 }, { first:wait().turn_id, second:wait().turn_id })
    local images = agent.asks[1].messages[1].images
    assert.is_true(images[1].data == base64(picture) and images[2].data == base64(picture))
  end)

  it("of megabytes leaves the caller's options as they were, and can be stopped before its turn begins", function()
    local data = base64(documents.PNG .. ("0123456"):rep(400000))
    local agent <close> = agents.open({}, function() return "Seen" end)
    local options = { images = { { media_type = "image/png", data = data } }, files = { { data = data } } }
    local stopped = agent:start("Stopped", options)
    stopped:stop()
    assert.equal("stopped", stopped:wait().status)
    do
      local _ <close> = agent:start("Dropped", options)
    end
    assert.equal("completed", agent:chat("Kept", options).status)
    assert.is_true(options.images[1].data == data and options.files[1].data == data)
    local messages = agent.asks[1].messages
    assert.same({ 1, 1, 2 }, { #agent.asks, #messages, #messages[1].images })
    assert.is_true(messages[1].images[1].data == data and messages[1].images[2].data == data)

    options.images[2] = { media_type = "image/png", data = 1 }
    assert.matches("images%[2%].*data", agent:chat("Numbered", options).error.message)
  end)

  it("of megabytes comes whole through the API and /v1, and into a fork", function()
    local rig = serving.start({ model = function() return "Seen" end })
    finally(function() rig:close() end)
    local data = base64(documents.PNG .. ("0123456"):rep(400000))
    rig:call("POST", "conversations/c/messages", { text = "Hi", files = { { name = "a.png", data = data } } })
    rig:call("POST", "conversations/c/fork", { to = "copy" })
    rig:call("POST", "conversations/copy/messages", { text = "And now?" })
    local content = { { type = "image_url", image_url = { url = "data:image/png;base64," .. data } } }
    rig:call("POST", "/v1/chat/completions", { model = "shop", messages = { { role = "user", content = content } } })
    for i = 1, 3 do
      local message = rig.agent.asks[i].messages[1]
      assert.is_true((message.images or message.media)[1].data == data)
    end
  end)

  it("of megabytes comes whole from a client that escapes slashes, and out of a trace", function()
    local rig = serving.start({ model = function() return "Seen" end })
    finally(function() rig:close() end)
    local data = base64(documents.PNG .. ("012345?"):rep(400000))
    local body, slashes = hippo.json.encode({ text = "Hi", files = { { data = data } } }):gsub("/", "\\/")
    assert.is_true(slashes > 1000)
    local options = { body = body, key = serving.OPERATOR, headers = { ["content-type"] = "application/json" } }
    assert.equal("completed", rig:call("POST", "conversations/c/messages?user=ann", nil, options).status)
    assert.is_true(rig.agent.asks[1].messages[1].images[1].data == data)
    local response = rig:fetch("GET", "conversations/c/trace?user=ann", nil, { key = serving.OPERATOR })
    assert.equal("application/json", response.headers["content-type"])
    assert.is_true(response:json().rounds[1].request.messages[1].images[1].data == data)
  end)

  it("is refused with the cause", function()
    local agent <close> = agents.open({}, {})
    for expected, file in pairs({
      ["as with a scan"] = { name = "a.pdf", data = documents.pdf(false) },
      ["cannot read /no/such"] = { path = "/no/such" },
      ["either a path or data"] = { name = "a.txt" },
      ["may hold 24 MiB"] = { data = ("AAAA"):rep(9 << 20) },
    }) do
      assert.matches(expected, agent:chat("Here", { files = { file } }).error.message)
    end
  end)

  it("comes through the API and /v1, but never by a path", function()
    local rig = serving.start({ model = function() return "Read" end })
    finally(function() rig:close() end)
    local path = folders.with({ ["a.txt"] = "private" }) .. "/a.txt"
    assert.equal(
      400,
      rig:fetch("POST", "conversations/c/messages", { text = "Hi", files = { { path = path } } }).status
    )
    rig:call(
      "POST",
      "conversations/c/messages",
      { text = "Hi", files = { { name = "a.txt", data = base64("By API") } } }
    )
    assert.matches("By API", text_of(rig.agent.asks[1]))
    local file = { filename = "a.pdf", file_data = "data:application/pdf;base64," .. base64(documents.pdf("By v1")) }
    local content = { { type = "text", text = "Hi" }, { type = "file", file = file } }
    rig:call("POST", "/v1/chat/completions", { model = "shop", messages = { { role = "user", content = content } } })
    assert.matches("By v1", text_of(rig.agent.asks[2]))
  end)

  it("comes from hippo chat --file, which names the source", function()
    local provider <close> = providers.start({ "The rent is 900 (lease.md)." })
    local folder =
      folders.with({ ["agent.lua"] = 'return hippo.agent({ name = "a" })', ["lease.md"] = "The rent is 900." })
    local env = { MODEL = "openai/gpt-4o-mini", LLM_BASE_URL = provider.url, LLM_API_KEY = "test-key-123" }
    local ran = assert(
      hippo.exec({ os.getenv("HIPPO"), "chat", folder, "-m", "Rent?", "--file", folder .. "/lease.md" }, { env = env })
    )
    assert.matches("The rent is 900", provider.requests[1].raw)
    assert.matches("Sources: lease.md", ran.stderr)
  end)

  it("that is a PDF goes as a file only where the author asks, and stays in the request", function()
    local pdf = documents.pdf("Signed")
    for dialect, model in pairs(providers.models) do
      for _, is_asked in ipairs({ false, true }) do
        local provider <close> = providers.start({ "Read", "Yes" })
        local settings = provider:settings(model, { send_pdf_as_file = is_asked, data_dir = ":memory:" })
        local agent <close> = hippo.open(hippo.agent({ name = "a" }), { settings = settings })
        agent:chat("Is it signed?", { files = { { name = "a.pdf", data = pdf } } })
        assert.equal("Yes", agent:chat("Sure?").text, provider.refusals[1])
        local raw, takes_it = provider.requests[2].raw, dialect ~= "cohere" and dialect ~= "ollama"
        assert.equal(is_asked and takes_it, raw:find(base64(pdf), 1, true) ~= nil, dialect)
        assert.matches("Signed", raw)
      end
    end
  end)
end)

describe("a text attachment of one word", function()
  it("reaches the model whether it is given as it is or in base64", function()
    for data, expected in pairs({ Test = "Test", abcd = "abcd", [base64("Thanks")] = "Thanks" }) do
      local agent <close> = require("support.agents").open({}, { "Read." })
      agent:chat("See this", { files = { { name = "a.txt", data = data } } })
      assert.matches("\n" .. expected .. "\n", agent.asks[1].messages[1].context, 1, true)
    end
  end)
end)
