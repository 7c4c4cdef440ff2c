---The service in which an MCP client's answers meet the tools that asked. It outlives a reload, during which a tool
---goes on in the old state and its answer comes to the new one.
local defer = require("hippodb_agent.lib.defer")
local task = require("hippodb_agent.core.task")

local M = {}

---@return hippo.Server
function M.open()
  local waiting = {}
  local function handle(_, method, args)
    if method == "wait" then
      local question = { answered = task.signal() }
      waiting[args.id] = question
      local _ <close> = defer(function() waiting[args.id] = nil end)
      question.answered:wait()
      return question.reply
    elseif method == "answer" then
      local question = waiting[args.id]
      if not question then return false end
      question.reply = args
      question.answered:notify()
      return true
    end
  end
  return { handle = handle }
end

return M
