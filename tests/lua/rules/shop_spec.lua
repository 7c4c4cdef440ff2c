local folders = require("support.folders")
local hippo = require("hippodb_agent")
local safety = require("support.safety")

-- The shop's own backend, with a record of what was posted to it.
local function new_backend()
  local handler, posts = dofile("agents/shop/backend.lua").new(), {}
  return function(request)
    posts[#posts + 1] = request.method == "POST" and request.json or nil
    return handler(request)
  end,
    posts
end

local function open(backend, options)
  options = options or {}
  options.backends = { shop = backend }
  return safety.open("agents/shop", options)
end

describe("the shop agent, under defaults,", function()
  it("e-mails the customer, though the provider sees neither address nor card", function()
    local backend, posts = new_backend()
    local agent <close> = open(backend)
    local turn = agent:play({
      { call = "customer_get" },
      { call = "customer_email", args = { to = "<EMAIL_1>", subject = "Receipt", body = "Here it is." } },
      "I wrote to <EMAIL_1>.",
    }, nil, "Send a receipt. I paid with 4111-1111-1111-1111.")
    agent:play({}, { conversation = "later" }, "Which card did I pay with for the receipt?")
    assert.equal("customer@example.com", posts[1].to)
    assert.equal("I wrote to c***@example.com.", turn.text)
    assert.not_matches("customer@", safety.sent(agent))
    assert.not_matches("1111", safety.sent(agent))
  end)

  it("can say in full which of 40 orders are late", function()
    local backend = new_backend()
    local late = {}
    for i, order in ipairs(backend({ method = "GET", path = "/orders", query = { status = "late" } })) do
      late[i] = { id = order.id }
    end
    local agent <close> = open(backend)
    local where = { { field = "status", op = "==", value = "late" } }
    local turn = agent:play({
      { call = "order_list" },
      { call = "result_query", args = { result = "r1", where = where, fields = { "id" } } },
    })
    assert.equal(40, turn.calls[1].result.total_count)
    assert.same({ matched = 5, of = 40, rows = late }, turn.calls[2].result)
  end)

  for _, memory in ipairs({ "up", "down" }) do
    it("holds a refund of 900 while memory is " .. memory .. ", and pays it once after a restart", function()
      local server =
        assert(require("hippodb_agent.serve.http").listen({ host = "127.0.0.1", port = 0, handler = print }))
      local url, folder, backend, posts = memory == "down" and server.url or nil, folders.with(), new_backend()
      server:close()
      local first <close> = open(backend, { data_dir = folder, hippodb_url = url })
      assert.equal("waiting", select(2, first:try("order_refund", { id = "1042", amount = 900 })).status)
      first:close()
      assert.same({}, posts)

      local agent <close> = open(backend, { data_dir = folder, hippodb_url = url })
      local id = agent:approvals()[1].id
      assert.equal("completed", agent:decide(id, { approve = true, by = "pat" }).status)
      assert.equal("not_found", select(2, agent:decide(id, { approve = true })).code)
      assert.same({ { amount = 900 } }, posts)
    end)
  end

  it("pays nothing for 900 in another form", function()
    local backend, posts = new_backend()
    local agent <close> = open(backend)
    for _, amount in ipairs({ '"900"', "9e2", "[900]", '1,"amount":900', "900000000000000000000000" }) do
      local result, turn = agent:try("order_refund", ('{"id":"1042","amount":%s}'):format(amount))
      assert.is_truthy(turn.status == "waiting" or result.error, amount)
    end
    assert.same({}, posts)
  end)
end)

describe("the commands", function()
  local AGENT = [[return hippo.agent({ name = "till", tools = { hippo.tool({ name = "pay",
    parameters = { amount = "number" }, approval = true, run = function() return "paid" end }) } })]]
  local CAP = [[
- id: cap
  trigger: {tool: pay, phase: gate}
  condition: {op: ">", field: amount, value: 500}
  action: {type: reject, message: Too much.}
]]

  local function run(stdin, ...) return assert(hippo.exec({ os.getenv("HIPPO"), ... }, { stdin = stdin })) end

  it("mask a stream, and report spans", function()
    assert.equal("<EMAIL_1> <CARD_1>\r\n<EMAIL_1>", run("a@b.io 4111111111111111\r\na@b.io", "mask", "--lines").stdout)
    assert.equal('{\n "city": "***"\n}\n', run('{\n "city": "Oslo"\n}\n', "mask", "--compliance", "gdpr").stdout)
    assert.equal(
      '{"spans":[{"type":"EMAIL_ADDRESS","start":3,"end":9}]}\n{"spans":[]}\n',
      run('\239\187\191{"text":"\\u00e9 a@b.io"}\r\n\r\n{"text":""}', "mask", "--spans").stdout
    )
    local bad = run('{"text":""}\n[]', "mask", "--spans")
    assert.same({ 1, 'hippo: line 2: expected {"text": "..."}\n' }, { bad.code, bad.stderr })
    assert.matches("UTF%-16", run("\255\254a\0@\0", "mask").stderr)
  end)

  it("add, list, retire and approve rules", function()
    local folder = folders.with({ ["agent.lua"] = AGENT, ["cap.yaml"] = CAP })
    local function rules(...) return run("open sesame\n", "rules", folder, ...) end
    assert.equal("active   hard    stored    cap (pay)\n", rules("add", folder .. "/cap.yaml").stdout)
    assert.is_true(rules("retire", "cap").ok)
    assert.matches("^retired", rules().stdout)
    assert.matches("^active", rules("approve", "cap").stdout)
    assert.equal(500, hippo.json.decode(rules("show", "cap").stdout).spec.condition.value)
    assert.matches('did you mean "cap"', rules("retire", "cpa").stderr)
    assert.matches("^active +lock", rules("key", "manager").stdout)
    assert.not_matches("sesame", safety.stored(folder))
  end)

  it("write a framework's principles as a seed", function()
    local folder = folders.with({ ["agent.lua"] = AGENT })
    for _, name in ipairs({ "GDPR", "CCPA", "SOX", "HIPAA", "PCI_DSS", "LGPD", "DPDP" }) do
      local text = run("", "rules", folder, "seed", name).stdout
      local agent <close> =
        safety.open(folders.with({ ["agent.lua"] = AGENT, ["seed.yaml"] = text }), { memory = false })
      agent:play({})
      assert.matches(name .. ": [^\n]+ %(pay%): WHEN", agent.asks[1].messages[1].context)
    end
  end)

  it("name the file and line of a bad rule", function()
    for problem, text in pairs({
      ["cap.yaml:5: condition.op: unknown operator"] = CAP .. CAP:gsub('">"', "over"),
      ['cap.yaml:5: "cap" is also the rule at'] = CAP .. CAP,
      ['cap.yaml:1: condition.field: pay has no parameter "amont"'] = CAP:gsub("amount", "amont"),
      ['cap.yaml:1: there is no tool named "pya"'] = CAP:gsub("pay", "pya"),
      ['cap.yaml:1: unknown field "condtion"'] = CAP:gsub("condition", "condtion"),
    }) do
      local result = run("", "check", folders.with({ ["agent.lua"] = AGENT, ["rules/cap.yaml"] = text }))
      assert.equal(1, result.code)
      assert.matches(problem, result.stdout .. result.stderr, 1, true)
    end
  end)

  it("list an approval and decide it", function()
    local folder = folders.with({ ["agent.lua"] = AGENT })
    local agent <close> = safety.open(folder, { data_dir = folder .. "/.hippo" })
    local id = select(2, agent:try("pay", { amount = 9 }, { user = "u7" })).approvals[1].id
    agent:close()
    assert.matches(id .. '  pay {"amount":9}', run("", "approvals", folder).stdout)
    local turn = hippo.json.decode(run("", "approvals", folder, "approve", id, "--json").stdout)
    assert.equal("paid", turn.calls[1].result)
    assert.equal("", run("", "approvals", folder, "--json").stdout)
    assert.matches("no call waits", run("", "approvals", folder, "deny", id).stderr)
  end)
end)
