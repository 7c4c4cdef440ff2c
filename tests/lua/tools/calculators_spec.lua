local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

describe("the calculators", function()
  local agent
  setup(function() agent = testing.open({ name = "sums" }) end)
  teardown(function() agent:close() end)

  local function calc(name, args) return assert(agent:call("calc_" .. name, args)) end

  local function refusal(name, args)
    local result, err = agent:call("calc_" .. name, args)
    assert.is_nil(result)
    return err.message
  end

  it("evaluate expressions as Python does", function()
    for expression, expected in pairs({
      ["2 + 3 * 4"] = 14,
      ["-2 ** 2"] = -4,
      ["2 ** 3 ** 2"] = 512,
      ["2 ** -1"] = 0.5,
      ["7 / 2"] = 3.5,
      ["-7 // 2"] = -4,
      ["-7 % 3"] = 2,
      ["7 % -3"] = -2,
      ["1 // 0.1"] = 9,
      ["round(2.5) + round(3.5)"] = 6,
      ["round(2.675, 2)"] = 2.67,
      ["round(1250, -2) + round(1351, -2)"] = 2600,
      ["sum(1, 2, 3.5)"] = 6.5,
      ["sum([1, 2]) + max(4, 9, 2) + min(-1, 0)"] = 11,
      ["sqrt(16) + log10(1000) + log(8, 2) + pow(2, 3)"] = 18,
      ["ceil(1.2) + floor(-1.2) + abs(-3) + .5e1"] = 8,
    }) do
      assert.equal(expected, calc("expression", { expression = expression }).result, expression)
    end
  end)

  it("keep big integers exact, and format floats", function()
    local function formatted(expression) return calc("expression", { expression = expression }).formatted end
    assert.equal("1267650600228229401496703205377", formatted("2 ** 100 + 1"))
    assert.equal("9223372036854775808", formatted("9223372036854775807 + 1"))
    assert.same(
      { "1,234.50", "-123,456.00", "0.00125" },
      { formatted("1234.5"), formatted("-123456.0"), formatted("1/800") }
    )
  end)

  it("say what is wrong with an expression", function()
    for expression, expected in pairs({
      ["1 / 0"] = "division by zero",
      ["2 ^ 3"] = "%*%*",
      ["1,000 + 1"] = "separators",
      ["9 ** 9 ** 9"] = "exponent",
      ["(99 ** 1000) ** 1000"] = "digits",
      ["1e308 * 10"] = "too large",
      ["sqrt(-1)"] = "not a real number",
      ["round(1.25, ndigits=1)"] = "by position",
      ["os.exit()"] = "unknown name",
      ["(1 + 2"] = "ends too early",
      ["1 2"] = "character 3",
      [("("):rep(500) .. "1"] = "nested",
    }) do
      assert.matches(expected, refusal("expression", { expression = expression }))
    end
  end)

  it("convert a currency", function()
    local result = calc("currency_convert", { amount = 19.99, from_currency = "usd", to_currency = "eur", rate = 0.92 })
    assert.same({ amount = 18.39, currency = "EUR" }, result.converted)
    assert.equal("1 USD = 0.92 EUR", result.rate_description)
  end)

  it("compound interest, with contributions at the end of each month", function()
    local result =
      calc("compound_interest", { principal = 5000, annual_rate = 5, years = 10, monthly_contribution = 100 })
    assert.same(
      { 23763.28, 17000, 5.1162 },
      { result.final_amount, result.total_contributed, result.effective_annual_rate_pct }
    )
    assert.equal(
      1210,
      calc("compound_interest", { principal = 1000, annual_rate = 10, years = 2, compounds_per_year = 1 }).final_amount
    )
    assert.equal(
      240,
      calc("compound_interest", { principal = 0, annual_rate = 0, years = 2, monthly_contribution = 10 }).final_amount
    )
  end)

  it("amortize a loan down to nothing", function()
    local loan = calc("loan_emi", { principal = 200000, annual_rate = 6, tenure_months = 360, show_schedule = true })
    assert.same({ 1199.10, 231676.38, 30 }, { loan.monthly_emi, loan.total_interest, #loan.yearly_schedule })
    assert.same(
      { year = 1, principal_paid = 2456.02, interest_paid = 11933.19, remaining_balance = 197543.98 },
      loan.yearly_schedule[1]
    )
    assert.equal(0, loan.yearly_schedule[30].remaining_balance)
    assert.equal(100, calc("loan_emi", { principal = 1200, annual_rate = 0, tenure_months = 12 }).monthly_emi)
    assert.matches("tenure_months", refusal("loan_emi", { principal = 1, annual_rate = 1, tenure_months = 1 << 40 }))
  end)

  it("compare a budget", function()
    local categories = { { name = "tea", budgeted = 200, actual = 150 }, { name = "new", budgeted = 0, actual = 60 } }
    local result = calc("budget_variance", { categories = categories })
    assert.same({ 25, "under_budget" }, { result.categories[1].variance_pct, result.categories[1].status })
    assert.equal(hippo.null, result.categories[2].variance_pct)
    assert.same({ -10, "over_budget" }, { result.total_variance, result.overall_status })
  end)

  it("find a trend and extend it", function()
    local trend = calc("spending_trend", { amounts = { 100, 150, 120, 200 }, labels = { "Jan", "Feb" }, window = 2 })
    assert.same({ 125, 135, 160 }, trend.moving_average)
    assert.same({ from = "Feb", to = "Period 3", change = -30, change_pct = -20 }, trend.changes[2])
    assert.same({ 27, "increasing", "Jan" }, { trend.trend_slope, trend.trend_direction, trend.min.period })
    local forecast = calc("forecast_linear", { historical = { 10, 20, 30 }, periods_ahead = 2 })
    assert.same({ 1, "high", 50 }, { forecast.r_squared, forecast.confidence, forecast.forecasts[2].value })
  end)

  it("plan savings", function()
    assert.equal(
      810.66,
      calc("savings_goal", { target_amount = 10000, months = 12, annual_rate = 6 }).monthly_saving_required
    )
    assert.equal(5, calc("savings_goal", { target_amount = 10, months = 1, current_savings = 15 }).surplus)
    local args = { target_amount = 1100, months = 24, current_savings = 1000, annual_rate = 12 }
    assert.equal(10, calc("savings_goal", args).months_to_goal)
  end)

  it("project cash, and reach the model whole and unmasked", function()
    local result = calc("cashflow_projection", {
      current_balance = 1000,
      months = 240,
      recurring_income = { { name = "salary", amount = 2000 } },
      recurring_expenses = { { name = "rent", amount = 2300 } },
    })
    assert.same({ 2000, 4, 240 }, { result.monthly_income, result.goes_negative_month, #result.projection })
  end)

  it("tax by brackets, which must ascend", function()
    local brackets = { { up_to = 10000, rate = 0 }, { up_to = 40000, rate = 20 }, { up_to = 45000, rate = 40 } }
    local result = calc("tax", { income = 60000, deductions = 10000, brackets = brackets })
    assert.same({ 10000, 40000, 16.67 }, { result.total_tax, result.net_after_tax, result.effective_rate_pct })
    brackets[2].up_to = 5000
    assert.matches("ascend", refusal("tax", { income = 1, brackets = brackets }))
  end)
end)
