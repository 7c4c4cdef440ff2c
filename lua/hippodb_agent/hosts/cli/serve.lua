---hippo serve AGENT... [--listen HOST:PORT]
local daemon = require("hippodb_agent.hosts.daemon")
local terminal = require("hippodb_agent.core.terminal")

local M = {}

---@param parser any
function M.configure(parser)
  parser:argument("agent", "An agent's folder or file."):args("+")
  parser:option("--listen", "Where to listen; port 0 picks a free one.", "127.0.0.1:8080"):argname("HOST:PORT")
  parser:flag("--no-reload", "Do not reload an agent when its files change.")
  parser:flag("--workers", "Hand turns to `hippo worker` processes, through JetStream.")
end

---@param line string
local function log(line) io.stderr:write("hippo: ", line, "\n") end

---@param path string
---@param args table
---@return fun(options: hippo.OpenOptions): hippo.Agent
local function opener(path, args)
  return function(options)
    options.watch = not args.no_reload
    if args.workers then return assert(require("hippodb_agent.hosts.workers.front").open_for_server(path, options)) end
    return require("hippodb_agent").open(path, options)
  end
end

---The key is shown to a person at a terminal, or where it is of no use from another machine. It stays out of the logs
---of a deployment.
---@param app hippo.App
---@param is_private boolean
---@return string
local function console_line(app, is_private)
  local access, console = app.access, "Console: " .. app.server.url .. "/"
  if not access.made_key then return console end
  if is_private then return console .. "#key=" .. access.made_key end
  return access.key_path and ("%s (the operator key is in %s)"):format(console, access.key_path) or console
end

---@param app hippo.App
---@return string
local function naming_line(app)
  local key = app.access.is_open and "set SERVE_APP_KEYS, and send that key" or "send an app key"
  return "A request to /v1 that names nobody has no long-term memory. "
    .. ("To name people, %s with `user` in the body, "):format(key)
    .. "or with the header X-OpenWebUI-User-Id (in Open WebUI, ENABLE_FORWARD_USER_INFO_HEADERS=true)."
end

---@param args table
function M.run(args)
  local address = assert(daemon.parse_listen(args.listen))
  local at_terminal = terminal.is_tty("stdout")
  local output = terminal.take_stdout() -- the URL comes first, whatever an agent prints as it loads
  local settings, agents = require("hippodb_agent.hosts.serve.settings")(args.agent), {}
  for i, path in ipairs(args.agent) do
    agents[i] = opener(path, args)
  end
  local app <close> =
    require("hippodb_agent.hosts.serve").open({ agents = agents, settings = settings, address = address, log = log })
  for _, agent in ipairs(app.agents) do
    for _, warning in ipairs(agent:describe().warnings) do
      log(("%s: warning: %s"):format(agent.name, warning))
    end
    local problem = agent:describe().model_error
    if problem then log(("%s cannot chat yet: %s"):format(agent.name, problem.message)) end
  end
  local lines = { console_line(app, at_terminal or address.loopback and not settings.serve_hosts), naming_line(app) }
  daemon.run(app.server, { lines = lines, output = output, drain = function() app:drain() end })
end

return M
