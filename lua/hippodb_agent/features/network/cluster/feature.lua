---What workers share: the journal, the stored rules and the key of the gateway's digests.
local M = { name = "cluster" }

---@param runtime hippo.Runtime
---@return hippo.Shared? shared nil without workers
function M.of(runtime) return runtime:state(M).shared end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.worker_nats_url and runtime.mode.is_live end

---@param runtime hippo.Runtime
function M.setup(runtime)
  runtime:state(M).shared = require("hippodb_agent.features.network.cluster.setup").setup(runtime)
end

return M
