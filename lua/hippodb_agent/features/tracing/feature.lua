---Traces for an OpenTelemetry collector.

---@type hippo.Feature
return {
  name = "tracing",
  after = { "gateway", "providers", "hooks", "rules" },
  when = function(runtime)
    local settings = runtime.settings
    local endpoint = settings.otel_exporter_otlp_endpoint or settings.otel_exporter_otlp_traces_endpoint
    return endpoint and not settings.otel_sdk_disabled and runtime.mode.runs_turns
  end,
  setup = function(runtime) require("hippodb_agent.features.tracing.setup").setup(runtime) end,
}
