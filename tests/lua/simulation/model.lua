-- The careless model. It keeps no state, so a request that is sent again gets the same answer, as from a real one.
--
-- A message of the simulation's ends in "#N", the number of its turn. The turn's `rounds` are functions, each of which
-- gives one answer from what is in the request. After the last, and for any other request, the model copies all the
-- latest message, its recall and the tools' results into its reply.
local M = {}

local MAX_COPIED_BYTES = 600

-- The text without its turns' numbers, so that a copy of it starts no plan.
-- A long one loses its first words, whole, since half of a placeholder is no longer one.
function M.copy(text, max_bytes)
  text, max_bytes = text:gsub("#%d+", ""), max_bytes or MAX_COPIED_BYTES
  return #text > max_bytes and text:sub(-max_bytes):gsub("^%S*", "") or text
end

-- What the model sees of the turn in progress: its message as `text`, its `results` so far, and its `round`.
function M.view(world, request)
  local view = { results = {}, round = 1, request = request, text = "" }
  for at = #request.messages, 1, -1 do
    local message = request.messages[at]
    if message.role == "assistant" then
      view.round = view.round + 1
    elseif message.role == "tool" then
      table.insert(view.results, 1, message.text)
    else
      view.text, view.turn = message.text, world.turns[tonumber(message.text:match("#(%d+)%s*$"))]
      if view.turn or view.round == 1 and not view.results[1] and at == #request.messages then break end
    end
  end
  return view
end

function M.answer(view)
  local round = view.turn and view.request.tools[1] and view.turn.rounds[view.round]
  local step = round and round(view)
  return step or ("I saw: " .. M.copy(view.text .. " " .. table.concat(view.results, " ")))
end

return M
