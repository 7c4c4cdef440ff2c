---The conversation log: each exchange is written in the background, and a new conversation starts from the last few.
local core_time = require("hippodb_agent.core.time")
local defer = require("hippodb_agent.lib.defer")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_LOGGED_BYTES = 64 << 10
local MAX_PRELOADED_BYTES = 2000
local PRELOAD_MIN_SCORE = 30
local SHARED_LOG_PAGE = 200
local SAID_AT = "said_at"

---How the shared fabric names a user: in the session ids of their exchanges, and on the concepts that they wrote.
---@param user? string
---@return string
function M.author(user) return require("hippodb_agent.features.memory").user_fabric("from", user) end

---@param session any of an exchange in the shared fabric
---@param author string
---@return boolean
function M.is_by(session, author) return type(session) == "string" and session:sub(1, #author + 1) == author .. ":" end

---A turn that was paused for an approval keeps the time of its message.
---@param turn hippo.Turn
function M.open(turn) turn:state(M).said_at = turn.kind == "resume" and turn.conversation:get(SAID_AT) or turn.time end

---When the turn's message was sent, in seconds.
---@param turn hippo.Turn
---@return number
function M.said_at(turn) return turn:state(M).said_at end

---@param turn hippo.Turn
---@return integer
local function score_of(turn)
  local failures = #tables.only(turn.calls, function(call) return call.is_error end)
  return math.max(10, 80 - 5 * (turn.round - 1) - 15 * failures)
end

---@param turn hippo.Turn
---@param request string masked
---@return table
local function entry_of(turn, request)
  local result = turn.result --[[@as hippo.TurnResult]]
  local replied = turn.status == "completed" and result.text ~= ""
  return {
    request = text.cut(turn:reveal(request), MAX_LOGGED_BYTES),
    reply = replied and text.cut(result.text, MAX_LOGGED_BYTES) or nil,
    llmReplied = replied,
    score = replied and score_of(turn) or 0,
    roundCount = turn.round,
    toolsUsed = result.tools_used[1] and result.tools_used,
    sessionId = memory_feature.of(turn.runtime):session(turn.user, turn.conversation_id),
    time = core_time.format(turn:state(M).said_at, 3),
  }
end

---@param runtime hippo.Runtime
---@param client hippo.Memory
---@param entry table
local function write(runtime, client, entry)
  local _, err
  if not memory_feature.of(runtime).is_private then
    _, err = memory_feature.of(runtime):provision()
  end
  if not err then
    _, err = client:call("log_conversation", entry)
  end
  if err then runtime.log:warn("an exchange was not logged to memory: %s", err.message) end
end

---@param turn hippo.Turn
---@param entry table
local function write_later(turn, entry)
  local runtime, user = turn.runtime, turn.user or ""
  local memory = memory_feature.of(runtime)
  local jobs = memory.writing[user] or {}
  local client = memory:of(turn.user, turn)
  local job ---@type hippo.Task
  job = runtime:background({ finish = true }, function()
    local _ <close> = defer(function()
      jobs[job] = nil
      if not next(jobs) then memory.writing[user] = nil end
    end)
    write(runtime, client, entry)
  end)
  memory.writing[user], jobs[job] = jobs, true
end

---@param turn hippo.Turn
function M.finish(turn)
  local conversation = turn.conversation
  if turn.kind == "call" then return end
  if turn.kind == "resume" or turn.status == "waiting" then
    conversation:set(SAID_AT, turn.status == "waiting" and turn:state(M).said_at or nil)
  end
end

---Runs once the journal has taken the turn, which it refuses to do if an erasure has overtaken it.
---@param turn hippo.Turn
function M.log(turn)
  local stored = turn.conversation.turns[#turn.conversation.turns]
  if not stored or stored.id ~= turn.id or turn.round == 0 or turn.is_unlogged or turn.status == "waiting" then
    return
  end
  if turn.settings.memory_log_conversations then write_later(turn, entry_of(turn, stored.messages[1].text)) end
end

---@param turn hippo.Turn
---@param value string
---@param from_user? boolean
local function preloaded(turn, value, from_user)
  local masked = turn:mask(value, from_user)
  return #masked > MAX_PRELOADED_BYTES and text.cut(masked, MAX_PRELOADED_BYTES) .. " …" or masked
end

---Only a conversation that has never been used is preloaded. One that was reset stays empty.
---@param turn hippo.Turn
---@return boolean
function M.wants_preload(turn)
  return turn.settings.session_context_preload > 0 and turn.settings.history_window ~= 0 and turn.conversation:is_new()
end

---Sets `reads.recent` to the user's last good exchanges.
---@param turn hippo.Turn
---@param client hippo.Memory
---@param reads hippo.TurnReads
---@return true?, hippo.Error?
function M.read_recent(turn, client, reads)
  local memory, wanted = memory_feature.of(turn.runtime), turn.settings.session_context_preload
  local limit = memory.is_private and wanted or SHARED_LOG_PAGE
  local wish = { limit = limit, minScore = PRELOAD_MIN_SCORE, onlyReplied = true }
  if not client:can_be_down() then wish.count = false end -- not in the protocol
  local reply, err = client:call("conversations", wish)
  if not reply then return nil, err end
  local author = not memory.is_private and M.author(turn.user)
  local own = tables.only(reply.conversations, function(entry)
    local is_whole = type(entry.request) == "string" and type(entry.reply) == "string"
    return is_whole and (not author or M.is_by(entry.sessionId, author))
  end)
  reads.recent = table.move(own, math.max(#own - wanted, 0) + 1, #own, 1, {})
  return true
end

---@param turn hippo.Turn
---@param recent table[]
function M.preload(turn, recent)
  local masked = {}
  for index, entry in ipairs(recent) do
    masked[index] = { request = preloaded(turn, entry.request, true), reply = preloaded(turn, entry.reply) }
  end
  turn.conversation:seed(masked)
end

return M
