local hippo = require("hippodb_agent")

local function path(ctx) return "/" .. (ctx.user or "local") end

return {
  hippo.tool({
    name = "record_get",
    backend = "crm",
    effect = "read",
    run = function(_, ctx) return ctx.api:get(path(ctx)) end,
  }),
  hippo.tool({
    name = "record_put",
    backend = "crm",
    parameters = { type = "object", required = { "record" }, properties = { record = { type = "object" } } },
    run = function(args, ctx) return ctx.api:put(path(ctx), { json = args.record }) end,
  }),
}
