local callers = require("hippodb_agent.agent.callers")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local provider = require("support.provider")
local serving = require("support.serving")

describe("a user's limits", function()
  local model
  lazy_setup(function()
    model = provider.start(
      function(request) return request.raw:find("keep looking") and { call = "look", args = {} } or "Fine." end
    )
  end)
  lazy_teardown(function() model:close() end)

  local function open(settings)
    settings.data_dir = settings.data_dir or folders.with()
    local look = hippo.tool({ name = "look", effect = "read", run = function() return "nothing" end })
    return hippo.open(hippo.agent({ name = "desk", tools = { look } }), { settings = model:settings(nil, settings) })
  end

  it("let so many messages through in a minute, also when they come at once, and then say how long to wait", function()
    local agent <close> = open({ user_turns_per_minute = 3 })
    local running, completed, refusal = {}, 0, nil
    for i = 1, 20 do
      running[i] = agent:start("Hi", { user = "ann", conversation = "c" .. i })
    end
    for _, turn in ipairs(running) do
      local result = turn:wait()
      completed, refusal = completed + (result.status == "completed" and 1 or 0), result.error or refusal
    end
    assert.same({ 3, "quota" }, { completed, refusal.code })
    assert.matches("USER_TURNS_PER_MINUTE is 3", refusal.message)
    assert.is_true(refusal.retry_after >= 1 and refusal.retry_after <= 20)
    assert.equal("completed", agent:chat("Hi", { user = "bob" }).status)
  end)

  it("count all guests as one, and do not count a repeated request", function()
    local agent <close> = open({ user_turns_per_minute = 1 })
    for _ = 1, 2 do
      assert.equal("completed", agent:chat("Hi", { user = callers.guest("a"), request_id = "r" }).status)
    end
    assert.equal("quota", agent:chat("Hi", { user = callers.guest("b") }).error.code)
  end)

  it("stop a turn at the day's budget, and refuse the next after a restart and an erasure", function()
    local settings = { user_daily_tokens = 1 }
    do
      local probe <close> = open({})
      local usage = probe:chat("Hi").usage
      settings.user_daily_tokens = (usage.input + usage.output) * 3
      local agent <close> = open(settings)
      assert.equal("completed", agent:chat("Hi", { user = "ann" }).status)
      local turn = agent:chat("Please keep looking", { user = "ann", conversation = "other" })
      assert.same({ "over_budget", 2 }, { turn.status, turn.rounds })
      assert(agent:request("erase", { user = "ann", all = true }))
    end
    local agent <close> = open(settings)
    local turn = agent:chat("Hi", { user = "ann" })
    assert.same({ "quota", 0 }, { turn.error.code, turn.rounds })
    assert.equal("completed", agent:chat("Hi", { user = "bob" }).status)
  end)

  it("hold a user to a cost, and fail where the price is unknown", function()
    local agent <close> = open({ user_daily_cost = 1e-9 })
    assert.equal("completed", agent:chat("Hi", { user = "ann" }).status)
    assert.matches("USER_DAILY_COST", agent:chat("Hi", { user = "ann" }).error.message)
    local unpriced <close> = open({ user_daily_cost = 5, model = "openai/homemade" })
    assert.matches("USER_DAILY_COST is set, but the price", unpriced:chat("Hi").error.message)
  end)

  it("read as 429 with Retry-After, in the API and in /v1", function()
    local rig <close> =
      serving.start({ model = { "Fine.", "Fine." }, agent = { settings = { user_turns_per_minute = 1 } } })
    assert.equal(200, rig:fetch("POST", "conversations/a/messages", { text = "Hi" }).status)
    local completion = { model = "shop", stream = true, messages = { { role = "user", content = "Hi" } } }
    assert.equal(200, rig:fetch("POST", "/v1/chat/completions", completion).status)
    for _, response in ipairs({
      rig:fetch("POST", "conversations/b/messages", { text = "Hi" }),
      rig:fetch("POST", "conversations/b/messages", { text = "Hi" }, { headers = { accept = "text/event-stream" } }),
      rig:fetch("POST", "/v1/chat/completions", completion),
    }) do
      assert.equal(429, response.status)
      assert.is_true(tonumber(response.headers["retry-after"]) > 1)
    end
  end)
end)
