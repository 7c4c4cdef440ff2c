-- A conversation's usage and cost, and the budgets on them. A cost of nil is unknown, and so is any sum that holds it.
local errors = require("hippodb_agent.lib.errors")

local M = {}

-- The slot is a bare list, [input, output, cached, cache_write, cost], so that no erased word can match it.
local COUNTS = { "input", "output", "cached", "cache_write" }
local COST = 5
local NOTHING = { 0, 0, 0, 0, 0 }

---What a resumed turn spent before its pause is already in the conversation's totals.
---@param turn hippo.Turn
function M.open(turn)
  if turn.kind ~= "resume" then return end
  local usage = turn.usage
  turn:state(M).already_counted = { usage.input, usage.output, usage.cached, usage.cache_write, turn.cost }
end

---@return number[] totals In the form of the slot, with this turn so far.
local function totals_of(turn)
  local before, counted, totals =
    turn.conversation:get("usage") or NOTHING, turn:state(M).already_counted or NOTHING, {}
  for i, name in ipairs(COUNTS) do
    totals[i] = before[i] + turn.usage[name] - counted[i]
  end
  totals[COST] = before[COST] and turn.cost and counted[COST] and before[COST] + turn.cost - counted[COST]
  return totals
end

---Tells the daily budgets what the turn's user has spent today outside this turn.
---@param turn hippo.Turn
---@param tokens integer
---@param cost number
function M.set_spent_elsewhere(turn, tokens, cost) turn:state(M).elsewhere = { tokens = tokens, cost = cost } end

---@return integer? tokens nil if no daily budget holds for this turn
---@return number? cost
local function spent_today(turn)
  local elsewhere = turn:state(M).elsewhere
  if not elsewhere then return nil end
  return elsewhere.tokens + turn.usage.input + turn.usage.output, turn.cost and elsewhere.cost + turn.cost
end

local function over(turn, setting, spent, unit)
  local budget = turn.settings[setting]
  if not budget or spent < budget then return false end
  local message = ("%s is %g, and %g %s are spent"):format(setting:upper(), budget, spent, unit)
  turn:halt("over_budget", errors.new("over_budget", message))
  return true
end

---@return string? problem nil if the model's replies can be priced
local function unpriced(setting, model)
  if model.price or model.states_cost then return nil end
  return ("%s is set, but the price of %s is unknown; give it in LLM_MODELS"):format(setting:upper(), model.id)
end

---Why a budget in dollars would fail the turns that ask this model, if one would.
---@param settings hippo.Settings
---@param model hippo.ModelInfo
---@return string?
function M.problem(settings, model)
  for _, setting in ipairs({ "max_turn_cost", "max_conversation_cost", "user_daily_cost" }) do
    if settings[setting] then return unpriced(setting, model) end
  end
end

---A budget that cannot be measured is not silently ignored.
local function over_cost(turn, setting, spent, model)
  if not turn.settings[setting] then return false end
  local problem = model and unpriced(setting, model)
  if spent and not problem then return over(turn, setting, spent, "dollars") end
  problem = problem
    or setting:upper()
      .. " is set, but the cost so far is unknown: a model without a price was used, or a server counted no tokens"
  turn:halt("failed", errors.new("config", problem))
  return true
end

---Whether the turn may go on. If not, it has been halted.
---@param turn hippo.Turn
---@param model? hippo.ModelInfo The one about to be asked.
---@return boolean
function M.allows(turn, model)
  local settings, usage = turn.settings, turn.usage
  if over(turn, "max_turn_tokens", usage.input + usage.output, "tokens") then return false end
  if over_cost(turn, "max_turn_cost", turn.cost, model) then return false end
  local tokens_today, cost_today = spent_today(turn)
  if tokens_today and over(turn, "user_daily_tokens", tokens_today, "tokens") then return false end
  if tokens_today and over_cost(turn, "user_daily_cost", cost_today, model) then return false end
  if not (settings.max_conversation_tokens or settings.max_conversation_cost) then return true end
  local totals = totals_of(turn)
  return not over(turn, "max_conversation_tokens", totals[1] + totals[2], "tokens")
    and not over_cost(turn, "max_conversation_cost", totals[COST], model)
end

local function least(a, b) return a and b and math.min(a, b) or a or b end

---What is left of a budget. If the spending is unknown, nothing is.
local function remainder(budget, spent) return budget and math.max(0, budget - (spent or budget)) end

---What the turn may still spend, for work that it hands to another agent. Nil means no limit.
---@param turn hippo.Turn
---@return integer? tokens, number? cost
function M.left(turn)
  local settings, totals = turn.settings, totals_of(turn)
  local tokens = least(
    remainder(settings.max_turn_tokens, turn.usage.input + turn.usage.output),
    remainder(settings.max_conversation_tokens, totals[1] + totals[2])
  )
  local cost =
    least(remainder(settings.max_turn_cost, turn.cost), remainder(settings.max_conversation_cost, totals[COST]))
  local tokens_today, cost_today = spent_today(turn)
  if not tokens_today then return tokens, cost end
  return least(tokens, remainder(settings.user_daily_tokens, tokens_today)),
    least(cost, remainder(settings.user_daily_cost, cost_today))
end

---@param turn hippo.Turn
function M.finish(turn)
  local totals = totals_of(turn)
  if turn.cost ~= 0 or turn.usage.input + turn.usage.output > 0 then turn.conversation:set("usage", totals) end
  local usage = { input = totals[1], output = totals[2], cached = totals[3], cache_write = totals[4] }
  turn.result.conversation_usage, turn.result.conversation_cost = usage, totals[COST]
end

---What a reply cost, in dollars; nil if the model's price is unknown.
---@param price? hippo.Price
---@param usage hippo.Usage
---@return number?
function M.cost(price, usage)
  if not price then return nil end
  local input = math.max(0, usage.input - usage.cached - usage.cache_write) * price[1]
    + usage.cached * (price[3] or price[1])
    + usage.cache_write * (price[4] or price[1])
  local output = usage.output * price[2]
  local long = price.long
  if long and usage.input > long[1] then
    input, output = input * long[2], output * long[3]
  end
  return (input + output) / 1e6
end

return M
