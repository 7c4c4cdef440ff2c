-- Amazon Bedrock, by its Mantle routes, with a Bedrock API key or an IAM access key. A name begins with its maker:
-- anthropic.claude-...
local trim = require("hippodb_agent.core.text").trim

local VERSION = "2023-06-01"

---@param settings hippo.Settings
---@return string?
local function region_of(settings)
  local region = settings.aws_region or settings.aws_default_region
  return region and region:match("^[%l%d-]+$")
end

---Has the model's requests signed with SigV4. A gateway outside AWS may need no credentials at all.
---@param model hippo.ModelInfo
---@param settings hippo.Settings
---@return string? problem
local function sign(model, settings)
  local id, secret = trim(settings.aws_access_key_id or ""), trim(settings.aws_secret_access_key or "")
  local token, region = trim(settings.aws_session_token or ""), region_of(settings)
  if id == "" then
    return model.base_url:find("%.api%.aws/") and "neither AWS_BEARER_TOKEN_BEDROCK nor AWS_ACCESS_KEY_ID is set" or nil
  end
  if not id:find("^%w+$") then return "AWS_ACCESS_KEY_ID holds more than letters and digits" end
  if secret == "" then return "AWS_SECRET_ACCESS_KEY is not set" end
  if not region then return "AWS_REGION is not set, or is not just a name" end
  local service = model.base_url:find("bedrock-runtime", 1, true) and "bedrock" or "bedrock-mantle"
  model.aws_scope, model.aws_keys = ("aws:amz:%s:%s"):format(region, service), id .. ":" .. secret
  model.headers["x-amz-security-token"] = token ~= "" and token or nil
end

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
    local region = region_of(settings)
    if not region then return nil, "AWS_REGION" end
    local openai = model.openai_path or model.name:find("^openai%.gpt%-%d")
    local path = model.dialect == "anthropic" and "/anthropic" or openai and "/openai" or ""
    return ("https://bedrock-mantle.%s.api.aws%s/v1"):format(region, path)
  end,
  sign = sign,
  adapt = function(model)
    if model.dialect ~= "anthropic" then return {} end
    return {
      auth = function(key) return { authorization = key and "Bearer " .. key, ["anthropic-version"] = VERSION } end,
    }
  end,
}
