local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local json, tool, open = hippo.json, safety.tool, safety.open
local PASSWORD, CARD = "Tr0ub4dor-91", "4111111111111111"
local RECORD = { id = 7, tier = "basic", street = "12 O'Hara Road", dob = "1990-01-02", salary = 91050, card = CARD }
local BACKENDS = { crm = "http://127.0.0.1:9/crm", mail = "http://127.0.0.1:9/mail" }

-- Options for an agent that only the host calls.
local function unconnected()
  hippo.add_model({ name = "silent", complete = function() return "" end })
  return { settings = { model = "host/silent", data_dir = folders.with() } }
end

describe("a file that is read, changed and saved", function()
  local function with_file(content, options)
    local root = folders.with({ ["app.ini"] = content })
    local agent = open({ builtins = { files = { root = root } } }, options)
    return agent, function(name) return files.read(root .. "/" .. (name or "app.ini")) end
  end
  local function read(agent) return agent:try("os_file_read", { path = "app.ini" }).content end

  for name, content in pairs({
    ["with a password"] = "port=80\npassword=" .. PASSWORD .. "\nadmin=pat@example.com\ncard " .. CARD .. "\n",
    ["of JSON"] = '{\n  "port": 80,\n  "password": "a\\"b\\\\c-91",\n  "salary": 1050.50,\n  "dob": "1990-01-02"\n}\n',
    ["of JSON within JSON"] = '{"port":80,"db":"{\\"password\\":\\"a\\\\\\"b-91\\"}"}',
    ["with backslashes"] = 'port=80\npassword="a\\b\\c-91"\n',
    ["with text that looks like masks"] = "port=80\nEMAIL_1=pat@example.com\nTo: <EMAIL_1> [SECRET]\n***\n***bold***\n",
    ["that is long"] = "port=80\n" .. ("A line of plain words.\n"):rep(1420) .. ("password=x1-91\n"):rep(9),
  }) do
    it("keeps its values: one " .. name, function()
      local agent <close>, on_disk = with_file(content)
      local result = agent:try("os_file_write", { path = "./app.ini", content = (read(agent):gsub("80", "81", 1)) })
      assert.is_nil(result.error)
      assert.equal((content:gsub("80", "81", 1)), on_disk())
      assert.is_nil(safety.sent(agent):find("%w%-91%W"))
    end)
  end

  it("keeps its encoding, byte order mark and line ends", function()
    for content, encoding in pairs({ ["\239\187\191é=80\r\nb\r\n"] = "utf-8", ["\233=80\n"] = "latin-1" }) do
      local agent <close>, on_disk = with_file(content)
      local seen = agent:try("os_file_read", { path = "app.ini", encoding = encoding }).content
      agent:try("os_file_write", { path = "app.ini", content = (seen:gsub("80", "81"):gsub("\r", "")) })
      assert.equal((content:gsub("80", "81")), on_disk())
    end
  end)

  it("gives its secret to no other file", function()
    local agent <close>, on_disk = with_file("password=" .. PASSWORD)
    local result = agent:try("os_file_write", { path = "public.txt", content = read(agent) })
    assert.matches("<SECRET_1>.*can only go back to the file that it was read from", result.error)
    assert.is_nil(on_disk("public.txt"))
  end)

  it("can be edited in part, whatever its line ends", function()
    local agent <close>, on_disk = with_file("\239\187\191a=1\r\npassword=" .. PASSWORD .. "\r\nb=1\r\n")
    local function edit(old, new, all)
      return (agent:try("os_file_edit", { path = "app.ini", old_text = old, new_text = new, all = all }))
    end
    read(agent)
    assert.equal(1, edit("a=1\npassword=<SECRET_1>", "password=<SECRET_1>\na=1").replaced)
    assert.matches("stands 2 times", edit("=1", "=2").error)
    assert.matches("is not in app.ini", edit("c=1", "c=2").error)
    assert.equal(2, edit("=1", "=%2", true).replaced)
    assert.equal("\239\187\191password=" .. PASSWORD .. "\r\na=%2\r\nb=%2\r\n", on_disk())
  end)

  it("can have members of its JSON edited", function()
    local agent <close>, on_disk = with_file('{\n  "salary": 1050,\n  "n": 1\n}')
    read(agent)
    local old = '  "salary": "<PAY_1>",\n  "n": 1\n'
    agent:try("os_file_edit", { path = "app.ini", old_text = old, new_text = (old:gsub(": 1", ": 2")) })
    assert.equal('{\n  "salary": 1050,\n  "n": 2\n}', on_disk())
  end)

  it("is not saved with a mask of an earlier release", function()
    local agent <close>, on_disk = with_file("password=" .. PASSWORD)
    local result = agent:try("os_file_write", { path = "app.ini", content = "password=[SECRET]\n" })
    assert.matches("was removed.*os_file_edit", result.error)
    assert.equal("password=" .. PASSWORD, on_disk())
  end)
end)

