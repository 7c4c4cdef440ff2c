---The public module: `local hippo = require("hippodb_agent")`.
local json = require("hippodb_agent.core.json")
local task = require("hippodb_agent.core.task")

local hippo = {
  version = require("hippodb_agent.core.assets").version,
  json = json,
  null = json.null,
  array = json.array,
  spawn = require("hippodb_agent.lib.ambient").spawn,
  sleep = task.sleep,
}

---The module behind each of the other names, and its field. They are loaded on first use, and not kept here, since
---modules may be unloaded.
local LAZY = {
  open = { "hippodb_agent.agent.handle", "open" },
  agent = { "hippodb_agent.agent.define", "agent" },
  tool = { "hippodb_agent.agent.define", "tool" },
  hook = { "hippodb_agent.agent.define", "hook" },
  content = { "hippodb_agent.lib.content", "content" },
  image = { "hippodb_agent.lib.content", "image" },
  file = { "hippodb_agent.lib.content", "file" },
  http = { "hippodb_agent.http.client" },
  add_model = { "hippodb_agent.lib.models", "add" },
  step = { "hippodb_agent.core.engine", "step" },
  fd = { "hippodb_agent.core.engine", "fd" },
  timeout_ms = { "hippodb_agent.core.engine", "timeout_ms" },
  exec = { "hippodb_agent.lib.exec" },
  memory = { "hippodb_agent.features.memory", "open" },
  handoff = { "hippodb_agent.features.delegation.subagent", "define_handoff" },
  subagent = { "hippodb_agent.features.delegation.subagent", "define" },
}

return setmetatable(hippo, {
  __index = function(_, name)
    local home = LAZY[name]
    local module = home and require(home[1])
    return module and home[2] and module[home[2]] or module
  end,
})
