-- Erasing, forgetting, rewinding, forking and deleting. What goes is in no file and no later request, and all else is
-- still there.
--
-- A turn here tells a canary. One that stores a fact tells it in other words than the fact's value, so only its links
-- lead to it. The model copies only values: no link can follow a message that it has put into another.
local M = { operations = {} }

function M.setup(world)
  world.gone, world.told = {}, {}
end

local function own_chat(world, random)
  local chat = world:known_chat(random)
  return chat.id and chat or own_chat(world, random)
end

local function where(chat, fields)
  fields = fields or {}
  fields.user, fields.conversation = chat.user, chat.id
  return fields
end

local function answer(text)
  return function() return text end
end

-- Gives what was told, or nil if its turn did not complete.
local function tell(world, random, chat, stores)
  local told = { chat = chat, canary = random:word(), rounds = { answer("Noted.") } }
  if stores then
    told.label, told.value = random:word(), random:word() .. "7"
    local args = { label = told.label, facts = { { attribute = "code", value = told.value } } }
    told.rounds = { answer({ call = "memory_remember", args = args }), answer("Noted.") }
  end
  told.turn = world:say(random, chat, ("Keep %s in mind."):format(told.canary), told.rounds)
  told.id = told.turn.result and told.turn.result.turn_id
  if not told.turn.reply or told.turn.result and told.turn.result.status ~= "completed" then return nil end
  table.insert(world.told, told)
  return told
end

-- Has another of the owner's conversations recall it, and with `repeats` say its value.
local function recall(world, random, told, repeats)
  local chat = own_chat(world, random)
  if chat.owner ~= told.chat.owner then return end
  local function reply(view)
    return repeats and view.request.raw:find(told.value, 1, true) and "It is " .. told.value or "Yes."
  end
  local search = answer({ call = "memory_think", args = { about = told.label } })
  local rounds = repeats and random:one_in(2) and { search, reply } or { reply }
  world:say(random, chat, ("Do I keep a code in mind? %s"):format(told.label or ""), rounds)
end

local function history_of(world, chat) return world:lua("history", where(chat, { turns = 1000 })) or {} end

-- The turns of all the named chats, by a key, with the user's message of each.
local function stored_turns(world)
  local stored = {}
  for _, chat in ipairs(world.chats) do
    for _, message in ipairs(chat.id and not chat.owner:find("^nobody") and history_of(world, chat) or {}) do
      local number = message.role == "user" and message.text:match("#(%d+)%s*$")
      if number then stored[chat.owner .. " " .. chat.id .. " #" .. number] = { chat = chat, id = message.turn } end
    end
  end
  return stored
end

local function memory_of(world, chat)
  return (world:lua("request", "memory_export", { user = chat.user }) or {}).text or ""
end

-- Runs `take`. Then the words must be in no file, and every turn and fact that `may_go` does not name must be left.
local function check(world, words, may_go, take)
  local before = stored_turns(world)
  take()
  for _, word in ipairs(words) do
    world.gone[word] = true
  end
  local after = stored_turns(world)
  for key, turn in pairs(before) do
    world:expect(after[key] or may_go(turn), "nothing else is erased", "the turn %s has gone", key)
    world:expect(not (after[key] and may_go(turn)), "what is erased is gone", "the turn %s is still there", key)
  end
  for _, told in ipairs(world.told) do
    local memory = memory_of(world, told.chat)
    for _, word in ipairs({ told.canary, told.value }) do
      world:expect(world.gone[word] or memory:find(word, 1, true), "nothing else is erased", "memory has lost %s", word)
    end
  end
  world:each_file(function(path, bytes)
    for word in pairs(world.gone) do
      local at = bytes:find(word, 1, true)
      local around = at and bytes:sub(math.max(at - 200, 1), at + 100):gsub("[^ -~]", ".")
      world:expect(not at, "what is erased is gone", "%s holds %s in: %s", path, word, around)
    end
  end)
end

local function request(world, method, args)
  world:note("  %s %s", method, require("hippodb_agent").json.encode(args))
  local reply, err = world:lua("request", method, args)
  world:expect(reply, "erasing works", "%s failed: %s", method, err and err.message)
  return reply
end

-- The other subjects may send a turn again, which must then be refused.
local function mark_gone(world, is_gone)
  for _, turn in ipairs(world.turns) do
    turn.is_gone = turn.is_gone or is_gone(turn)
  end
