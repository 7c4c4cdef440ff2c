-- Scheduled payments, with a kill or a reload at any step. A schedule that was accepted runs, and runs once.
local wait_until = require("support.processes").wait_until

local M = { operations = {} }

function M.setup(world) world.settings.schedule_lease_s = 0.1 end

M.operations.schedule = {
  weight = 2,
  run = function(world, random)
    local chat, reference = world:known_chat(random), random:word()
    if not chat.id then return end
    local function pay() return { call = "pay", args = { reference = reference, amount = 50 } } end
    local turn = world:turn(random, chat, "Pay 50 later.", { pay })
    local payment, where = { paid = 0, amount = 50, turn = turn }, { user = chat.user, conversation = chat.id }
    turn.via, turn.request_id, world.payments[reference], world.acting = "lua", nil, payment, turn

    local how, at =
      random:pick({ "kill", "kill", "kill", "reload" }), random:pick({ "set", "model", "bank", "nothing" })
    local function strike() return how == "kill" and world:kill() or how == "reload" and world:lua("reload") end
    turn.interrupt = { at = at, skip = at == "model" and random:int(2) - 1 or 0, strike = strike }
    world:note("%s in %s by a schedule, with a %s at %s: %s", chat.owner, chat.id, how, at, turn.text)
    world:tell("on_send", turn)
    local kills = world.kills
    local set = world:lua("schedule", { text = turn.text, user = chat.user, conversation = chat.id, after_s = 0 })
    world:expect(set or world.kills ~= kills, "the host lives", "a schedule was refused")
    world:reach("set", turn)
    wait_until(function()
      local waiting = world:lua("schedules", where)
      return waiting and not waiting[1]
    end, world.patience_ms) -- after a kill, one request to workers can take over 20 s

    local count = 0
    for _, message in ipairs(world:lua("history", where)) do
      count = count + (message.role == "user" and message.text:find("#" .. turn.number .. "$") and 1 or 0)
    end
    world:expect(count == 1, "a due turn runs once", "turn %d is in its conversation %d times", turn.number, count)
    -- Only a kill that comes while the call is on its way leaves its outcome open.
    world:expect(payment.paid == 1 or at == "set" and how == "kill", "allowed calls run", "the scheduled call did not")
  end,
}

return M
