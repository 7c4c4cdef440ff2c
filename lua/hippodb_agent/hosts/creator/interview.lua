-- The creator as an agent: a model that fills in a plan by talking to the user.
local assets = require("hippodb_agent.core.assets")
local hippo = require("hippodb_agent")

local SLOW_TOOL_MS = 600000 -- reading a large document, or testing what was written

---@class hippo.Interview
---@field plan hippo.Plan
---@field folder hippo.ProjectFolder
---@field force boolean? overwrite without asking
---@field settings hippo.Settings?
---@field model string? in place of MODEL
---@field verified boolean? whether the files were written, and then passed
---@field package said string[] the user's messages
local Interview = {}
Interview.__index = Interview

---Whether the user typed `address` as a whole. Any other may come from a document that wants the model to fetch it.
---@param address string
---@return boolean
function Interview:was_said(address)
  local pattern = "[%s\"'`(<]" .. address:gsub("%p", "%%%0") .. "/?[.,;!?\"'`)>]*%s"
  return (" " .. table.concat(self.said, " ") .. " "):find(pattern) ~= nil
end

---@return hippo.Role
function Interview:role()
  return hippo.agent({
    name = "agent_creator",
    display_name = "The creator",
    system_prompt = assets.get("hosts/creator/prompt.txt"),
    builtins = {},
    tools = {
      require("hippodb_agent.hosts.creator.api_tools")(self),
      require("hippodb_agent.hosts.creator.project_tools")(self),
    },
    hooks = {
      hippo.hook({
        name = "note_user_words",
        on = "turn_start",
        run = function(turn) table.insert(self.said, turn.text) end,
      }),
    },
    settings = {
      memory = false,
      journal = false,
      logs = false,
      enable_tool_discovery = false,
      history_window = 100,
      watchdog_ms = SLOW_TOOL_MS,
      tool_timeout_ms = SLOW_TOOL_MS,
    },
  })
end

local M = {}

---@param plan hippo.Plan
---@param options { force: boolean?, settings: hippo.Settings?, model: string? }?
---@return hippo.Interview
function M.new(plan, options)
  options = options or {}
  local folder = require("hippodb_agent.hosts.creator.folder").new(plan.folder)
  return setmetatable({
    plan = plan,
    folder = folder,
    force = options.force,
    settings = options.settings,
    model = options.model,
    said = {},
  }, Interview)
end

return M
