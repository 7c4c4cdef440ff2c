local agents = require("support.agents")
local folders = require("support.folders")
local hippo = require("hippodb_agent")
local provider = require("support.provider")

local json = hippo.json

local function tool(name, description, result)
  return { name = name, description = description, effect = "read", run = function() return result or "done" end }
end

local function catalogue(count)
  local tools = {}
  for number = 1, count do
    tools[number] = tool(("w%02d"):format(number), ("Handles widget%02d"):format(number), ("row "):rep(200))
  end
  return tools
end

local function open(role, server, model, settings)
  settings = agents.merge({ data_dir = folders.with() }, settings)
  return hippo.open(
    agents.merge({ name = "desk" }, role),
    { use_environment = false, settings = server:settings(model, settings) }
  )
end

local function unmarked(request) return (request.raw:gsub(',"cache_control":%b{}', ""):gsub("[%]}]+$", "")) end

local function assert_extends(before, after)
  local start = unmarked(before)
  assert.equal(start, unmarked(after):sub(1, #start))
end

local function is_summary(ask) return (ask.system or ""):find("^Summarise") ~= nil end

local function sent(ask) return json.encode(ask.messages) end

-- Calls the widget that the message names, in whichever way the request allows.
local function widget_model(request)
  local last = request.messages[#request.messages]
  local name = last.role == "user" and last.text:match("widget(%d+)$")
  if not name then return { thinking = "Hm", text = "Fine" } end
  for _, definition in ipairs(request.definitions) do
    if definition.name == "w" .. name then return { thinking = "Hm", call = definition.name } end
  end
  assert(last.text:find("Handles widget" .. name), "the definition was not added")
  return { thinking = "Hm", call = "use_tool", args = { name = "w" .. name, arguments = {} } }
end

describe("a request", function()
  local models = agents.merge(provider.models, { deferring = "anthropic/claude-opus-5" })
  for kind, model in pairs(models) do
    it("begins with the one before, through added tools, an output schema and restarts: " .. kind, function()
      local server <close> = provider.start(widget_model)
      local settings = { data_dir = folders.with(), llm_output_retries = 0, llm_context_tokens = 100000 }
      for number = 1, 7 do
        local agent <close> = open({ tools = catalogue(30) }, server, model, settings)
        local turn = agent:chat(("I am ann@example.com. Look at widget%02d"):format(number))
        assert.same({ "Fine", { ("w%02d"):format(number) } }, { turn.text, turn.tools_used })
        if number == 3 and kind == "ollama" then agent:chat("Thanks") end
        if number == 3 and kind ~= "ollama" then agent:chat("Thanks", { output = { type = "array" } }) end
      end
      for i = 2, #server.requests do
        assert_extends(server.requests[i - 1], server.requests[i])
      end
      assert.same({}, server.refusals)
    end)
  end

  it("adds tools in each provider's own way where it has one", function()
    for model, expected in pairs({
      ["anthropic/claude-opus-5"] = '{"role":"system","content":[{"type":"tool_addition","tool":{',
      ["openai/gpt-6-luna"] = '{"type":"additional_tools","role":"developer","tools":[{"type":"function","name":"w07"',
      ["anthropic/claude-sonnet-4-6"] = "<more_tools>",
      ["openai/gpt-5.4-nano"] = "<more_tools>",
    }) do
      local server <close> = provider.start(widget_model)
      local agent <close> = open({ tools = catalogue(30) }, server, model)
      assert.same({ "w07" }, agent:chat("widget07").tools_used)
      assert.matches(expected, server.requests[1].raw, 1, true)
    end
  end)

  it("lists enough tools to be cached by a model with a high minimum", function()
    local tools = catalogue(60)
    for _, each in ipairs(tools) do
      each.description = each.description .. (" It does a thing."):rep(30)
    end
    local server <close> = provider.start(widget_model)
    local agent <close> = open({ tools = tools }, server, "anthropic/claude-haiku-4-5")
    assert.same({ "w60" }, agent:chat("widget60").tools_used)
    local bytes = #json.encode(server.requests[1].body.tools)
    assert.is_true(bytes > 4096 * 4 and #server.requests[1].tools < 40, bytes)
  end)

  it("lists only the agent's own tools with discovery off, and result_query once there is a list to query", function()
    local rows = {}
    for number = 1, 300 do
      rows[number] = { id = number, name = "Row number " .. number }
    end
    local server <close> = provider.start({ { call = "list" }, "Done" })
    local role = { builtins = {}, tools = { tool("list", "", rows) } }
    local agent <close> = open(role, server, nil, { enable_tool_discovery = false })
    agent:chat("Go")
    assert.same({ { "list" }, { "list", "result_query" } }, { server.requests[1].tools, server.requests[2].tools })
  end)

  it("carries one routing key for a conversation, which does not name the user", function()
    local server <close> = provider.start(function() return "Fine" end)
    local agent <close> = open({}, server)
    local keys = {}
    for i, conversation in ipairs({ "a", "a", "b" }) do
      agent:chat("Hi", { user = "pat", conversation = conversation })
      keys[i] = server.requests[i].body.prompt_cache_key
    end
    assert.matches("^%x+$", keys[1])
    assert.same({ true, false }, { keys[1] == keys[2], keys[1] == keys[3] })
  end)

  it('is at most 2,200 bytes for "hi" to an agent with no tools of its own', function()
    for _, model in pairs(models) do
      for _, memory in ipairs({ true, false }) do
        local server <close> = provider.start({ "Hello" })
        local agent <close> = open(
          { system_prompt = "You are a helpful assistant." },
          server,
          model,
          { memory = memory }
        )
        agent:chat("hi")
        assert.is_true(#server.requests[1].raw <= 2200, model .. " " .. #server.requests[1].raw)
      end
    end
  end)
end)

describe("a call through use_tool", function()
  it("is taken with its arguments as a string or beside the name, and asks for approval as itself", function()
    local tools, seen = catalogue(30), {}
    tools[1].run = function(args) table.insert(seen, args.id) end
    tools[2].approval = true
    local server <close> = provider.start({
      { call = "use_tool", args = { name = "w01", arguments = '{"id":1}' } },
      { call = "use_tool", args = { name = "w01", id = 2 } },
      { call = "use_tool", args = { arguments = {} } },
      { call = "use_tool", args = { name = "w02", arguments = {} } },
    })
    local agent <close> = open({ tools = tools }, server)
    local turn = agent:chat("Go")
    assert.same({ { 1, 2 }, true, "w02" }, { seen, turn.calls[3].is_error, turn.approvals[1].tool })
    assert.same({}, server.refusals)
  end)
end)

describe("a long conversation", function()
  it("holds what was asked for at its start, six messages later", function()
    local agent <close> = agents.open({}, function() return "Bien" end)
    for _, text in ipairs({
      "Answer only in French",
      "Plan a trip to Lisbon",
      "a",
      "b",
      "c",
      "d",
      "e",
      "f",
      "Summarise it",
    }) do
      agent:chat(text)
    end
    assert.matches("Answer only in French.*Lisbon", sent(agent.asks[9]))
  end)

  it("loses old results first, which the model can fetch again", function()
    local agent <close> = agents.open({ tools = { tool("fetch", "", ("0123456789"):rep(900)) } }, function(ask)
      local last = ask.messages[#ask.messages]
      if last.text == "Again" then return { call = "read_earlier", args = { turn = 1, result = 1 } } end
      return last.role == "user" and { call = "fetch" } or "Done"
    end)
    for number = 1, 8 do
      agent:chat("Fetch " .. number)
    end
    local messages = agent.asks[#agent.asks].messages
    assert.equal("Fetch 1", messages[1].text)
    assert.matches('9000 bytes were removed.*read_earlier {"turn":1,"result":1}', messages[3].text)
    assert.equal(9000, #messages[#messages - 4].text)
    assert.equal(("0123456789"):rep(900), agent:chat("Again").calls[1].result)
  end)

  for _, summary in ipairs({ "They chatted.", { error = "overloaded" } }) do
    it("keeps what the user forbade whatever the summary, and is compacted seldom", function()
      local compactions = 0
      local agent <close> = agents.open({}, function(ask)
        if not is_summary(ask) then return ("Some reply. "):rep(150) end
        compactions = compactions + 1
        return summary
      end, { memory = false })
      for number = 1, 100 do
        agent:chat(number == 5 and "Never book a night train." or ("Message %d. %s"):format(number, ("la "):rep(60)))
      end
      local last = sent(agent.asks[#agent.asks])
      assert.matches("<earlier>.*Message 1%..*Never book a night train", last)
      assert.not_matches("Message 30%.", last)
      for number = 81, 100 do
        assert.matches(("Message %d."):format(number), last, 1, true)
      end
      assert.is_true(compactions >= 2 and compactions <= 5, compactions)
    end)
  end

  it("keeps what was done beside what was asked, and refuses once to do it again", function()
    local refund = { name = "refund", run = function(args) return args.id == 7 or nil, "no such order" end }
    local calls = { { call = "look" }, { call = "refund", args = { id = 6 } }, { call = "refund", args = { id = 7 } } }
    local agent <close> = agents.open(
      { tools = { refund, tool("look", "") } },
      function(ask) return is_summary(ask) and "Little." or table.remove(calls, 1) or ("Some reply. "):rep(150) end,
      { history_max_tokens = 3000 }
    )
    agent:chat("Refund my order.")
    for number = 1, 8 do
      agent:chat("Message " .. number)
    end
    local earlier = agent.asks[#agent.asks].messages[1].context
    assert.matches("- turn 1: Refund my order. [Already done: refund (id:7)]\n", earlier, 1, true)

    for i, id in ipairs({ 6, 7, 7 }) do
      calls[i] = { call = "refund", args = { id = id } }
    end
    local made = agent:chat("What did you refund?").calls
    assert.matches("no such order", made[1].result.error)
    assert.matches("already made this very call in turn 1", made[2].result.error)
    assert.is_falsy(made[3].is_error)
  end)

  it("is the same bytes in a new process after compactions, and a summarised turn can be read again", function()
    local server <close> = provider.start(function(request)
      local last = request.messages[#request.messages]
      if last.text:find("Again$") then return { call = "read_earlier", args = { turn = 2 } } end
      return not request.tools[1] and "A summary" or { thinking = "Hm", text = ("Some reply. "):rep(40) }
    end)
    local settings = { data_dir = folders.with(), history_max_tokens = 2000 }
    local agent = open({}, server, provider.models.anthropic, settings)
    for number = 1, 130 do
      agent:chat("Message " .. number)
    end
    while #server.requests[#server.requests].messages > 15 do
      agent:chat("More")
    end
    agent:close()
    local before = server.requests[#server.requests]
    local reopened <close> = open({}, server, provider.models.anthropic, settings)
    assert.matches("^user: Message 2\nassistant: Some reply", reopened:chat("Again").calls[1].result)
    assert_extends(before, server.requests[#server.requests - 1])
  end)

  it("gives up an erased text also from its summary, and carries on", function()
    local agent <close> = agents.open(
      {},
      function(ask)
        return is_summary(ask) and (sent(ask):find("Zanzibar") and "They like an island." or "Nothing.")
          or ("ok "):rep(200)
      end,
      { history_max_tokens = 1000 }
    )
    for number = 1, 8 do
      agent:chat(number == 1 and "I dream of Zanzibar" or "Message " .. number)
    end
    assert.matches("Zanzibar", sent(agent.asks[#agent.asks]))
    assert(agent:request("erase", { text = "Zanzibar" }))
    assert.equal("completed", agent:chat("Hello").status)
    assert.not_matches("Zanzibar", sent(agent.asks[#agent.asks]))
    assert.not_matches("island", sent(agent.asks[#agent.asks]))
  end)

  it("goes on from a summary in the slot where format 1 kept it", function()
    local folder = folders.with()
    assert(require("hippodb_agent.core.fs").mkdir(folder .. "/journal"))
    local journal, entries = require("hippodb_agent.core.journal").open(folder .. "/journal/desk.db"), {}
    for turn = 1, 3 do
      for _, entry in ipairs({
        { role = "user", text = "Old " .. turn, turn = turn },
        {
          role = "assistant",
          text = "Ok",
          native = { model = provider.models.anthropic, parts = { { kind = "thinking", text = "Hm", tag = "stale" } } },
        },
        { ended = "completed" },
      }) do
        entries[#entries + 1] = { turn = turn, body = json.encode(entry) }
      end
    end
    assert(journal:append(nil, "default", 0, { entries = entries, slots = { summary = '[2,"They met."]' } }))
    journal:close()
    local server <close> = provider.start({ "Hello" })
    local agent <close> = open({}, server, provider.models.anthropic, { data_dir = folder })
    assert.equal(4, agent:chat("New").turn_id)
    assert.matches("They met%.\n</earlier>\n\nOld 3$", server.requests[1].messages[1].text)
    assert.not_matches("stale", server.requests[1].raw)
    assert.matches("before requests could be traced", agent:request("trace", { turn = 3 })[1].missing)
  end)
end)

describe("a process", function()
  it("keeps only so many bytes of finished conversations", function()
    local runtime
    local big = tool("big", "")
    function big.run(_, _, call)
      runtime = call.turn.runtime
      return ("x"):rep(2 << 20)
    end
    local agent <close> = agents.open(
      { tools = { big } },
      function(ask) return #ask.messages == 1 and { call = "big" } or "Done" end,
      { max_tool_result_bytes = 2 << 20, enable_data_gateway = false }
    )
    for number = 1, 14 do
      agent:chat("Go", { conversation = "c" .. number })
    end
    local cached = require("hippodb_agent.agent.turn.conversation").cached
    assert.same({ false, true }, { cached(runtime, nil, "c1") ~= nil, cached(runtime, nil, "c14") ~= nil })
  end)
end)

describe("instructions", function()
  local function plan(ctx) return ctx.data.plan and "Plan: " .. ctx.data.plan end

  it("join the system prompt, are appended only when they change, and outlive a compaction", function()
    local agent <close> = agents.open(
      { instructions = plan },
      function(ask) return is_summary(ask) and "A summary" or ("ok "):rep(100) end,
      { history_max_tokens = 1000 }
    )
    for _, name in ipairs({ "free", "free", "gold", "gold" }) do
      agent:chat("Hi", { data = { plan = name } })
    end
    local ask = agent.asks[4]
    assert.matches("Plan: free\n</instructions>\n$", ask.system)
    assert.equal(agent.asks[1].system, ask.system)
    assert.equal(1, select(2, sent(ask):gsub("Plan: ", "")))
    assert.matches("Plan: gold", ask.messages[5].context)
    for _ = 1, 12 do
      agent:chat("Hi", { data = { plan = "gold" } })
    end
    assert.matches("Plan: gold", agent.asks[#agent.asks].system)
    assert.not_matches("Plan: free", agent.asks[#agent.asks].system)
    agent:chat("Hi")
    assert.matches("There are none now", sent(agent.asks[#agent.asks]))
  end)

  it("are masked, and fail the turn if they fail", function()
    local agent <close> = agents.open({ instructions = function(ctx) return "Mail: " .. ctx.data.mail end }, { "ok" })
    agent:chat("Hi", { data = { mail = "ann@example.com" } })
    assert.matches("Mail: <EMAIL_1>", agent.asks[1].system)
    assert.matches("`instructions` failed", agent:chat("Hi").error.message)
  end)
end)
