local hippo = require("hippodb_agent")

return hippo.hook({
  name = "cap",
  on = "before_tool",
  tools = { "pay" },
  run = function(call) return { reject = call.args.amount > 1000 and "That is over the cap." or nil } end,
})
