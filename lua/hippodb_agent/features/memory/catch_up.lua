---An exchange is logged after its turn is in the journal, so a crash or an outage between the two keeps it out of
---memory. The first time that a process serves a user, it logs their latest turns again. The store keeps each once.
local exchanges = require("hippodb_agent.features.memory.exchanges")
local memory_feature = require("hippodb_agent.features.memory.feature")
local time = require("hippodb_agent.core.time")

local M = {}

local TURNS = 16
---How far before the latest logged exchange to look for lost ones. A single process logs in order, so a few seconds are
---enough. With workers, another may have logged much since one crashed.
local SLACK_S, WORKERS_SLACK_S = 5, 86400

---@param runtime hippo.Runtime
---@param user string?
---@param id string
---@param since number
local function log_again(runtime, user, id, since)
  local past = require("hippodb_agent.features.memory.past").read(runtime, user, id, TURNS)
  local turn, calls = past.turn, {}
  for _, lost in ipairs(past.turns) do
    if lost.ended.logged_at and lost.ended.logged_at >= since then
      local outcome =
        { status = lost.ended.ended, rounds = lost.ended.rounds or 1, failures = 0, time = lost.ended.logged_at }
      local entry = exchanges.entry_of(turn, lost.said, turn:show(lost.reply), outcome)
      entry.origin, entry.late = lost.origin, true
      calls[#calls + 1] = { op = "log_conversation", args = entry }
    end
  end
  if calls[1] then assert(past:write(calls)) end
end

---Raises.
---@param runtime hippo.Runtime
---@param user string?
---@param listed hippo.ListedConversation[] the latest first
local function log_lost(runtime, user, listed)
  local client = memory_feature.of(runtime):of(user)
  if client:is_engine() then return end -- it would keep an exchange twice
  local logged = assert(client:call("conversations", { limit = 1, count = false })).conversations[1]
  local is_ordered = memory_feature.of(runtime).is_private and not runtime.settings.worker_nats_url
  local since = logged and time.parse(logged.time or logged.timestamp) - (is_ordered and SLACK_S or WORKERS_SLACK_S)
    or 0
  for index = #listed, 1, -1 do
    if listed[index].updated >= since then log_again(runtime, user, listed[index].conversation, since) end
  end
end

---@param runtime hippo.Runtime
---@param user string?
---@param listed hippo.ListedConversation[]
---@return hippo.Error?
function M.run(runtime, user, listed)
  local ran, problem = pcall(log_lost, runtime, user, listed)
  return not ran and require("hippodb_agent.lib.errors").from(problem) or nil
end

return M
