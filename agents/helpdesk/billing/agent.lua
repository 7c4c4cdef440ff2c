-- The specialist. The reader talks to it until it calls `hand_back`.
local hippo = require("hippodb_agent")

local CHARGES = {
  { id = "ch_1", month = "May", amount = 12 },
  { id = "ch_2", month = "May", amount = 12 },
}

-- Stands in for a payment service. Give its address as `url` in place of `handler`.
local function payments(request)
  if request.method == "GET" then return CHARGES end
  return { reference = request.path == "/cases" and "case_7" or "refund_3", status = "done" }
end

return hippo.agent({
  name = "billing",
  system_prompt = "You handle the charges of Tern Magazine's readers. Look at the charges before you refund one.",
  builtins = {},
  backends = { payments = { handler = payments } },
  tools = {
    hippo.tool({
      name = "charges_list",
      description = "List the reader's charges",
      effect = "read",
      run = function(_, ctx) return ctx.api:get("/charges", { query = { reader = ctx.user } }) end,
    }),
    hippo.tool({
      name = "charge_refund",
      description = "Refund one charge",
      parameters = { charge = "string" },
      approval = "A person checks every refund.",
      run = function(args, ctx)
        -- The tool runs again from here once the question is answered, but the case is not opened twice.
        local case, err = ctx.api:post("/cases", { json = { reader = ctx.user, charge = args.charge } })
        if not case then return nil, err end
        local to = ctx.ask("Your refund is approved. Where should it go?", { enum = { "card", "credit" } })
        return ctx.api:post("/refunds", { json = { case = case.reference, to = to } })
      end,
    }),
  },
})
