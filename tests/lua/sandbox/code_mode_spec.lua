local safety = require("support.safety")

local tool = safety.tool

local function open(tools, options, rules)
  options = options or {}
  options.code_mode = true
  local agent = safety.open({ tools = tools, rules = rules }, options)
  function agent.run(_, code, ...) return (agent:try("run_code", { code = code }, ...)) end
  return agent
end

describe("code mode", function()
  it("is off by default", function()
    local agent <close> = safety.open({})
    assert.matches("no tool named", agent:try("run_code", { code = "return 1" }).error)
  end)

  it("calls tools, and sees whole lists", function()
    local rows = {}
    for i = 1, 1000 do
      rows[i] = { n = i }
    end
    local agent <close> = open({ (tool("list", rows)), (tool("double", function(args) return args.n * 2 end)) })
    local result = agent:run("local rows = tools.list() print(#rows) return { tools.double{ n = rows[1000].n } }")
    assert.same({ output = "1000\n", result = { 2000 } }, result)
  end)

  it("sees only placeholders, which its calls turn back as the model's do", function()
    local mail, mailed = tool("mail", { ok = true }, { reveal = { "to" } })
    local agent <close> = open({ mail, (tool("find", { email = "pat@example.com" })) })
    local code = [[local to = tools.find().email
      tools.mail{ to = to }
      return { to:reverse(), ("<EMAIL_1>"):reverse(), (pcall(tools.mail, { body = to })) }]]
    local turn = agent:play({ { call = "run_code", args = { code = code } } }, nil, "I am me@example.com")
    assert.same({ ">2_LIAME<", ">1_LIAME<", false }, turn.calls[1].result.result)
    assert.same({ { to = "pat@example.com" } }, mailed)
  end)

  it("gets past no scope, schema, rule or approval", function()
    local pay, paid = tool("pay", { ok = true }, {
      parameters = { amount = "number" },
      approval = function(args) return args.amount > 200 end,
    })
    local cap = {
      id = "cap",
      trigger = { tool = "pay", phase = "gate" },
      condition = { op = ">", field = "amount", value = 500 },
      action = { type = "reject", message = "Too much." },
    }
    local agent <close> = open({ pay }, nil, { cap })
    assert.matches("no tool named", agent:run("tools.pay{ amount = 1 }", { tool_scopes = { "x" } }).error)
    assert.matches("Invalid arguments", agent:run("tools.pay{ amount = '1' }").error)
    assert.matches("Too much", agent:run("tools.pay{ amount = 900 }").error)
    assert.matches("approval", agent:run("tools.pay{ amount = 300 }").error)
    assert.matches("cannot call itself", agent:run("tools.run_code{ code = '' }").error)
    assert.same({}, paid)
  end)

  it("says what had been done when a script fails or breaks a limit", function()
    local pay, paid = tool("pay", { ok = true })
    local agent <close> = open({ pay }, { code_mode_max_calls = 3, sandbox_cpu_ms = 30 })
    assert.same(
      { error = "the script may make only 3 calls", calls_already_made = { pay = 3 } },
      agent:run("while true do pcall(tools.pay) end")
    )
    assert.equal(3, #paid)
    assert.matches("ran for longer", agent:run("while true do end").error)
    assert.matches("^script:2:", agent:run("\nreturn +").error)
  end)

  it("makes no more calls after a stop", function()
    local agent
    local pay, paid = tool("pay", function() return agent:stop() end)
    agent = open({ pay })
    local _, turn = agent:try("run_code", { code = "for _ = 1, 5 do pcall(tools.pay) end" })
    agent:close()
    assert.same({ "stopped", 1 }, { turn.status, #paid })
  end)
end)
