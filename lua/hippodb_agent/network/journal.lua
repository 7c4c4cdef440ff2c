---The feature that puts a worker's journal in JetStream.
local Client = require("hippodb_agent.network.client")
local jetstream = require("hippodb_agent.network.workers.jetstream")

local M = {}

---@param runtime hippo.Runtime
function M.setup(runtime)
  local config = runtime.options.jetstream --[[@as hippo.WorkerConfig]]
  local client = Client.open({
    address = config.address,
    name = "hippo-journal",
    warn = function(text) runtime.log:warn("journal: %s", text) end,
  })
  local journal = require("hippodb_agent.network.workers.journal").new(jetstream.new(client), config.queue)
  runtime.journal = runtime:own(journal)
  runtime:method("worker_serve", function(args) journal:serve(args.user, args.conversation, args.place) end)
end

return M
