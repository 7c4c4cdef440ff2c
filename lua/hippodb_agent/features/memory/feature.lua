---Memory in an agent: its fabrics, tools and requests, and what it adds to each turn.
local lazy = require("hippodb_agent.lib.lazy")

local setup = lazy("hippodb_agent.features.memory.setup", "transient")

local M = { name = "memory", after = { "gateway", "providers", "seed" } }

---@param runtime hippo.Runtime
---@return hippo.AgentMemory memory nil with MEMORY off
function M.of(runtime) return runtime:state(M).memory end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.settings.memory end

---@param runtime hippo.Runtime
function M.setup(runtime) setup.run(runtime, runtime:state(M)) end

return M
