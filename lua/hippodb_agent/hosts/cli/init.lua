---The `hippo` command: finds the subcommand, parses its arguments and turns its failure into a message.
local errors = require("hippodb_agent.lib.errors")

---The module `hippodb_agent.hosts.cli.NAME`.
---@class hippo.Command
---@field configure? fun(parser: any) declares the arguments on an argparse parser; without it `run` gets them raw
---@field run fun(args: table): integer?, (hippo.Error|string)? gives the exit code (0 for nothing), or `nil, err`

local M = {}

local USAGE_ERROR = 2

M.commands = {
  { "chat", "Talk to an agent in the terminal, or pipe messages to it" },
  { "serve", "Put agents behind HTTP, with a web console" },
  { "create", "Write a new agent, from an interview or an OpenAPI document" },
  { "check", "Load an agent and report what is wrong with it" },
  { "test", "Run an agent's specs or scenarios" },
  { "tools", "List an agent's tools, or show what discovery picks" },
  { "knowledge", "Index an agent's documents, and search them" },
  { "trace", "Show what each round of a turn was sent, and what came back" },
  { "memory", "Import, search, export, report on, erase or serve memory" },
  { "approvals", "List and decide the calls that wait for a person" },
  { "rules", "List, approve and retire rules" },
  { "mask", "Mask personal data in standard input" },
  { "mcp", "Serve an agent over MCP on standard input and output" },
  { "network", "Run the agent network's registry, router and Hub" },
  { "worker", "Take an agent's turns from a JetStream queue" },
  { "backup", "Copy an agent's data folder, also while it is in use" },
  { "lua", "Run a Lua script with the library loaded" },
}

---@return string
local function overview()
  local lines =
    { "Usage: hippo COMMAND [ARGUMENT...]", "", "Runs LLM agents that are written in Lua.", "", "Commands:" }
  for _, command in ipairs(M.commands) do
    lines[#lines + 1] = ("   %-11s%s"):format(command[1], command[2])
  end
  return table.concat(lines, "\n") .. "\n\n`hippo COMMAND --help` explains one. `hippo --version` gives the version.\n"
end

---The argparse parser of a command that declares its arguments.
---@param name string
---@param summary string
---@return any
function M.parser(name, summary)
  local parser = require("argparse")("hippo " .. name, summary .. ".")
  require("hippodb_agent.hosts.cli." .. name).configure(parser)
  return parser
end

---Raised where argparse would end the process, which may be a host's.
local Exit = {}

---@param parser any
local function end_after_help(parser)
  parser._options[parser._help_option_idx]:action(function()
    print(parser:get_help())
    error(setmetatable({ code = 0 }, Exit))
  end)
  for _, command in ipairs(parser._commands) do
    end_after_help(command)
  end
end

---@param parser any
---@param options table<string, table> gains the parser's options and its commands', by each of their names
---@return table<string, table> options
local function options_of(parser, options)
  for _, option in ipairs(parser._options) do
    for _, alias in ipairs(option._aliases) do
      options[alias] = option
    end
  end
  for _, command in ipairs(parser._commands) do
    options_of(command, options)
  end
  return options
end

---argparse takes a value that starts with a dash, as in `-m "-5 degrees?"`, for an option unless "=" joins the two.
---@param parser any
---@param args string[] is changed
local function join_dashed_values(parser, args)
  local options = options_of(parser, {})
  for i, word in ipairs(args) do
    if word == "--" then return end
    local option, value = options[word], args[i + 1]
    if option and option._maxargs == 1 and value and value:find("^%-.") and not options[value:match("^[^=]*")] then
      args[i] = option._aliases[#option._aliases] .. "=" .. table.remove(args, i + 1)
    end
  end
end

---@param argv string[] with the program's name at 0
---@return integer? exit_code, any err
local function dispatch(argv)
  local name, summaries = argv[1], {}
  for _, command in ipairs(M.commands) do
    summaries[command[1]] = command[2]
  end
  if name == "--version" or name == "-V" then
    print("hippo " .. require("hippodb_agent.core.assets").version)
    return 0
  elseif name == "--help" or name == "-h" or name == "help" then
    io.stdout:write(overview())
    return 0
  elseif not summaries[name] then
    local hint = name and require("hippodb_agent.lib.check").suggest(name, summaries)
    io.stderr:write(name and ("hippo: unknown command %q%s\n"):format(name, hint) or overview())
    return USAGE_ERROR
  end
  local command = require("hippodb_agent.hosts.cli." .. name) --[[@as hippo.Command]]
  local args = table.move(argv, 2, #argv, 1, {})
  if not command.configure then
    args[0] = argv[0]
    return command.run(args)
  end
  local parser = M.parser(name, summaries[name])
  function parser.error(failed, message)
    io.stderr:write(failed:get_usage(), "\n\nhippo: ", message, "\n")
    error(setmetatable({ code = USAGE_ERROR }, Exit))
  end
  end_after_help(parser)
  join_dashed_values(parser, args)
  return command.run(parser:parse(args))
end

---@param argv string[]
---@return integer exit_code
function M.main(argv)
  local ran, code, err = pcall(dispatch, argv) ---@type boolean, any, any
  if ran and (code or not err) then return code or 0 end
  if getmetatable(code) == Exit then return code.code end
  io.stdout:flush()
  io.stderr:write("hippo: ", errors.from(ran and err or code).message, "\n")
  return 1
end

return M
