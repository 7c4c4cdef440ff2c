local agents = require("support.agents")
local base64 = require("hippodb_agent.core.crypto").base64
local documents = require("support.documents")
local hippo = require("hippodb_agent")
local providers = require("support.provider")

local PNG, NOTE = base64(documents.PNG), ("[image/png, %d bytes]"):format(#documents.PNG)

local function giving(result)
  return hippo.tool({ name = "chart", effect = "read", run = function() return result end })
end

local CHART = giving(hippo.content({ "Your chart", hippo.image(documents.PNG, "image/png") }))

local function open(provider, model)
  return hippo.open(
    hippo.agent({ name = "a", tools = { CHART } }),
    { settings = provider:settings(model, { data_dir = ":memory:" }) }
  )
end

local function result_of(role)
  local agent <close> = agents.open(role, { { call = "chart" }, "Done" })
  local turn = agent:chat("Go")
  return agent.asks[2].messages[3], turn.calls[1]
end

describe("a picture from a tool", function()
  local WHERE = {
    anthropic = function(body) return body.messages[3].content[2].content[2].source.data end,
    chat = function(body) return body.messages[6].content[1].image_url.url end,
    cohere = function(body) return body.messages[6].content[1].image_url.url end,
    gemini = function(body) return body.contents[3].parts[2].functionResponse.parts[1].inlineData.data end,
    ollama = function(body) return body.messages[6].images[1] end,
    responses = function(body) return body.input[5].output[1].image_url end,
  }
  for dialect, find in pairs(WHERE) do
    it("reaches the model in the dialect " .. dialect .. ", and stays there", function()
      local provider <close> = providers.start({
        { calls = { { name = "chart", args = {} }, { name = "chart", args = {} } } },
        "Two charts",
        "Yes",
      })
      local agent <close> = open(provider, providers.models[dialect])
      assert.equal("Two charts", agent:chat("Draw").text, provider.refusals[1])
      assert.equal("Yes", agent:chat("Sure?").text, provider.refusals[1])
      for at = 2, 3 do
        local request = provider.requests[at]
        assert.equal(2, select(2, request.raw:gsub(PNG:gsub("%p", "%%%0"), "")))
        assert.matches(PNG, find(request.body), 1, true)
      end
    end)
  end

  it("gives way to its note where the model refuses it", function()
    local refusal = { status = 500, body = { error = { message = "image input is not supported" } } }
    local provider <close> = providers.start({ { call = "chart" }, refusal, "No eyes", "Hello" })
    local agent <close> = open(provider)
    assert.same({ "No eyes", "Hello" }, { agent:chat("Draw").text, agent:chat("Hi").text })
    assert.not_matches(PNG, provider.requests[4].raw, 1, true)
    assert.matches("could not be shown", provider.requests[4].raw)
  end)

  it("reaches the host too, and may be a field of a result", function()
    local message, call = result_of({ tools = { giving({ total = 3, chart = hippo.image(documents.PNG) }) } })
    assert.same({ total = 3, chart = NOTE }, hippo.json.decode(message.text))
    assert.same({ { media_type = "image/png", data = PNG } }, message.media)
    assert.same(message.media, call.files)
    local agent <close> = agents.open({ tools = { CHART } }, {})
    assert.same(
      { "Your chart\n" .. NOTE, { file = call.files[1] } },
      agent:request("call", { name = "chart" }).hippo_content
    )
  end)

  it("is withheld with the result that a hook replaces", function()
    local hook = hippo.hook({ name = "no", on = "after_tool", run = function() return { result = "Hidden" } end })
    local message, call = result_of({ tools = { CHART }, hooks = { hook } })
    assert.same({ "Hidden" }, { message.text, message.media, call.files })
  end)

  it("may be a backend's answer", function()
    local backends =
      { api = { handler = function() return documents.PNG, 200, { ["content-type"] = "image/jpeg" } end } }
    local tool = hippo.tool({ name = "chart", run = function(_, ctx) return ctx.api:get("/chart") end })
    local message = result_of({ backends = backends, tools = { tool } })
    assert.same({ NOTE, "image/png" }, { message.text, message.media[1].media_type })
  end)
end)

describe("a file from a tool", function()
  it("is read if it is a document, and masked with the data beside it", function()
    local pdf = documents.pdf("Billed to ann@example.com")
    local message =
      result_of({ tools = { giving(hippo.content({ { password = "hunter2x" }, hippo.file(pdf, nil, "bill.pdf") })) } })
    assert.matches(("%%[application/pdf, %d bytes: bill.pdf%%].-Billed to <EMAIL_1>"):format(#pdf), message.text)
    assert.not_matches("hunter2x", message.text)
    assert.is_nil(message.media)
  end)

  it("is otherwise a note of its type and size", function()
    local message, call = result_of({ tools = { giving(hippo.file("\0\1\2", "audio/mpeg")) } })
    assert.same({ "[audio/mpeg, 3 bytes. It cannot be shown.]", "AAEC" }, { message.text, call.files[1].data })
  end)
end)
