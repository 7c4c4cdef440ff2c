-- All the models of one agent: picks the one that an ask names, and falls back to others when it fails.
local budget = require("hippodb_agent.features.providers.budget")
local endpoint = require("hippodb_agent.features.providers.endpoint")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local catalog = lazy("hippodb_agent.features.providers.catalog", "transient")
local facts = lazy("hippodb_agent.features.providers.facts", "transient")

local M = {}

---@class hippo.Ask
---@field once? boolean neither retry nor fall back: the caller has an answer of its own for a failure

---@class hippo.ModelClient
---@field private settings hippo.Settings
---@field private endpoints table<string, hippo.Endpoint>
---@field private warn fun(message: string, turn?: hippo.Turn)
---@field private warned table<string, boolean>
---@field private routes? string[]
---@field private first? string
local Client = {}
Client.__index = Client

---@param settings hippo.Settings
---@param warn fun(message: string, turn?: hippo.Turn)
---@param routes? string[] The routed models, if a router chooses among them.
---@return hippo.ModelClient
function M.new(settings, warn, routes)
  return setmetatable(
    { settings = settings, warn = warn, routes = routes, first = routes and routes[1], endpoints = {}, warned = {} },
    Client
  )
end

---@param id? string By default the first routed model, or MODEL.
---@param source? string The setting that named it.
---@return hippo.Endpoint? endpoint, hippo.Error? err
function Client:endpoint(id, source)
  local err
  if not id then
    if not self.first then
      self.first, err = catalog.default_id(self.settings)
    end
    id, source = self.first, self.routes and "LLM_ROUTING_MODELS" or "MODEL"
    if not id then return nil, err end
  end
  if not self.endpoints[id] then
    local model
    model, err = catalog.resolve(id, self.settings, source or "model")
    if model then
      self.endpoints[id], err = endpoint.new(model, self.settings, self.warn)
    end
  end
  return self.endpoints[id], err
end

---The body of an ask, for a trace. That needs no key, which the model's provider may no longer have.
---@param ask hippo.Ask
---@param streamed boolean
---@return string? json, hippo.Error? err
function Client:render(ask, streamed)
  local chosen, err = self:endpoint(ask.model)
  if not chosen and ask.model then
    local keyed = setmetatable({ [ask.model:match("^[^/]*") .. "_api_key"] = "none" }, { __index = self.settings })
    chosen = M.new(keyed, self.warn):endpoint(ask.model)
  end
  if not chosen then return nil, err end
  return chosen:render(ask, streamed)
end

---Checks every model that the settings name.
---@return { model: string, models: string[], supports_reasoning_effort: boolean }? description, hippo.Error? err
function Client:describe()
  local settings = self.settings
  local first, err = self:endpoint()
  if not first then return nil, err end
  local description = { model = first.model.id, models = self.routes or { first.model.id } }
  for _, named in ipairs({
    { "LLM_ROUTING_MODELS", description.models },
    { "LLM_ROUTER_MODEL", { self.routes and settings.llm_router_model } },
    { "LLM_FALLBACK_MODELS", settings.llm_fallback_models or {} },
  }) do
    for _, id in ipairs(named[2]) do
      if not self:endpoint(id, named[1]) then return self:endpoint(id, named[1]) end
    end
  end
  description.supports_reasoning_effort = false
  for _, id in ipairs(description.models) do
    if self.endpoints[id].model.efforts then description.supports_reasoning_effort = true end
  end
  return description
end

---Adds a warning for each model in the settings that has been retired or soon will be, or that a budget cannot price.
---@param warnings string[]
function Client:check(warnings)
  self:describe()
  for _, id in ipairs(json.keys(self.endpoints)) do
    local model = self.endpoints[id].model
    local retirement = facts.retirement(model)
    warnings[#warnings + 1] = retirement and ("%s: %s"):format(retirement, facts.advice(model))
    warnings[#warnings + 1] = budget.problem(self.settings, model)
  end
end

---@private
function Client:ask(chosen, ask, turn)
  local model, effort = chosen.model, ask.reasoning_effort
  if effort and effort ~= "off" and not model.efforts and not self.warned[model.id] then
    self.warned[model.id] = true
    self.warn(("%s is not known to take a reasoning effort, so it is ignored (see LLM_MODELS)"):format(model.id), turn)
  end
  return chosen:complete(ask, turn)
end

---Tries the fallbacks that come after the model that failed. The one that answers keeps the rest of the turn.
---@private
function Client:fall_back(ask, turn, first_error)
  local ids, from, err = self.settings.llm_fallback_models or {}, 1, first_error
  for i, id in ipairs(ids) do
    if id == first_error.model and turn and turn:state(Client).fell_back then from = i + 1 end
  end
  for i = from, #ids do
    if ids[i] ~= first_error.model then
      local chosen, problem = self:endpoint(ids[i], "LLM_FALLBACK_MODELS")
      if not chosen then
        err = problem
        break
      end
      if turn then
        turn:emit({
          type = "model_fallback",
          round = ask.stream and ask.stream.round,
          from = err.model,
          to = ids[i],
          code = err.code,
        })
      end
      local reply, final
      reply, err, final = self:ask(chosen, ask, turn)
      if reply and turn then
        turn.model, turn:state(Client).fell_back = ids[i], true
      end
      if reply or final then return reply, err end
    end
  end
  if err ~= first_error then first_error.message = ("%s; then %s"):format(first_error.message, err.message) end
  return nil, first_error
end

---@param ask hippo.Ask
---@param turn? hippo.Turn
---@return hippo.Reply? reply, hippo.Error? err
function Client:complete(ask, turn)
  local chosen, problem = self:endpoint(ask.model)
  if not chosen then return nil, problem end
  local reply, err, final = self:ask(chosen, ask, turn)
  ---@cast err hippo.ModelError
  if reply or final or ask.once or not (self.settings.llm_fallback_models or {})[1] then return reply, err end
  return self:fall_back(ask, turn, err)
end

return M
