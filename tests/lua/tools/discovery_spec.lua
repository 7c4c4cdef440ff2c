local folders = require("support.folders")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local function tool(name, description, fields)
  fields = fields or {}
  fields.name, fields.description, fields.run = name, description, function() return name end
  return fields
end

-- A role with `tools` and forty others, each about a word of its own.
local function role(tools, fields)
  fields = fields or {}
  for number = 1, 40 do
    table.insert(tools, tool(("w%02d"):format(number), ("Handles widget%02d"):format(number)))
  end
  fields.name, fields.tools, fields.builtins = "many", tools, fields.builtins or {}
  return fields
end

local function find(agent, query) return assert(agent:request("find_tools", { query = query })) end

local function offered(ask)
  local names = {}
  for index, offer in ipairs(ask.tools) do
    names[index] = offer.name
  end
  return table.concat(names, " ")
end

-- The tools whose definitions the messages of an ask have added.
local function added(ask)
  local names = {}
  for _, message in ipairs(ask.messages) do
    for _, offer in ipairs(message.tools or {}) do
      names[#names + 1] = offer.name
    end
  end
  return table.concat(names, " ")
end

local function widgets(first, last)
  local words = {}
  for number = first, last do
    words[#words + 1] = ("widget%02d"):format(number)
  end
  return table.concat(words, " ")
end

local function replies() return "ok" end

describe("what discovery finds", function()
  it("reads the alternatives and definitions of a generated schema", function()
    local parameters = {
      type = "object",
      properties = {
        a = { ["$ref"] = "#/$defs/Animal" },
        b = { anyOf = { { type = "string", description = "Which zebra" }, { type = "null" } } },
      },
      ["$defs"] = { Animal = { enum = { "giraffe" } } },
    }
    local agent <close> = testing.open(role({ tool("feed", "", { parameters = parameters }) }))
    assert.same({ "feed", "feed" }, { find(agent, "zebra")[1], find(agent, "giraffe")[1] })
  end)

  it("includes a tool that is added while the view of a large catalogue is being built", function()
    local tools = {}
    for number = 1, 3000 do
      tools[#tools + 1] = tool("ledger_" .. number, "Reads a ledger")
    end
    local View = require("hippodb_agent.features.discovery.view")
    local new = View.new
    finally(function() View.new = new end)
    local sliced = 0
    function View.new(runtime, pace)
      local view = new(runtime, pace)
      sliced = sliced + (pace and 1 or 0)
      if pace and sliced == 2 then assert(runtime:add_tool(hippo.tool(tool("late", "Feeds the zebra")))) end
      return view
    end
    local agent <close> = testing.open(role(tools))
    assert.same({ "late" }, find(agent, "zebra"))
  end)

  it("counts the name, description, parameters, keywords, examples and domain", function()
    local agent <close> = testing.open(role({
      tool("getInvoiceTotal", ""),
      tool("a", "Ripens bananas"),
      tool("b", "", { parameters = { type = "object", properties = { size = { enum = { "jumbo" } } } } }),
      tool("c", "", { keywords = { "chargeback" } }),
      tool("d", "", { examples = { "where is my kayak" } }),
      tool("e", "", { domain = "beekeeping" }),
      tool("f", "倉庫の在庫を調べる"),
    }))
    for query, expected in pairs({
      ["my invoices"] = "getInvoiceTotal",
      ["a ripening banana"] = "a",
      ["Jumbo, please"] = "b",
      ["a chargeback"] = "c",
      ["lost kayak"] = "d",
      ["beekeeping"] = "e",
      ["倉庫はどこ"] = "f",
    }) do
      assert.same({ expected }, find(agent, query))
    end
    assert.same({}, find(agent, 'NOT "( *'))
  end)

  it("reaches a tool through other words for its subject, and through parts of words", function()
    local agent <close> = testing.open(role({ tool("a", "The weather for a city"), tool("sudokusolver", "") }))
    assert.same({ "a" }, find(agent, "Do I need an umbrella?"))
    assert.same({ "sudokusolver" }, find(agent, "a sudoku"))
  end)

  it("brings related tools and those of the same domain along", function()
    local agent <close> = testing.open(role({
      tool("order_refund", "Refund", { related = { "ledger" } }),
      tool("order_zzz", ""),
      tool("ledger", ""),
    }))
    assert.same({ "order_refund", "ledger", "order_zzz" }, find(agent, "refund"))
  end)

  it("uses a seed's intents, bridges and workflows, with memory off", function()
    local seed = folders.with({
      ["seed.yaml"] = [[
concepts: [{ label: beehive, aliases: [skep] }]
intents: [{ phrases: [spin the frames], tools: [w01] }]
bridges: [{ concept: beehive, tools: [w02] }]
workflows: [{ name: honey day, chain: [w03, w04] }]
]],
    }) .. "/seed.yaml"
    local agent <close> = testing.open(role({}, { seed = seed }), { memory = false })
    assert.same({ "w01" }, find(agent, "spinning frames"))
    assert.same({ "w02" }, find(agent, "my skep"))
    assert.same({ "w03", "w04" }, find(agent, "widget03"))
    assert.equal(2, #find(agent, "honey"))
  end)

  it("serves each sentence of a request for several things", function()
    local tools = { tool("z", "Translate") }
    for number = 1, 20 do
      table.insert(tools, tool("p" .. number, "Quarterly pumpkin harvest yield ledger"))
    end
    local agent <close> = testing.open(role(tools))
    local names = find(agent, "Show the quarterly pumpkin harvest yield ledger. Then translate the answer.")
    assert.equal(12, #names)
    assert.matches("z", table.concat(names))
  end)

  it("adds what embeddings find, and does without them when they fail", function()
    local is_down = false
    local model = require("hippodb_agent.hosts.testing.script").new({})
    function model.embed(texts)
      if is_down then return nil, "down" end
      local vectors = {}
      for index, text in ipairs(texts) do
        vectors[index] = (text:find("Obst") or text:find("fruit")) and { 1, 0 } or { 0, 1 }
      end
      return vectors
    end
    local agent <close> = testing.open(role({ tool("a", "Sells fruit") }), { model = model, memory = false })
    assert.same({ "a" }, find(agent, "Obst"))
    is_down = true
    assert.same({ "w07" }, find(agent, "widget07 Obst"))
    assert.matches("words alone", agent:request("describe").warnings[1])
  end)
end)

describe("what a turn is offered", function()
  it("is every tool of a small agent, whatever it says, and a calculator only when one is called for", function()
    local tools = {}
    for number = 1, 6 do
      tools[number] = tool("t" .. number, "Does a thing")
    end
    local agent <close> = testing.open(
      { name = "few", tools = tools, builtins = { "calculators" } },
      { model = replies }
    )
    agent:chat("Thanks, that is a fair amount")
    agent:chat("What is the monthly payment on a mortgage?")
    agent:chat("17 * 23?", { conversation = "other" })
    for _, ask in ipairs(agent.asks) do
      assert.equal("discover_more_tools t1 t2 t3 t4 t5 t6", offered(ask))
    end
    assert.equal("", added(agent.asks[1]))
    assert.matches("^calc_loan_emi", added(agent.asks[2]))
    assert.equal("calc_expression", added(agent.asks[3]))
    assert.equal(6, #find(agent, "hello"))
  end)

  it("gains no rare built-in for one word of its description", function()
    local agent <close> = testing.open({ name = "few" }, { model = replies })
    for _, message in ipairs({ "Remember that my bike is red.", "Forget my colour.", "What is my account balance?" }) do
      assert.same({}, find(agent, message), message)
    end
    assert.same({ "memory_forget_rule" }, find(agent, "Forget the rule about French."))
    assert.same({ "os_datetime" }, find(agent, "What time is it in Tokyo?"))
    assert.equal("calc_expression", find(agent, "What is 31 times 77?")[1])
  end)

  it("has no search tool when nothing is held back", function()
    local agent <close> = testing.open({ name = "few", tools = { tool("a", "") }, builtins = {} }, { model = replies })
    agent:chat("hello")
    assert.equal("a", offered(agent.asks[1]))
  end)

  it("is one list for the conversation, an index, and for each message five definitions and seven names", function()
    local tools = { tool("zoo", "") }
    for number = 1, 250 do
      table.insert(tools, tool("bee_" .. number, "Counts bees"))
    end
    local agent <close> = testing.open(role(tools, { always_on_tools = { "zoo" } }), { model = replies })
    agent:chat(widgets(10, 40))
    agent:chat(widgets(13, 16) .. (" and so on"):rep(9))
    assert.same(
      { "discover_more_tools zoo", "discover_more_tools zoo" },
      { offered(agent.asks[1]), offered(agent.asks[2]) }
    )
    assert.matches("Their groups: bee, general%.", agent.asks[1].system)
    assert.equal("w10 w11 w12 w13 w14", added(agent.asks[1]))
    assert.matches("can also add: w15, w16, w17, w18, w19, w20, w21]", agent.asks[1].messages[1].context, 1, true)
    assert.equal("w10 w11 w12 w13 w14 w15 w16", added(agent.asks[2]))
  end)

  it("is one definition for small talk that shares words with a modest catalogue", function()
    local agent <close> = testing.open(role({}), { model = replies })
    agent:chat("We talked about so many things on that long walk by the river last spring: " .. widgets(10, 13))
    assert.equal("w10", added(agent.asks[1]))
    assert.matches("can also add: w11, w12, w13]", agent.asks[1].messages[1].context, 1, true)
  end)

  it("is as many definitions as DISCOVERY_MAX_TOOLS says, when that is set", function()
    local agent <close> = testing.open(role({}), { model = replies, discovery_max_tools = 7 })
    agent:chat(widgets(10, 40))
    assert.equal("w10 w11 w12 w13 w14 w15 w16", added(agent.asks[1]))
  end)

  it("gains the definition of a tool whose arguments the model guessed wrongly", function()
    local strict = tool("strict", "", { parameters = { type = "object", required = { "id" } } })
    local agent <close> = testing.open(role({ strict }), { model = { { call = "strict" }, "ok" } })
    agent:chat("hello")
    assert.same({ "", "strict" }, { added(agent.asks[1]), added(agent.asks[2]) })
  end)

  it("is logged", function()
    local folder = folders.with()
    local steps = { { call = "discover_more_tools", args = { need = "widget02" } }, "ok" }
    local agent = testing.open(role({}), { model = steps, data_dir = folder, logs = true })
    agent:chat("widget01")
    agent:close()
    local file <close> = assert(io.popen("cat " .. folder .. "/logs/*"))
    assert.matches("DISCOVERY for=message found=w01 added=1.*DISCOVERY for=search found=w02 added=1", file:read("a"))
  end)

  it("is, under MAX_TOTAL_TOOLS, the always-on tools and then at most twelve, each by name", function()
    local agent <close> = testing.open(
      role({ tool("zoo", "") }, { always_on_tools = { "zoo" } }),
      { model = replies, max_total_tools = 35 }
    )
    agent:chat(widgets(10, 40))
    assert.equal("discover_more_tools zoo w10 w11 w12 w13 w14 w15 w16 w17 w18 w19 w20 w21", offered(agent.asks[1]))
  end)

  it("is everything with discovery off", function()
    local agent <close> = testing.open(role({}), { model = replies, enable_tool_discovery = false })
    agent:chat("hello")
    assert.equal(40, #agent.asks[1].tools)
  end)

  it("is narrowed to the turn's scopes before the cap", function()
    local tools = {}
    for number = 1, 30 do
      tools[number] = tool("a" .. number, "widget35 widget35")
    end
    local agent <close> = testing.open(role(tools), { model = replies })
    agent:chat("widget35", { tool_scopes = { "w" } })
    assert.equal("w35", added(agent.asks[1]))
    local deferred = require("support.agents").pluck(agent.asks[1].deferred, "name")
    assert.same({ "knowledge_read", "knowledge_search", "result_query", "w01" }, { table.unpack(deferred, 1, 4) })
  end)

  it("keeps a tool for three turns under MAX_CARRIED_TOOLS, in its own conversation only", function()
    local agent <close> = testing.open(
      role({}),
      { model = { { call = "w07" }, "ok", "ok", "ok", "ok", "ok", "ok" }, max_carried_tools = 5 }
    )
    agent:chat("hello")
    agent:chat("hello", { conversation = "other" })
    for _ = 1, 4 do
      agent:chat("hello")
    end
    assert.equal("discover_more_tools", offered(agent.asks[3]))
    assert.equal("discover_more_tools w07", offered(agent.asks[6]))
    assert.equal("discover_more_tools", offered(agent.asks[7]))
  end)

  it("carries at most five, the called first, within the total", function()
    for total, expected in pairs({ [35] = "w01 w02 w03 w04 w12 w21", [14] = "^discover_more_tools w12 w21" }) do
      local steps = { { call = "w12" }, "ok", "ok" }
      local agent <close> = testing.open(role({}), { model = steps, max_total_tools = total })
      agent:chat(widgets(1, 12))
      agent:chat(widgets(21, 32))
      assert.matches(expected, offered(agent.asks[3]))
      assert.equal(math.min(total, 18), #agent.asks[3].tools)
    end
  end)

  it("follows the last exchange when the message says little", function()
    local agent <close> = testing.open(role({}), { model = { "Shall I do widget09 too?", "ok" } })
    agent:chat("widget08")
    agent:chat("yes, and the other one?")
    assert.equal("w08 w09", added(agent.asks[2]))
  end)

  it("grows by at most MAX_MID_TURN_TOOLS when the model asks", function()
    local function more(need) return { call = "discover_more_tools", args = { need = need } } end
    local agent <close> = testing.open(
      role({}),
      { model = { more(widgets(1, 3)), more(widgets(3, 9)), more("widget20"), "ok" }, max_mid_turn_tools = 5 }
    )
    local turn = agent:chat("widget40")
    assert.equal("w40 w01 w02 w03 w04 w05", added(agent.asks[4]))
    assert.same({ "w04", "w05" }, turn.calls[2].result.tools_added)
    assert.matches("No more tools", turn.calls[3].result.message)
  end)

  it("grows to everything when nothing matches and the limits are off", function()
    local steps = { { call = "discover_more_tools", args = { need = "xyzzy" } }, "ok" }
    local agent <close> = testing.open(role({}), { model = steps, tool_limits_enabled = false })
    agent:chat("hello")
    assert.equal(40, #agent.asks[2].messages[3].tools)
  end)
end)

describe("the tools in the fabric", function()
  local function index(folder, tools, seed)
    local agent = testing.open({ name = "shop", tools = tools, seed = seed }, { data_dir = folder })
    return assert(agent:request("tool_index")), agent
  end

  local function inspect(agent, label)
    return assert(agent:request("memory", { op = "inspect", args = { label = label }, shared = true }))
  end

  it("are written once, and follow edits and deletions", function()
    local folder = folders.with()
    local report, agent = index(folder, {
      tool("order_list", "Lists all of the orders", { related = { "mail" } }),
      tool("recurring_order_list", "Lists subscriptions"),
      tool("mail", "Sends", { keywords = { "post" } }),
      tool("old", ""),
    })
    assert.same({ { "mail", "old", "order_list", "recurring_order_list" }, 2 }, { report.learned, report.linked })
    assert.same({ "TOOL", "Sends Keywords: post" }, { inspect(agent, "mail").type, inspect(agent, "mail").description })
    assert.matches("mail", hippo.json.encode(inspect(agent, "order_list").linked))
    agent:close()

    report, agent = index(
      folder,
      { tool("order_list", "Lists"), tool("recurring_order_list", "Lists subscriptions"), tool("mail", "Sends") }
    )
    assert.same({ "mail", "order_list" }, report.refreshed)
    assert.same({ { "recurring_order_list" }, { "old" } }, { report.already_indexed, report.orphaned })
    assert.equal("Lists", inspect(agent, "order_list").description)
    assert.not_matches('"mail"', hippo.json.encode(inspect(agent, "order_list").linked))
    assert.is_true(inspect(agent, "old").properties._disabled)
    assert.equal(3, #agent:request("tool_index", { force = true }).refreshed)
    agent:close()
  end)

  it("reach a memory server; with that down, discovery works all the same", function()
    local store <close> = assert(hippo.memory({}))
    local server = assert(require("hippodb_agent.hosts.memory_server").listen({ store = store }))
    local agent <close> = testing.open(role({}), { hippodb_url = server.url })
    assert.equal(40, #agent:request("tool_index").learned)
    assert.equal("Handles widget07", store:fabric("many"):inspect("w07").description)
    server:close()
    assert.equal(40, #agent:request("tool_index", { force = true }).failed)
    assert.same({ "w07" }, find(agent, "widget07"))
  end)

  it("go one by one to an engine without batches, but for one that it would merge into another label", function()
    local store <close> = assert(hippo.memory({}))
    store:learn("pay_later", { type = "DOMAIN" })
    store.is_remote = true
    function store.batch() return nil, { code = "unsupported" } end
    local mirror = require("hippodb_agent.features.discovery.mirror").new({
      log = { info = function() end },
      background = function(_, _, ...) return hippo.spawn(...) end,
    }, store)
    local tools = { tool("a_b", ""), tool("pay", ""), tool("x_a_b", "") }
    for _, each in ipairs(tools) do
      each.traits = {} -- as a catalogue gives them
    end
    mirror:update(tools)
    local report = mirror:wait()
    assert.same({ { "a_b", "x_a_b" }, { pay = "pay_later" } }, { report.learned, report.conflicts })
    assert.equal("TOOL", store:inspect("x_a_b").type)
  end)

  it("never overwrite a concept of another type", function()
    local folder = folders.with({ ["seed.yaml"] = "concepts: [{ label: Refund, description: Our policy }]" })
    local report, agent <close> =
      index(folder, { tool("refund", "Refunds an order, in part or whole") }, folder .. "/seed.yaml")
    assert.same({ "refund" }, report.untyped)
    assert.equal("Our policy", inspect(agent, "Refund").description)
  end)
end)
