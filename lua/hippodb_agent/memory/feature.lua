---Memory in an agent: its fabrics, tools and requests, and what it adds to each turn.
local Fabrics = require("hippodb_agent.memory.fabrics")
local exchanges = require("hippodb_agent.memory.exchanges")

local M = {}

local REQUESTS = { "memory", "memory_graph", "memory_search", "memory_think", "memory_facts", "memory_export" }

---@param turn hippo.Turn
local function prepare(turn)
  local settings = turn.settings
  if settings.session_context_preload > 0 and settings.history_window > 0 then exchanges.preload(turn) end
  if settings.memory_recall_max_tokens > 0 then require("hippodb_agent.memory.recall").add_to(turn) end
end

---@param runtime hippo.Runtime
function M.setup(runtime)
  local memory = runtime:own(Fabrics.open(runtime))
  runtime.memory = memory
  memory.format = require("hippodb_agent.memory.presentation").formatter(runtime)

  function runtime.manifest(turn) return require("hippodb_agent.memory.manifest").for_turn(turn) end
  runtime:on("start", function() memory:start() end)
  runtime:on("check", function(_, report) memory:check(report) end)
  runtime:on("open", exchanges.open)
  runtime:on("prepare", prepare)
  runtime:on("finish", exchanges.finish)

  if runtime.role.builtins.memory then require("hippodb_agent.memory.tools").add_to(runtime) end
  for _, name in ipairs(REQUESTS) do
    runtime:method(name, function(args) return require("hippodb_agent.memory.requests")[name](runtime, args) end)
  end
  runtime:method("erase", function(args) return require("hippodb_agent.memory.erase").run(runtime, args) end)
end

return M
