-- Runs a command against `hippo serve`, on a copy of the shop agent with a stand-in model.
-- usage: hippo lua rig.lua COMMAND...   The command finds $URL, $KEY, $AGENT and $COLLECTED (a folder of OTLP bodies).
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local provider = require("support.provider")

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
