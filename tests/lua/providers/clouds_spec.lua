local catalog = require("hippodb_agent.features.providers.catalog")
local crypto = require("hippodb_agent.core.crypto")
local endpoint = require("hippodb_agent.features.providers.endpoint")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local load_settings = require("hippodb_agent.agent.settings").load
local models = require("support.models")
local tables = require("hippodb_agent.lib.tables")
local task = require("hippodb_agent.core.task")

---Nothing is sent to these addresses: they are only worked out.
local function route(id, options)
  options.model, options.llm_api_key = id, options.llm_api_key or "KEY"
  local model, err = catalog.resolve(id, load_settings({ options = options, dotenv = false }), "MODEL")
  if not model then return err.message end
  return endpoint.dialect(model).url(model, true), endpoint.headers(model), model
end

describe("a cloud", function()
  local AWS, GOOGLE = "https://bedrock-mantle.eu-west-1.api.aws", "aiplatform.googleapis.com/v1/projects/p/locations/"
  for _, case in ipairs({
    { "azure/desk", "https://r.openai.azure.com/openai/v1/chat/completions" },
    { "azure/gpt-6-luna", "https://r.openai.azure.com/openai/v1/responses" },
    { "foundry/claude-haiku-4-5", "https://r.services.ai.azure.com/anthropic/v1/messages", "x-api-key" },
    { "foundry/deepseek-v4-pro", "https://r.services.ai.azure.com/openai/v1/chat/completions" },
    { "bedrock/anthropic.claude-haiku-4-5", AWS .. "/anthropic/v1/messages" },
    { "bedrock/openai.gpt-6-luna", AWS .. "/openai/v1/responses" },
    { "bedrock/openai.gpt-oss-20b", AWS .. "/v1/chat/completions" },
    {
      "vertex/gemini-3.8-flash",
      "https://" .. GOOGLE .. "global/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
    },
    {
      "vertex/claude-haiku-4-5@20251001",
      "https://us-east5-"
        .. GOOGLE
        .. "us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
      location = "us-east5",
    },
  }) do
    it(("has its own route and header for %s"):format(case[1]), function()
      local url, headers, model = route(case[1], {
        azure_openai_endpoint = "https://r.openai.azure.com/openai/deployments/x?api-version=1",
        foundry_resource = "r",
        aws_region = "eu-west-1",
        google_cloud_project = "p",
        google_cloud_location = case.location,
      })
      assert.equal(case[2], url)
      assert.equal(case[3] and "KEY" or "Bearer KEY", headers[case[3] or "authorization"])
      assert.equal(case[1] ~= "azure/desk", model.price ~= nil)
    end)
  end

  it("names the setting that its address needs, and takes no host from it", function()
    assert.matches("AZURE_OPENAI_ENDPOINT is not set", route("azure/desk", {}))
    assert.matches("GOOGLE_CLOUD_PROJECT is not set", route("vertex/gemini-3.8-flash", {}))
    assert.matches("AWS_REGION is not set, or", route("bedrock/x", { aws_region = "a.example/" }))
  end)

  it("asks for a deployment when only its key is set", function()
    local _, err = catalog.default_id((load_settings({ options = { azure_api_key = "k" }, dotenv = false })))
    assert.matches("AZURE_API_KEY is set but MODEL is not: set MODEL to azure/NAME", err.message)
  end)

  it("follows the rules of the model's maker", function()
    local _, _, model = route("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", { aws_region = "us-east-1" })
    assert.same(
      { "anthropic", 200000, 1024 },
      { model.dialect, model.context, model.efforts.low.thinking.budget_tokens }
    )
  end)
end)

