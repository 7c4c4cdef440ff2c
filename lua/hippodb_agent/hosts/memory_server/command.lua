---`hippo memory serve`: its own options, and the run.
local daemon = require("hippodb_agent.hosts.daemon")

local M = {}

---@param parser any the verb's argparse command
function M.configure(parser)
  parser:option("--listen", "The address; any but loopback needs a key.", "127.0.0.1:7700"):argname("HOST:PORT")
  parser:option("--keys", "A YAML list of keys with their scopes. HIPPODB_API_KEY adds one with all."):argname("FILE")
  parser:option("--allow-host", "Another name that the server is reached by."):argname("NAME"):count("*")
  parser:option("--allow-origin", "A site whose pages may call the server."):argname("URL"):count("*")
end

---Serves until SIGTERM or SIGINT.
---@param store hippo.Memory
---@param args table
---@param api_key? string
---@return integer? exit_code, hippo.Error? err
function M.run(store, args, api_key)
  local address, err = daemon.parse_listen(args.listen)
  if not address then return nil, err end
  local keys = {} ---@type hippo.MemoryKey[]?
  if args.keys then
    keys, err = require("hippodb_agent.hosts.memory_server.key_file").read(args.keys)
  end
  if not keys then return nil, err end
  -- First, so that the file's narrower entry for the same key wins.
  if api_key then table.insert(keys, 1, { key = api_key }) end

  local server
  server, err = require("hippodb_agent.hosts.memory_server").listen({
    store = store,
    host = address.host,
    port = address.port,
    keys = keys,
    hosts = args.allow_host,
    origins = args.allow_origin,
  })
  if not server then return nil, err end
  daemon.run(
    server,
    { lines = { keys[1] and "Requests need a key." or "No key is set: any program on this machine may connect." } }
  )
  return 0
end

return M
