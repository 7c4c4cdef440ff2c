-- Amazon Bedrock, by its Mantle routes and with a Bedrock API key. A name begins with its maker: anthropic.claude-...
local VERSION = "2023-06-01"

---@type hippo.ModelTable
return {
  default = "anthropic.claude-haiku-4-5",
  families = {
    { match = "", adds_tools = false, cache_key = false },
    { match = "anthropic%.", dialect = "anthropic" },
  },
  maker = function(name)
    local claude = name:match("anthropic%.(.*)")
    if claude then return "anthropic", (claude:gsub("%-v%d[:%d]*$", "")) end
    return "openai", name:match("openai%.(.*)") or name
  end,
  address = function(model, settings)
    local region = settings.aws_region or settings.aws_default_region
    if not (region and region:find("^[%l%d-]+$")) then return nil, "AWS_REGION" end
    local openai = model.openai_path or model.name:find("^openai%.gpt%-%d")
    local path = model.dialect == "anthropic" and "/anthropic" or openai and "/openai" or ""
    return ("https://bedrock-mantle.%s.api.aws%s/v1"):format(region, path)
  end,
  adapt = function(model)
    if model.dialect ~= "anthropic" then return {} end
    return {
      auth = function(key) return { authorization = key and "Bearer " .. key, ["anthropic-version"] = VERSION } end,
    }
  end,
}
