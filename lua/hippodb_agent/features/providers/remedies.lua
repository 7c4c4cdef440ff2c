-- Refusals that say how the request must change. Each remedy is tried at most once for a request, at once.
local tables = require("hippodb_agent.lib.tables")

local M = {}

local MIN_ANSWER_TOKENS = 512

---Each changes the model or the ask, which is a copy, and says whether it did.
---@type (fun(err: hippo.ModelError, model: hippo.ModelInfo, ask: hippo.Ask): any)[]
local REMEDIES = {
  -- OpenAI gives summaries of reasoning only to a verified organisation.
  function(err, model)
    if err.code ~= "bad_request" or model.dialect ~= "responses" or not model.efforts then return false end
    if not err.message:find("reasoning[ .]summar") then return false end
    model.efforts = tables.with(model.efforts)
    for effort, word in pairs(model.efforts) do
      if type(word) == "string" then model.efforts[effort] = { reasoning = { effort = word } } end
    end
    return true
  end,
  -- On OpenRouter, some models cannot stop reasoning.
  function(err, model, ask)
    if ask.reasoning_effort ~= "off" or not model.efforts then return false end
    if err.code ~= "bad_request" or not err.message:lower():find("reasoning is mandatory", 1, true) then
      return false
    end
    model.efforts, model.thinks = tables.with(model.efforts), true
    model.efforts.off = model.efforts.low
    return true
  end,
  -- Groq counts the output limit against a plan's tokens a minute before it begins.
  function(err, _, ask)
    local limit, requested = err.message:match("Limit (%d+), Requested (%d+)")
    if err.status_code ~= 413 or not limit then return false end
    local fits = ask.max_tokens - (tonumber(requested) - tonumber(limit))
    if fits < MIN_ANSWER_TOKENS or fits >= ask.max_tokens then return false end
    ask.max_tokens = fits
    return true
  end,
  require("hippodb_agent.features.providers.media").withdraw,
}

---@param err hippo.ModelError
---@param model hippo.ModelInfo May be changed, for later requests too.
---@param ask hippo.Ask
---@param settings hippo.Settings
---@param tried table Empty at a request's first failure.
---@return hippo.Ask? ask What to send instead.
function M.find(err, model, ask, settings, tried)
  local changed = tables.with(ask)
  changed.max_tokens = ask.max_tokens or settings.llm_max_output_tokens
  for _, remedy in ipairs(REMEDIES) do
    if not tried[remedy] and remedy(err, model, changed) then
      tried[remedy] = true
      return changed
    end
  end
end

return M
