---A runtime with our features: the module that the engine opens for each agent. The order of this list means nothing.
local runtime = require("hippodb_agent.agent.runtime")

local M = {}

---@type hippo.Feature[]
local STANDARD = {
  (require("hippodb_agent.features.allowance.feature")),
  (require("hippodb_agent.features.announcing.feature")),
  (require("hippodb_agent.features.builtins.calculators")),
  (require("hippodb_agent.features.builtins.clock")),
  (require("hippodb_agent.features.builtins.os")),
  (require("hippodb_agent.features.delegation.feature")),
  (require("hippodb_agent.features.discovery")),
  (require("hippodb_agent.features.gateway.feature")),
  (require("hippodb_agent.features.gateway.vault_slots")),
  (require("hippodb_agent.features.hooks.feature")),
  (require("hippodb_agent.features.instructions")),
  (require("hippodb_agent.features.knowledge.feature")),
  (require("hippodb_agent.features.mcp.exposing.feature")),
  (require("hippodb_agent.features.mcp.feature")),
  (require("hippodb_agent.features.memory.feature")),
  (require("hippodb_agent.features.memory.seed.feature")),
  (require("hippodb_agent.features.network.cluster.feature")),
  (require("hippodb_agent.features.network.feature")),
  (require("hippodb_agent.features.openapi.feature")),
  (require("hippodb_agent.features.providers.feature")),
  (require("hippodb_agent.features.results")),
  (require("hippodb_agent.features.results.content")),
  (require("hippodb_agent.features.rules.code_mode.feature")),
  (require("hippodb_agent.features.rules.feature")),
  (require("hippodb_agent.features.schedule.feature")),
  (require("hippodb_agent.features.sign_ins.feature")),
  (require("hippodb_agent.features.skills.feature")),
  (require("hippodb_agent.features.tracing.feature")),
  (require("hippodb_agent.features.upkeep.feature")),
  (require("hippodb_agent.features.watch.feature")),
}

---Modules that an agent has done with once it is open, or once it has started. They are then unloaded, and loaded again
---if they are needed after all. So none of them may keep state, or be known by its identity.
local UNLOADED_WHEN_OPEN = {
  "hippodb_agent.agent.features",
  "hippodb_agent.agent.loader",
  "hippodb_agent.agent.settings",
  "hippodb_agent.agent.settings.table",
  "hippodb_agent.agent.settings.values",
  "hippodb_agent.features.memory.tools",
  "hippodb_agent.features.rules.strays",
  "hippodb_agent.features.rules.tools",
}
local UNLOADED_WHEN_STARTED = {
  "hippodb_agent.agent.define",
  "hippodb_agent.lib.schema.normalize",
  "hippodb_agent.lib.schema.shorthand",
}

---@param modules string[]
local function unload(modules)
  for _, name in ipairs(modules) do
    package.loaded[name] = nil
  end
end

---@param options hippo.RuntimeOptions
---@param host hippo.Host
---@return hippo.Runtime
function M.open(options, host)
  local opened = runtime.open(options, host, STANDARD)
  unload(UNLOADED_WHEN_OPEN)
  table.insert(opened.phases.ready, function() unload(UNLOADED_WHEN_STARTED) end)
  return opened
end

return M
