---The commands of a `hippo chat` session. Any other line is a message, since agents have commands of their own.
local display = require("hippodb_agent.hosts.cli.display")
local prose = require("hippodb_agent.lib.prose")
local tables = require("hippodb_agent.lib.tables")

local M = {}

local UNDO_TURNS = 100

---@type { name: string, help: string, run: fun(session: hippo.Session, turn?: integer) }[]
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

command(
  "/trace",
  "Show what the model was sent in the last turn, or in turn N, and what came back.",
  function(session, turn)
    local rounds, err = session.agent:request("trace", tables.with(session.where, { turn = turn }))
    display.note("%s", rounds and require("hippodb_agent.hosts.cli.trace").describe(rounds) or err)
  end
)

---The last message that the user wrote, skipping the record of effects that an earlier /undo left behind.
---@param session hippo.Session
local function last_said(session)
  local last
  for _, message in ipairs(assert(session.agent:history(session.where, { turns = UNDO_TURNS }))) do
    ---@cast message table
    if message.role == "user" and message.origin ~= "rewound" and message.turn > (last and last.turn or 0) then
      last = message
    end
  end
  return last
end

command("/undo", "Take back your last message, its reply and what was remembered of it.", function(session)
  local last = last_said(session)
  if not last then return display.note("There is nothing to take back.") end
  assert(session.agent:rewind(session.where, { turn = last.turn - 1 }))
  local left = assert(session.agent:history(session.where, { turns = UNDO_TURNS }))
  local effects = {}
  for _, message in ipairs(left) do
    if message.role == "tool" and message.turn == last.turn then effects[#effects + 1] = message.name end
  end
  local kept = effects[1] and (" What %s did is not undone."):format(table.concat(effects, ", ")) or ""
  display.note('Took back "%s".%s', prose.line(last.text, 60) or "", kept)
end)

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
  local turn = line:match("^/trace%s+(%d+)$")
  for _, entry in ipairs(COMMANDS) do
    if entry.name == (turn and "/trace" or ALIASES[line] or line) then
      local ran, err = pcall(entry.run, session, turn and tonumber(turn))
      if not ran then display.note("%s failed: %s", entry.name, tostring(err)) end
      session.all_completed = session.all_completed and ran
      return true
    end
  end
  return false
end

return M
