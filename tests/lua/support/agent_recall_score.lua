-- Plays a folder of turns.jsonl through an agent's own turns, one speaker as the user and the other as the model. Then
-- asks each question of queries.jsonl in a new conversation, in the first and second person, and scores how much of its
-- evidence is in the request. Under the default settings the questions are logged, and get in the way of later ones.
local clock = require("hippodb_agent.core.time")
local by_conversation = require("support.by_conversation")
local hippo = require("hippodb_agent")
local testing = require("hippodb_agent.testing")

local BYTES_PER_TOKEN = 4
local SMALL_TALK = 200

local function text_of(turn)
  return (turn.text .. (turn.caption and " " .. turn.caption or "")):gsub("%s+", " "):match("^ ?(.-) ?$")
end

local ME = { subject = "I", object = "me", owner = "my", be = "am", was = "was" }
local YOU = { subject = "you", object = "you", owner = "your", be = "are", was = "were" }

local function as_pronoun(question, name, person)
  question = question:gsub("%f[%w]" .. name .. "'s?%f[%W]", person.owner)
  for verb, form in pairs({ does = "do", has = "have", is = person.be, was = person.was }) do
    for _, written in ipairs({ verb, (verb:gsub("^.", string.upper)) }) do
      question = question:gsub("%f[%w]" .. written .. " " .. name .. "%f[%W]", form .. " " .. person.subject)
    end
  end
  for preposition in ("to for with about from of by"):gmatch("%S+") do
    question = question:gsub("%f[%w]" .. preposition .. " " .. name .. "%f[%W]", preposition .. " " .. person.object)
  end
  return (question:gsub("%f[%w]" .. name .. "%f[%W]", person.subject))
end

-- A session is a conversation. Where the model's speaker opens one, the user has said only hello.
local function play(agent, turns, user, state)
  local index = 1
  while turns[index] do
    local first = turns[index]
    local said = first.speaker == user and first
    local reply = turns[said and index + 1 or index]
    reply = reply and reply.speaker ~= user and reply.session == first.session and reply
    index = index + (said and 1 or 0) + (reply and 1 or 0)
    state.now, state.reply = clock.parse(first.time) + index, reply and text_of(reply) or "Bye."
    assert(
      agent:chat(said and text_of(said) or "Hello.", { conversation = "s" .. first.session }).status == "completed"
    )
  end
end

local function request_of(agent, text, conversation)
  assert(agent:chat(text, { conversation = conversation }).status == "completed")
  local ask = table.remove(agent.asks)
  local parts = { ask.system }
  for _, message in ipairs(ask.messages) do
    parts[#parts + 1] = (message.context or "") .. "\n" .. message.text
  end
  return table.concat(parts, "\n"), ask.messages[#ask.messages].context or ""
end

-- Returns the means of the evidence found and of the tokens, each by conversation, by category and for "all"; and how
-- often, and with how many tokens, recall answers small talk from another conversation.
return function(folder, settings)
  local turns, queries = by_conversation(folder .. "/turns.jsonl"), by_conversation(folder .. "/queries.jsonl")
  local found, tokens, counts, state, now = {}, {}, {}, {}, clock.now
  local chatter, names = { share = 0, tokens = 0 }, hippo.json.keys(queries)
  local _ <close> = require("hippodb_agent.lib.defer")(function() clock.now = now end)
  clock.now = function() return state.now or now() end
  for number, name in ipairs(names) do
    local agent <close> =
      testing.open(hippo.agent({ name = "friend" }), { model = function() return state.reply end, settings = settings })
    local spoken, by_id, other = turns[name], {}, nil
    for _, turn in ipairs(spoken) do
      by_id[turn.id], other = turn, other or turn.speaker ~= spoken[1].speaker and turn.speaker
    end
    play(agent, spoken, spoken[1].speaker, state)
    state.reply = "Let me think."
    for _, question in ipairs(queries[name]) do
      state.now = state.now + 60
      local request =
        request_of(agent, as_pronoun(as_pronoun(question.query, spoken[1].speaker, ME), other, YOU), question.id)
      local held = 0
      for _, id in ipairs(question.gold) do
        held = held + (request:find(text_of(by_id[id]), 1, true) and 1 or 0)
      end
      for _, group in ipairs({ "all", name, "category " .. question.category }) do
        found[group], counts[group] = (found[group] or 0) + held / #question.gold, (counts[group] or 0) + 1
        tokens[group] = (tokens[group] or 0) + #request / BYTES_PER_TOKEN
      end
    end
    request_of(agent, "Hello.", "chatter")
    for index = 1, SMALL_TALK do
      local _, context = request_of(agent, turns[names[number % #names + 1]][index].text, "chatter")
      local recalled = context:match("<recalled>.*</recalled>") or ""
      chatter.share = chatter.share + (recalled ~= "" and 1 or 0) / SMALL_TALK / #names
      chatter.tokens = chatter.tokens + #recalled / BYTES_PER_TOKEN / SMALL_TALK / #names
    end
  end
  for group, count in pairs(counts) do
    found[group], tokens[group] = found[group] / count, tokens[group] / count
  end
  return found, tokens, chatter
end
