---The conversation log: each exchange is written in the background, and a new conversation is told of the last few.
local core_time = require("hippodb_agent.core.time")
local memory_feature = require("hippodb_agent.features.memory.feature")
local tables = require("hippodb_agent.lib.tables")
local text = require("hippodb_agent.core.text")

local M = {}

local MAX_LOGGED_BYTES = 64 << 10
local PRELOAD_MIN_SCORE = 30
local SHARED_LOG_PAGE = 200
local SAID_AT = "said_at"

---How the shared fabric names a user: in the session ids of their exchanges, and on the concepts that they wrote.
---@param user? string
---@return string
function M.author(user) return require("hippodb_agent.features.memory").user_fabric("from", user) end

---The label of the concept that is the user. In a fabric that users share, each needs their own.
---@param turn hippo.Turn
---@return string
function M.user_label(turn)
  return memory_feature.of(turn.runtime).is_private and "user" or "user " .. M.author(turn.user):sub(-12)
end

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

---An entry of the conversation log.
---@param turn hippo.Turn or one that stands in for it
---@param request string masked
---@param reply string as the user saw it
---@param outcome { status: string, rounds: integer, failures: integer, time: number }
---@return table
function M.entry_of(turn, request, reply, outcome)
  local replied = outcome.status == "completed" and reply ~= ""
  return {
    request = text.cut(turn:reveal(request), MAX_LOGGED_BYTES),
    reply = replied and text.cut(reply, MAX_LOGGED_BYTES) or nil,
    llmReplied = replied,
    score = replied and math.max(10, 80 - 5 * (outcome.rounds - 1) - 15 * outcome.failures) or 0,
    roundCount = outcome.rounds,
    sessionId = memory_feature.of(turn.runtime):session(turn.user, turn.conversation_id),
    time = core_time.format(outcome.time, 3),
  }
end

---@param turn hippo.Turn
---@param entry table
local function write(turn, entry)
  local memory = memory_feature.of(turn.runtime)
  local _, err
  if not memory.is_private then
    _, err = memory:provision()
  end
  if not err then
    _, err = memory:of(turn.user, turn):call("log_conversation", entry)
  end
  if not err then return end
  memory:fell_behind(turn.user)
  turn.runtime.log:warn("an exchange was not logged to memory, and will be sent again: %s", err.message)
end

---@param turn hippo.Turn
function M.finish(turn)
  if turn.kind == "call" then return end
  if turn.kind == "resume" or turn.status == "waiting" then
    turn.conversation:set(SAID_AT, turn.status == "waiting" and turn:state(M).said_at or nil)
  end
  if turn.round > 0 and turn.status ~= "waiting" and turn.settings.memory_log_conversations then
    turn.logged_at = core_time.now()
  end
end

---Runs once the journal has taken the turn, which it refuses to do if an erasure has overtaken it.
---@param turn hippo.Turn
function M.log(turn)
  if not turn.logged_at or turn.is_unlogged then return end
  local result = turn.result --[[@as hippo.TurnResult]]
  local failures = #tables.only(turn.calls, function(call) return call.is_error end)
  local outcome = { status = turn.status, rounds = turn.round, failures = failures, time = M.said_at(turn) }
  local entry = M.entry_of(turn, turn.text, result.text, outcome)
  entry.toolsUsed = result.tools_used[1] and result.tools_used
  memory_feature.of(turn.runtime):write_later(turn.user, write, turn, entry)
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

return M
