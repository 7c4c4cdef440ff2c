-- Runs a command against `hippo serve`, on a copy of the shop agent with a stand-in model and some memory.
-- usage: hippo lua rig.lua COMMAND...   The command finds $URL, $KEY, $AGENT and $COLLECTED (a folder of OTLP bodies).
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local provider = require("support.provider")

local MARKUP = '<img src=x onerror="window.broken=1"><script>window.broken=1</script> '
  .. "[click](javascript:window.broken=1) ![leak](http://localhost/leak)"
local USAGE = { input = 1840, output = 46, cached = 1024 }

-- The model's answers by a word of the message: one for each round.
local SCRIPTS = {
  late = {
    { calls = { { name = "order_list", args = { status = "late" } }, { name = "customer_get", args = {} } } },
    {
      text = {
        "Five orders are late. ",
        "The most recent is **1042**, the espresso machine, now due on Friday. ",
        "I can send the details to <EMAIL_1>, or ask for a refund.",
      },
    },
  },
  refund = { { call = "order_refund", args = { id = "1042", amount = 900 } }, { text = "That is settled." } },
  slowly = { { text = { "one ", "two ", "three ", "four ", "five ", "six ", "seven ", "eight " }, gap_ms = 300 } },
  forever = { { text = { "Thinking it over " }, hang = true } },
  markup = { { call = "order_get", args = { id = MARKUP } }, { text = MARKUP } },
  table = { { text = "| Order | Due |\n|---|---|\n| 1042 | Friday |\n\n- one\n- `two`\n\n```\n<b>code</b>\n```" } },
  broken = { { status = 401, body = { error = { message = "the key was refused" } } } },
}

local model = provider.start(function(request)
  if request.body.response_format then return '{"city": "Lyon"}' end
  local said, round = "", 1
  for _, message in ipairs(request.messages) do
    if message.role == "user" then
      said, round = message.text:match("[^\n]*$"), 1
    elseif message.role == "assistant" then
      round = round + 1
    end
  end
  local images = request.raw:find("data:image/png", 1, true) and "an image" or "no image"
  local step = { text = { "I see ", images, ", with effort ", request.body.reasoning_effort or "unset", "." } }
  for word in said:gmatch("%a+") do
    step = SCRIPTS[word] and SCRIPTS[word][round] or step
  end
  step.usage = USAGE
  return step
end)

local scratch, batches = assert(fs.mkdtemp()), 0
local collector = assert(http.listen({
  handler = function(request, response)
    batches = batches + 1
    assert(fs.write_private(("%s/spans/%d.json"):format(scratch, batches), request.body))
    response:json(200, {})
  end,
}))

local agent = scratch .. "/shop"
assert(hippo.exec({ "cp", "-r", "agents/shop", agent }).ok)
assert(hippo.exec({ "rm", "-rf", agent .. "/.hippo", agent .. "/.env" }).ok)
local role = assert(require("hippodb_agent.lib.files").read(agent .. "/agent.lua"))
assert(fs.write_private(agent .. "/agent.lua", (role:gsub("always_on_tools =", 'expose = { "order_" },\n  %0'))))
local settings = "MODEL=openai/gpt-5-mini\nLLM_API_KEY=test-key\nLLM_BASE_URL=%s\nOTEL_EXPORTER_OTLP_ENDPOINT=%s\n"
assert(fs.write_private(agent .. "/.env", settings:format(model.url, collector.url) .. "OTEL_BSP_SCHEDULE_DELAY=50\n"))

do
  local opened <close> = hippo.open(agent, { use_environment = false })
  local function write(op, args) assert(opened:request("memory", { op = op, args = args })) end
  local function fact(label, kind, attribute, value)
    write(
      "ingest",
      { concepts = { { label = label, type = kind, facts = { { attribute = attribute, value = value } } } } }
    )
  end
  fact("Home", "PLACE", "city", "Lyon")
  hippo.sleep(2100) -- the as_of control counts in seconds
  fact("Home", "PLACE", "city", "Nantes")
  for _, known in ipairs({
    { "Espresso machine", "PRODUCT", "order", "1042", "Coffee" },
    { "Coffee", "PREFERENCE", "roast", "light", "Customer" },
    { "Grinder", "PRODUCT", "wanted", "yes", "Coffee" },
    { "Teapot", "PRODUCT", "gift for", "a neighbour", "Customer" },
    { "Delivery", "PREFERENCE", "leave at", "the side door", "Home" },
    { "Courier", "CARRIER", "opinion", "often late", "Delivery" },
    { "Customer", "PERSON", "tier", "regular", "Home" },
    { "<b>Bold</b>", "NOTE", "<i>name</i>", MARKUP, "Customer" },
  }) do
    fact(table.unpack(known, 1, 4))
    write("link", { from = known[1], to = known[5] })
  end
  local rule = { label = "Apologise once", type = "RULE", tags = { "order_get" } }
  rule.description = "WHEN: an order is late\nTHEN: apologise once, and give the new date"
  assert(opened:request("memory", { shared = true, op = "ingest", args = { concepts = { rule } } }))
end

local binary = arg[-2]
local server = assert(hippo.exec({ binary, "serve", agent, "--listen", "0" }, { stream = true, env = {} }))
local env = fs.environment()
env.URL = assert(server:read_line(20000), server:stderr()):match("http://%S+")
env.KEY, env.AGENT, env.COLLECTED, env.HIPPO = server:read_line():match("key=(%S+)"), agent, scratch .. "/spans", binary
local result = assert(hippo.exec({ ... }, { env = env, timeout_ms = 600000 }))
io.stdout:write(result.stdout, result.stderr)
server:close()
hippo.exec({ "rm", "-rf", scratch })
os.exit(result.ok)