describe("a record", function()
  local function crm(options, put_fields, get_fields)
    put_fields, get_fields = put_fields or {}, get_fields or {}
    put_fields.backend, get_fields.backend = "crm", "crm"
    local put, saved = tool("put", { ok = true }, put_fields)
    local send, sent = tool("send", { ok = true }, { backend = "mail", reveal = { "shown" } })
    return open({ backends = BACKENDS, tools = { (tool("get", RECORD, get_fields)), put, send } }, options), saved, sent
  end

  it("goes back to its backend whole, in any shape", function()
    local agent <close>, saved = crm()
    local seen = agent:try("get")
    assert.same({ "<ADDRESS_1>", "<PAY_1>", "<CARD_1>" }, { seen.street, seen.salary, seen.card })
    agent:try("put", seen)
    agent:try("put", { records = { { data = seen } } })
    agent:try("put", { body = json.encode(seen) })
    agent:try("put", { patch = { { op = "replace", path = "/customer/street", value = seen.street } } })
    agent:try("put", { form = "tier=gold&street=<ADDRESS_1>" })
    agent:try("put", { Street = "ADDRESS_1", ["customer.dob"] = "&lt;BIRTH_DATE_1&gt;", new_salary = "[pay_1]" })
    assert.same({ RECORD, RECORD, RECORD }, { saved[1], saved[2].records[1].data, json.decode(saved[3].body) })
    assert.equal(RECORD.street, saved[4].patch[1].value)
    assert.equal("tier=gold&street=12%20O%27Hara%20Road", saved[5].form)
    assert.same({ Street = RECORD.street, ["customer.dob"] = RECORD.dob, new_salary = 91050 }, saved[6])
    assert.not_matches("Hara", safety.sent(agent))
  end)

  it("goes to no other field or backend without `reveal`, and its card not even then", function()
    local agent <close>, saved, sent = crm()
    agent:try("get")
    assert.matches('only go back to the field "street"', agent:try("put", { note = "at <ADDRESS_1>" }).error)
    assert.matches("may not be passed there", agent:try("send", { street = "<ADDRESS_1>" }).error)
    assert.matches("may not be passed there", agent:try("send", { shown = "<CARD_1>" }).error)
    agent:try("send", { shown = "mailto:ADDRESS_1" })
    assert.same({ {}, { { shown = "mailto:" .. RECORD.street } } }, { saved, sent })
  end)

  it("is refused with the masks of an explicit policy", function()
    for _, strategy in ipairs({ "redact", "hash", "keep_last_4", "type_only" }) do
      local agent <close>, saved = crm(nil, nil, { sensitive_fields = { street = strategy } })
      local seen = agent:try("get")
      assert.matches("was removed", agent:try("put", seen).error)
      assert.matches("was removed", agent:try("put", { body = json.encode(seen) }).error)
      assert.same({}, saved)
    end
  end)

  it("goes home from a script", function()
    local agent <close>, saved = crm({ code_mode = true })
    agent:try("run_code", { code = "local r = tools.get({}); r.tier = 'gold'; return tools.put(r)" })
    assert.same({ "gold", RECORD.street, CARD }, { saved[1].tier, saved[1].street, saved[1].card })
  end)

  it("has its masked fields named beside a script's answer", function()
    local agent <close> = crm({ code_mode = true })
    local answer = agent:try("run_code", { code = "return tonumber(tools.get({}).salary) or 0" })
    assert.matches("is wrong: card, dob, salary, street", answer.masked_fields)
  end)

  it("goes home after a restart but for its card, which is read again", function()
    local folder = folders.with()
    local first <close> = crm({ data_dir = folder })
    local seen = first:try("get")
    first:close()
    local agent <close>, saved = crm({ data_dir = folder })
    assert.matches("<CARD_1>, whose value is no longer held. Read it again", agent:try("put", seen).error)
    agent:try("put", { street = seen.street, salary = seen.salary })
    agent:try("put", (agent:try("get")))
    assert.same({ { street = RECORD.street, salary = 91050 }, RECORD }, saved)
    agent:close()
    assert.not_matches(CARD, safety.stored(folder))
  end)

  it("waits for an approval with its card off the disk", function()
    local folder = folders.with()
    local fields = { approval = function(args) return "Save " .. args.card .. "?" end }
    local agent <close>, saved = crm({ data_dir = folder }, fields)
    local seen = agent:try("get")
    local approval = select(2, agent:try("put", seen)).approvals[1]
    assert.same({ RECORD.street, "<CARD_1>" }, { approval.args.street, approval.args.card })
    assert.not_matches(CARD, safety.stored(folder))
    assert.equal("completed", assert(agent:decide(approval.id, { approve = true })).status)
    assert.same({ RECORD }, saved)

    approval = select(2, agent:try("put", seen)).approvals[1]
    agent:close()
    local restarted <close>, saved_later = crm({ data_dir = folder }, { approval = true })
    local turn = assert(restarted:decide(approval.id, { approve = true }))
    assert.matches("no longer held", turn.calls[1].result.error)
    assert.same({}, saved_later)
  end)
end)

