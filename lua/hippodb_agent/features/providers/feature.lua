-- Gives the runtime its model, and joins routing, the history bound, budgets and structured output to the turn.
local bound = require("hippodb_agent.features.providers.bound")
local budget = require("hippodb_agent.features.providers.budget")
local lazy = require("hippodb_agent.lib.lazy")

local output = lazy("hippodb_agent.features.providers.output")

local M = { name = "providers", after = { "gateway" } }

---@param runtime hippo.Runtime
---@return string[]? routes
local function check_settings(runtime)
  local settings = runtime.settings
  local routed = settings.llm_router_model or settings.llm_routing_models
  if not (routed or settings.llm_models or settings.llm_providers) then return nil end
  local configuration = require("hippodb_agent.features.providers.configuration")
  if settings.llm_models then configuration.models(settings.llm_models) end
  settings.llm_providers = settings.llm_providers and configuration.providers(settings.llm_providers, runtime.expand)
  if settings.llm_router_model then return configuration.routes(settings.llm_routing_models) end
  if settings.llm_routing_models then
    runtime:warn("LLM_ROUTING_MODELS is set but LLM_ROUTER_MODEL is not, so MODEL answers every turn")
  end
end

---@param runtime hippo.Runtime
---@param routes? string[]
---@return hippo.ModelClient
local function connect(runtime, routes)
  local client = require("hippodb_agent.features.providers.client").new(runtime.settings, function(message, turn)
    runtime:warn("%s", message)
    if turn then turn:emit({ type = "warning", message = message }) end
  end, routes)
  runtime.model = {
    complete = function(ask, turn) return client:complete(ask, turn) end,
    render = function(ask, streamed) return client:render(ask, streamed) end,
    describe = function() return client:describe() end,
  }
  runtime:on("check", function(_, report) client:check(report.warnings) end)
  if routes then
    local routing = require("hippodb_agent.features.providers.routing")
    runtime:on("prepare", function(turn) turn.model = turn.model or routing.choose(turn, routes) end)
  end
  return client
end

---@param runtime hippo.Runtime
local function add_embedder(runtime)
  local embeddings = require("hippodb_agent.features.providers.embeddings")
  runtime.model.embed = embeddings.new(runtime.settings)
  runtime:on("check", function(_, report)
    local model, err = embeddings.resolve(runtime.settings)
    if not model then table.insert(report.warnings, tostring(err)) end
  end)
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local routes = check_settings(runtime)
  local client = not runtime.model and connect(runtime, routes) or nil
  if client and runtime.settings.embedding_model then add_embedder(runtime) end

  runtime:on("open", function(turn)
    turn.reasoning_effort = turn.reasoning_effort or turn.settings.llm_reasoning_effort
    if turn.settings ~= runtime.settings then turn.model = turn.model or rawget(turn.settings, "model") end
    budget.open(turn)
  end)
  runtime:on("prepare", function(turn)
    if turn.output then output.ask(turn) end
  end)
  runtime:on("before_round", function(turn, ask)
    local endpoint = client and client:endpoint(ask.model)
    ask.max_tokens = turn.settings.llm_max_output_tokens
    if budget.allows(turn, endpoint and endpoint.model) then bound.apply(turn, ask, endpoint and endpoint.model) end
  end)
  runtime:on("revise", function(turn, reply)
    if reply.correction then
      turn.follow_up = reply.correction
    elseif turn.output and not reply.calls[1] then
      output.check(turn, reply)
    end
  end)
  runtime:on("after_round", function(turn, reply)
    if reply.calls[1] then
      budget.allows(turn)
    elseif turn.output and not reply.correction then
      output.note(turn, reply)
    elseif reply.finish == "length" then
      turn:emit({ type = "warning", message = "the reply was cut off at the output limit (LLM_MAX_OUTPUT_TOKENS)" })
    end
  end)
  runtime:on("finish", function(turn)
    if turn.output and turn.status == "completed" then output.deliver(turn) end
    if turn.error and turn.error.code == "context_window" then bound.remember_overflow(turn) end
    budget.finish(turn)
  end)
end

return M
