---What an erasure takes from JetStream besides the journal, and who finishes one whose worker is gone.
local crypto = require("hippodb_agent.core.crypto")
local defer = require("hippodb_agent.lib.defer")
local fence = require("hippodb_agent.agent.turn.fence")
local intents = require("hippodb_agent.agent.erasure.intents")
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local queues = require("hippodb_agent.features.network.cluster.queue")
local task = require("hippodb_agent.core.task")

local M = {}

local TOPIC, WATCH_MS, OBJECTION_MS = "erased", 30000, 1000

---Workers keep each turn's result for an hour, and its message until it has run.
---@param queue hippo.Queue
---@param erasure hippo.Erasure
local function erase_from_queue(queue, erasure)
  if erasure.preview then return end
  if erasure.all then queue:forget_user(layout.token(erasure.user)) end
  queue:forget_results(erasure.everyone and "*" or layout.token(erasure.user), function(outcome)
    local conversation = outcome.result ~= nil and outcome.conversation
      or type(outcome.result) == "table" and outcome.result.conversation
    local is_a_read = not conversation and type(outcome.result) == "table" -- too large to send, and of anything
    return is_a_read or erasure.touched[conversation] or erasure:holds(json.encode(outcome))
  end)
end

---Finishes the erasures that stay recorded for long, since the worker that began one may never start again.
---@param runtime hippo.Runtime
local function watch_erasures(runtime)
  local seen = {}
  while true do
    task.sleep(WATCH_MS)
    local earlier = seen
    seen = {}
    intents.resume(runtime, function(intent)
      seen[intent.id] = true
      return earlier[intent.id]
    end)
  end
end

---A worker bids for an erasure before it takes it over, and has it if nobody objects. The one that has it in hand
---objects. Of two that bid at once, the one with the earlier name wins.
---@param runtime hippo.Runtime
---@param client hippo.NatsClient
---@param subject string
local function share_claims(runtime, client, subject)
  local own_name, is_winning = crypto.hex(crypto.random(8)), {}
  local claimed = intents.share_claims(runtime, function(id)
    is_winning[id] = true
    local _ <close> = defer(function() is_winning[id] = nil end)
    return client:ask(subject, { id = id, from = own_name }, OBJECTION_MS) or not is_winning[id] and "running" or nil
  end)
  client:subscribe(subject, function(message)
    local bid = assert(json.decode(message.data))
    if bid.from == own_name then return end
    if bid.from < own_name then is_winning[bid.id] = nil end
    local objection = claimed[bid.id] or is_winning[bid.id] and "running"
    if objection then client:respond(message, objection) end
  end)
end

---The journal's fence stops all of one user's turns. Where only the turns that were shown a thing must stop, its ids
---are announced to the other workers.
---@param runtime hippo.Runtime
---@param shared hippo.Shared
local function share_fences(runtime, shared)
  local own_name = crypto.hex(crypto.random(8))
  shared:listen(TOPIC, function(news)
    for turn in pairs(news and news.from ~= own_name and fence.running(runtime) or {}) do
      if fence.was_shown(turn, news.ids) then turn:fence() end
    end
  end)
  runtime:on("erase", function(_, erasure)
    if not erasure.preview and next(erasure.ids) and not (erasure.all and not erasure.everyone) then
      shared:announce(TOPIC, { from = own_name, ids = erasure.ids })
    end
  end)
end

---@param runtime hippo.Runtime
---@param js hippo.JetStream
---@param queue string
---@param shared hippo.Shared
function M.setup(runtime, js, queue, shared)
  runtime:on("ready", function() runtime:background({}, watch_erasures, runtime) end)
  runtime:on("erase", function(_, erasure) erase_from_queue(queues.new(js, queue), erasure) end)
  share_fences(runtime, shared)
  share_claims(runtime, js.client, layout.subject(queue, "erasing"))
end

return M
