---The bodies of the financial calculators. Their schemas have already checked types and ranges.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")

local M = {}

---Rounds to 2 places unless told otherwise. Raises if an input was so large that the figure overflowed.
local function round(value, places)
  if value ~= value or math.abs(value) == math.huge then error("the result is too large", 0) end
  return tonumber(("%." .. (places or 2) .. "f"):format(value)) + 0.0
end

local function percent(part, whole) return whole == 0 and json.null or round(part / math.abs(whole) * 100) end

local function total(list, field)
  local sum = 0.0
  for _, item in ipairs(list) do
    sum = sum + (field and item[field] or item)
  end
  return sum
end

---What a payment of 1 at the end of each period grows to.
local function annuity(rate, periods) return 1 + rate == 1 and periods + 0.0 or ((1 + rate) ^ periods - 1) / rate end

---Least squares over x = 0, 1, 2...
---@return number slope, number intercept, number r_squared
local function fit(values)
  local mean_x, mean_y = (#values - 1) / 2, total(values) / #values
  local xx, xy, yy = 0, 0, 0
  for index, value in ipairs(values) do
    local x, y = index - 1 - mean_x, value - mean_y
    xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
  end
  local is_flat = yy <= (mean_y * 1e-12) ^ 2
  return xy / xx, mean_y - xy / xx * mean_x, is_flat and 1 or xy * xy / (xx * yy)
end

local function period_label(args, index) return args.labels and args.labels[index] or "Period " .. index end

function M.currency_convert(args)
  local from, to = args.from_currency:upper(), args.to_currency:upper()
  return {
    original = { amount = args.amount, currency = from },
    converted = { amount = round((args.amount + 0.0) * args.rate), currency = to },
    rate = args.rate,
    rate_description = ("1 %s = %s %s"):format(from, json.encode(args.rate), to),
  }
end

function M.compound_interest(args)
  local per_year, monthly = args.compounds_per_year or 12, args.monthly_contribution or 0
  local yearly_growth = (1 + args.annual_rate / 100 / per_year) ^ per_year
  local months = math.floor(args.years * 12 + 1e-9)
  local contributed = args.principal + (monthly + 0.0) * months
  local after_last_payment = yearly_growth ^ (args.years - months / 12)
  local final = args.principal * yearly_growth ^ args.years
    + monthly * annuity(yearly_growth ^ (1 / 12) - 1, months) * after_last_payment
  return {
    principal = args.principal,
    annual_rate_pct = args.annual_rate,
    years = args.years,
    compounds_per_year = per_year,
    monthly_contribution = monthly,
    final_amount = round(final),
    total_interest = round(final - contributed),
    total_contributed = round(contributed),
    effective_annual_rate_pct = round((yearly_growth - 1) * 100, 4),
  }
end

local function yearly_schedule(principal, rate, months, payment)
  local schedule, balance = {}, principal
  for first = 0, months - 1, 12 do
    local paid_months = math.min(12, months - first)
    local left = months - first - paid_months
    local remaining = payment * annuity(rate, left) / (1 + rate) ^ left
    schedule[#schedule + 1] = {
      year = #schedule + 1,
      principal_paid = round(balance - remaining),
      interest_paid = round(payment * paid_months - (balance - remaining)),
      remaining_balance = round(remaining),
    }
    balance = remaining
  end
  return schedule
end

function M.loan_emi(args)
  local principal, rate, months = args.principal, args.annual_rate / 1200, args.tenure_months
  local payment = principal * (1 + rate) ^ months / annuity(rate, months)
  local interest = payment * months - principal
  return {
    principal = principal,
    annual_rate_pct = args.annual_rate,
    tenure_months = months,
    monthly_emi = round(payment),
    total_payment = round(payment * months),
    total_interest = round(interest),
    interest_to_principal_ratio = round(interest / principal, 4),
    yearly_schedule = args.show_schedule and yearly_schedule(principal, rate, months, payment) or nil,
  }
end

local function budget_status(variance) return round(variance) >= 0 and "under_budget" or "over_budget" end

function M.budget_variance(args)
  local categories = {}
  for index, category in ipairs(args.categories) do
    local variance = category.budgeted + 0.0 - category.actual
    categories[index] = {
      name = category.name,
      budgeted = category.budgeted,
      actual = category.actual,
      variance = round(variance),
      variance_pct = percent(variance, category.budgeted),
      status = budget_status(variance),
    }
  end
  local budgeted, actual = total(args.categories, "budgeted"), total(args.categories, "actual")
  return {
    categories = categories,
    total_budgeted = round(budgeted),
    total_actual = round(actual),
    total_variance = round(budgeted - actual),
    total_variance_pct = percent(budgeted - actual, budgeted),
    overall_status = budget_status(budgeted - actual),
  }
end

function M.spending_trend(args)
  local amounts = args.amounts
  local window = math.min(args.window or 3, #amounts)
  local changes, moving, running, lowest, highest = {}, {}, 0.0, 1, 1
  for index, amount in ipairs(amounts) do
    if amount < amounts[lowest] then lowest = index end
    if amount > amounts[highest] then highest = index end
    running = running + amount - (amounts[index - window] or 0)
    if index >= window then moving[#moving + 1] = round(running / window) end
    local before = amounts[index - 1]
    if before then
      changes[index - 1] = {
        from = period_label(args, index - 1),
        to = period_label(args, index),
        change = round(amount + 0.0 - before),
        change_pct = percent(amount + 0.0 - before, before),
      }
    end
  end
  local slope = fit(amounts)
  return {
    periods = #amounts,
    total = round(total(amounts)),
    average = round(total(amounts) / #amounts),
    min = { amount = amounts[lowest], period = period_label(args, lowest) },
    max = { amount = amounts[highest], period = period_label(args, highest) },
    changes = changes,
    moving_average = moving,
    trend_slope = round(slope),
    trend_direction = slope > 0.01 and "increasing" or slope < -0.01 and "decreasing" or "stable",
  }
end

function M.savings_goal(args)
  local target, saved, months = args.target_amount, args.current_savings or 0, args.months
  local rate = (args.annual_rate or 0) / 1200
  local result = { target_amount = target, current_savings = saved }
  local shortfall = target - saved * (1 + rate) ^ months
  if saved >= target then
    result.already_reached, result.surplus = true, round(saved - target)
  elseif shortfall <= 0 then
    result.already_reached = true
    result.months_to_goal = math.ceil(math.log(target / saved, 1 + rate) - 1e-9)
    result.note = "Interest on the current savings reaches the goal in time, with nothing added."
  else
    local payment = shortfall / annuity(rate, months)
    result.months, result.annual_rate_pct = months, args.annual_rate or 0
    result.monthly_saving_required = round(payment)
    result.total_contributions = round(payment * months)
    result.interest_earned = round(target - saved - payment * months)
  end
  return result
end

function M.forecast_linear(args)
  local count = #args.historical
  local slope, intercept, r_squared = fit(args.historical)
  local forecasts = {}
  for ahead = 1, args.periods_ahead do
    local index = count + ahead
    forecasts[ahead] = { period = period_label(args, index), value = round(intercept + slope * (index - 1)) }
  end
  return {
    historical_points = count,
    slope_per_period = round(slope),
    intercept = round(intercept),
    r_squared = round(r_squared, 4),
    confidence = r_squared > 0.8 and "high" or r_squared > 0.5 and "medium" or "low",
    forecasts = forecasts,
  }
end

function M.cashflow_projection(args)
  local income, expenses = total(args.recurring_income, "amount"), total(args.recurring_expenses, "amount")
  local projection, negative_month = {}, nil
  for month = 1, args.months do
    local balance = round(args.current_balance + (income - expenses) * month)
    projection[month] = { month = month, balance = balance }
    if balance < 0 and not negative_month then negative_month = month end
  end
  return {
    current_balance = args.current_balance,
    monthly_income = round(income),
    monthly_expenses = round(expenses),
    net_monthly = round(income - expenses),
    income_sources = args.recurring_income,
    expense_items = args.recurring_expenses,
    projection = projection,
    final_balance = projection[#projection].balance,
    goes_negative_month = negative_month or json.null,
    runway_warning = negative_month and ("The balance is below zero in month %d."):format(negative_month) or json.null,
  }
end

function M.tax(args)
  local deductions = args.deductions or 0
  local taxable = math.max(0, args.income - deductions)
  local breakdown, tax, floor = json.array(), 0, 0
  for index, bracket in ipairs(args.brackets) do
    local is_last = index == #args.brackets
    local ceiling = (is_last or (bracket.up_to or 0) == 0) and math.huge or bracket.up_to
    if ceiling <= floor then
      return nil, errors.new("invalid", "brackets must ascend, and only the last may be without up_to")
    end
    local amount = math.min(taxable, ceiling) - floor
    if amount > 0 then
      local range = ceiling == math.huge and "above " .. json.encode(floor)
        or json.encode(floor) .. " to " .. json.encode(ceiling)
      local due = amount / 100 * bracket.rate
      breakdown[#breakdown + 1] =
        { bracket = range, rate_pct = bracket.rate, taxable_amount = round(amount), tax = round(due) }
      tax = tax + due
    end
    floor = ceiling
  end
  return {
    gross_income = args.income,
    deductions = deductions,
    taxable_income = round(taxable),
    total_tax = round(tax),
    net_after_tax = round(taxable - tax),
    effective_rate_pct = args.income == 0 and 0 or percent(tax, args.income),
    bracket_breakdown = breakdown,
  }
end

return M