end

M.operations.tell = {
  weight = 1,
  run = function(world, random) tell(world, random, own_chat(world, random), random:one_in(2)) end,
}

M.operations.erase_fact = {
  weight = 2,
  run = function(world, random)
    local told = tell(world, random, own_chat(world, random), true)
    if not told then return end
    recall(world, random, told, true)
    if random:one_in(4) then world:kill() end
    local attribute = random:one_in(2) and "code" or nil
    local function is_writer(turn) return turn.chat == told.chat and turn.id == told.id end
    check(world, { told.canary, told.value }, is_writer, function()
      if random:one_in(2) then
        return request(world, "erase", { user = told.chat.user, concept = told.label, attribute = attribute })
      end
      local forget = { call = "memory_forget", args = { label = told.label, attribute = attribute } }
      world:say(random, told.chat, "Forget the code.", { answer(forget), answer("Done.") })
    end)
    told.turn.is_gone = true
  end,
}

M.operations.erase_text = {
  weight = 1,
  run = function(world, random)
    local told = tell(world, random, own_chat(world, random))
    if not told then return end
    recall(world, random, told)
    local function is_teller(turn) return turn.chat == told.chat and turn.id == told.id end
    check(
      world,
      { told.canary },
      is_teller,
      function() request(world, "erase", { user = told.chat.user, text = told.canary:upper() }) end
    )
    told.turn.is_gone = true
  end,
}

M.operations.erase_user = {
  weight = 1,
  run = function(world, random)
    local owner, words = own_chat(world, random), {}
    tell(world, random, owner, true)
    for _, told in ipairs(world.told) do
      if told.chat.owner == owner.owner then table.move({ told.canary, told.value }, 1, 2, #words + 1, words) end
    end
    local function is_owners(turn) return turn.chat.owner == owner.owner end
    check(world, words, is_owners, function() request(world, "erase", { user = owner.user, all = true }) end)
    mark_gone(world, is_owners)
    for _, chat in ipairs(world.chats) do
      if chat.owner == owner.owner then chat.transcript = {} end
    end
  end,
}

M.operations.rewind = {
  weight = 2,
  run = function(world, random)
    local chat = own_chat(world, random)
    local told = tell(world, random, chat, random:one_in(2))
    if not told then return end
    local function is_later(turn) return turn.chat == chat and turn.id >= told.id end
    recall(world, random, told)
    check(
      world,
      { told.canary, told.value },
      is_later,
      function() request(world, "rewind", where(chat, { turn = told.id - 1 })) end
    )
    mark_gone(world, function(turn) return turn.chat == chat and turn.number >= told.turn.number end)
  end,
}

M.operations.edit_in_front_end = {
  weight = 1,
  run = function(world, random)
    local chat = world:known_chat(random)
    if chat.id or not tell(world, random, chat) then return end
    local transcript = chat.transcript
    local told = tell(world, random, chat, random:one_in(2))
    if not told then return end
    chat.transcript, told.turn.is_gone = transcript, true
    world.gone[told.canary], world.gone[told.value or told.canary] = true, true
    check(world, {}, function() end, function() tell(world, random, chat) end)
  end,
}

M.operations.fork_and_delete = {
  weight = 2,
  run = function(world, random)
    local source = own_chat(world, random)
    local shared = tell(world, random, source, true)
    if not shared then return end
    local fork = { owner = source.owner, user = source.user, via = { "lua" }, id = random:word(), transcript = {} }
    request(world, "fork", where(source, { turn = shared.id, to = fork.id }))
    table.insert(world.chats, fork)
    local told = tell(world, random, fork)
    if not told then return end
    world:expect(
      world.provider.requests[#world.provider.requests].raw:find(shared.canary, 1, true),
      "a fork goes on",
      "%s is missing",
      shared.canary
    )
    recall(world, random, told)
    check(
      world,
      { told.canary },
      function(turn) return turn.chat == fork end,
      function() request(world, "delete", where(fork)) end
    )
    table.remove(world.chats)
    mark_gone(world, function(turn) return turn.chat == fork end)
  end,
}

function M.on_request(world, sent)
  for word in pairs(world.gone) do
    world:expect(not sent.raw:find(word, 1, true), "what is erased is gone", "a request holds %s", word)
  end
end

return M
