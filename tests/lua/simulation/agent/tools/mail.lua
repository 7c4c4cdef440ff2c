local hippo = require("hippodb_agent")

return hippo.tool({
  name = "note_send",
  backend = "mail",
  parameters = { type = "object", properties = { note = {} } },
  run = function(args, ctx) return ctx.api:post("/notes", { json = args }) end,
})
