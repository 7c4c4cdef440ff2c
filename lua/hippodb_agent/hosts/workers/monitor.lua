---A worker's /health and /metrics.
local errors = require("hippodb_agent.lib.errors")
local failures = require("hippodb_agent.http.failures")
local health = require("hippodb_agent.hosts.serve.health")
local http = require("hippodb_agent.http.server")

local M = {}

---@param worker hippo.Worker
---@return string
local function metrics_of(worker)
  local metrics, name = worker.metrics, worker.agent_name
  metrics:set("turns_running", worker.count.running, name)
  metrics:set("queue_depth", worker.queue:depth(), name)
  return metrics:render()
end

---They hold nothing of any user's, and take no key.
---@param worker hippo.Worker
---@param address hippo.ListenAddress
---@return hippo.HttpServer?, hippo.Error?
function M.listen(worker, address)
  local verdict = health.new(
    function() return select(2, worker.queue:check()) or select(2, worker.agent:request("health")) end,
    worker.warn
  )
  return http.listen({
    host = address.host,
    port = address.port,
    max_body_bytes = 1024,
    handler = function(request, response)
      if request.path == "/health" then return verdict:answer(response, worker.draining) end
      if request.path ~= "/metrics" then
        return failures.send(response, errors.new("not_found", "a worker has only /health and /metrics"))
      end
      response:send(200, metrics_of(worker), { ["content-type"] = "text/plain; version=0.0.4; charset=utf-8" })
    end,
  })
end

return M
