---What an erasure takes from JetStream besides the journal, and who finishes one whose worker is gone.
local json = require("hippodb_agent.core.json")
local layout = require("hippodb_agent.features.network.cluster.layout")
local queues = require("hippodb_agent.features.network.cluster.queue")
local task = require("hippodb_agent.core.task")

local M = {}

local WATCH_MS = 30000

---Workers keep each turn's result for an hour, and its message until it has run.
---@param queue hippo.Queue
---@param erasure hippo.Erasure
local function erase_from_queue(queue, erasure)
  if erasure.preview then return end
  if erasure.all then queue:forget_user(layout.token(erasure.user)) end
  queue:forget_results(erasure.everyone and "*" or layout.token(erasure.user), function(outcome)
    local conversation = type(outcome.result) == "table" and outcome.result.conversation
    return erasure.touched[conversation] or erasure:holds(json.encode(outcome))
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
    require("hippodb_agent.agent.erasure.intents").resume(runtime, function(intent)
      seen[intent.id] = true
      return earlier[intent.id]
    end)
  end
end

---@param runtime hippo.Runtime
---@param js hippo.JetStream
---@param queue string
function M.setup(runtime, js, queue)
  runtime:on("ready", function() runtime:background({}, watch_erasures, runtime) end)
  runtime:on("erase", function(_, erasure) erase_from_queue(queues.new(js, queue), erasure) end)
end

return M
