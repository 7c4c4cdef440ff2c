---The tools and hooks that a C host adds, as definitions like an author's. The engine calls these as each is added or
---removed, and the runtime adds them again after a reload.
local errors = require("hippodb_agent.lib.errors")
local json = require("hippodb_agent.core.json")
local lazy = require("hippodb_agent.lib.lazy")

local define = lazy("hippodb_agent.agent.define")

local M = {}

---@param runtime hippo.Runtime
---@param added hippo.HostFunction
---@param args table
---@param ctx hippo.Context
---@return hippo.HostOutcome
local function call_host(runtime, added, args, ctx)
  local context = { user = ctx.user, conversation = ctx.conversation, call_id = ctx.call_id, data = ctx.data }
  local call <close> = runtime.host:call(added.id, json.encode(args), json.encode(context))
  return call:wait()
end

---@param runtime hippo.Runtime
---@param added hippo.HostFunction
local function add_tool(runtime, added)
  local spec = json.decode(added.definition)
  function spec.run(args, ctx)
    local outcome = call_host(runtime, added, args, ctx)
    if outcome.failure then return nil, outcome.result end
    return outcome.result:find("^%s*[%[{]") and json.decode(outcome.result) or outcome.result
  end
  local tool = define.tool(spec)
  tool.source = "c"
  local _, problem = runtime.catalogue:add(tool)
  if problem then errors.raise("invalid", "tool %q: %s", tool.name, problem) end
end

---@param runtime hippo.Runtime
---@param added hippo.HostFunction
local function add_hook(runtime, added)
  local spec = json.decode(added.definition)
  function spec.run(subject, ctx)
    local outcome = call_host(runtime, added, subject, ctx)
    if outcome.failure then return { reject = outcome.result == "" or outcome.result } end
    if outcome.result ~= "" then return json.decode(outcome.result) end
  end
  local hook = define.hook(spec)
  table.insert(runtime.hooks, hook)
  if runtime.attach_hook then runtime.attach_hook(hook) end
end

---Raises if the definition is bad.
---@param runtime hippo.Runtime
---@param added hippo.HostFunction
function M.add(runtime, added) (added.kind == "tool" and add_tool or add_hook)(runtime, added) end

---@param runtime hippo.Runtime
---@param added hippo.HostFunction
function M.remove(runtime, added)
  local tool = runtime.tools[added.name]
  if tool and tool.source == "c" then runtime:remove_tool(added.name) end
end

return M
