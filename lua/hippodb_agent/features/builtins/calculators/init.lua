---The calculator tools. Their bodies are loaded when first called.
local M = { name = "calculators" }

local MAX_PERIODS, MAX_ITEMS = 1200, 10000

local function object(required, properties) return { type = "object", required = required, properties = properties } end

local function list(items, least) return { type = "array", items = items, minItems = least, maxItems = MAX_ITEMS } end

local NUMBER, TEXT = { type = "number" }, { type = "string" }
local AMOUNT = { type = "number", minimum = 0 }
local POSITIVE = { type = "number", exclusiveMinimum = 0 }
local PERIODS = { type = "integer", minimum = 1, maximum = MAX_PERIODS }
local ANNUAL_RATE = { type = "number", minimum = -99, maximum = 1000, description = "Percent a year: 5 means 5%" }
local MONTHLY_ITEMS = list(object({ "name", "amount" }, { name = TEXT, amount = NUMBER }))

local CALCULATORS = {
  {
    name = "expression",
    description = "Evaluate arithmetic exactly: + - * / // % ** and abs, round, min, max, sum, sqrt, ceil, floor, "
      .. "log, log10, pow",
    keywords = {
      "calculate",
      "compute",
      "math",
      "multiply",
      "divide",
      "plus",
      "minus",
      "percent",
      "square root",
    },
    parameters = object({ "expression" }, { expression = { type = "string", maxLength = 2000 } }),
  },
  {
    name = "currency_convert",
    description = "Convert an amount between currencies at a rate that you supply",
    keywords = { "convert", "exchange", "forex" },
    parameters = object({ "amount", "from_currency", "to_currency", "rate" }, {
      amount = NUMBER,
      from_currency = TEXT,
      to_currency = TEXT,
      rate = { type = "number", exclusiveMinimum = 0, description = "Units of to_currency for one of from_currency" },
    }),
  },
  {
    name = "compound_interest",
    description = "What an investment grows to, with optional contributions at the end of each month",
    keywords = { "invest", "future value" },
    parameters = object({ "principal", "annual_rate", "years" }, {
      principal = AMOUNT,
      annual_rate = ANNUAL_RATE,
      years = { type = "number", minimum = 0, maximum = 1000 },
      compounds_per_year = { type = "integer", minimum = 1, maximum = 8784, default = 12 },
      monthly_contribution = NUMBER,
    }),
  },
  {
    name = "loan_emi",
    description = "A loan's monthly payment and total interest, with an optional yearly schedule",
    keywords = { "loan", "mortgage", "borrow", "installment", "instalment", "amortization" },
    parameters = object({ "principal", "annual_rate", "tenure_months" }, {
      principal = POSITIVE,
      annual_rate = ANNUAL_RATE,
      tenure_months = PERIODS,
      show_schedule = { type = "boolean" },
    }),
  },
  {
    name = "budget_variance",
    description = "Compare budgeted with actual spending, by category",
    keywords = { "budget", "overspend" },
    parameters = object({ "categories" }, {
      categories = list(
        object({ "name", "budgeted", "actual" }, { name = TEXT, budgeted = NUMBER, actual = NUMBER }),
        1
      ),
    }),
  },
  {
    name = "spending_trend",
    description = "Totals, changes, a moving average and the trend of a series of amounts",
    parameters = object({ "amounts" }, {
      amounts = list(NUMBER, 2),
      labels = list(TEXT),
      window = { type = "integer", minimum = 1, default = 3 },
    }),
  },
  {
    name = "savings_goal",
    description = "How much to save each month to reach a target",
    parameters = object({ "target_amount", "months" }, {
      target_amount = POSITIVE,
      months = PERIODS,
      current_savings = AMOUNT,
      annual_rate = ANNUAL_RATE,
    }),
  },
  {
    name = "forecast_linear",
    description = "Extend a series of values along its least-squares line",
    keywords = { "forecast", "predict", "regression", "extrapolate" },
    parameters = object({ "historical", "periods_ahead" }, {
      historical = list(NUMBER, 2),
      periods_ahead = PERIODS,
      labels = list(TEXT),
    }),
  },
  {
    name = "cashflow_projection",
    description = "Project a balance from monthly income and expenses, and tell when it turns negative",
    keywords = { "cash flow", "runway" },
    parameters = object({ "current_balance", "months", "recurring_income", "recurring_expenses" }, {
      current_balance = NUMBER,
      months = PERIODS,
      recurring_income = MONTHLY_ITEMS,
      recurring_expenses = MONTHLY_ITEMS,
    }),
  },
  {
    name = "tax",
    description = "Progressive tax on an income. Brackets ascend, with rates in percent; the last takes the remainder",
    parameters = object({ "income", "brackets" }, {
      income = AMOUNT,
      brackets = list(
        object({ "rate" }, { up_to = AMOUNT, rate = { type = "number", minimum = 0, maximum = 100 } }),
        1
      ),
      deductions = AMOUNT,
    }),
  },
}

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.role.builtins.calculators end

---@param runtime hippo.Runtime
function M.setup(runtime)
  for _, calculator in ipairs(CALCULATORS) do
    local name = calculator.name
    runtime:add_tool({
      name = "calc_" .. name,
      description = calculator.description,
      keywords = calculator.keywords,
      domain = name == "expression" and "math" or "finance",
      parameters = calculator.parameters,
      effect = "read",
      builtin = true,
      traits = { computes = true },
      run = function(args)
        if name == "expression" then
          return require("hippodb_agent.features.builtins.calculators.expression").run(args)
        end
        return require("hippodb_agent.features.builtins.calculators.finance")[name](args)
      end,
    })
  end
end

return M
