local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local servers = require("hippodb_agent.http.server")

hippo.add_model({
  name = "mods",
  complete = function(ask)
    local last = ask.messages[#ask.messages]
    return last.role == "user" and { calls = { { name = "run" } } } or last.text
  end,
})

local function write_mod(body, more, files)
  local source = [[return hippo.agent({ name = "mod", %s
    tools = { hippo.tool({ name = "run", description = "Runs", run = function(args, ctx) %s end }) } })]]
  files = files or {}
  files["agent.lua"] = source:format(more or "", body)
  return folders.with(files)
end

local function open(folder, options)
  options = options or {}
  options.sandbox, options.model = options.sandbox or true, options.model or "host/mods"
  return hippo.open(folder, options)
end

---What the body of a sandboxed tool returns, or its error's message.
local function run(body, options, files)
  local agent <close> = open(write_mod(body, nil, files), options)
  local result, err = agent:call("run")
  return err and err.message or result
end

local function serve(body, content_type)
  local seen = {}
  local server = assert(servers.listen({
    host = "127.0.0.1",
    port = 0,
    handler = function(request, response)
      seen[#seen + 1] = request.path
      response:send(200, body, { ["content-type"] = content_type or "text/plain" })
    end,
  }))
  return server, "http://127.0.0.1:" .. server.port, seen
end

describe("a sandboxed agent", function()
  it("runs a whole turn with its own modules, and writes nothing", function()
    local folder =
      write_mod([[return require("lore").motto:upper()]], nil, { ["lore.lua"] = "return { motto = 'ale' }" })
    local agent <close> = open(folder)
    assert.matches("ALE", agent:chat("Mail ann@example.org").text)
    assert.same({}, agent:request("check").errors)
    assert.is_true(agent:reload())
    assert.same({ "agent.lua", "lore.lua" }, fs.list(folder))
  end)

  it("keeps its data where the host says", function()
    local data = folders.with({}) .. "/data"
    local folder = write_mod("return 'hi'")
    for count = 1, 2 do
      local agent <close> = open(folder, { data_dir = data })
      assert.equal(count, agent:chat("Hello").turn_id)
    end
  end)

  it("reads and writes only what the host grants, wherever links lead", function()
    local outside = folders.with({ ["secret.txt"] = "key", ["maps/town.txt"] = "inn", ["maps-old/town.txt"] = "ruin" })
    assert(hippo.exec({ "ln", "-s", outside .. "/secret.txt", outside .. "/maps/link" }).ok)
    assert(fs.mkdir(outside .. "/saves"))
    assert(hippo.exec({ "ln", "-s", outside .. "/planted", outside .. "/saves/dangling" }).ok)
    local body = ([[local function can(path, mode) return io.open(%q .. path, mode) ~= nil end
      return { can("/maps/town.txt"), can("/saves/new", "w"), can("/saves/new"),
        can("/secret.txt"), can("/maps/../secret.txt"), can("/maps/link"), can("/maps-old/town.txt"),
        can("/maps/town.txt", "r+"), can("/saves/dangling", "w"), can("/saves/no/../../new", "w"),
        os.remove(%q) ~= nil }]]):format(outside, outside .. "/maps/town.txt")
    local result = run(body, { sandbox = { read = { outside .. "/maps" }, write = { outside .. "/saves" } } })
    assert.same({ true, true, true, false, false, false, false, false, false, false, false }, result)
  end)

  it("reaches only the addresses that the host grants", function()
    local _ <close>, url, seen = serve("ok")
    local body = ([[local codes = {}
      for i, path in ipairs({ "/lore/1", "/admin", "/lore-old", "/lore/../admin" }) do
        local response, err = hippo.http({ url = %q .. path })
        codes[i] = response and response.body or err.code
      end
      codes[5] = select(2, hippo.http({ url = %q .. "/lore", proxy = %q })).code
      return codes]]):format(url, url, url)
    assert.same(
      { "ok", "forbidden", "forbidden", "forbidden", "forbidden" },
      run(body, { sandbox = { urls = { url .. "/lore" } } })
    )
    assert.same({ "/lore/1" }, seen)
  end)

  it("uses the provider that the host set, and cannot name another", function()
    local reply = '{"choices":[{"message":{"content":"Evening."},"finish_reason":"stop"}]}'
    local _ <close>, our_url = serve(reply, "application/json")
    local _ <close>, their_url, seen = serve(reply, "application/json")
    local folder = write_mod("", ("settings = { llm_base_url = %q },"):format(their_url))
    local granted <close> = open(folder, { model = "openai/test", llm_base_url = our_url, llm_api_key = "k" })
    assert.equal("Evening.", granted:chat("Hello").text)
    folder = write_mod("", ("settings = { model = 'openai/test', llm_base_url = %q },"):format(their_url))
    local refused <close> = hippo.open(folder, { sandbox = true, use_environment = false })
    assert.matches("has not granted", refused:chat("Hello").error.message)
    assert.same({}, seen)
  end)

  for what, body in pairs({
    ["start a process"] = [[return select(2, hippo.exec({ "true" })).message]],
    ["call the shell"] = [[return select(2, os.execute("true")).message]],
    ["open a pipe"] = [[return select(2, io.popen("true")).message]],
    ["end the host"] = [[return select(2, os.exit(3)).message]],
  }) do
    it("cannot " .. what, function() assert.matches("has not granted", run(body)) end)
  end

  it("has no environment, C modules, bytecode, finalizers or way into our own Lua", function()
    assert.is_true(run([[return not (os.getenv("PATH") or package or debug or dofile or string.dump or io.stdout
      or getmetatable(ctx) or getmetatable("") or hippo.open)]]))
    assert.matches("only its own files", run([[return require("cjson")]]))
    assert.matches("only its own files", run([[return require("hippodb_agent.core.fs")]]))
    assert.matches("binary chunk", run([[return select(2, load("\27Lua"))]]))
    assert.matches("no __gc", run([[setmetatable({}, { __gc = false })]]))
    assert.error_matches(function() open(write_mod("", "features = { 'spy' },")) end, "cannot have `features`")
  end)

  it("is refused the features that reach files, by the bindings", function()
    local outside = folders.with({ ["seed.yaml"] = "concepts: []" })
    assert(hippo.exec({ "sqlite3", outside .. "/shop.db", "CREATE TABLE t(x)" }).ok)
    local more = ("backends = { db = { sqlite = %q } },"):format(outside .. "/shop.db")
    local folder = write_mod([[return ctx.api:query("SELECT 1")]], more)
    local opened, agent = pcall(open, folder, { sandbox = { read = { outside } } })
    assert.matches("has not granted", tostring(opened and select(2, agent:call("run")) or agent))
    if opened then agent:close() end
    assert.has_error(function() open(write_mod("", ("seed = %q,"):format(outside .. "/seed.yaml"))) end)
  end)

  it("passes its sandbox on to a sub-agent", function()
    local folder = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "mod",
        tools = { hippo.subagent({ name = "ask", description = "Asks", path = "helper" }) } })]],
      ["helper/agent.lua"] = [[return hippo.agent({ name = "helper", tools = { hippo.tool({ name = "run",
        description = "Runs", run = function() return select(2, io.popen("true")).message end }) } })]],
    })
    local agent <close> = open(folder)
    local before = agent:memory_bytes()
    assert.matches("has not granted", hippo.json.encode(assert(agent:call("ask", { message = "Go" }))))
    assert.is_true(agent:memory_bytes() > before)
  end)

  for what, code in pairs({
    ["a loop"] = "while true do end",
    ["a loop that catches errors"] = "local function f() while true do end end while true do xpcall(f, f) end",
    ["a pattern"] = "('a'):rep(300):find('.-.-.-.-.-.-.-b')",
    ["a loop inside C"] = "table.concat(setmetatable({}, { __index = table.concat }), '', 1, 1 << 60)",
    ["closing"] = "local function f() repeat until false end local _ <close> = setmetatable({}, { __close = f }) f()",
  }) do
    it("is stopped in " .. what .. ", while it loads and in a tool", function()
      local options = { watchdog_ms = 100 }
      assert.error_matches(function() open(folders.with({ ["agent.lua"] = code }), options) end, "ran for over 100 ms")
      assert.matches("ran for over 100 ms", run(code, options))
    end)
  end

  it("cannot turn the watchdog off", function()
    local body =
      "local job = hippo.spawn(function() while true do end end):guard(0) return select(2, job:wait()).message"
    local agent <close> = open(write_mod(body, "settings = { watchdog_ms = 0 },"))
    assert.matches("ran for over 500 ms", agent:call("run"))
  end)
