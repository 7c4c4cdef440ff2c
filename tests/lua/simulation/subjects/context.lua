-- Each request begins with the one before it, but for just after a compaction, an erasure or a change to the agent.
-- The provider refuses a history that is not valid, and a third of the runs compact every few turns.
local hippo = require("hippodb_agent")

local json = hippo.json

local M = { operations = {} }

-- A step whose name holds one of these may change what was sent before.
local REWRITING = { "erase", "forget", "rewind", "edit_in_front_end", "fork", "reset", "delete", "change_rule" }

function M.setup(world, random)
  world.sent, world.settled = {}, {} -- by chat: the last request, and the last of a turn that was answered
  world.summarised = {}
  if random:one_in(3) then
    world.settings.history_max_tokens = 600
    world:note("HISTORY_MAX_TOKENS is 600")
  end
end

M.operations.talk_at_length = {
  weight = 1,
  run = function(world, random)
    local chat = random:pick(world.chats)
    for _ = 1, 3 do
      world:say(random, chat, ("It is a long story. "):rep(25))
    end
  end,
}

local function is_rewriting(world)
  local at = #world.log
  while not world.log[at]:find("^%[") do
    at = at - 1
  end
  for _, word in ipairs(REWRITING) do
    if world.log[at]:find(word, 1, true) then return true end
  end
end

-- The bytes from the tools on, without the cache marks, which move, and the brackets that close the body.
local function cached_part(request)
  local body, parts = request.body, {}
  for _, field in ipairs({ "tools", "system", "instructions", "systemInstruction", "messages", "input", "contents" }) do
    parts[#parts + 1] = body[field] and json.encode(body[field])
  end
  return (table.concat(parts):gsub(',"cache_control":%b{}', ""):gsub("[%]}]+$", ""))
end

-- The first compaction adds a tool, and each later one changes a summary or leaves another note.
local function compactions(bytes)
  local found = { bytes:match("<earlier>.*</earlier>") } -- a careless summary may quote the closing tag
  for note in bytes:gmatch("%[[TC][hu][et][^%]]- bytes [^%]]*%]") do
    found[#found + 1] = note
  end
  return table.concat(found) .. tostring(bytes:find('"read_earlier"', 1, true) ~= nil)
end

function M.on_request(world, request, turn, view)
  -- A careless summary can come out the same twice, so the request for it is the surer sign of a compaction.
  if (request.system or ""):find("^Summarise the conversation") then world.summarised[turn.chat] = true end
  local is_own = view.turn and not turn.is_housekeeping and request.raw:find('"discover_more_tools"', 1, true)
  if not is_own or is_rewriting(world) or not request.raw:find('"helper"', 1, true) then return end
  local last, now = world.sent[turn.chat], { bytes = cached_part(request), turn = turn, kills = world.kills }
  -- A kill loses the rounds that were not yet saved.
  local before = last and last.kills == world.kills and last or world.settled[turn.chat]
  world.sent[turn.chat] = now
  local was_summarised = world.summarised[turn.chat] and now.bytes:find("<earlier>", 1, true)
  world.summarised[turn.chat] = nil
  if not before or now.bytes:sub(1, #before.bytes) == before.bytes then return end
  local at = 1
  while now.bytes:byte(at) == before.bytes:byte(at) do
    at = at + 1
  end
  world:expect(
    world.settings.history_max_tokens and (was_summarised or compactions(now.bytes) ~= compactions(before.bytes)),
    "a request begins with the one before",
    "it had %q, and now has %q",
    before.bytes:sub(math.max(at - 80, 1), at + 120),
    now.bytes:sub(math.max(at - 80, 1), at + 120)
  )
end

-- A turn that came to nothing is not kept, so a new attempt is compared with the last that was answered.
function M.on_send(world, turn) world.sent[turn.chat] = nil end

function M.on_reply(world, turn, reply)
  local last = world.sent[turn.chat]
  if last and last.turn == turn and reply ~= "" then world.settled[turn.chat] = last end
end

function M.after_step(world)
  if is_rewriting(world) then
    world.sent, world.settled = {}, {}
  end
end

return M
