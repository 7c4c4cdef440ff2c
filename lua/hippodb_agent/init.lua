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

---Loaded on first use, to keep start-up short. Not kept here, since busted unloads modules between spec files.
local LAZY = {
  open = function() return require("hippodb_agent.agent.handle").open end,
  agent = function() return require("hippodb_agent.agent.define").agent end,
  tool = function() return require("hippodb_agent.agent.define").tool end,
  hook = function() return require("hippodb_agent.agent.define").hook end,
  content = function() return require("hippodb_agent.lib.content").content end,
  image = function() return require("hippodb_agent.lib.content").image end,
  file = function() return require("hippodb_agent.lib.content").file end,
  http = function() return require("hippodb_agent.http.client") end,
  add_model = function() return require("hippodb_agent.lib.models").add end,
  step = function() return require("hippodb_agent.core.engine").step end,
  fd = function() return require("hippodb_agent.core.engine").fd end,
  timeout_ms = function() return require("hippodb_agent.core.engine").timeout_ms end,
  exec = function() return require("hippodb_agent.lib.exec") end,
  memory = function() return require("hippodb_agent.features.memory").open end,
  handoff = function() return require("hippodb_agent.features.delegation.subagent").define_handoff end,
  subagent = function() return require("hippodb_agent.features.delegation.subagent").define end,
}

return setmetatable(hippo, {
  __index = function(_, name) return LAZY[name] and LAZY[name]() end,
})