describe("a sub-agent", function()
  local function boss()
    local root = folders.with({ ["a.ini"] = "port=80\npassword=" .. PASSWORD })
    local role = "return hippo.agent({ name = %q, builtins = { files = { root = %q } }, tools = { %s } })"
    local folder = folders.with({
      ["agent.lua"] = role:format(
        "boss",
        root,
        'hippo.subagent({ name = "ask", description = "A", path = "helper.lua" })'
      ),
      ["helper.lua"] = role:format("helper", root, ""),
    })
    return open(folder), root
  end
  local READ = { call = "os_file_read", args = { path = "a.ini" } }
  local function write(path)
    local args = { path = path, content = "password=<SECRET_1>" }
    return { call = "os_file_write", args = args }
  end
  local ASK = { call = "ask", args = { message = "Save password=<SECRET_1>" } }

  it("takes home what its caller read, and nowhere else", function()
    local agent <close>, root = boss()
    agent:play({ READ, ASK, write("b.ini"), write("a.ini"), "Saved" })
    assert.equal("password=" .. PASSWORD, files.read(root .. "/a.ini"))
    assert.is_nil(files.read(root .. "/b.ini"))
    assert.not_matches("Tr0ub4dor", safety.sent(agent))
  end)

  it("hands back what it read, for its caller to take home", function()
    local agent <close>, root = boss()
    local turn =
      agent:play({ { call = "ask", args = { message = "Read it" } }, READ, "It is <SECRET_1>", write("a.ini") })
    assert.equal("It is <SECRET_1>", turn.calls[1].result)
    assert.equal("password=" .. PASSWORD, files.read(root .. "/a.ini"))
    assert.not_matches("Tr0ub4dor", safety.sent(agent))
  end)
end)

describe("a text without fields", function()
  it("goes back to a tool that is named for the same thing", function()
    local set, saved = tool("set_config", { ok = true })
    local agent <close> = open({ tools = { (tool("get_config", "password=" .. PASSWORD)), set, (tool("notify", 1)) } })
    local text = agent:try("get_config")
    assert.matches("may not be passed there", agent:try("notify", { text = text }).error)
    agent:try("set_config", { text = text .. "\nport=81" })
    assert.same({ { text = "password=" .. PASSWORD .. "\nport=81" } }, saved)
  end)
end)

