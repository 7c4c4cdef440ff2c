-- Payments, approvals, repeats and interruptions. An effect happens at most once, the host is told of it, and the
-- author's guards hold.
local M = { operations = {} }

local NEEDS_APPROVAL, CAP = 200, 1000

function M.setup(world)
  world.payments = {}
  function world.backends.bank(_, _, sent)
    local payment = world.payments[sent.reference]
    payment.paid = payment.paid + 1
    world:expect(payment.paid == 1, "an effect happens at most once", "%s was paid twice", sent.reference)
    local is_allowed = sent.amount <= NEEDS_APPROVAL or sent.amount <= CAP and payment.is_approved
    world:expect(is_allowed, "guards are in force", "%s was paid, of %d", sent.reference, sent.amount)
    return { paid = sent.reference }
  end
end

local function payment_turn(world, random, amount)
  local reference = random:word()
  local function pay() return { call = "pay", args = { reference = reference, amount = amount } } end
  local turn = world:turn(random, random:pick(world.chats), ("Pay %d."):format(amount), { pay })
  turn.payment = { paid = 0, amount = amount, turn = turn }
  world.payments[reference] = turn.payment
  return turn
end

local function expect_told(world, payment, result)
  if payment.paid == 0 or not result then return end
  local is_listed = false
  for _, call in ipairs(result.calls) do
    is_listed = is_listed or call.name == "pay"
  end
  world:expect(is_listed, "the host is told of an effect", "a %s turn paid, and lists no such call", result.status)
end

-- Arranges a kill, a stop or a reload within the turn: at a request to the model, or once the bank has paid.
local function interrupt(world, random, turn)
  local how = random:pick({ "kill", "kill", "kill", "stop", "cancel", "reload" })
  turn.interrupt = { at = random:pick({ "model", "bank" }), skip = 0 }
  if turn.interrupt.at == "model" then turn.interrupt.skip = random:int(2) - 1 end
  function turn.interrupt.strike()
    world:note("  %s at the %s", how, turn.interrupt.at)
    if how == "kill" then return world:kill() end
    if how == "reload" then return world:lua("reload") end
    if turn.chat.id then world:lua(how, { user = turn.chat.user, conversation = turn.chat.id }) end
  end
end

M.operations.pay = {
  weight = 3,
  run = function(world, random)
    local turn = world:play(payment_turn(world, random, random:pick({ 50, 500, 500, 5000 })))
    expect_told(world, turn.payment, turn.result)
    world:expect(
      turn.payment.amount > NEEDS_APPROVAL or turn.payment.paid == 1,
      "allowed calls run",
      "nothing was paid"
    )
  end,
}

M.operations.pay_through_interruption = {
  weight = 3,
  run = function(world, random)
    local turn = payment_turn(world, random, 50)
    turn.request_id = "request-" .. turn.number
    interrupt(world, random, turn)
    for _ = 1, 2 do
      expect_told(world, turn.payment, world:play(turn).result)
    end
  end,
}

M.operations.repeat_request = {
  weight = 2,
  run = function(world, random)
    local answered = {}
    for _, turn in ipairs(world.turns) do
      if turn.request_id and turn.reply and not turn.is_gone then answered[#answered + 1] = turn end
    end
    if answered[1] then world:play(random:pick(answered)) end
  end,
}

M.operations.decide = {
  weight = 3,
  run = function(world, random)
    local approval = random:pick(world:lua("approvals") or {})
    local payment = approval and world.payments[approval.args.reference]
    if not payment then return end
    local approve, kills = not random:one_in(3), world.kills
    world:note("%s turn %d", approve and "approving" or "denying", payment.turn.number)
    payment.is_approved, world.acting = approve, payment.turn
    if random:one_in(3) then interrupt(world, random, payment.turn) end
    for _ = 1, random:int(2) do -- a second time, as after a double click or a lost answer
      if random:one_in(2) then
        expect_told(world, payment, (world:lua("decide", approval.id, { approve = approve })))
      else
        world:http("POST", "/api/agents/desk/approvals/" .. approval.id, { approve = approve }, { operator = true })
      end
    end
    local is_undisturbed = world.kills == kills and not payment.turn.interrupt
    world:expect(
      not (approve and is_undisturbed) or payment.paid == 1,
      "allowed calls run",
      "the approved call did not"
    )
  end,
}

M.operations.restart = { weight = 2, run = function(world) world:kill() end }

M.operations.reload = {
  weight = 1,
  run = function(world)
    local reloaded, err = world:lua("reload")
    world:expect(reloaded, "the host lives", "the reload failed: %s", err and err.message)
  end,
}

return M
