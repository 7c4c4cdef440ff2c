---The features, in the order in which they are set up, which is also the order of their steps and phases.
---A feature whose condition is false is not even loaded.

---@param items table
---@param field string
---@return boolean
local function has_any(items, field)
  for _, item in pairs(items) do
    if type(item) == "table" and item[field] ~= nil then return true end
  end
  return false
end

---@param runtime hippo.Runtime
---@return string[] modules under hippodb_agent
return function(runtime)
  local settings, role, options = runtime.settings, runtime.role, runtime.options
  local builtins = role.builtins --[[@as table]]
  local uses_disk = settings.memory or settings.journal or settings.logs
  local modules = {}
  for _, feature in ipairs({
    { "network.journal", settings.worker_nats_url and not options.offline and not options.isolated },
    { "gateway.feature", settings.enable_data_gateway },
    { "providers.feature", true },
    { "memory.seed_feature", role.seed or runtime.is_folder },
    { "memory.feature", settings.memory },
    { "tools.clock", builtins.clock },
    { "tools.calculators", builtins.calculators },
    { "tools.os", builtins.system or builtins.files or builtins.desktop },
    { "openapi.feature", has_any(role.backends or {}, "openapi") },
    { "mcp.feature", role.mcp },
    { "network.feature", settings.network_nats_url },
    { "turn.hooks", #runtime.hooks > 0 },
    { "rules.feature", uses_disk or role.rules or role.seed or runtime.is_folder },
    { "rules.code_mode", settings.code_mode },
    { "tools.subagent", options.subagent_depth or has_any(runtime.tools, "subagent") },
    { "tools.discovery", settings.enable_tool_discovery },
    { "mcp.server.feature", role.expose },
    { "serve.tracing", settings.otel_exporter_otlp_endpoint or settings.otel_exporter_otlp_traces_endpoint },
    { "agent.watch", options.watch and options.path },
  }) do
    if feature[2] then modules[#modules + 1] = feature[1] end
  end
  return modules
end