describe("Bedrock with an IAM key", function()
  local MODEL = "bedrock/anthropic.claude-haiku-4-5"
  local function iam(more)
    local keys =
      { aws_access_key_id = "AKIDEXAMPLE", aws_secret_access_key = "se/cr+et", aws_session_token = "to/ken+1234" }
    return tables.with(tables.with(keys, { llm_api_key = "", aws_region = "eu-west-1" }), more)
  end

  ---The signature as AWS works it out from what arrived.
  local function signature(request, scope, names)
    local function digest(bytes) return crypto.hex(crypto.sha256(bytes)) end
    local lines = names:gsub("([^;]+);?", function(name) return ("%s:%s\n"):format(name, request.headers[name]) end)
    local canonical = table.concat({ "POST", request.path, "", lines, names, digest(request.raw) }, "\n")
    local key = "AWS4se/cr+et"
    for part in scope:gmatch("[^/]+") do
      key = crypto.hmac(key, part)
    end
    local signed = { "AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, digest(canonical) }
    return crypto.hex(crypto.hmac(key, table.concat(signed, "\n")))
  end

  it("signs each request, with its body and its token", function()
    for _, model in ipairs({ MODEL, "bedrock/openai.gpt-6-luna" }) do
      local rig <close> = models.rig({ "Hello." }, { model = model, settings = iam() })
      assert.equal("Hello.", rig:chat().text)
      local request = rig.requests[1]
      local scope, names, given = request.headers.authorization:match(
        "^AWS4%-HMAC%-SHA256 Credential=AKIDEXAMPLE/(.-), SignedHeaders=(.-), Signature=(%x+)$"
      )
      assert.matches("^%d+/eu%-west%-1/bedrock%-mantle/aws4_request$", scope)
      assert.matches("host;x%-amz%-date;x%-amz%-security%-token", names)
      assert.equal(signature(request, scope, names), given)
    end
  end)

  it("gives way to an API key, and signs for bedrock-runtime under that service's name", function()
    local _, headers, model = route(MODEL, iam({ llm_api_key = "KEY" }))
    assert.same({ "Bearer KEY" }, { headers.authorization, headers["x-amz-security-token"], model.aws_keys })
    _, _, model =
      route(MODEL, iam({ bedrock_base_url = "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1" }))
    assert.equal("aws:amz:eu-west-1:bedrock", model.aws_scope)
  end)

  it("names what is missing, and is not chosen just because the key is there", function()
    assert.matches("AWS_SECRET_ACCESS_KEY is not set", route(MODEL, iam({ aws_secret_access_key = "" })))
    assert.matches(
      "neither AWS_BEARER_TOKEN_BEDROCK nor AWS_ACCESS_KEY_ID",
      route(MODEL, iam({ aws_access_key_id = "" }))
    )
    local _, err = catalog.default_id((load_settings({ options = iam(), dotenv = false })))
    assert.matches("no model is configured", err.message)
  end)

  it("keeps the token out of a refusal that quotes it", function()
    local refusal = { status = 403, body = { message = "Expected x-amz-security-token:to/ken+1234" } }
    local rig <close> = models.rig({ refusal }, { model = MODEL, settings = iam() })
    assert.matches("x-amz-security-token:[key]", rig:chat().error.message, 1, true)
  end)
end)

describe("a base URL with a query", function()
  it("has the route put before it, for chat and for embeddings", function()
    local seen = {}
    local server = assert(http.listen({
      host = "127.0.0.1",
      port = 0,
      handler = function(request, response)
        seen[#seen + 1] = request.path .. " " .. tostring(request.query["api-version"])
        response:json(400, {})
      end,
    }))
    finally(function() server:close() end)
    local url = ("http://127.0.0.1:%d/desk/?api-version=2024-10-21"):format(server.port)
    for _, model in ipairs({ "openai/desk", "gemini/desk" }) do
      local agent <close> = models.open({ model = model, llm_base_url = url })
      agent:chat("Hi")
    end
    local settings =
      load_settings({ options = { embedding_model = "openai/e", embedding_base_url = url }, dotenv = false })
    require("hippodb_agent.features.providers.embeddings").new(settings)({ "a" })
    assert.same({
      "/desk/chat/completions 2024-10-21",
      "/desk/models/desk:streamGenerateContent 2024-10-21",
      "/desk/embeddings 2024-10-21",
    }, seen)
  end)
end)

describe("a key that is a function", function()
  local function rig_with(script, seconds)
    local count = 0
    local function key()
      count = count + 1
      task.sleep(1)
      return "token-number-" .. count, seconds
    end
    return models.rig(script, { settings = { llm_api_key = key } })
  end
  local function tokens(rig)
    local sent = {}
    for i, request in ipairs(rig.requests) do
      sent[i] = request.headers.authorization:match("%d+$")
    end
    return table.concat(sent, " ")
  end

  it("is asked for each request when it gives no lifetime", function()
    local rig <close> = rig_with({ "A", "B" })
    assert.same({ "A", "B", "1 2" }, { rig:chat().text, rig:chat().text, tokens(rig) })
  end)

  it("is asked once for turns that begin together, and not again while its token lasts", function()
    local rig <close> = rig_with(function() return "A" end, 3600)
    local first, second = rig.agent:start("Hi", { conversation = "a" }), rig.agent:start("Hi", { conversation = "b" })
    assert.same({ "A", "A", "A", "1 1 1" }, { first:wait().text, second:wait().text, rig:chat().text, tokens(rig) })
  end)

  it("is asked again, once, when its token is refused, and no message shows a token", function()
    local function refuse(request) return { status = 401, body = "Expired: " .. request.headers.authorization } end
    local rig <close> = rig_with({ refuse, "A", refuse, refuse }, 3600)
    assert.equal("A", rig:chat().text)
    local err = rig:chat().error
    assert.same({ "auth", "1 2 2 3" }, { err.code, tokens(rig) })
    assert.not_matches("token%-number", err.message)
  end)

  it("is asked again when a server of embeddings refuses its token", function()
    local vectors = { status = 200, body = { data = { { embedding = { 1 } } } } }
    local server <close> = require("support.provider").start({ { status = 401 }, vectors })
    local given = { "old-1", "new-2" }
    local options = { embedding_model = "azure/e", azure_base_url = server.url }
    options.azure_api_key = function() return table.remove(given, 1), 3600 end
    local embed =
      require("hippodb_agent.features.providers.embeddings").new((load_settings({ options = options, dotenv = false })))
    assert.same({ { { 1 } }, "1 2" }, { embed({ "a" }), tokens(server) })
  end)

  it("fails the turn as auth when it fails, hangs or gives no line of text", function()
    for words, key in pairs({
      ["no login"] = function() return nil, "no login" end,
      ["broken"] = function() error("broken") end,
      ["one line"] = function() return "a\r\nx-evil: 1" end,
      ["did not return"] = function() task.signal():wait() end,
    }) do
      local rig <close> = models.rig(
        {},
        { settings = { llm_api_key = key, llm_call_timeout_s = words:find("did") and 0.01 or nil } }
      )
      local err = rig:chat().error
      assert.same({ "auth", 0 }, { err.code, #rig.requests })
      assert.matches(words, err.message)
    end
  end)

  it("may be written in a role, for a provider of its own, with every feature on", function()
    local server <close> = require("support.provider").start({ "A" })
    local acme = { base_url = server.url, api_key = function() return "fresh" end }
    local role = hippo.agent({
      name = "keyed",
      system_prompt = "Hi",
      settings = { model = "acme/big", llm_providers = { acme = acme } },
    })
    local folder = os.tmpname()
    os.remove(folder)
    finally(function() os.execute("rm -rf " .. folder) end)
    local agent <close> = hippo.open(role, { use_environment = false, settings = { data_dir = folder } })
    assert.equal("A", agent:chat("Hi").text)
    assert.equal("Bearer fresh", server.requests[1].headers.authorization)
    assert.not_matches("fresh", hippo.json.encode(agent:request("check")))
  end)
end)
