---Tools made from the OpenAPI documents of backends.

---@type hippo.Feature
return {
  name = "openapi",
  after = { "memory", "clock", "calculators", "os" },
  when = function(runtime)
    for _, backend in pairs(runtime.role.backends or {}) do
      if type(backend) == "table" and backend.openapi then return true end
    end
  end,
  setup = function(runtime) require("hippodb_agent.features.openapi.setup").setup(runtime) end,
}
