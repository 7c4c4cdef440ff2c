-- Questions, answers and handoffs, with kills between and within their steps. No question is lost, no write is sent
-- twice, and a specialist keeps its conversation until it hands that back.
local M = { operations = {} }

local ANSWERS = { ["How many nights?"] = 3, ["How many rooms?"] = 2 }

function M.setup(world)
  world.stays = {}
  function world.backends.hotel(_, path, sent)
    local stay = world.stays[sent.reference]
    world:expect(not stay[path], "an effect happens at most once", "%s was sent twice for %s", path, sent.reference)
    stay[path] = true
    local is_right = path ~= "bookings" or sent.nights == 3 and sent.rooms == 2
    world:expect(is_right, "an answer reaches its question", "%s nights and %s rooms", sent.nights, sent.rooms)
    return { ok = true }
  end
end

function M.on_request(_, request, turn, view)
  if not (view.turn and turn.speaker and request.tools[1]) or turn.is_housekeeping then return end
  local speaker = request.raw:find("You are the concierge", 1, true) and "concierge" or "desk"
  if view.round == 1 then turn.spoke = turn.spoke or speaker end
end

local function maybe_kill(world, random)
  if not random:one_in(2) then return end
  world:note("  kill")
  world:kill()
end

local function question_in(world, chat)
  for _, wait in ipairs(world:lua("waiting", { user = chat.user, conversation = chat.id, kind = "question" }) or {}) do
    if wait.user == chat.user and wait.turn_id >= chat.asked_in then return wait end
  end
end

local function give_answer(world, random, chat, question, is_latest)
  local value, how = ANSWERS[question.text], random:pick({ "lua", "api", is_latest and "message" or "lua" })
  world:note("  answering %q by %s", question.text, how)
  if how == "message" then return world:lua("chat", tostring(value), { user = chat.user, conversation = chat.id }) end
  for _ = 1, random:int(2) do -- a second time, as after a double click or a lost reply
    if how == "api" and chat.user then
      local path = ("/api/agents/desk/conversations/%s/answers/%s"):format(chat.id, question.id)
      world:http("POST", path, { value = value, user = chat.user })
    else
      world:lua("answer", question.id, value)
    end
  end
end

local function book(world, random, chat)
  local reference, stay = random:word(), {}
  world.stays[reference] = stay
  local turn = world:say(random, chat, "Book a room.", {
    function() return { call = "book", args = { reference = reference } } end,
  })
  chat.asked_in = turn.result and turn.result.turn_id or math.huge
  for _ = 1, 2 do
    maybe_kill(world, random)
    local talks = random:one_in(3)
    if talks then world:say(random, chat, "One moment.") end
    local question = question_in(world, chat)
    world:expect(question, "no question is lost", "none waits for %s", reference)
    if not question then return end
    world.acting, turn.interrupt = turn, nil
    if random:one_in(4) then turn.interrupt = { at = "hotel", skip = 0, strike = function() world:kill() end } end
    give_answer(world, random, chat, question, not talks)
    if turn.interrupt then return end -- the call's outcome is unknown, and it is not made again
  end
  world:expect(stay.bookings, "allowed calls run", "%s was answered, and not booked", reference)
end

local function chat_with_id(world, random)
  local chat = world:known_chat(random)
  return chat.id and chat or chat_with_id(world, random)
end

M.operations.ask_and_answer = {
  weight = 2,
  run = function(world, random) book(world, random, chat_with_id(world, random)) end,
}

local function say_to(world, random, chat, speaker, text, rounds)
  local turn = world:turn(random, chat, text, rounds)
  turn.speaker = speaker
  world:play(turn)
  world:expect(turn.spoke == speaker, "a handoff lasts until it is handed back", "%s got %q", turn.spoke, text)
end

-- Both models follow a turn's plan, each from its own first round.
local function call_if(name)
  return function(view)
    local is_concierge = view.request.raw:find("You are the concierge", 1, true) ~= nil
    if is_concierge == (name == "hand_back") then
      return { call = name, args = { summary = is_concierge and "Done." or nil } }
    end
  end
end

M.operations.hand_over = {
  weight = 2,
  run = function(world, random)
    local chat = chat_with_id(world, random)
    say_to(world, random, chat, "desk", "Get me the concierge.", { call_if("to_concierge") })
    maybe_kill(world, random)
    if random:one_in(2) then book(world, random, chat) end
    say_to(world, random, chat, "concierge", "That is all.", { call_if("hand_back") })
    maybe_kill(world, random)
    say_to(world, random, chat, "desk", "Hello again.")
  end,
}

return M
