---hippo network serve [FILE]
local daemon = require("hippodb_agent.hosts.daemon")
local errors = require("hippodb_agent.lib.errors")
local files = require("hippodb_agent.lib.files")

local M = {}

local DRAIN_MS = 30000

---@param parser any
function M.configure(parser)
  local serve = parser:command("serve", "Run the registry, the router and, with --hub, a Hub.")
  serve:argument("file", "A Lua file that lists the agents. Without one, anyone on this machine may join."):args("?")
  serve:option("--hub", "A folder of Lua tools to offer."):argname("DIR")
  serve:option("--nats", "The NATS servers, in place of NETWORK_NATS_URL."):argname("URL")
  serve:option("--listen", "The registry's address.", "127.0.0.1:7800"):argname("HOST:PORT")
  serve:option("--allow-host", "Another name that the registry is reached by."):argname("NAME"):count("*")
end

---@param args table
---@return integer? exit_code, hippo.Error? err
function M.run(args)
  local listen = assert(daemon.parse_listen(args.listen))
  if not listen.loopback and not args.file then
    return nil,
      errors.new("config", ("to listen on %s, give a file that lists the agents and their secrets"):format(listen.host))
  end
  local settings, expand = require("hippodb_agent.agent.settings").load({
    dir = args.file and files.parent(args.file),
    options = { network_nats_url = args.nats },
    use_environment = true,
  })
  local server <close>, err = require("hippodb_agent.hosts.network_server").open({
    grants = args.file and require("hippodb_agent.hosts.network_server.grants").load(args.file, expand),
    address = assert(require("hippodb_agent.features.network.address").from_settings(settings, "network_nats")),
    host = listen.host,
    port = listen.port,
    hosts = args.allow_host,
    state_path = args.file and files.join(settings.data_dir, "registry.json"),
    hub = args.hub,
    warn = function(text) require("hippodb_agent.hosts.cli.display").note("%s", text) end,
  })
  if not server then return nil, err end
  daemon.run(server.http, {
    drain = function()
      daemon.wait_until(function() return server:is_idle() end, DRAIN_MS)
    end,
  })
  return 0
end

return M
