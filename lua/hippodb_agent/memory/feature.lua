---Memory in an agent: its fabrics, tools and requests, and what it adds to each turn.
local Fabrics = require("hippodb_agent.memory.fabrics")
local exchanges = require("hippodb_agent.memory.exchanges")
local reads = require("hippodb_agent.memory.reads")

local M = {}

local REQUESTS = { "memory", "memory_graph", "memory_search", "memory_think", "memory_facts", "memory_export" }

---@param runtime hippo.Runtime
function M.setup(runtime)
  local memory = runtime:own(Fabrics.open(runtime))
  runtime.memory = memory
  memory.format = require("hippodb_agent.memory.presentation").formatter(runtime)

  runtime.manifest = reads.manifest
  runtime:on("start", function() memory:start() end)
  runtime:on("check", function(_, report) memory:check(report) end)
  runtime:on("open", exchanges.open)
  runtime:on("prepare", reads.prepare)
  runtime:on("finished", exchanges.finish)

  if runtime.role.builtins.memory then require("hippodb_agent.memory.tools").add_to(runtime) end
  for _, name in ipairs(REQUESTS) do
    runtime:method(name, function(args) return require("hippodb_agent.memory.requests")[name](runtime, args) end)
  end
  runtime:method("erase", function(args) return require("hippodb_agent.memory.erase").run(runtime, args) end)
end

return M
