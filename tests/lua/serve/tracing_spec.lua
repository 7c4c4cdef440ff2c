local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local testing = require("hippodb_agent.testing")

local TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"

local function flatten(attributes)
  local map = {}
  for _, attribute in ipairs(attributes) do
    map[attribute.key] = select(2, next(attribute.value))
  end
  return map
end

-- Runs one turn, and gives the spans that the collector got by the time the agent had closed.
local function traced(model, settings, options, status)
  local got = { bodies = "" }
  local collector <close> = assert(http.listen({
    handler = function(request, response)
      got.bodies, got.request = got.bodies .. request.body, request
      local resource_spans = request:json().resourceSpans[1]
      got.resource = flatten(resource_spans.resource.attributes)
      for _, span in ipairs(resource_spans.scopeSpans[1].spans) do
        span.attributes, got[#got + 1] = flatten(span.attributes), span
      end
      response:json(status or 200, {})
    end,
  }))
  settings.otel_exporter_otlp_endpoint, settings.memory = collector.url .. "/", false
  local lookup = hippo.tool({ name = "lookup", run = function() return { found = "result-words" } end })
  local role = hippo.agent({ name = "shop", system_prompt = "system-words", tools = { lookup } })
  local agent = testing.open(role, { model = model, settings = settings })
  local turn = agent:chat("user-words pat@example.com", options)
  agent:close()
  return got, turn
end

local CALLING =
  { { call = "lookup", args = { q = "argument-words" } }, { text = "reply-words", usage = { input = 7 } } }

describe("tracing", function()
  it("sends a turn, its rounds and its tools as one trace under the caller's, without content", function()
    local settings = { otel_exporter_otlp_headers = "x-team=a%20b", otel_resource_attributes = "zone=eu" }
    local spans = traced(CALLING, settings, { user = "user-name", traceparent = ("00-%s-%s-01"):format(TRACE, PARENT) })
    local names, root = {}, spans[4]
    for i, span in ipairs(spans) do
      names[i] = span.name
      assert.same({ TRACE, span == root and PARENT or root.spanId }, { span.traceId, span.parentSpanId })
      assert.is_true(root.startTimeUnixNano <= span.startTimeUnixNano and span.endTimeUnixNano <= root.endTimeUnixNano)
    end
    assert.same({ "chat scripted", "execute_tool lookup", "chat scripted", "invoke_agent shop" }, names)
    assert.equal("7", spans[3].attributes["gen_ai.usage.input_tokens"])
    assert.same({ "/v1/traces", "a b" }, { spans.request.path, spans.request.headers["x-team"] })
    assert.same({ ["service.name"] = "shop", zone = "eu" }, spans.resource)
    assert.no.matches("-words", spans.bodies, 1, true)
    assert.no.matches("user-name", spans.bodies, 1, true)
  end)

  it("adds content when asked, masked", function()
    local spans = traced(CALLING, { trace_content = true })
    for _, words in ipairs({ "user-words <EMAIL_1>", "argument-words", "result-words", "reply-words" }) do
      assert.matches(words, spans.bodies, 1, true)
    end
    assert.no.matches("pat@example.com", spans.bodies, 1, true)
  end)

  it("marks the round and the turn that failed", function()
    local spans = traced({ { error = "overloaded" } }, {})
    assert.equal(2, #spans)
    for _, span in ipairs(spans) do
      assert.same({ 2, "overloaded" }, { span.status.code, span.attributes["error.type"] })
    end
  end)

  it(
    "records nothing for a caller that is not sampled",
    function() assert.equal(0, #traced({ "Hi" }, {}, { traceparent = ("00-%s-%s-00"):format(TRACE, PARENT) })) end
  )

  it("costs a turn nothing when the collector fails", function()
    local spans, turn = traced({ "Hi" }, { otel_bsp_schedule_delay = 0 }, nil, 500)
    assert.same({ "completed", 2 }, { turn.status, #spans })
  end)
end)
