-- Works out how much history the model's window has room for, and learns from a provider that says it has less.
local body = require("hippodb_agent.features.providers.body")
local context = require("hippodb_agent.agent.context")
local crypto = require("hippodb_agent.core.crypto")
local tokens = require("hippodb_agent.agent.context.tokens")

local M = {}

local MIN_ROOM = 256

---The slot "overflow" is [model's fingerprint, tokens of history].
---@param turn hippo.Turn
---@param model_id string
---@return integer
local function learnt_room(turn, model_id)
  local overflow = turn.conversation:get("overflow")
  return overflow and overflow[1] == crypto.fingerprint(model_id) and overflow[2] or math.maxinteger
end

---@param turn hippo.Turn
---@param ask hippo.Ask Its messages may be replaced. This may wait for a summary.
---@param model? hippo.ModelInfo
function M.apply(turn, ask, model)
  local sent = turn:state(M)
  sent.model = model and model.id or ""
  local room = learnt_room(turn, sent.model)
  if model then
    local reply = body.output_limit(model, ask.max_tokens, ask.reasoning_effort)
    room = math.min(room, model.context - reply - tokens.text(ask.system) - tokens.tools(ask.tools))
  end
  sent.tokens = context.fit(turn, ask, math.max(room, MIN_ROOM))
end

---The provider's window is smaller than was thought, so later requests get half the history that failed.
---@param turn hippo.Turn
function M.remember_overflow(turn)
  local sent = turn:state(M)
  if not sent.tokens then return end
  local room = math.min(sent.tokens // 2, learnt_room(turn, sent.model))
  turn.conversation:set("overflow", { crypto.fingerprint(sent.model), room })
end

return M
