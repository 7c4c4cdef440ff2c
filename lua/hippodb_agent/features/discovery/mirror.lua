---Copies the catalogue into the agent's fabric as `TOOL` concepts, in the background. Discovery never reads them: they
---are for seeds and rules to link to, for the console, and for other programs that share the fabric.
local lazy = require("hippodb_agent.lib.lazy")

local mirroring = lazy("hippodb_agent.features.discovery.mirroring", "transient")

---@class hippo.IndexReport
---@field learned? string[]
---@field already_indexed? string[]
---@field refreshed? string[]
---@field repaired? string[] were concepts without a type
---@field untyped? string[] are concepts of another type, and were left alone
---@field failed? string[]
---@field orphaned? string[] are no longer the agent's
---@field conflicts? table<string, string> the label that a HippoDb engine would have taken each tool's for
---@field linked? integer
---@field skipped_reason? string

---@class hippo.ToolMirror
---@field private runtime hippo.Runtime
---@field private fabric hippo.Memory
---@field private job? hippo.Task
---@field private wanted? { tools: hippo.Tool[], force: boolean? }
---@field private report hippo.IndexReport
local Mirror = {}
Mirror.__index = Mirror

---@param runtime hippo.Runtime
---@return hippo.ToolMirror
function Mirror.new(runtime, fabric) return setmetatable({ runtime = runtime, fabric = fabric }, Mirror) end

---@private
function Mirror:run()
  while self.wanted do
    local tools, force = self.wanted.tools, self.wanted.force
    self.wanted = nil
    self.report = mirroring.run(self.runtime, self.fabric, tools, force)
  end
end

---Starts to bring the fabric in line with `tools`.
---@param tools hippo.Tool[]
---@param force? boolean write even those that have not changed
function Mirror:update(tools, force)
  self.wanted = { tools = require("hippodb_agent.agent.catalogue").public(tools), force = force }
  if not self.job or self.job:done() then self.job = self.runtime:background({ finish = true }, self.run, self) end
end

---@return hippo.IndexReport report of the last update
function Mirror:wait()
  self.job:join()
  return self.report
end

return Mirror
