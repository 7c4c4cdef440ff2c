-- Attachments, small and large. One is found in its own conversation, reaches no other user's request, and is in no
-- file once its turn has been rewound.
local M = { operations = {} }

local FILLER = ("Lorem ipsum dolor amet, consectetur adipiscing elit.\n\n"):rep(400)

function M.setup(world) world.attached = {} end

-- Sends a turn through Lua, which alone is given files here. The model only answers, so nothing copies the canary.
local function say(world, random, chat, text, files)
  local turn = world:turn(random, chat, text, { function() return "Read." end })
  turn.via, turn.files = "lua", files
  world:play(turn)
  return turn
end

M.operations.attach_and_erase = {
  weight = 1,
  run = function(world, random)
    local chat, canary, topic = world:known_chat(random), random:word(), random:word()
    if not chat.id then return end
    local filler = random:one_in(3) and "" or FILLER
    local data =
      require("hippodb_agent.core.crypto").base64(("%sThe %s is %s.\n\n%s"):format(filler, topic, canary, filler))
    world.attached[canary] = chat.owner
    local turn = say(world, random, chat, "Read this.", { { name = "notes.txt", data = data } })
    if not (turn.result and turn.result.status == "completed") then return end
    if random:one_in(3) then world:kill() end
    local asking = say(world, random, chat, topic .. "?")
    local found = world:lua("request", "call", {
      name = "knowledge_search",
      args = { query = topic },
      user = chat.user,
      conversation = chat.id,
    })
    world:expect(
      filler == "" or tostring(found):find(canary, 1, true),
      "an attachment is found",
      "%s is missing",
      canary
    )
    local erased, err = world:lua(
      "rewind",
      { user = chat.user, conversation = chat.id },
      { turn = turn.result.turn_id - 1 }
    )
    world:expect(erased, "erasing works", "the rewind failed: %s", err and err.message)
    turn.is_gone, asking.is_gone, world.gone[canary] = true, true, true
    world:each_file(
      function(path, bytes)
        world:expect(not bytes:find(canary, 1, true), "what is erased is gone", "%s holds %s", path, canary)
      end
    )
  end,
}

function M.on_request(world, sent, turn)
  for canary, owner in pairs(world.attached) do
    local is_others = turn and turn.chat.owner ~= owner and sent.raw:find(canary, 1, true)
    world:expect(not is_others, "users are kept apart", "another user's request holds %s", canary)
  end
end

return M