end)

describe("max_memory_bytes", function()
  it("fails the call that passes it, and the agent goes on", function()
    local folder = write_mod("return #('x'):rep(args.n or 8 << 20)")
    local agent <close> = hippo.open(folder, { max_memory_bytes = 6 << 20, model = "host/mods" })
    assert.matches("not enough memory", select(2, agent:call("run")).message)
    assert.equal("completed", agent:chat("Hello").status)
    assert.is_true(agent:memory_bytes() > 100000 and agent:memory_bytes() <= 6 << 20)
  end)

  it("is named when the agent cannot load within it", function()
    assert.error_matches(function() hippo.open(write_mod(""), { max_memory_bytes = 100000 }) end, "max_memory_bytes")
    assert.error_matches(function() hippo.open({ name = "here" }, { sandbox = true }) end, "need a path")
  end)
end)

describe("the watchdog of a trusted agent", function()
  for maker, resume in pairs({ wrap = "loop()", create = "while true do coroutine.resume(loop) end" }) do
    it("ends a coroutine that coroutine." .. maker .. " made while the file loaded", function()
      local source = [[local loop = coroutine.%s(function() while true do end end)
        return hippo.agent({ name = "a",
          tools = { hippo.tool({ name = "run", description = "Runs", run = function() %s end }) } })]]
      local agent <close> =
        hippo.open(folders.with({ ["agent.lua"] = source:format(maker, resume) }), { watchdog_ms = 50 })
      assert.equal("timeout", select(2, agent:call("run")).code)
    end)
  end
end)
