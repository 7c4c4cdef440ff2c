---Hooks: an author's, and those that a C host may add at any time.
local lazy = require("hippodb_agent.lib.lazy")

local hooks = lazy("hippodb_agent.features.hooks")

local M = { name = "hooks", after = { "content", "gateway", "providers", "memory", "network" } }

---@class hippo.Runtime
---@field attach_hook? fun(hook: hippo.Hook) for a hook that a C host adds after the features are set up

---Remembers where the hooks end in each phase and stage, so that a later one can take its place there, ahead of the
---features that follow.
---@param runtime hippo.Runtime
local function keep_places(runtime)
  local function inserter(lists)
    local ends = {}
    for name, list in pairs(lists) do
      ends[name] = #list
    end
    return function(_, name, fn)
      ends[name], lists[name] = ends[name] + 1, { table.unpack(lists[name]) } -- a turn may be running the old list
      table.insert(lists[name], ends[name], fn)
    end
  end
  local late = { on = inserter(runtime.phases), step = inserter(runtime.steps) }
  setmetatable(late, { __index = runtime, __newindex = runtime })
  function runtime.attach_hook(hook) hooks.attach(late, hook) end
end

---@param runtime hippo.Runtime
function M.when(runtime) return runtime.hooks[1] or runtime.options.has_c_host end

---@param runtime hippo.Runtime
function M.setup(runtime)
  for _, hook in ipairs(runtime.hooks) do
    hooks.attach(runtime, hook)
  end
  if runtime.options.has_c_host then keep_places(runtime) end
end

return M
