-- A front end asks for a chat's title. That request is offered no tools, and nothing of it is kept.
local M = { operations = {} }

M.operations.ask_for_title = {
  weight = 1,
  run = function(world, random)
    local chat = random:pick(world.chats)
    if chat.via[1] ~= "v1" then return end
    local turn = world:turn(random, chat, "### Task:\nGenerate a title.")
    turn.is_housekeeping, turn.request_id, world.acting = true, nil, turn
    world:note("a title for %s", chat.owner)
    local body = { model = "desk", user = chat.user, messages = { { role = "user", content = turn.text } } }
    local answer = world:http("POST", "/v1/chat/completions", body)
    world:expect(answer.choices, "housekeeping leaves nothing", "it was not answered")
    world:each_file(
      function(path, bytes)
        world:expect(not bytes:find(turn.word, 1, true), "housekeeping leaves nothing", "%s holds it", path)
      end
    )
  end,
}

function M.on_request(world, request, turn)
  local has_tools = turn.is_housekeeping and request.raw:find('"tools"', 1, true)
  world:expect(not has_tools, "housekeeping leaves nothing", "it was offered tools")
  for _, other in ipairs(world.turns) do
    local returns = other.is_housekeeping and other ~= turn and request.raw:find(other.word, 1, true)
    world:expect(not returns, "housekeeping leaves nothing", "a later request holds it")
  end
end

return M
