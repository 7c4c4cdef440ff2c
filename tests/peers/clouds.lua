-- Run by scripts/check-clouds. Plays two turns with each cloud's model against a mock on loopback, and prints each
-- request as a line of JSON, with the address that it would have gone to.
package.path = "tests/lua/?.lua;" .. package.path
local catalog = require("hippodb_agent.features.providers.catalog")
local endpoint = require("hippodb_agent.features.providers.endpoint")
local hippo = require("hippodb_agent")
local models = require("support.models")

local JWT = "eyJ0.e30.c2ln"
local SCHEMA = { type = "object", properties = { n = { type = "integer" } }, required = { "n" } }
local PIXEL = { media_type = "image/png", data = "iVBORw0KGgo=" }

for _, case in ipairs({
  { "azure/desk" },
  { "azure/gpt-6-luna" },
  { "foundry/claude-haiku-4-5" },
  { "foundry/claude-opus-5-5", key = JWT },
  { "foundry/deepseek-v4-pro" },
  { "bedrock/anthropic.claude-haiku-4-5" },
  { "bedrock/openai.gpt-6-luna" },
  { "vertex/gemini-3.8-flash" },
  { "vertex/gemini-2.5-flash-lite", location = "europe-west4" },
  { "vertex/claude-haiku-4-5@20251001", location = "us-east5" },
  { "vertex/claude-sonnet-5-5", location = "eu" },
}) do
  local settings = {
    model = case[1],
    llm_api_key = case.key or "KEY",
    azure_openai_endpoint = "https://r.openai.azure.com",
    foundry_resource = "r",
    aws_region = "eu-west-1",
    google_cloud_project = "p",
    google_cloud_location = case.location or "global",
  }
  local loaded = require("hippodb_agent.agent.settings").load({ options = settings, dotenv = false })
  local model = assert(catalog.resolve(case[1], loaded, "MODEL"))
  local script = { { thinking = "Look.", call = "stock", args = { sku = 1 } }, "Five.", '{"n": 5}' }
  local rig <close> = models.rig(script, { model = case[1], settings = settings, tools = { models.tool("stock") } })
  for _, options in ipairs({
    { reasoning_effort = "low", images = { PIXEL } },
    { output = SCHEMA, enable_streaming = false },
  }) do
    local turn = rig:chat("How many?", options)
    assert(turn.status == "completed", turn.error and turn.error.message)
  end
  for _, request in ipairs(rig.requests) do
    print(hippo.json.encode({
      provider = model.provider,
      name = model.name,
      dialect = model.dialect,
      key = settings.llm_api_key,
      location = settings.google_cloud_location,
      streamed = request.streamed,
      url = endpoint.dialect(model).url(model, request.streamed),
      headers = request.headers,
      body = request.body,
    }))
  end
end
