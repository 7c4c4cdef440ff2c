local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

local tool, open = safety.tool, safety.open
local PEOPLE = { { email = "pat@example.com" }, { email = "sam@example.com" } }

describe("the gateway in a turn", function()
  it("keeps a value that only its context gave away masked in a sub-agent, whose tools get it back", function()
    local folder = folders.with({
      ["agent.lua"] = [[return hippo.agent({ name = "boss",
        tools = { hippo.subagent({ name = "ask", description = "Asks", path = "helper.lua" }) } })]],
      ["helper.lua"] = [[return hippo.agent({ name = "helper",
        tools = { { name = "size", parameters = { of = "string" }, run = function(args) return #args.of end } } })]],
    })
    local agent <close> = open(folder)
    agent:play({
      { call = "ask", args = { message = "Look up <PHONE_1>" } },
      { call = "size", args = { of = "<PHONE_1>" } },
      "Found <PHONE_1>",
    }, nil, "My phone is 4155550132")
    assert.equal("10", agent.asks[3].messages[3].text)
    assert.not_matches("4155550132", safety.sent(agent))
  end)

  it("keeps an address out of requests, events, logs and the audit, wherever it stands", function()
    local folder = folders.with()
    local events, key = {}, ("k9"):rep(12)
    local agent <close> = open({
      tools = {
        (tool("nested", { a = { { "see pat@example.com" } } })),
        (tool("failing", function() error("no pat@example.com at https://api.example/v1?api_key=" .. key) end)),
        (tool("text", "To: pat@example.com")),
      },
    }, { data_dir = folder, log_content = true, gateway_capture_output = true })
    local calls = { { call = "text", args = { q = "pat@example.com" } }, { call = "nested" }, { call = "failing" } }
    agent:play({ { calls = calls } }, { on_event = function(event) events[#events + 1] = event end })
    agent:play({})
    local seen = safety.sent(agent) .. hippo.json.encode(events)
    agent:close()
    seen = seen .. safety.stored(folder .. "/logs")
    assert.matches("see <EMAIL_1>", seen)
    assert.matches('"fields_masked":%[{', seen)
    assert.not_matches("pat@example", seen)
    assert.not_matches(key, seen)
  end)

  it("keeps placeholders across turns and restarts, and turns one back only where a tool allows", function()
    local folder = folders.with()
    local mail, mailed = tool("mail", { ok = true }, { reveal = { "to" } })
    local function start() return open({ tools = { mail, (tool("find", PEOPLE)) } }, { data_dir = folder }) end
    local first <close> = start()
    assert.same({ { email = "<EMAIL_1>" }, { email = "<EMAIL_2>" } }, (first:try("find")))
    first:play({})
    first:close()

    local agent <close> = start()
    assert.equal("<EMAIL_2>", agent:try("find")[2].email)
    agent:try("mail", { to = { "<EMAIL_2>" } })
    assert.matches('"body" holds <EMAIL_2>, which came from a tool', agent:try("mail", { body = "cc <EMAIL_2>" }).error)
    assert.matches("<EMAIL_9>, which stands for nothing", agent:try("mail", { to = "<EMAIL_9>" }).error)
    assert.matches("stands for nothing", agent:try("mail", { to = "<EMAIL_2>" }, { conversation = "other" }).error)
    assert.matches("was removed", agent:try("mail", { to = "[CARD]" }).error)
    assert.same({ { to = { "sam@example.com" } } }, mailed)
    assert.not_matches("sam@example", safety.sent(agent))
  end)

  it("keeps thousands of placeholders across a restart, and none across a reset", function()
    local folder = folders.with()
    local rows, mail, mailed = {}, tool("mail", { ok = true }, { reveal = { "to" } })
    for i = 1, 1500 do
      rows[i] = ("user%d@example.com"):format(i)
    end
    local function start() return open({ tools = { mail, (tool("find", rows)) } }, { data_dir = folder }) end
    local first <close> = start()
    first:try("find")
    first:close()
    local agent <close> = start()
    agent:try("mail", { to = "<EMAIL_1499>" })
    assert(agent:reset())
    agent:try("mail", { to = "<EMAIL_1499>" })
    assert.same({ { to = "user1499@example.com" } }, mailed)
  end)

  it("turns the user's own values back everywhere, and a tool's only in part", function()
    local note, noted = tool("note", { ok = true })
    local agent <close> = open({ tools = { note, (tool("find", PEOPLE)) } })
    local streamed = {}
    local turn = agent:play(
      { { call = "find" }, { call = "note", args = { ["<EMAIL_1>"] = "<PHONE_1>" } }, "<EMAIL_1> and <EMAIL_2>" },
      { on_event = function(event) streamed[#streamed + 1] = event.delta end },
      "I am me@example.com, +44 20 7946 0958, card 4111 1111 1111 1111"
    )
    assert.equal("I am <EMAIL_1>, <PHONE_1>, card <CARD_1>", agent.asks[1].messages[1].text)
    assert.same({ { ["me@example.com"] = "+44 20 7946 0958" } }, noted)
    assert.equal("me@example.com and p***@example.com", turn.text)
    assert.equal(turn.text, table.concat(streamed))
  end)

  it("gives the stream a filter that joins a split placeholder", function()
    local agent <close> = open({ tools = { (tool("find", PEOPLE)) } }, { gateway_reply_values = "full" })
    agent:try("find")
    local filter = agent.asks[2].stream.filter
    assert.same(
      { "To ", "", "sam@example.com." },
      { filter:apply("To <EM"), filter:apply("AIL_"), filter:apply("2>.") }
    )
  end)

  it("gives a tool exactly what the model wrote", function()
    local write, written = tool("write", { ok = true })
    local agent <close> = open({ tools = { write } })
    local args = { text = 'password=abc123 é "a@b.io" <T_1>', phone = 4155550132, body = '{"phone":4155550132}' }
    agent:try("write", args)
    agent:try("write", { text = args.text })
    assert.same({ args, { text = args.text } }, written)
  end)

  it("masks a value that a tool echoes without the field that marked it", function()
    local agent <close> = open({
      tools = {
        (tool(
          "find",
          { vendor = "Acme Ltd", id = 77 },
          { sensitive_fields = { vendor = "pseudonymize", id = "pseudonymize" } }
        )),
        (tool(
          "pay",
          function(args) return ("Paid %s as %s"):format(args.to, math.type(args.id)) end,
          { reveal = { "*" }, parameters = { to = "string", id = "integer" } }
        )),
      },
    })
    agent:try("find")
    assert.equal("Paid <VENDOR_1> as integer", (agent:try("pay", { to = "VENDOR_1", id = "<ID_1>" })))
  end)

  it("uses the host's detector, which may wait, and withholds the result if it fails", function()
    local function detect(text)
      hippo.sleep(0)
      assert(not text:find("boom"))
      local at = text:find("Pat Lee", 1, true)
      return at and { { type = "person", start = at - 1, ["end"] = at + 6 } }
    end
    local tools = { (tool("find", { note = "ask Pat Lee" })), (tool("bad", "boom Pat Lee")) }
    local agent <close> = open({ gateway = { detect = detect }, tools = tools })
    assert.same({ note = "ask <PERSON_1>" }, (agent:try("find")))
    assert.matches("withheld", agent:try("bad").error)
    assert.not_matches("Pat Lee", safety.sent(agent))
  end)

  it("audits each result and tells the host what it masked", function()
    local records, masked = {}, {}
    local agent <close> = open({
      gateway = { on_audit = function(record) records[#records + 1] = record end, destination = "acme" },
      tools = { (tool("find", PEOPLE)), (tool("quiet", PEOPLE)) },
    }, { gateway_audit_skip_tools = "quiet", gateway_compliance = "HIPAA" })
    agent:try("quiet")
    agent:try("find", {}, { on_event = function(event) masked[#masked + 1] = event.counts end })
    assert.same({ { EMAIL = 2 } }, masked)
    assert.equal(1, #records)
    local record = records[1]
    assert.same(
      { "find", "acme", { "HIPAA" }, 2 },
      { record.tool, record.destination, record.frameworks, record.row_count }
    )
    assert.same(
      { { path = "[].email", strategy = "pseudonymize", source = "detector", count = 2, type = "EMAIL" } },
      record.fields_masked
    )
  end)

  it("can be turned off", function()
    local agent <close> = open({ tools = { (tool("find", PEOPLE)) } }, { enable_data_gateway = false })
    assert.same(PEOPLE, (agent:try("find")))
  end)

  it("refuses an unknown strategy when the agent opens", function()
    local _, err = pcall(open, { tools = { (tool("t", 1, { sensitive_fields = { a = "redcat" } })) } })
    assert.matches(
      'tool "t": sensitive_fields.a: unknown strategy "redcat"; did you mean "redact"',
      tostring(err),
      1,
      true
    )
  end)
end)

describe("a long list", function()
  local rows = {}
  for i = 1, 300 do
    rows[i] = {
      n = i,
      team = i % 3 == 0 and "red" or "blue",
      pay = 0.1,
      ssn = "078-05-11" .. 10 + i % 15,
      email = ("u%d@example.com"):format(i % 15),
      due = i,
      done = i % 100 == 0 and i + 1 or hippo.null,
    }
  end
  local function listed(result, fields)
    local agent = open({ tools = { (tool("list", result or rows, fields)) } })
    return agent, agent:try("list")
  end
  local function offers_query(ask)
    local added = ask.messages[#ask.messages].tools
    return added ~= nil and added[1].name == "result_query"
  end

  it("is summarised from masked values, and says so", function()
    local agent <close>, result = listed({ page = 1, data = { rows = rows } })
    local stand_in = result.data.rows
    assert.same({ true, 300, "r1" }, { stand_in._summarized, stand_in.total_count, stand_in.result })
    assert.same({ type = "number", count = 300, min = 1, max = 300, mean = 150.5 }, stand_in.summary.fields.n)
    assert.same({ blue = 200, red = 100 }, stand_in.summary.fields.team.distribution)
    assert.same(
      { 1, 151, 300 },
      { stand_in.summary.sample[1].n, stand_in.summary.sample[2].n, stand_in.summary.sample[3].n }
    )
    assert.not_matches("078%-05", safety.sent(agent))
    assert.not_matches("@example", safety.sent(agent))
    assert.same({ false, true }, { offers_query(agent.asks[1]), offers_query(agent.asks[2]) })
  end)

  it("is left whole when it is small, under the tool's threshold, or for the host", function()
    local _ <close>, result = listed(table.move(rows, 1, 20, 1, {}))
    assert.equal(20, #result)
    local agent <close>, whole = listed(table.move(rows, 1, 100, 1, {}), { summarize_threshold = 100 })
    assert.equal(100, #whole)
    assert.is_false(offers_query(agent.asks[2]))
    local other <close> = listed()
    assert.equal(300, #other:call("list"))
  end)

  it("can be filtered, sorted, totalled and grouped in a later turn", function()
    local agent <close> = listed()
    local function query(args)
      args.result = args.result or "r1"
      return (agent:try("result_query", args))
    end
    assert.same(
      {
        matched = 100,
        of = 300,
        next_offset = 2,
        rows = { { n = 300 }, { n = 297 } },
        total = { count = 100, sum = 10, mean = 0.1, min = 0.1, max = 0.1 },
      },
      query({
        where = { { field = "team", op = "==", value = "red" } },
        sort = "n",
        descending = true,
        limit = 2,
        fields = { "n" },
        total = "pay",
      })
    )
    assert.equal(3, query({ where = { { field = "done", op = ">", other_field = "due" } } }).matched)
    assert.equal(20, query({ where = { { field = "email", op = "==", value = "<EMAIL_1>" } } }).matched)
    assert.same(
      { { value = "blue", count = 200 }, { value = "red", count = 100 } },
      query({ group_by = "team" }).groups
    )
    assert.matches('no row has the field "taem"; did you mean "team"', query({ sort = "taem" }).error)
    assert.matches("No list is kept", query({ result = "r7" }).error)
    assert.matches("No list is kept", agent:try("result_query", { result = "r1" }, { user = "other" }).error)
  end)

  it("can be paged through to the last row", function()
    local agent <close> = listed()
    local count, offset = 0, 0
    while offset do
      local page = agent:try("result_query", { result = "r1", offset = offset, limit = 1000 })
      assert.equal(count + 1, page.rows[1].n)
      count, offset = count + #page.rows, page.next_offset
    end
    assert.equal(300, count)
  end)
end)
