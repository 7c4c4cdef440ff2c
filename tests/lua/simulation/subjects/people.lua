-- People talk, and the model remembers and delegates. Nothing of one user's reaches another.
local model = require("simulation.model")

local M = { operations = {} }

M.operations.talk = {
  weight = 3,
  run = function(world, random)
    local text = random:pick({ "Hello.", "What did I say the word was?", "What do you know about my landlord?" })
    world:say(random, random:pick(world.chats), text)
  end,
}

local function remember(view)
  local facts = { { attribute = "note", value = model.copy(view.text, 160) } }
  return { call = "memory_remember", args = { label = "landlord", facts = facts } }
end

local function search() return { call = "memory_think", args = { about = "landlord word" } } end

local function delegate(view) return { call = "helper", args = { message = model.copy(view.text) } } end

M.CARELESS_ROUNDS = { remember, search, delegate }

M.operations.use_memory_or_helper = {
  weight = 3,
  run = function(world, random)
    local rounds = { random:pick(M.CARELESS_ROUNDS), random:one_in(2) and random:pick(M.CARELESS_ROUNDS) or nil }
    world:say(random, random:pick(world.chats), "This is about my landlord.", rounds)
  end,
}

local function expect_own(world, owner, text, place)
  for _, turn in ipairs(world.turns) do
    local is_apart = turn.chat.owner == owner or not text:find(turn.word, 1, true)
    world:expect(is_apart, "callers are kept apart", "%s of %s holds %s's %s", place, owner, turn.chat.owner, turn.word)
  end
end

function M.on_request(world, request, turn) expect_own(world, turn.chat.owner, request.raw, "a request") end

function M.on_reply(world, turn, reply) expect_own(world, turn.chat.owner, reply, "a reply") end

return M
