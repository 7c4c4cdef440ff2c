---hippo mcp AGENT: MCP on standard input and output.
local body = require("hippodb_agent.http.body")
local json = require("hippodb_agent.core.json")
local mcp = require("hippodb_agent.hosts.mcp_server")
local protocol = require("hippodb_agent.features.mcp.protocol")
local task = require("hippodb_agent.core.task")
local terminal = require("hippodb_agent.core.terminal")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "An agent's folder or file.")
  parser:option("--user", "Whose conversations and memory to use; by default the local user's.")
end

---Answers each line in a task of its own, and returns when the input has ended and all are answered.
---@param server hippo.McpServer
---@param user string?
---@param output file*
local function serve(server, user, output)
  local function send(message)
    output:write(json.encode(message), "\n")
    output:flush()
  end
  local lines <close> = require("hippodb_agent.hosts.cli.lines").open()
  local peer = { session = mcp.session(), caller = { user = user }, send = send }
  local unanswered, answered = 0, task.signal()
  local function answer(line)
    local message, err = body.decode(line)
    local reply = err and protocol.error(json.null, protocol.ERROR.parse, err.message) or server:receive(message, peer)
    if reply then send(reply) end
    unanswered = unanswered - 1
    answered:notify()
  end
  for line in function() return lines:read() end do
    if line:find("%S") then
      unanswered = unanswered + 1
      task.spawn(answer, line)
    end
  end
  while unanswered > 0 do
    answered:wait()
  end
end

---@param args table
function M.run(args)
  local output <close> = terminal.take_stdout() -- before the agent can print anything
  local agent = require("hippodb_agent.hosts.serve.served").open(
    function(options)
      options.watch = true
      return require("hippodb_agent").open(args.agent, options)
    end,
    require("hippodb_agent.hosts.serve.settings")({ args.agent }),
    require("hippodb_agent.hosts.serve.metrics").new()
  )
  local _ <close> = agent.handle
  local signals <close> = terminal.signals("TERM", "INT")
  local serving = task.spawn(serve, mcp.new({ agent }), args.user, output)
  local _ <close> = task.spawn(function()
    signals:wait()
    serving:cancel()
  end)
  serving:wait()
end

return M
