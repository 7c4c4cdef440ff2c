-- Keeps the history of each request within a budget of tokens. Most rounds fit, and pay only for being measured.
local tokens = require("hippodb_agent.features.providers.tokens")

local M = {}

local MIN_BUDGET = 256

---The slot "overflow" is [model's fingerprint, budget, last turn that must not be sent again].
local function overflow_of(turn, model_id)
  local overflow = turn.conversation:get("overflow")
  if overflow and overflow[1] == require("hippodb_agent.core.crypto").fingerprint(model_id) then return overflow end
end

local function budget_of(turn, ask, model, overflow)
  local budget = math.min(turn.settings.history_max_tokens, overflow and overflow[2] or math.maxinteger)
  if model then
    local reply = tokens.output_limit(model, ask.max_tokens, ask.reasoning_effort)
    budget = math.min(budget, model.context - reply - tokens.text(ask.system) - tokens.tools(ask.tools))
  end
  return math.max(budget, MIN_BUDGET)
end

---@param turn hippo.Turn
---@param ask hippo.Ask Its messages may be replaced. This may wait for a summary.
---@param model? hippo.ModelInfo
function M.apply(turn, ask, model)
  local model_id = model and model.id or ""
  local overflow = overflow_of(turn, model_id)
  local budget = budget_of(turn, ask, model, overflow)
  local result_tokens = math.min(turn.settings.tool_result_max_tokens, budget // 2)
  local total, largest = tokens.messages(ask.messages)
  if total > budget or largest > result_tokens or overflow or turn.conversation:get("summary") then
    local limits = { budget = budget, result_tokens = result_tokens, drop_through = overflow and overflow[3] or -1 }
    ask.messages = require("hippodb_agent.features.providers.compaction").fit(turn, ask, limits)
    total = tokens.messages(ask.messages)
  end
  local sent = turn:state(M)
  sent.model, sent.tokens = model_id, total
end

---The provider's window is smaller than was thought. Later requests of this conversation get half the history that
---failed, and never the results that made it fail.
---@param turn hippo.Turn
function M.remember_overflow(turn)
  local sent = turn:state(M)
  if not sent.tokens then return end
  local earlier = overflow_of(turn, sent.model) or { 0, math.maxinteger, -1 }
  turn.conversation:set("overflow", {
    require("hippodb_agent.core.crypto").fingerprint(sent.model),
    math.min(sent.tokens // 2, earlier[2]),
    turn.round > 1 and turn.id or earlier[3],
  })
end

return M
