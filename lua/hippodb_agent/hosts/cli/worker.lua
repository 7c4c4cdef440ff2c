---hippo worker AGENT
local task = require("hippodb_agent.core.task")

local M = {}

local DRAIN_MS = 30000

---@param parser any
function M.configure(parser)
  parser:argument("agent", "The agent's folder or file.")
  parser:option("--nats", "The JetStream servers, in place of WORKER_NATS_URL."):argname("URL")
  parser:option("--concurrency", "Turns to run at once, in place of WORKER_CONCURRENCY."):argname("N")
  parser:option("--listen", "Where to answer /health and /metrics."):argname("HOST:PORT")
  parser:flag("--watch", "Reload the agent when its files change.")
end

---@param args table
---@return integer? exit_code, hippo.Error? err
function M.run(args)
  local address = args.listen and assert(require("hippodb_agent.hosts.daemon").parse_listen(args.listen))
  local signals <close> = require("hippodb_agent.core.terminal").signals("TERM", "INT")
  local options =
    { watch = args.watch, settings = { worker_nats_url = args.nats, worker_concurrency = args.concurrency } }
  local function note(text) require("hippodb_agent.hosts.cli.display").note("%s", text) end
  local worker <close>, err = require("hippodb_agent.hosts.workers.worker").open(args.agent, options, note)
  if not worker then return nil, err end
  local monitor <close> = address and assert(require("hippodb_agent.hosts.workers.monitor").listen(worker, address))
  io.stdout:write("Taking the turns of ", worker.name, "\n", monitor and "Listening on " .. monitor.url .. "\n" or "")
  io.stdout:flush()
  signals:wait()
  local draining <close> = task.spawn(worker.drain, worker)
  local _ <close> = task.spawn(function()
    signals:wait()
    draining:cancel()
  end)
  draining:join(DRAIN_MS)
  return 0
end

return M
