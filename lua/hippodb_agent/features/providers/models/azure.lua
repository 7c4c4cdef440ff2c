-- Azure OpenAI, by its v1 route. A model's name is that of its deployment.
---@type hippo.ModelTable
return {
  families = { { match = "", max_id = 40, adds_tools = false, limit_field = "max_completion_tokens" } },
  advice = "azure/NAME, with the name of a deployment in your resource",
  maker = function(name) return "openai", name end,
  address = function(_, settings)
    local endpoint = settings.azure_openai_endpoint
    if not endpoint then return nil, "AZURE_OPENAI_ENDPOINT" end
    return endpoint:match("^[^/]*//[^/?]*") .. "/openai/v1" -- the portal also shows it with a route after it
  end,
}
