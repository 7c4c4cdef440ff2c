-- Real NATS servers on loopback, which can be killed, paused and started again.
local Client = require("hippodb_agent.features.network.client")
local address = require("hippodb_agent.features.network.address")
local files = require("hippodb_agent.lib.files")
local folders = require("support.folders")
local fs = require("hippodb_agent.core.fs")
local hippo = require("hippodb_agent")
local http = require("hippodb_agent.serve.http")
local wait_until = require("support.processes").wait_until

local M = {}

-- Debian keeps it in /usr/sbin, which a user's PATH lacks.
local PROGRAM = "/usr/sbin/nats-server"
for folder in os.getenv("PATH"):gmatch("[^:]+") do
  if fs.stat(folder .. "/nats-server") then
    PROGRAM = folder .. "/nats-server"
    break
  end
end

-- A free port below those that the kernel hands out, so that it is still free when its server starts again.
function M.free_port()
  while true do
    local port = 20000 + string.unpack("I2", require("hippodb_agent.core.crypto").random(2)) % 12000
    local server <close> = http.listen({ host = "127.0.0.1", port = port, handler = print })
    if server then return port end
  end
end

local Server = {}
Server.__index = Server

function Server:launch()
  os.remove(self.log)
  self.process = assert(hippo.exec({ PROGRAM, "-c", self.folder .. "/nats.conf", "-l", self.log }, { stream = true }))
end

function Server:ready()
  wait_until(function()
    local ended = self.process:wait(0)
    assert(not ended, ended and "nats-server ended: " .. ended.stderr .. (files.read(self.log) or ""))
    return (files.read(self.log) or ""):find("Server is ready", 1, true)
  end)
  return self
end

function Server:start()
  self:launch()
  return self:ready()
end

function Server:kill()
  self.process:kill("KILL")
  self.process:wait()
  self.process:close()
end

function Server:close()
  self:kill()
  hippo.exec({ "rm", "-rf", self.folder })
end
Server.__close = Server.close

local function prepare(config, jetstream)
  local folder, port = folders.with(), M.free_port()
  config = ("listen: 127.0.0.1:%d\n%s\n"):format(port, config or "")
  if jetstream then config = config .. ("jetstream { store_dir: %q }\n"):format(folder) end
  assert(fs.write_private(folder .. "/nats.conf", config))
  return setmetatable(
    { folder = folder, log = folder .. "/log", port = port, url = "nats://127.0.0.1:" .. port },
    Server
  )
end

-- `options.config` is more of the server's configuration.
function M.start(options)
  options = options or {}
  return prepare(options.config, options.jetstream):start()
end

-- A list of JetStream servers, with the `url` of them all.
function M.cluster(size)
  local ports, routes, urls = {}, {}, {}
  for i = 1, size do
    ports[i] = M.free_port()
    routes[i] = "nats://127.0.0.1:" .. ports[i]
  end
  local cluster = setmetatable({}, {
    __close = function(servers)
      for _, server in ipairs(servers) do
        server:close()
      end
    end,
  })
  for i = 1, size do
    local config = "server_name: n%d\ncluster { name: test, listen: 127.0.0.1:%d, routes: [%s] }"
    cluster[i] = prepare(config:format(i, ports[i], table.concat(routes, ", ")), true)
    cluster[i]:launch()
    urls[i] = cluster[i].url
  end
  for _, server in ipairs(cluster) do
    server:ready()
  end
  cluster.url = table.concat(urls, ",")
  return cluster
end

function M.address(url, more)
  local settings = { network_nats_url = url }
  for name, value in pairs(more or {}) do
    settings["network_nats_" .. name] = value
  end
  return assert(address.from_settings(settings, "network_nats"))
end

-- A connected client, whose warnings are in `client.warnings`.
function M.client(url, name)
  local warnings = {}
  local client = Client.open({
    address = M.address(url),
    name = name or "test",
    warn = function(text) table.insert(warnings, text) end,
  })
  client.warnings = warnings
  assert(client:connected())
  return client
end

-- The list into which the decoded messages on a subject will go.
function M.listen(client, subject)
  local heard = {}
  client:subscribe(subject, function(message) table.insert(heard, (hippo.json.decode(message.data))) end)
  assert(client:flush())
  return heard
end

-- Runs `meanwhile` when a writer has stored its next object, and has not yet looked whether that counts.
function M.after_next_put(js, meanwhile)
  function js.put(...)
    js.put = nil
    local seq, err = js.put(...)
    meanwhile()
    return seq, err
  end
end

return M
