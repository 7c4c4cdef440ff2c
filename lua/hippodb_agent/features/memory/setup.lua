---Opens an agent's memory, and joins it to the turn and the requests.
local Fabrics = require("hippodb_agent.features.memory.fabrics")
local exchanges = require("hippodb_agent.features.memory.exchanges")
local lazy = require("hippodb_agent.lib.lazy")
local reads = require("hippodb_agent.features.memory.reads")

local formatter = lazy("hippodb_agent.features.memory.formatter", "transient")

local M = {}

---The requests, under the module that answers them.
local REQUESTS = {
  requests = { "memory", "memory_graph", "memory_search", "memory_think", "memory_facts", "memory_export" },
  browsing = { "memory_concepts", "memory_concept", "memory_messages" },
}

---@param phase fun(turn: hippo.Turn)
---@return fun(turn: hippo.Turn) phase which skips a guest's turn and a transient one
local function with_memory(phase)
  return function(turn)
    if turn.has_memory then phase(turn) end
  end
end

---@param runtime hippo.Runtime
---@param state table the feature's
function M.run(runtime, state)
  local memory = runtime:own(Fabrics.open(runtime))
  state.memory = memory
  function runtime.context_fields.memory(turn) return turn.has_memory and memory:of(turn.user, turn) or nil end
  memory.format = formatter.choose(runtime)

  function runtime.manifest(turn) return turn.has_memory and reads.manifest(turn) or "" end
  runtime:on("start", function() memory:start() end)
  runtime:on("check", function(_, report) memory:check(report) end)
  runtime:on("open", exchanges.open)
  runtime:on("prepare", reads.prepare)
  runtime:on("finished", with_memory(exchanges.finish))
  runtime:on("saved", with_memory(exchanges.log))

  if runtime.role.builtins.memory then require("hippodb_agent.features.memory.tools").add_to(runtime) end
  if runtime.settings.memory_extract_model then require("hippodb_agent.features.memory.extraction").setup(runtime) end
  for module, names in pairs(REQUESTS) do
    for _, name in ipairs(names) do
      runtime:method(
        name,
        function(args) return require("hippodb_agent.features.memory." .. module)[name](runtime, args) end
      )
    end
  end
  for _, phase in ipairs({ "locate", "erase" }) do
    runtime:on(phase, function(_, erasure) require("hippodb_agent.features.memory.erase")[phase](runtime, erasure) end)
  end
end

return M
