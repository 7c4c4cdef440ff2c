---The commands of a `hippo chat` session. Any other line is a message, since agents have commands of their own.
local display = require("hippodb_agent.hosts.cli.display")

local M = {}

---@type { name: string, help: string, run: fun(session: hippo.Session) }[]
local COMMANDS = {}

local function command(name, help, run) COMMANDS[#COMMANDS + 1] = { name = name, help = help, run = run } end

---@return string
function M.help()
  local lines = {}
  for i, entry in ipairs(COMMANDS) do
    lines[i] = ("   %-8s%s"):format(entry.name, entry.help)
  end
  return table.concat(lines, "\n")
end

command(
  "/help",
  "List these commands.",
  function()
    display.note("%s\nCtrl-C stops a turn. A paste is one message; Ctrl-V then Ctrl-J types a new line.", M.help())
  end
)

command(
  "/tools",
  "List the agent's tools.",
  function(session)
    display.note(
      "%s",
      require("hippodb_agent.hosts.cli.tools").listing(assert(session.agent:request("describe")).tools)
    )
  end
)

command("/reset", "Empty the conversation.", function(session)
  assert(session.agent:reset(session.where))
  display.note("The conversation is empty again.")
end)

command("/exit", "Leave.", function(session) session.leaving = true end)

local ALIASES = { reset = "/reset", quit = "/exit", exit = "/exit", q = "/exit", ["/quit"] = "/exit", ["/?"] = "/help" }

---@param session hippo.Session
---@param line string trimmed, in lower case
---@return boolean was_command
function M.run(session, line)
  for _, entry in ipairs(COMMANDS) do
    if entry.name == (ALIASES[line] or line) then
      entry.run(session)
      return true
    end
  end
  return false
end

return M
