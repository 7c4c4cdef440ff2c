-- Microsoft Foundry: Claude by Anthropic's route, and other models by OpenAI's. A model's name is its deployment's.
---@type hippo.ModelTable
return {
  families = { { match = "", adds_tools = false }, { match = "^claude%-", dialect = "anthropic" } },
  advice = "foundry/NAME, with the name of a deployment in your resource",
  maker = function(name) return name:find("^claude%-") and "anthropic" or "openai", name end,
  address = function(model, settings)
    local resource = settings.foundry_resource
    if not (resource and resource:find("^[%w-]+$")) then return nil, "FOUNDRY_RESOURCE" end
    return ("https://%s.services.ai.azure.com/%s/v1"):format(
      resource,
      model.dialect == "anthropic" and "anthropic" or "openai"
    )
  end,
  adapt = function(model)
    if model.dialect ~= "anthropic" then return {} end
    -- An Entra token, which is a JWT, goes as a bearer token; a resource's key does not.
    return {
      auth = function(key)
        local headers = { ["anthropic-version"] = "2023-06-01" }
        if key and key:find("^eyJ.*%.") then
          headers.authorization = "Bearer " .. key
        else
          headers["x-api-key"], headers["api-key"] = key, key
        end
        return headers
      end,
    }
  end,
}