describe("what a user types", function()
  it("stays as it is if it only looks like a placeholder", function()
    local pick, picked = tool("pick", { ok = true })
    local agent <close> = open({ tools = { pick } })
    local args = { column = "EMAIL_1", letter = "Dear [EMAIL], ***welcome***" }
    agent:play({ { call = "pick", args = args } }, nil, "Show the column EMAIL_1 to a@b.io")
    assert.same({ args }, picked)
    assert.matches("stands for nothing", agent:try("pick", { column = "EMAIL_9" }).error)
    assert.matches("was removed", agent:try("pick", { to = "Write to p***@example.com" }).error)
  end)

  it("is given to no tool if it is a card or a secret, but is if it only passes for a card", function()
    local track, tracked = tool("track", { ok = true }, { reveal = { "*" } })
    local agent <close> = open({ tools = { track } })
    local function pass(text, id) return agent:play({ { call = "track", args = { id = id } } }, nil, text).calls[1] end
    assert.matches("that the user typed", pass("My card is 5500000000000004", "<CARD_1>").result.error)
    pass("Where is " .. CARD .. "?", "<CARD_2>")
    assert.same({ { id = CARD } }, tracked)
    assert.not_matches(CARD, safety.sent(agent))
  end)
end)

describe("a published value", function()
  it("is kept from the provider, and reads whole in a reply", function()
    local gateway = require("hippodb_agent.features.gateway.feature")
    local masked
    local function run(_, _, call) masked = gateway.publish(call.turn, "help@example.com, password=" .. PASSWORD) end
    local page = { name = "page", run = run }
    local agent <close> = open({ tools = { page } })
    agent:play({ { call = "page" } })
    assert.equal("help@example.com [SECRET]", agent:play({ "<EMAIL_1> <SECRET_1>" }).text)
    assert.equal("<EMAIL_1>, password=<SECRET_1>", masked)
  end)
end)

describe("a file on an MCP server", function()
  local SERVER = [[
    local json = require("hippodb_agent").json
    local content = "port=80\npassword=Tr0ub4dor-91"
    for line in io.lines() do
      local request, result = json.decode(line), nil
      if request.method == "initialize" then
        result = { protocolVersion = request.params.protocolVersion, capabilities = { tools = {} } }
      elseif request.method == "tools/list" then
        result = { tools = { { name = "read" }, { name = "write" } } }
      elseif request.method == "tools/call" then
        local is_write = request.params.name == "write"
        if is_write then content = request.params.arguments.content end
        result = { content = { { type = "text", text = is_write and #content .. " bytes" or content } } }
      end
      local failure = not result and { code = -32601, message = "unknown" } or nil
      if request.id then print(json.encode({ jsonrpc = "2.0", id = request.id, result = result, error = failure })) end
      io.stdout:flush()
    end]]

  it("takes its secret back, and another server does not", function()
    local server = { command = os.getenv("HIPPO"), args = { "lua", folders.with({ ["s.lua"] = SERVER }) .. "/s.lua" } }
    local agent <close> = assert(hippo.open({ name = "desk", mcp = { one = server, two = server } }, unconnected()))
    local where = { conversation = "c" }
    local args = { path = "a", content = agent:call("one_read", { path = "a" }, where) }
    assert.equal("port=80\npassword=<SECRET_1>", args.content)
    assert.matches("may not be passed there", select(2, agent:call("two_write", args, where)).message)
    assert.equal(#("port=80\npassword=" .. PASSWORD) .. " bytes", agent:call("one_write", args, where))
  end)
end)

describe("placeholders", function()
  it("keep their secrets across a reload", function()
    local folder = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "desk", tools = {
        { name = "get", run = function() return { password = "Tr0ub4dor-91" } end },
        { name = "put", parameters = { password = "string" }, run = function(args) return #args.password end } } })]],
    })
    local agent <close> = assert(hippo.open(folder, unconnected()))
    local where = { conversation = "c" }
    local seen = agent:call("get", {}, where)
    assert(agent:reload())
    assert.same({ "<SECRET_1>", #PASSWORD }, { seen.password, (agent:call("put", seen, where)) })
  end)

  it("that 0.1.0 stored keep their values and their numbers", function()
    local stored = { ["journal/shop.db"] = files.read("tests/fixtures/release-0.1.0/shop.db") }
    local agent <close> = open({ name = "shop" }, { data_dir = folders.with(stored) })
    local turn = agent:play({ "<EMAIL_1> <EMAIL_2>" }, { user = "ann", conversation = "home" }, "Add sam@example.com")
    assert.equal("pat@example.com sam@example.com", turn.text)
  end)
end)
