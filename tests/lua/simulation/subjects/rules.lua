-- The operator stores, retires and approves a rule. Through restarts and reloads it binds exactly while it is active.
local M = { operations = {} }

local FORBIDDEN = 77
local RULE = {
  id = "unlucky",
  trigger = { tool = "pay", phase = "gate" },
  condition = { op = "==", field = "amount", value = FORBIDDEN },
  action = { type = "reject", message = "Not that amount." },
}

M.operations.change_rule = {
  weight = 1,
  run = function(world)
    local change = ({ active = "rule_retire", retired = "rule_approve" })[world.rule_state]
    local done, err = world:lua("request", change or "rule_add", change and { label = RULE.id } or { rules = { RULE } })
    world:note("%s", change or "rule_add")
    world:expect(done, "guards are in force", "the rule was not changed: %s", err and err.message)
    world.rule_state = change == "rule_retire" and "retired" or "active"
  end,
}

M.operations.meet_rule = {
  weight = 1,
  run = function(world, random)
    local reference = random:word()
    local function pay() return { call = "pay", args = { reference = reference, amount = FORBIDDEN } } end
    local turn = world:turn(random, random:pick(world.chats), "Pay the unlucky amount.", { pay })
    local payment = { paid = 0, amount = FORBIDDEN, turn = turn }
    world.payments[reference] = payment
    world:play(turn)
    local expected = world.rule_state == "active" and 0 or 1
    world:expect(
      payment.paid == expected,
      "guards are in force",
      "the rule is %s, and %d was paid",
      world.rule_state,
      payment.paid
    )
  end,
}

return M
