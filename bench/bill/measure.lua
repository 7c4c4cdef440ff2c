-- Plays the same conversation through a default agent and through a plain loop, and prices every request of each.
-- Exits with 1 if a target is missed or a run does not count.
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local prices = require("prices")
local provider = require("support.provider")

local json = hippo.json
local data, seed, only = assert(arg[1], "usage: bench/bill/run DATA [SEED] [MODEL]"), tonumber(arg[2] or 1), arg[3]

local MODELS = {
  { id = "openai/gpt-5-mini", rule = "automatic", minimum = 1024, read = 0.1, write = 1 },
  { id = "openai/gpt-6-luna", rule = "breakpoints", minimum = 1024, read = 0.1, write = 1.25 },
  { id = "anthropic/claude-sonnet-4-6", rule = "marks", minimum = 1024, read = 0.1, write = 1.25 },
  { id = "anthropic/claude-haiku-4-5", rule = "marks", minimum = 4096, read = 0.1, write = 1.25 },
  { id = "anthropic/claude-opus-5", rule = "marks", minimum = 512, read = 0.1, write = 1.25 },
}
local CASES = { { 8, 20, 1.2 }, { 40, 20, 1.0 }, { 300, 20, 0.4 }, { 8, 200, 0.5 } } -- tools, turns, target
local REPLY_BYTES, RESULT_BYTES, SUMMARY_BYTES = 600, 1700, 2400
-- Every tool and the whole history, with the same cache marks.
local PLAIN = {
  memory = false,
  enable_data_gateway = false,
  enable_tool_discovery = false,
  history_max_tokens = 1000000,
  llm_context_tokens = 1000000,
}

local function rows(path)
  local list = {}
  for line in io.lines(data .. path) do
    list[#list + 1] = assert(json.decode(line))
  end
  return list
end

local catalogue, queries, talk = {}, rows("/tool-discovery/bfcl/queries.jsonl"), rows("/memory-recall/turns.jsonl")
for _, tool in ipairs(rows("/tool-discovery/bfcl/tools.jsonl")) do
  catalogue[tool.name] = tool
end

local function prose(bytes)
  local text, at = "", math.random(#talk - 100)
  while #text < bytes do
    text, at = text .. talk[at].text .. " ", at + 1
  end
  return require("hippodb_agent.core.text").cut(text, bytes)
end

local function example(schema)
  local value = { string = "x", integer = 1, number = 1, boolean = true, array = json.array() }
  if schema.enum then return schema.enum[1] end
  if schema.type ~= "object" then return value[schema.type] or "x" end
  local object = {}
  for _, name in ipairs(schema.required or {}) do
    object[name] = example((schema.properties or {})[name] or {})
  end
  return object
end

-- Every other turn is a request for one of the tools. The rest are small talk.
local function conversation(tool_count, turn_count)
  math.randomseed(seed)
  local tools, asked, is_taken, turns = {}, {}, {}, {}
  while #tools < tool_count do
    local query = queries[math.random(#queries)]
    if #query.gold == 1 and not is_taken[query.gold[1]] then
      tools[#tools + 1], asked[#tools + 1], is_taken[query.gold[1]] = catalogue[query.gold[1]], query, true
    end
  end
  local start = math.random(#talk - turn_count)
  for i = 1, turn_count do
    local query = i % 2 == 0 and asked[math.random(#asked)]
    turns[i] = { text = query and query.query or talk[start + i].text, reply = prose(REPLY_BYTES) }
    turns[i].tool, turns[i].result = query and catalogue[query.gold[1]], prose(RESULT_BYTES)
  end
  return tools, turns, prose(SUMMARY_BYTES)
end

-- How the model can call a tool: "directly", "indirectly" through use_tool, or not yet.
local function way_to(tool, request)
  for _, definition in ipairs(request.definitions) do
    if definition.description == tool.description then return "directly" end
  end
  for _, message in ipairs(request.messages) do
    if message.text:find(json.encode(tool.description), 1, true) then return "indirectly" end
  end
end

local function play(model, tools, turns, summary, settings)
  local price, bill, hits, turn, step, last = prices.meter(model), 0, 0, nil, nil, nil
  local server <close> = provider.start(function(request)
    bill = bill + price(request.raw)
    if not request.tools[1] then return summary end
    local way = turn.tool and way_to(turn.tool, request)
    last, step = request, step == "called" and "done" or step
    if not turn.tool or step == "done" then return turn.reply end
    if way and not step then hits = hits + 1 end
    if not way and not step then
      step = "searched"
      return { call = "discover_more_tools", args = { need = turn.tool.description } }
    end
    local args = example(turn.tool.parameters)
    step = "called"
    if way == "directly" then return { call = turn.tool.name, args = args } end
    return { call = "use_tool", args = { name = turn.tool.name, arguments = args } }
  end)
  local role = { name = "bill", system_prompt = "You are a helpful assistant.", tools = {}, builtins = settings and {} }
  for i, tool in ipairs(tools) do
    role.tools[i] = { name = tool.name, description = tool.description, parameters = tool.parameters }
    role.tools[i].run = function() return { text = turn.result } end
  end
  local all = server:settings(model.id, settings)
  all.data_dir = assert(fs.mkdtemp())
  local agent <close> = hippo.open(role, { use_environment = false, settings = all })
  for _, each in ipairs(turns) do
    turn, step = each, nil
    local result = agent:chat(turn.text)
    assert(result.status == "completed", tostring(result.error))
    server.requests = {}
  end
  if os.getenv("BILL_LAST_REQUEST") and not settings then print(last.raw) end

  -- What the gateway has masked is not expected word for word.
  local held, said = 0, agent:history({ turns = 20 })
  for _, message in ipairs(said) do
    local is_held = message.role == "user" and last.raw:find(json.encode(message.text):sub(2, -2), 1, true)
    held = held + (is_held and 1 or 0)
  end
  return bill, held, hits / (#turns // 2)
end

local has_failed = false
print("model                          tools turns      ours     plain  ratio target  last 20 held  tool was there")
for _, model in ipairs(MODELS) do
  for _, case in ipairs((only or model.id) == model.id and CASES or {}) do
    local tools, turns, summary = conversation(case[1], case[2])
    local ours, held, share = play(model, tools, turns, summary)
    local plain = play(model, tools, turns, summary, PLAIN)
    local is_met = ours / plain <= case[3] and held == 20 and share >= 0.8
    local line = "%-30s %5d %5d %9.0f %9.0f %6.2f %6.1f %13d %15.2f%s"
    print(
      line:format(
        model.id,
        case[1],
        case[2],
        ours,
        plain,
        ours / plain,
        case[3],
        held,
        share,
        is_met and "" or "  MISSED"
      )
    )
    has_failed = has_failed or not is_met
  end
end
os.exit(not has_failed)
