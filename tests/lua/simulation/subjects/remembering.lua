-- The process is killed as soon as it has answered, which may be before the exchange has reached memory.
local M = { operations = {} }

M.operations.kill_after_answer = {
  weight = 1,
  run = function(world, random)
    local chat = world:known_chat(random)
    local turn = world:say(random, chat, "Please keep this in mind.")
    if not (turn.result and turn.result.status == "completed") then return end
    world:kill()
    local log = world:lua("request", "memory", { user = chat.user, op = "conversations", args = { limit = 1000 } })
    local count = 0
    for _, entry in ipairs(log and log.conversations or {}) do
      count = count + (entry.request:find(turn.word, 1, true) and 1 or 0)
    end
    world:expect(count == 1, "each answered message is in memory once", "%s is there %d times", turn.word, count)
  end,
}

return M
