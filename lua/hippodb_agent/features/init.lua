---A runtime with our features: the module that the engine opens for each agent. The order of these lists means nothing.
local lazy = require("hippodb_agent.lib.lazy")

local opening = lazy("hippodb_agent.agent.opening", "transient")

local M = {}

---The features that other modules import, as for `of(runtime)`.
local IMPORTED = {
  "hippodb_agent.features.gateway.feature",
  "hippodb_agent.features.memory.feature",
  "hippodb_agent.features.memory.seed.feature",
  "hippodb_agent.features.network.cluster.feature",
}

---The features that no other module imports later. Each runtime loads a copy of its own, so that it can let go of the
---code that only sets them up.
local COPIED = {
  "hippodb_agent.features.allowance.feature",
  "hippodb_agent.features.announcing.feature",
  "hippodb_agent.features.builtins.calculators",
  "hippodb_agent.features.builtins.clock",
  "hippodb_agent.features.builtins.os",
  "hippodb_agent.features.delegation.feature",
  "hippodb_agent.features.discovery",
  "hippodb_agent.features.gateway.vault_slots",
  "hippodb_agent.features.hooks.feature",
  "hippodb_agent.features.instructions",
  "hippodb_agent.features.knowledge.feature",
  "hippodb_agent.features.mcp.exposing.feature",
  "hippodb_agent.features.mcp.feature",
  "hippodb_agent.features.network.feature",
  "hippodb_agent.features.openapi.feature",
  "hippodb_agent.features.providers.feature",
  "hippodb_agent.features.results",
  "hippodb_agent.features.results.content",
  "hippodb_agent.features.rules.code_mode.feature",
  "hippodb_agent.features.rules.feature",
  "hippodb_agent.features.schedule.feature",
  "hippodb_agent.features.sign_ins.feature",
  "hippodb_agent.features.skills.feature",
  "hippodb_agent.features.tracing.feature",
  "hippodb_agent.features.upkeep.feature",
  "hippodb_agent.features.watch.feature",
}

---Modules that an agent has done with once it is open, or once it has started. They are then unloaded, and loaded again
---if they are needed after all. So none of them may keep state, or be known by its identity.
local UNLOADED_WHEN_OPEN = {
  "hippodb_agent.agent.loader",
  "hippodb_agent.agent.settings",
  "hippodb_agent.agent.settings.table",
  "hippodb_agent.agent.settings.values",
  "hippodb_agent.agent.settings.vendors",
  "hippodb_agent.features",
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
  local standard = {}
  for _, list in ipairs({ COPIED, IMPORTED }) do
    for _, name in ipairs(list) do
      standard[#standard + 1] = require(name)
    end
  end
  unload(COPIED)
  local opened = opening.open(options, host, standard)
  for i = 1, #COPIED do
    standard[i].setup, standard[i].when, standard[i].after = nil, nil, nil
  end
  unload(UNLOADED_WHEN_OPEN)
  table.insert(opened.phases.ready, function() unload(UNLOADED_WHEN_STARTED) end)
  return opened
end

return M
