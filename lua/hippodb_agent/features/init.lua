---A runtime with our features: the module that the engine opens for each agent. The order of this list means nothing.
local runtime = require("hippodb_agent.agent.runtime")

local M = {}

---@type hippo.Feature[]
local STANDARD = {
  (require("hippodb_agent.features.allowance")),
  (require("hippodb_agent.features.announcing.feature")),
  (require("hippodb_agent.features.builtins.calculators")),
  (require("hippodb_agent.features.builtins.clock")),
  (require("hippodb_agent.features.builtins.os")),
  (require("hippodb_agent.features.delegation.subagent")),
  (require("hippodb_agent.features.discovery")),
  (require("hippodb_agent.features.gateway.feature")),
  (require("hippodb_agent.features.gateway.vault_slots")),
  (require("hippodb_agent.features.hooks")),
  (require("hippodb_agent.features.instructions")),
  (require("hippodb_agent.features.knowledge.feature")),
  (require("hippodb_agent.features.mcp.exposing")),
  (require("hippodb_agent.features.mcp.feature")),
  (require("hippodb_agent.features.memory.feature")),
  (require("hippodb_agent.features.memory.seed.feature")),
  (require("hippodb_agent.features.network.cluster.feature")),
  (require("hippodb_agent.features.network.feature")),
  (require("hippodb_agent.features.openapi.feature")),
  (require("hippodb_agent.features.providers.feature")),
  (require("hippodb_agent.features.results")),
  (require("hippodb_agent.features.results.content")),
  (require("hippodb_agent.features.rules.code_mode")),
  (require("hippodb_agent.features.rules.feature")),
  (require("hippodb_agent.features.schedule.feature")),
  (require("hippodb_agent.features.sign_ins.feature")),
  (require("hippodb_agent.features.skills.feature")),
  (require("hippodb_agent.features.tracing.feature")),
  (require("hippodb_agent.features.upkeep.feature")),
  (require("hippodb_agent.features.watch")),
}

---@param options hippo.RuntimeOptions
---@param host hippo.Host
---@return hippo.Runtime
function M.open(options, host) return runtime.open(options, host, STANDARD) end

return M
