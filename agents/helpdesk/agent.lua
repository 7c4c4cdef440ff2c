-- The front desk of a magazine. It answers simple questions itself, and hands anything about money to `billing`.
-- Try it with `hippo chat agents/helpdesk`, or without a model with `hippo lua agents/helpdesk/demo.lua`.
local hippo = require("hippodb_agent")

return hippo.agent({
  name = "helpdesk",
  system_prompt = [[
You are the front desk of Tern Magazine. It comes out on the first of each month, and costs 12 a month.
Hand anything about charges or refunds to billing at once. Set a reminder when the reader asks for one.]],
  builtins = { "memory", "clock", "reminders" },
  tools = {
    hippo.handoff({ name = "to_billing", description = "Charges, invoices and refunds", path = "billing" }),
  },
})
